#include "ops/mla/keys.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace jitgemm::ops::mla {

KeyFormat KeyFormat::of(const CheckedView& cache, DType tokens, std::int64_t latent, std::int64_t rope) {
  if (cache.shape.size() != 3 && cache.shape.size() != 4) {
    refuse("cache has shape {}, but must be [pages, page size, KV heads, key] or [pages, page size, key]",
           to_string(cache.shape));
  }
  if (cache.dtype != tokens && cache.dtype != DType::e4m3) {
    refuse("cache is {}, but with tokens of {} it must be {}e4m3", name_of(cache.dtype), name_of(tokens),
           tokens == DType::e4m3 ? "" : "the same, or ");
  }
  KeyFormat format{.kv_heads = cache.shape.size() == 4 ? static_cast<std::int32_t>(cache.shape[2]) : 1,
                   .latent = static_cast<std::int32_t>(latent),
                   .rope = static_cast<std::int32_t>(rope),
                   .page = static_cast<std::int32_t>(cache.shape[1])};
  format.check();
  if (cache.dtype == DType::e4m3)
    format.kind = cache.size(0) == format.width() ? CacheKind::e4m3 : CacheKind::packed;
  if (cache.size(0) != format.stored_width()) {
    refuse(
        "cache has shape {}, but a key of {} latent and {} RoPE values has {} elements, or {} of e4m3 if it "
        "is packed",
        to_string(cache.shape), latent, rope, format.width(),
        kernels::PackedKey(format.latent, format.rope).bytes);
  }
  format.check();
  return format;
}

void KeyFormat::check() const {
  constexpr int kLatentStep = 64, kMostLatent = 512, kRopeStep = 16, kMostRope = 128;
  if (latent < kLatentStep || latent > kMostLatent || latent % kLatentStep != 0) {
    refuse("the latent width is {}, but must be a multiple of {} from {} to {}; {}", latent, kLatentStep,
           kLatentStep, kMostLatent,
           latent > kMostLatent ? "it is that of a value, which has no RoPE part" : "pad it with zeros");
  }
  if (rope < 0 || rope > kMostRope || rope % kRopeStep != 0) {
    refuse(
        "the RoPE width, which is what a key has beyond its latent part, is {}, but must be a multiple of {} "
        "from 0 to {}",
        rope, kRopeStep, kMostRope);
  }
  if (kind == CacheKind::packed && latent % kernels::kScaleBlock != 0)
    refuse("the latent width is {}, but a packed cache needs a multiple of {}", latent, kernels::kScaleBlock);
  if (page < 1) refuse("the page size is {}, but must be positive", page);
  if (kv_heads < 1) refuse("there are {} KV heads, but there must be at least one", kv_heads);
}

kernels::Strided strided(const CheckedView& view) {
  kernels::Strided result{view.is_empty() ? nullptr : view.data, {}};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
    result.strides[axis] = view.shape[axis] > 1 ? view.strides[axis] : 0;
  return result;
}

kernels::Strided with_heads(const CheckedView& view, std::size_t axes) {
  kernels::Strided result = strided(view);
  if (view.shape.size() < axes) std::swap(result.strides[axes - 2], result.strides[axes - 1]);
  return result;
}

kernels::Descale descale_of(const Scalar& scalar) {
  return {scalar.device != nullptr ? 1 : scalar.value, scalar.device};
}

void require(std::initializer_list<std::pair<std::string_view, Input>> views) {
  for (const auto& [name, view] : views) {
    if (!is_given(view)) refuse("{} is missing", name);
  }
}

void check_view(const CheckedView& view, DType dtype, const Dims& shape, std::string_view axes) {
  if (view.dtype != dtype) refuse("{} is {}, but must be {}", view.name, name_of(view.dtype), name_of(dtype));
  if (std::ranges::equal(view.shape, shape,
                         [](auto size, auto wanted) { return wanted < 0 || size == wanted; }))
    return;
  std::string sizes;
  for (const std::int64_t size : shape)
    sizes += (sizes.empty() ? "" : ", ") + (size < 0 ? "any" : std::to_string(size));
  refuse("{} has shape {}, but must be [{}], which is [{}]", view.name, to_string(view.shape), axes, sizes);
}

void check_hardware(const Hardware& hardware) {
  if (!hardware.has_async_copy())
    fail(ErrorCode::unsupported, "latent attention needs sm_80 or later, but the target is sm_{}",
         hardware.capability);
}

}  // namespace jitgemm::ops::mla
