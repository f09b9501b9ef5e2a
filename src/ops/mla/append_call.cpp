#include "ops/mla/append_call.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/math.hpp"

namespace jitgemm::ops::mla {
namespace {

void check_type(DType dtype) {
  if (dtype != DType::bf16 && dtype != DType::f16)
    refuse("latent is {}, but must be bf16 or f16", name_of(dtype));
}

kernels::Strided part_of_keys(const CheckedView& part, const AppendProblem& problem,
                              const CheckedView& cache) {
  const std::int32_t heads = problem.keys.kv_heads;
  const bool has_heads = heads > 1 || part.shape.size() != 2;
  check_view(part, problem.dtype, has_heads ? Dims{problem.tokens, heads, -1} : Dims{problem.tokens, -1},
             has_heads ? "tokens, KV heads, width" : "tokens, width");
  refuse_overlap(cache, part);
  return with_heads(part, 3);
}

}  // namespace

void AppendProblem::check() const {
  check_type(dtype);
  keys.check();
}

std::string AppendProblem::family() const {
  return "mla_append" + bytes_of(AppendProblem{.keys = keys, .dtype = dtype});
}

std::vector<Operand> AppendProblem::operands() const {
  return {
      packed_operand("latent", dtype, {tokens, keys.kv_heads, keys.latent}),
      packed_operand("rope", dtype, {tokens, keys.kv_heads, keys.rope}),
      packed_operand("slots", DType::i32, {tokens}),
      packed_operand(
          "cache", keys.stored_type(dtype),
          {ceil_div(std::int64_t{tokens}, keys.page), keys.page, keys.kv_heads, keys.stored_width()}, true)};
}

AppendCall analyze(const MlaAppend& operation, const Options& options) {
  require({{"latent", operation.latent}, {"slots", operation.slots}, {"cache", operation.cache}});
  const CheckedView latent("latent", operation.latent, 2);
  const CheckedView slots("slots", operation.slots, 0);
  const CheckedView cache("cache", operation.cache, 0);
  check_type(latent.dtype);
  std::optional<CheckedView> rope;
  if (is_given(operation.rope)) rope.emplace("rope", operation.rope, 2);

  AppendCall call{{.tokens = static_cast<std::int32_t>(latent.shape[0]),
                   .keys = KeyFormat::of(cache, latent.dtype, latent.size(0), rope ? rope->size(0) : 0),
                   .launch = LaunchChoices::of(options),
                   .dtype = latent.dtype},
                  {}};
  check_view(slots, DType::i32, {call.problem.tokens}, "tokens");
  refuse_self_overlap(cache);
  refuse_overlap(cache, slots);
  const kernels::Descale scale = descale_of(operation.cache_scale);
  if (!std::isnormal(scale.value)) refuse("cache_scale is {}, but must be finite, and not zero", scale.value);
  if (call.problem.keys.kind != CacheKind::e4m3 && (scale.value != 1 || scale.device != nullptr))
    refuse("cache_scale is given, but only an e4m3 cache that is not packed has one");
  if (scale.device != nullptr) {
    const Input on_device{scale.device, DType::f32};
    refuse_overlap(cache, CheckedView("cache_scale", on_device, 0));
  }
  call.params = {.latent = part_of_keys(latent, call.problem, cache),
                 .rope = rope ? part_of_keys(*rope, call.problem, cache) : kernels::Strided{},
                 .slots = strided(slots),
                 .cache = with_heads(cache, 4),
                 .tokens = static_cast<std::uint32_t>(call.problem.tokens),
                 .pages = static_cast<std::uint32_t>(cache.shape[0]),
                 .cache_scale = scale};
  return call;
}

}  // namespace jitgemm::ops::mla
