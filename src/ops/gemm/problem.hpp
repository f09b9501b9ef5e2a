// Everything that selects the kernels of a gemm(), grouped_gemm() or dual_gemm() call.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <jitgemm/gemm.hpp>
#include <jitgemm/grouped_gemm.hpp>

#include "base/hash.hpp"
#include "ops/operation.hpp"
#include "ops/pinned_config.hpp"
#include "ops/views.hpp"
#include "params/view.cuh"

namespace jitgemm::ops::gemm {

using ops::kMaxSize;

/// On the host, layouts are in the coordinates of the formula: A is [M, K] and B is [K, N].
using kernels::Layout;

/// What a kernel knows of an operand when it is compiled.
struct Form {
  DType dtype = DType::bf16;
  Layout layout = Layout::absent;
  /// Every contiguous line starts on a multiple of 16 bytes; in the output and C it also ends on one.
  bool aligned = false;
  /// Under Layout::blocks, the rows of A or of the output, or the columns of B, that one value covers. Under
  /// Layout::permuted, the columns of B that are stored together.
  std::uint8_t block = 0;

  [[nodiscard]] bool present() const { return layout != Layout::absent; }
  bool operator==(const Form&) const = default;
};

/// What goes with one B: alpha * a_scale * b_scale * (a @ b) + beta * c + bias.
struct Product {
  Form b;        ///< row_major, column_major or strided. It has A's type, or each has one of the fp8 types.
  Form b_scale;  ///< per_column, blocks or absent. Blocks are the same in both products of a dual GEMM.
  Form c;        ///< Laid out like B, or absent.
  Form bias;     ///< per_column, per_row or absent.
  Form out;      ///< Where a dual GEMM stores this product: laid out like B, or absent.
  bool has_alpha = false;  ///< Whether alpha may be other than 1.
};

/// The most inputs, scalars and outputs that a custom epilogue may have.
inline constexpr std::size_t kMaxCustomInputs = 8, kMaxCustomScalars = 8, kMaxCustomOutputs = 4;

/// A custom epilogue, less its text.
struct CustomForm {
  Digest text;  ///< Of its CustomText, or zero if there is no custom epilogue.
  /// Those present come first. An input is a matrix or a vector, and an output a matrix.
  std::array<Form, kMaxCustomInputs> inputs;
  std::array<Form, kMaxCustomOutputs> outputs;
  std::uint8_t scalars = 0;
};

/// A custom epilogue's code, and the names of its operands in the order of CustomForm.
struct CustomText {
  std::string code;
  std::vector<std::string> inputs, scalars, outputs;
};

/// Whether a tile's epilogue may run beside the next tile's main loop.
enum class Overlap : std::uint8_t { automatic, always, never };

/// For each matrix instruction of the portable main loop in turn, a mask of the memory operations that go out
/// beside it. It ends at the first kEndOfSequence, and repeats. If it is empty the skeleton's own order
/// holds.
using Sequence = std::array<std::uint8_t, 16>;
inline constexpr std::uint8_t kEndOfSequence = 0xFF;

/// What only a mixture-of-experts layer asks of its products. No public GEMM has any of it, nor has the JSON
/// form. With it, a grouped product may be dual, and B may be Layout::permuted.
struct Routing {
  /// If it is not 0, A and its block scales have this many rows, and the product's row i reads their row
  /// Call::row_tokens[i]. For Grouping::offsets.
  std::int32_t gathered_rows = 0;
  /// Results are added to the output with atomics. It is row-major, and bf16, f16 or f32.
  bool adds = false;
  /// The product's row i is added to the output's row Call::row_tokens[i]. For Grouping::offsets.
  bool scatters = false;
  /// Someone else writes the table that GemmPlan::group_table() describes. For Grouping::offsets.
  bool has_table = false;
  /// Not grouped, but a batch of slots whose Call::batch_sizes are {top k, tokens, experts, 1}. `batch` is
  /// the product of the first two, and `b_batch` the third. Along it each slot takes the place that
  /// Call::expert_choice gives. A slot with none is skipped.
  bool picks_experts = false;
  bool has_expert_map = false;  ///< With `picks_experts`.
  /// With `picks_experts`: whether a kernel of the same call comes first, so that the choice is final by the
  /// time that this one starts. It is then worth prefetching by.
  bool has_settled_choice = false;
  Overlap overlap = Overlap::automatic;
  std::uint8_t unused = 0;
  Sequence sequence{kEndOfSequence};
};

/// A value with no padding and no pointer, so that its bytes serve as a key.
struct GemmKey {
  /// Under Grouping::ids and offsets, m counts the rows of all the groups. Under depth, so does k.
  std::int32_t m = 0, n = 0, k = 0;
  /// Groups are the one batch axis of a grouped problem, along which whatever they share has a stride of 0.
  std::int32_t batch = 1;
  /// The distinct matrices of A and of B: divisors of `batch`, and less than it where they are shared.
  std::int32_t a_batch = 1, b_batch = 1;
  std::int32_t max_sms = 0;
  /// Of a grouped problem, and otherwise 0. Neither is compiled in, and neither is left at its default of 0.
  std::int32_t alignment = 0, expected_rows = 0;
  Routing routing;

  Form a, out;     ///< row_major, column_major or strided.
  Form a_scale;    ///< per_row, blocks or absent.
  Form out_scale;  ///< Blocks of 1 row, or absent.
  bool power_of_two = false;
  /// Only a dual GEMM has the second.
  std::array<Product, 2> products;
  Activation activation = Activation::none;
  bool clamps = false, rounds_products = false;
  bool is_grouped = false;
  Grouping grouping = Grouping::ids;
  CustomForm custom;

  Math math = Math::exact;
  Engine engine = Engine::automatic;
  Sizes specialize;
  bool batch_invariant = false;
  bool constant_weights = false;
  bool dependent_launch = true;
  bool fast_accumulation = false;
  PinnedConfig<58> config = {};

  [[nodiscard]] bool is_empty() const { return m == 0 || n == 0 || batch == 0; }
  [[nodiscard]] bool is_dual() const { return products[1].b.present(); }
  [[nodiscard]] std::span<const Product> present_products() const {
    return {products.data(), is_dual() ? 2U : 1U};
  }
  [[nodiscard]] bool groups_rows() const { return is_grouped && grouping != Grouping::depth; }
  [[nodiscard]] bool groups_depth() const { return is_grouped && grouping == Grouping::depth; }
  [[nodiscard]] bool has_block_scales() const {
    return a_scale.layout == Layout::blocks || products[0].b_scale.layout == Layout::blocks;
  }
  /// Copies everything that comes from jitgemm::Options.
  void take_options_from(const GemmKey& other);
  bool operator==(const GemmKey& other) const;
};
static_assert(std::has_unique_object_representations_v<GemmKey>);

struct GemmProblem : GemmKey {
  /// What `custom.text` is the digest of. Only problems that are planned carry it: a warm call's does not.
  std::shared_ptr<const CustomText> custom_text;
};

/// Sets the `aligned` flags to those that a call on packed, 16-byte aligned buffers has.
void assume_packed(GemmProblem& problem);

/// Refuses types and options that do not go together, and resets those that have no effect, so that problems
/// with the same kernels are equal. Every GemmProblem passes through it before it is planned.
void check_and_normalize(GemmProblem& problem);

/// The buffers that Plan::run() takes: a, b, out, and then those present of c, bias, a_scale, b_scale,
/// out_scale, groups, gate_out, up_b, up_c, up_bias, up_b_scale, up_out, the custom inputs and the custom
/// outputs.
std::vector<Operand> operands(const GemmProblem& problem);

/// Defined with the rest of the JSON form.
std::string to_json(const GemmProblem& problem);

/// The problem behind the interface that the runtime knows.
std::shared_ptr<const Problem> make_problem(const GemmProblem& problem);

/// The problem with its run-time sizes replaced by constants, which leaves what all of its family share.
GemmProblem family_of(const GemmProblem& problem);

}  // namespace jitgemm::ops::gemm
