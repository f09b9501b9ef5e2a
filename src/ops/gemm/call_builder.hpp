// Takes the tensors of a call one at a time, and checks each against the outputs.
#pragma once

#include <optional>

#include "base/bounded_list.hpp"
#include "ops/gemm/slots.hpp"

namespace jitgemm::ops::gemm {

/// The members of a Branch, or their like in a Gemm, where they lie: copies would show in a warm call.
struct ProductArguments {
  const Input& b;
  const Scale& b_scale;
  const Scalar& alpha;
  const std::optional<Scalar>& beta;
  const Input& c;
  const Input& bias;
};

/// Every output must be taken before the first input. The arguments must outlive the builder.
class CallBuilder {
 public:
  /// The batch is the leading axes of `out`.
  CallBuilder(Call& call, const Output& out, bool is_dual);

  /// Makes the groups the batch, whether or not `out` has an axis for them.
  void group(Grouping grouping, std::int64_t groups);
  void take_out_scale(const OutputScale& scale);
  void take_product_out(std::uint8_t index, const Output& out);
  /// Takes its outputs and then its inputs, so it comes between all the other outputs and inputs.
  void take_custom(const CustomEpilogue& custom);

  void take_a(const CheckedView& a, const Scale& scale);
  void take_product(std::uint8_t index, const CheckedView& a, const ProductArguments& product);
  void refuse_overlap_with_outputs(const CheckedView& input, Slot slot = {Role::a, 0}) const;

  /// Brings the call to its plain form. `usual` stands in for Options::specialize if that is not given.
  void finish(const Options& options, Sizes usual);

  [[nodiscard]] const CheckedView& out() const { return outputs_.all()[0]; }

 private:
  /// out, out_scale, gate.out and up.out, and the custom ones.
  static constexpr std::size_t kMaxOutputs = 4 + kMaxCustomOutputs;

  /// The argument as a stack of [rows, columns] matrices with the batch's leading axes.
  [[nodiscard]] View broadcast(const CheckedView& argument, std::int64_t rows, std::int64_t columns) const;
  /// Takes an output that has the shape of `out`, but for its columns.
  void take_output(Slot slot, std::string_view name, const Output& output, std::int64_t columns);
  void take_input(Slot slot, const CheckedView& input, Layout layout, std::int64_t rows,
                  std::int64_t columns);
  void take_vector(Slot slot, const CheckedView& vector, Layout layout);
  void take_scale(Slot slot, std::string_view name, const Scale& scale, const CheckedView& operand);
  void take_custom_input(std::uint8_t index, const Named<Input>& input);

  Call& call_;
  GemmProblem& problem_;
  bool is_dual_;
  BoundedList<CheckedView, kMaxOutputs> outputs_;
  /// An output gets its slot once it has been checked against those before it.
  BoundedList<Slot, kMaxOutputs> output_slots_;
};

}  // namespace jitgemm::ops::gemm
