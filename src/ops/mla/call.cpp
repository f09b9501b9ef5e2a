#include "ops/mla/call.hpp"

#include <algorithm>
#include <cmath>

#include "base/bounded_list.hpp"
#include "base/error.hpp"

namespace jitgemm::ops::mla {
namespace {

using kernels::Strided;

bool is_aligned(const Strided& view, std::int64_t element_bytes) {
  const auto is_multiple = [&](std::int64_t stride) {
    return stride * element_bytes % kernels::kChunkBytes == 0;
  };
  return view.data == nullptr ||
         (reinterpret_cast<std::uintptr_t>(view.data) % kernels::kChunkBytes == 0 && view.strides[3] == 1 &&
          std::all_of(view.strides, view.strides + 3, is_multiple));
}

/// Whether a tensor map can take the cache as pages of rows, each with all the heads of a key.
bool is_nested(const Strided& cache, const KeyFormat& keys, std::int64_t pages) {
  constexpr std::int64_t kLongestStride = std::int64_t{1} << 31;
  const std::array<std::int64_t, 3> sizes{pages, keys.page, keys.kv_heads};
  std::int64_t extent = keys.stored_width();
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes.at(axis) <= 1) continue;
    if (cache.strides[axis] < extent || cache.strides[axis] >= kLongestStride) return false;
    extent += (sizes.at(axis) - 1) * cache.strides[axis];
    if (axis > 0 && extent >= kLongestStride) return false;
  }
  return true;
}

class Analyzer {
 public:
  explicit Analyzer(const MlaDecode& operation)
      : operation_(operation),
        q_(read("q", operation.q)),
        cache_(read("cache", operation.cache)),
        out_("out", operation.out, 0) {
    check_query_type(q_.dtype);
    if (q_.shape.size() != 4)
      refuse("q has shape {}, but must be [batch, queries, heads, latent + rope]", to_string(q_.shape));
    check_view(out_, out_.dtype, {batch(), queries(), heads(), -1}, "batch, queries, heads, latent");
  }

  Call run(const Options& options) {
    Call call{.problem = {.batch = static_cast<std::int32_t>(batch()),
                          .queries = static_cast<std::int32_t>(queries()),
                          .heads = static_cast<std::int32_t>(heads()),
                          .keys = KeyFormat::of(cache_, q_.dtype, out_.size(0), q_.size(0) - out_.size(0)),
                          .splits = operation_.splits,
                          .max_sms = options.max_sms,
                          .dtype = q_.dtype,
                          .out = out_.dtype,
                          .engine = options.engine,
                          .causal = operation_.causal,
                          .sparse = is_given(operation_.indices),
                          .batch_invariant = options.batch_invariant,
                          .dependent_launch = options.dependent_launch},
              .params = {}};
    kernels::MlaParams& params = call.params;
    params.q = strided(q_);
    params.cache = with_heads(cache_, 4);
    params.pages = static_cast<std::uint32_t>(cache_.shape[0]);
    add_table(call);
    add_factors(params);
    add_outputs(params.output);

    const bool aligned = is_aligned(params.q, q_.element_bytes) &&
                         is_aligned(params.cache, cache_.element_bytes) &&
                         is_aligned(params.output.out, out_.element_bytes);
    call.problem.access = !aligned                                                   ? Access::strided
                          : is_nested(params.cache, call.problem.keys, params.pages) ? Access::nested
                                                                                     : Access::aligned;
    call.problem.config.pin(options.config);
    call.problem.check_and_normalize();
    return call;
  }

 private:
  [[nodiscard]] std::int64_t batch() const { return q_.shape[0]; }
  [[nodiscard]] std::int64_t queries() const { return q_.shape[1]; }
  [[nodiscard]] std::int64_t heads() const { return q_.shape[2]; }

  const CheckedView& read(std::string_view name, const Input& view) { return inputs_.add(name, view, 0); }

  Strided read(std::string_view name, const Input& view, DType dtype, const Dims& shape,
               std::string_view axes) {
    const CheckedView& checked = read(name, view);
    check_view(checked, dtype, shape, axes);
    return strided(checked);
  }

  void add_table(Call& call) {
    const bool sparse = call.problem.sparse;
    if (sparse == is_given(operation_.page_table))
      refuse("page_table and indices are {}, but a call takes one of them",
             sparse ? "both given" : "both missing");
    const std::int64_t length =
        sparse ? add_lists(call.params) : add_pages(call.params) * call.problem.keys.page;
    call.problem.length = static_cast<std::int32_t>(std::min(length, kMaxSize));
  }

  /// These return the entries in a row of the table.
  std::int64_t add_pages(kernels::MlaParams& params) {
    require({{"lengths", operation_.lengths}});
    if (is_given(operation_.index_counts)) refuse("index_counts is given, but it goes with indices");
    params.table = read("page_table", operation_.page_table, DType::i32, {batch(), -1}, "batch, pages");
    std::swap(params.table.strides[1], params.table.strides[2]);
    params.lengths = read("lengths", operation_.lengths, DType::i32, {batch()}, "batch");
    return operation_.page_table.shape[1];
  }

  std::int64_t add_lists(kernels::MlaParams& params) {
    if (is_given(operation_.lengths))
      refuse(
          "lengths is given, but it goes with page_table; to use only the first entries of indices, give "
          "index_counts");
    params.table =
        read("indices", operation_.indices, DType::i32, {batch(), queries(), -1}, "batch, queries, entries");
    if (is_given(operation_.index_counts))
      params.lengths = read("index_counts", operation_.index_counts, DType::i32, {batch()}, "batch");
    return operation_.indices.shape[2];
  }

  void add_factors(kernels::MlaParams& params) {
    params.scale = operation_.scale.value_or(1 / std::sqrt(static_cast<float>(q_.size(0))));
    params.q_scale = descale_of(operation_.q_scale);
    params.cache_scale = descale_of(operation_.cache_scale);
    for (const auto& [name, value] : {std::pair{"scale", params.scale},
                                      {"q_scale", params.q_scale.value},
                                      {"cache_scale", params.cache_scale.value}}) {
      if (!std::isfinite(value)) refuse("{} is {}, but must be finite", name, value);
    }
    if (params.q_scale.device != nullptr) read("q_scale", q_scale_);
    if (params.cache_scale.device != nullptr) read("cache_scale", cache_scale_);
    if (is_given(operation_.sinks))
      params.output.sinks = read("sinks", operation_.sinks, DType::f32, {heads()}, "heads");
  }

  void add_outputs(kernels::AttentionOutput& output) const {
    check_output(out_);
    output.out = strided(out_);
    if (!is_given(operation_.lse)) return;
    const CheckedView lse("lse", operation_.lse, 0);
    check_view(lse, DType::f32, {batch(), heads(), queries()}, "batch, heads, queries");
    check_output(lse);
    refuse_overlap(lse, out_);
    output.lse = strided(lse);
    std::swap(output.lse.strides[1], output.lse.strides[2]);
  }

  void check_output(const CheckedView& output) const {
    refuse_self_overlap(output);
    for (const CheckedView& input : inputs_.all()) refuse_overlap(output, input);
  }

  const MlaDecode& operation_;
  const Input q_scale_{operation_.q_scale.device, DType::f32},
      cache_scale_{operation_.cache_scale.device, DType::f32};
  BoundedList<CheckedView, 7> inputs_;
  const CheckedView &q_, &cache_;
  const CheckedView out_;
};

}  // namespace

Call analyze(const MlaDecode& operation, const Options& options) {
  require({{"q", operation.q}, {"cache", operation.cache}, {"out", operation.out}});
  return Analyzer(operation).run(options);
}

}  // namespace jitgemm::ops::mla
