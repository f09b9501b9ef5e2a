// From a call's pointers and strides to the parameters of its launches.
#include <algorithm>

#include "base/math.hpp"
#include "ops/moe/plan.hpp"

namespace jitgemm::ops::moe {
namespace {

using kernels::Divisor, kernels::Rows;

std::uint32_t narrow(std::int64_t value) { return static_cast<std::uint32_t>(value); }
Rows rows_of(const View& view) { return {const_cast<void*>(view.data), view.row_stride}; }

}  // namespace

/// Adds one call's steps.
class MoePlan::Binder {
 public:
  Binder(const MoePlan& plan, const Call& call, const Scratch& scratch, Steps& steps)
      : plan_(plan),
        problem_(plan.problem_),
        workspace_(plan.workspace_),
        call_(call),
        scratch_(scratch),
        steps_(steps),
        is_sorted_(plan.path_ == Path::sorted) {}

  void bind() {
    // What the second product adds to cannot be zeroed while the first has yet to read tokens from it.
    const bool clears = problem_.combine != Combine::ordered;
    const bool holds_tokens =
        problem_.combine == Combine::atomic ? call_.out.data == call_.x.data : smooths_tokens(problem_);
    add_preparation(/*is_first=*/true, clears && !holds_tokens);
    if (plan_.kernel_index(Helper::x_quantizer)) add_x_quantizer();
    add_product(kFirst);
    if (plan_.kernel_index(Helper::y_quantizer)) add_y_quantizer();
    if (clears && holds_tokens) add_preparation(/*is_first=*/false, /*clears=*/true);
    add_product(kSecond);
    if (plan_.kernel_index(Helper::combine)) add_combine();
  }

 private:
  template <class T = void>
  [[nodiscard]] T* at(std::int64_t offset) const {
    return reinterpret_cast<T*>(scratch_.workspace + offset);
  }

  [[nodiscard]] View view_of(const Workspace::Matrix& matrix) const {
    return {at(matrix.offset), matrix.pitch, 1, {}};
  }

  [[nodiscard]] Scratch scratch_of(std::size_t product) const {
    return {at<std::byte>(workspace_.products.at(product)), scratch_.counters};
  }

  [[nodiscard]] View results() const {
    return problem_.combine == Combine::atomic ? call_.out : view_of(workspace_.results);
  }

  [[nodiscard]] kernels::Slots slots() const {
    return {.choice = {.ids = static_cast<const std::int32_t*>(call_.ids.data),
                       .token_stride = call_.ids.row_stride,
                       .slot_stride = call_.ids.column_stride,
                       .map = call_.expert_map,
                       .map_stride = 1,
                       .ids_end =
                           narrow(problem_.mapped_experts > 0 ? problem_.mapped_experts : problem_.experts),
                       .experts = narrow(problem_.experts)},
            .rows = is_sorted_ ? at<std::int32_t>(workspace_.slot_rows) : nullptr,
            .count = narrow(problem_.slots()),
            .top_k = Divisor::of(narrow(problem_.topk))};
  }

  [[nodiscard]] std::int64_t most_blocks() const {
    return problem_.max_sms > 0 ? problem_.max_sms : kMaxSize;
  }

  template <class Parameters>
  void add_step(Helper helper, std::int64_t jobs, const Parameters& parameters) {
    steps_
        .add(plan_.kernel_index(helper).value(), narrow(std::min(jobs, most_blocks())),
             problem_.dependent_launch && plan_.hardware_.has_dependent_launch())
        .template make_unset_parameters<Parameters>() = parameters;
  }

  /// A product gathers block scales along with its tokens, but its epilogue wants a scale for each of its
  /// rows.
  [[nodiscard]] bool sorts_token_scales() const {
    return is_sorted_ && problem_.has_quantized_x() && !problem_.has_block_scales();
  }

  void plan_sort(kernels::PrepareParams& params) const {
    // Every job reads all the ids, so many would crowd L2. Few would each have many warps that take turns.
    const std::int64_t most_jobs = std::max(plan_.hardware_.sms / 2, 1);
    const std::int64_t slots_per_job = round_up(ceil_div(problem_.slots(), most_jobs), kernels::kWarpThreads);
    params.sort_jobs = narrow(kernels::kGroupTables + ceil_div(problem_.slots(), slots_per_job));
    params.sort = {.slots = slots(),
                   .weights = call_.weights,
                   .token_scales = sorts_token_scales() ? rows_of(call_.x_scale) : Rows{},
                   .row_tokens = at<std::int32_t>(workspace_.row_tokens),
                   .row_weights = at<float>(workspace_.row_weights),
                   .row_scales = at<float>(workspace_.x_scales.offset),
                   .slots_per_job = narrow(slots_per_job),
                   .has_packed_ids = call_.ids.row_stride == problem_.topk &&
                                     (call_.ids.column_stride == 1 || problem_.topk == 1),
                   .tables = {plan_.products_[kFirst].group_table({}, scratch_of(kFirst)),
                              plan_.products_[kSecond].group_table({}, scratch_of(kSecond))}};
  }

  void plan_quantizing(kernels::PrepareParams& params) const {
    constexpr std::int64_t kTileRows =
        kernels::kPrepareThreads * kernels::kPrepareLoads * kernels::kRunSize / kernels::kScaleBlock;
    const std::int64_t across = ceil_div(std::int64_t{problem_.hidden}, kernels::kScaleBlock);
    params.quantize_jobs = narrow(across * ceil_div(problem_.tokens, kTileRows));
    params.quantize = {.in = call_.x,
                       .out = view_of(workspace_.x),
                       .scale = view_of(workspace_.x_scales),
                       .batch = {{Divisor::of(1), Divisor::of(1), Divisor::of(1)}},
                       .rows = narrow(problem_.tokens),
                       .columns = narrow(problem_.hidden),
                       .floor = OutputScale{}.floor,
                       .tiles = params.quantize_jobs,
                       .tiles_per_matrix = Divisor::of(params.quantize_jobs),
                       .tiles_per_row = Divisor::of(narrow(across)),
                       .measurement = {}};
  }

  void add_preparation(bool is_first, bool clears) {
    kernels::PrepareParams params{};
    if (is_first && is_sorted_) plan_sort(params);
    if (is_first && problem_.quantizes_x_in_blocks()) plan_quantizing(params);
    if (clears) {
      params.clear_jobs = narrow(problem_.tokens);
      params.cleared = rows_of(results());
      params.cleared_columns = narrow(problem_.hidden);
    }
    const std::int64_t jobs = std::int64_t{params.sort_jobs} + params.quantize_jobs + params.clear_jobs;
    if (jobs > 0) add_step(Helper::prepare, jobs, params);
  }

  void add_x_quantizer() {
    const View& factors = call_.x_smooth;
    const auto factor_bytes = static_cast<std::int64_t>(size_of(problem_.w1.smooth.dtype));
    const std::uintptr_t starts = reinterpret_cast<std::uintptr_t>(factors.data) |
                                  static_cast<std::uintptr_t>(factors.batch_strides[0] * factor_bytes);
    const std::int32_t jobs = smooths_tokens(problem_) ? problem_.slots() : problem_.tokens;
    add_step(Helper::x_quantizer, jobs,
             kernels::RowQuantizerParams{.slots = slots(),
                                         .jobs = narrow(jobs),
                                         .columns = narrow(problem_.hidden),
                                         .in = rows_of(call_.x),
                                         .out = rows_of(view_of(workspace_.x)),
                                         .factors = factors,
                                         .has_aligned_factors = factors.column_stride == 1 &&
                                                                starts % kernels::kChunkBytes == 0 &&
                                                                problem_.hidden % kernels::kRunSize == 0,
                                         .scales = at<float>(workspace_.x_scales.offset),
                                         .scale_pitch = workspace_.x_scales.pitch,
                                         .floor = OutputScale{}.floor});
  }

  void add_y_quantizer() {
    add_step(Helper::y_quantizer, problem_.slots(),
             kernels::RowQuantizerParams{.slots = slots(),
                                         .jobs = narrow(problem_.slots()),
                                         .columns = narrow(problem_.inter),
                                         .in = rows_of(view_of(workspace_.y)),
                                         .out = rows_of(view_of(workspace_.y_read)),
                                         .factors = {},
                                         .has_aligned_factors = false,
                                         .scales = at<float>(workspace_.y_scales.offset),
                                         .scale_pitch = workspace_.y_scales.pitch,
                                         .floor = OutputScale{}.floor});
  }

  void add_combine() {
    const int columns = kernels::CombineShape::of(combined_terms(problem_)).columns();
    const std::int64_t parts = std::min(ceil_div(std::int64_t{problem_.hidden}, columns), most_blocks());
    add_step(Helper::combine, parts * std::min<std::int64_t>(problem_.tokens, most_blocks() / parts),
             kernels::CombineParams{.slots = slots(),
                                    .in = rows_of(results()),
                                    .out = rows_of(call_.out),
                                    .tokens = narrow(problem_.tokens),
                                    .columns = narrow(problem_.hidden),
                                    .blocks_per_token = Divisor::of(narrow(parts))});
  }

  // On the decode path a product is a batch whose axes are the slot, the token and the expert. These three
  // take a view whose rows are slots or tokens, or whose one batch axis is the experts, to what the path
  // needs.

  [[nodiscard]] View by_slot(const View& view) const {
    if (is_sorted_) return view;
    return {
        view.data, view.row_stride, view.column_stride, {view.row_stride, view.row_stride * problem_.topk}};
  }

  [[nodiscard]] View by_token(const View& view) const {
    if (is_sorted_) return view;
    return {view.data, view.row_stride, view.column_stride, {0, view.row_stride}};
  }

  [[nodiscard]] View by_expert(const View& view) const {
    if (is_sorted_) return view;
    return {view.data, view.row_stride, view.column_stride, {0, 0, view.batch_strides[0]}};
  }

  [[nodiscard]] gemm::ProductCall operands_of(const Weights& weights) const {
    return {
        .b = by_expert(weights.b), .b_scale = by_expert(weights.b_scale), .bias = by_expert(weights.bias)};
  }

  [[nodiscard]] View scales_by_slot(const Workspace::Matrix& scales) const {
    return by_slot({at(scales.offset), 1, problem_.has_block_scales() ? scales.pitch : 0, {}});
  }

  [[nodiscard]] View router_weights() const {
    if (is_sorted_) return {at(workspace_.row_weights), 1, 0, {}};
    return {call_.weights.data, 0, 0, {call_.weights.column_stride, call_.weights.row_stride}};
  }

  [[nodiscard]] View token_scales() const {
    if (problem_.has_quantized_x() && !sorts_token_scales()) return by_token(call_.x_scale);
    return problem_.has_block_scales() ? by_token(view_of(workspace_.x_scales))
                                       : scales_by_slot(workspace_.x_scales);
  }

  void describe_first(gemm::Call& product) const {
    const View tokens = reads_callers_x(problem_) ? call_.x : view_of(workspace_.x);
    product.a = smooths_tokens(problem_) ? by_slot(tokens) : by_token(tokens);
    product.a_scale = token_scales();
    product.products = {operands_of(call_.gate), operands_of(call_.up)};
    product.out = by_slot(view_of(workspace_.y));
    product.out_scale = scales_by_slot(workspace_.y_scales);
    product.custom_inputs[weighted_product(problem_) == kFirst ? 1 : 0] = by_expert(call_.y_smooth);
    product.custom_scalars = {call_.clamp.limit, call_.clamp.alpha, call_.clamp.beta};
  }

  void describe_second(gemm::Call& product) const {
    product.a = by_slot(view_of(workspace_.y_read));
    product.a_scale = scales_by_slot(workspace_.y_scales);
    product.products[0] = operands_of(call_.down);
    product.out = problem_.combine == Combine::ordered ? by_slot(results()) : by_token(results());
  }

  void add_product(std::size_t index) {
    gemm::Call product;
    if (is_sorted_) {
      product.batch_sizes = {problem_.experts, 1, 1, 1};
      product.row_tokens = at<std::int32_t>(workspace_.row_tokens);
    } else {
      product.batch_sizes = {problem_.topk, problem_.tokens, problem_.experts, 1};
      product.expert_choice = slots().choice;
    }
    if (index == weighted_product(problem_)) product.custom_inputs[0] = router_weights();
    index == kFirst ? describe_first(product) : describe_second(product);

    Step* const first = steps_.end();
    plan_.products_.at(index).bind(product, scratch_of(index), steps_);
    for (Step& step : std::span(first, steps_.end())) step.kernel += plan_.first_product_kernels_.at(index);
  }

  const MoePlan& plan_;
  const MoeProblem& problem_;
  const Workspace& workspace_;
  const Call& call_;
  const Scratch& scratch_;
  Steps& steps_;
  bool is_sorted_;
};

void MoePlan::bind(const Call& call, const Scratch& scratch, Steps& steps) const {
  Binder(*this, call, scratch, steps).bind();
}

}  // namespace jitgemm::ops::moe
