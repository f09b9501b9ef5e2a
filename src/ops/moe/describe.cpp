// What `explain` says of a layer.
#include <algorithm>

#include <fmt/format.h>

#include "ops/moe/plan.hpp"

namespace jitgemm::ops::moe {
namespace {

std::string_view describe_path(Path path) {
  return path == Path::sorted ? "sorted: one launch sorts the slots by expert, and both products are grouped"
                              : "decode: nothing is sorted, and each slot reads its expert's weights";
}

std::string_view describe_gating(Gating gating) {
  constexpr auto kTexts =
      std::to_array<std::string_view>({"gate + up, stacked, in one dual product",
                                       "gate + up, interleaved, in one dual product", "gate only"});
  return kTexts.at(static_cast<std::size_t>(gating));
}

std::string describe_quantization(const MoeProblem& problem) {
  if (!problem.is_quantized()) return "none";
  return fmt::format(
      "to {} {}; x {}, and y {}", jitgemm::name_of(problem.w1.b.dtype),
      problem.has_block_scales() ? "in blocks of 128" : "row by row",
      problem.has_quantized_x()    ? "by the caller"
      : problem.has_block_scales() ? "in the first launch"
                                   : "by its own kernel",
      first_product_quantizes(problem) ? "in the first product's epilogue" : "by its own kernel, in place");
}

std::string describe_smoothing(const MoeProblem& problem) {
  std::vector<std::string_view> parts;
  if (smooths_tokens(problem)) parts.emplace_back("of x, for each slot, as it is quantised");
  if (problem.w2.smooth.present()) parts.emplace_back("of y, in the first product's epilogue");
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, "; "));
}

std::string_view describe_combine(Combine combine) {
  constexpr auto kTexts = std::to_array<std::string_view>(
      {"ordered: a row is stored for each slot, and a last kernel adds them, reproducibly",
       "atomic: packed 16-bit additions to the zeroed output",
       "atomic_f32: fp32 additions to zeroed sums, which a last kernel rounds"});
  return kTexts.at(static_cast<std::size_t>(combine));
}

std::string describe_order(const Form& weights) {
  return weights.layout == Layout::permuted ? fmt::format("permuted, {} rows together", weights.block)
                                            : "plain";
}

/// A size is the width of one product's results and the depth of the other.
std::string_view describe_edge(std::int64_t size, const gemm::Design& writer, const gemm::Design& reader) {
  const int width = writer.config.swapped ? writer.config.tile_rows : writer.out_columns();
  return size % width == 0 && size % reader.tile_depth() == 0 ? "fills whole tiles" : "ends in a masked tile";
}

std::string_view describe_interleaving(const gemm::Design& design, gemm::Overlap overlap) {
  if (design.is_hopper()) return design.config.teams > 1 ? "on" : "off";
  if (overlap == gemm::Overlap::never) return "off";
  return design.defers_stores ? "on" : "on for loads alone";
}

std::string describe_sequence(const gemm::Sequence& sequence) {
  const auto* const end = std::ranges::find(sequence, gemm::kEndOfSequence);
  if (end == sequence.begin()) return "the main loop's own";
  return fmt::format("{}", fmt::join(sequence.begin(), end, ","));
}

std::string indented(std::string_view lines) {
  std::string text;
  for (std::size_t start = 0; start < lines.size();) {
    const std::size_t end = std::min(lines.find('\n', start), lines.size());
    text += fmt::format("  {}\n", lines.substr(start, end - start));
    start = end + 1;
  }
  return text;
}

}  // namespace

std::string MoePlan::describe() const {
  const gemm::Design& first = products_[kFirst].design();
  const gemm::Design& second = products_[kSecond].design();
  std::string text = fmt::format("config:    {}\n", config());
  text += fmt::format("path:      {}\n", describe_path(path_));
  text += fmt::format("gating:    {}\n", describe_gating(problem_.gating));
  text += fmt::format("routing:   the router's weight multiplies the {}{}\n",
                      problem_.weight_on_input ? "activation's input" : "expert's output",
                      problem_.mapped_experts > 0 ? ", and ids go through the expert map" : "");
  text += fmt::format("quantised: {}\n", describe_quantization(problem_));
  text += fmt::format("smoothing: {}\n", describe_smoothing(problem_));
  text += fmt::format("combine:   {}\n", describe_combine(problem_.combine));
  text += fmt::format("weights:   w1 is {}; w2 is {}\n", describe_order(problem_.w1.b),
                      describe_order(problem_.w2.b));
  text += fmt::format("padding:   hidden {}; inter {}\n", describe_edge(problem_.hidden, second, first),
                      describe_edge(problem_.inter, first, second));
  text += fmt::format("pipeline:  interleaving is {} in the first product and {} in the second\n",
                      describe_interleaving(first, problem_.overlap),
                      describe_interleaving(second, problem_.overlap));
  text += fmt::format("sequence:  {}\n", describe_sequence(problem_.sequence));
  text += "first product:\n" + indented(products_[kFirst].describe());
  text += "second product:\n" + indented(products_[kSecond].describe());
  text += fmt::format(
      "predicted: {:.1f} us in {} kernels = preparing {:.1f} + quantising {:.1f} + products {:.1f} and "
      "{:.1f} + "
      "combining {:.1f}\n",
      predicted_microseconds(), kernels_.size(), microseconds_of(Helper::prepare),
      microseconds_of(Helper::x_quantizer) + microseconds_of(Helper::y_quantizer),
      products_[kFirst].predicted_microseconds(), products_[kSecond].predicted_microseconds(),
      microseconds_of(Helper::combine));
  return text;
}

}  // namespace jitgemm::ops::moe
