// Writes new tokens' keys into the cache, in its format. A warp takes one token.
#pragma once

#include "mla/rows.cuh"
#include "ptx/warp.cuh"
#include "tile/fragment.cuh"
#include "tile/quantize.cuh"

namespace jitgemm::kernels {

template <class Config>
class KeyAppender {
 public:
  JITGEMM_DEVICE static void run(const AppendParams& params) {
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
#pragma unroll 1
    for (std::uint32_t token = ptx::block_index() * kAppendWarps + warp_index(); token < params.tokens;
         token += ptx::block_count() * kAppendWarps) {
      const std::int32_t slot = ptx::load_global(element_of<const std::int32_t>(params.slots, token));
      if (slot < 0 || static_cast<std::uint32_t>(slot / Config::kPageKeys) >= params.pages) continue;
#pragma unroll 1
      for (std::uint32_t head = 0; head < Config::kKvHeads; ++head)
        KeyAppender(params, token, head, slot).write();
    }
  }

 private:
  using In = typename Config::In;
  using Stored = typename Config::Stored;
  /// Lanes take the features in turn.
  static constexpr int kLatentTurns = Config::kLatent / kWarpThreads;
  static constexpr int kTurns = kLatentTurns + (Config::kRope + kWarpThreads - 1) / kWarpThreads;
  static constexpr PackedKey kPacking{Config::kLatent, Config::kRope};

  JITGEMM_DEVICE static std::uint32_t feature(int turn) { return turn * kWarpThreads + lane_index(); }
  JITGEMM_DEVICE static bool is_live(int turn) { return feature(turn) < Config::kLatent + Config::kRope; }

  JITGEMM_DEVICE KeyAppender(const AppendParams& params, std::uint32_t token, std::uint32_t head,
                             std::uint32_t slot)
      : params_(params),
        key_(element_of<Stored>(params.cache, slot / Config::kPageKeys, slot % Config::kPageKeys, head)) {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const In* const source =
          turn < kLatentTurns ? element_of<const In>(params.latent, token, head, feature(turn))
                              : element_of<const In>(params.rope, token, head, feature(turn - kLatentTurns));
      features_[turn] = ptx::load_global(source, is_live(turn));
    }
  }

  /// A packed key is bytes to the caller, so what is wider may have any alignment and stride.
  template <class T>
  JITGEMM_DEVICE void store(std::uint32_t place, T value, bool live) const {
    const auto parts = std::bit_cast<Packet<Stored, sizeof(T) / sizeof(Stored)>>(value);
#pragma unroll
    for (std::uint32_t i = 0; i < sizeof(T) / sizeof(Stored); ++i)
      ptx::store_global(key_ + (place + i) * params_.cache.strides[3], parts.values[i], live);
  }

  template <class T>
  [[nodiscard]] JITGEMM_DEVICE T scaled(int turn, float factor) const {
    return narrow<T>(widen(features_[turn]) * factor, 0.0F).values[0];
  }

  JITGEMM_DEVICE void write() const {
    if constexpr (Config::kPacked) {
      write_packed();
    } else if constexpr (sizeof(Stored) == 1) {
      const float inverse = inverse_of(value_of(params_.cache_scale));
#pragma unroll
      for (int turn = 0; turn < kTurns; ++turn)
        store(feature(turn), scaled<Stored>(turn, inverse), is_live(turn));
    } else {
#pragma unroll
      for (int turn = 0; turn < kTurns; ++turn) store(feature(turn), features_[turn], is_live(turn));
    }
  }

  /// Scales are powers of two, which lose nothing when attention rounds them to Bf16.
  JITGEMM_DEVICE void write_packed() const {
    constexpr int kBlockTurns = kScaleBlock / kWarpThreads;
    constexpr float kFloor = 1e-4F * kLargestFinite<E4m3>;
#pragma unroll
    for (int first = 0; first < kLatentTurns; first += kBlockTurns) {
      float largest = 0;
#pragma unroll
      for (int turn = first; turn < first + kBlockTurns; ++turn)
        largest = larger_magnitude(largest, widen(features_[turn]));
      largest = std::bit_cast<float>(ptx::reduce_max(std::bit_cast<std::uint32_t>(largest)));
      const float scale = scale_for<E4m3, /*kPowerOfTwo=*/true>(largest, kFloor);
      store(kPacking.scales + first / kBlockTurns * sizeof(float), scale, lane_index() == 0);
#pragma unroll
      for (int turn = first; turn < first + kBlockTurns; ++turn)
        store(feature(turn), scaled<E4m3>(turn, inverse_of(scale)), true);
    }
#pragma unroll
    for (int turn = kLatentTurns; turn < kTurns; ++turn)
      store(kPacking.rope + feature(turn - kLatentTurns) * sizeof(Bf16), scaled<Bf16>(turn, 1),
            is_live(turn));
  }

  const AppendParams& params_;
  Stored* key_;
  In features_[kTurns];
};

}  // namespace jitgemm::kernels
