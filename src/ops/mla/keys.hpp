// The cache, as attention and appending both see it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

#include "ops/hardware.hpp"
#include "ops/views.hpp"
#include "params/mla.cuh"

namespace jitgemm::ops::mla {

enum class CacheKind : std::int32_t {  // NOLINT(performance-enum-size): a key has no padding.
  plain,                               ///< Of the type of the tokens.
  e4m3,
  packed,
};

struct KeyFormat {
  std::int32_t kv_heads = 1, latent = 512, rope = 64, page = 64;
  CacheKind kind = CacheKind::plain;

  /// The format of a cache for tokens of that type and those widths.
  static KeyFormat of(const CheckedView& cache, DType tokens, std::int64_t latent, std::int64_t rope);
  /// Refuses widths that no kernel takes.
  void check() const;

  [[nodiscard]] int width() const { return latent + rope; }
  /// The elements that the cache has for each key.
  [[nodiscard]] int stored_width() const {
    return kind == CacheKind::packed ? kernels::PackedKey(latent, rope).bytes : width();
  }
  /// Too few scales leave a packed key's RoPE part off a multiple of 16 bytes, wherever the key lies.
  [[nodiscard]] bool can_be_aligned() const {
    return kind != CacheKind::packed || kernels::PackedKey(latent, rope).rope % kernels::kChunkBytes == 0;
  }
  [[nodiscard]] DType stored_type(DType tokens) const {
    return kind == CacheKind::plain ? tokens : DType::e4m3;
  }

  bool operator==(const KeyFormat&) const = default;
};

/// A view with an axis for its KV heads before the last, which it may have left out. It has `axes` with that.
kernels::Strided with_heads(const CheckedView& view, std::size_t axes);

/// The view's own axes, with a stride of 0 where there is only one index.
kernels::Strided strided(const CheckedView& view);

kernels::Descale descale_of(const Scalar& scalar);

/// Refuses the first of these named views that is not given.
void require(std::initializer_list<std::pair<std::string_view, Input>> views);

/// Refuses another type, or a shape that differs where `shape` is not negative. `axes` names them.
void check_view(const CheckedView& view, DType dtype, const Dims& shape, std::string_view axes);

/// Both operations rest on instructions of sm_80.
void check_hardware(const Hardware& hardware);

}  // namespace jitgemm::ops::mla
