// Loads blocks of keys with ordinary threads: from pages of any size or an index list, and in any format.
#pragma once

#include "mla/key_address.cuh"
#include "ptx/async_copy.cuh"
#include "tile/chunk_loader.cuh"
#include "tile/convert.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// Eight E4m3 as Bf16, times a scale that is rounded to Bf16 first.
///
/// The GPU has no instruction for it. Moved into a Bf16's place, the bits are the value over 2^120. Only NaN
/// would come out as a number, so it is put into the scale instead: one NaN spoils a key's score anyway.
JITGEMM_DEVICE Words<4> expand(Words<2> codes, float scale) {
  constexpr std::uint32_t kMagnitudes = 0x7F7F7F7F, kOnes = 0x01010101, kSigns = 0x80808080;
  constexpr std::uint32_t kLowWithSigns = 0x9180, kHighWithSigns = 0xB3A2, kFields = 0x87F087F0;
  constexpr std::uint32_t kBiasCorrection = 0x7B807B80;
  const std::uint32_t nans =
      (((codes.values[0] & kMagnitudes) + kOnes) | ((codes.values[1] & kMagnitudes) + kOnes)) & kSigns;
  const std::uint32_t scales = nans != 0 ? ~0U : std::bit_cast<std::uint32_t>(narrow<Bf16>(scale, scale));
  Words<4> pairs;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const std::uint32_t halves =
        ptx::permute_bytes(codes.values[i / 2], 0, i % 2 == 0 ? kLowWithSigns : kHighWithSigns);
    pairs.values[i] =
        ptx::multiply_bf16_pairs(ptx::multiply_bf16_pairs(halves << 4 & kFields, kBiasCorrection), scales);
  }
  return pairs;
}

/// Eight threads take a key, and each of them one chunk of every slab.
template <class Config, int kThreads>
class KeyLoader {
 public:
  using Stored = typename Config::Stored;
  static constexpr bool kExpands = sizeof(Stored) < sizeof(typename Config::Element);

  JITGEMM_DEVICE KeyLoader(const MlaParams& params, const Piece& piece, std::uint32_t kv_head)
      : params_(params),
        sequence_(piece.sequence),
        end_(std::min(piece.length, (piece.first_block + piece.blocks) * Config::kBlockKeys)),
        kv_head_(kv_head),
        position_(piece.first_block * Config::kBlockKeys + line()) {
    look_up();
  }

  /// Fills a stage with the next block, and notes its positions. Keys that pass through registers are read
  /// before `wait_for_stage()`.
  template <class Wait>
  JITGEMM_DEVICE void load_next(ptx::SharedAddress stage, ptx::SharedAddress positions, Wait wait_for_stage) {
#pragma unroll 1
    for (std::uint32_t first = line(); first < Config::kBlockKeys + line(); first += kRoundKeys) {
      if constexpr (kPrefetches) prefetch();
      std::conditional_t<kIsAsynchronous, Key, Held> keys[kPasses];
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        const Key key = find(position_ + pass * kLines, entries_[pass]);
        if constexpr (kIsAsynchronous) {
          keys[pass] = key;
        } else {
          keys[pass] = fetch(key);
        }
      }
      position_ += kRoundKeys;
      look_up();  // Behind the copies, it would wait for all of them.
      wait_for_stage();
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        store(keys[pass], stage + swizzled_offset(first, chunk()) + pass * kLines * kLineBytes);
        if (chunk() == 0)
          ptx::store_shared(positions + (first + pass * kLines) * sizeof(std::int32_t), keys[pass].position);
        // The assembler would otherwise work on several keys at once, for which there are no registers.
        ptx::sync_warp();
      }
    }
  }

 private:
  static constexpr bool kIsAsynchronous = Config::kAligned && !kExpands;
  static constexpr int kWidth = Config::kLatent + Config::kRope;
  static constexpr int kChunkFeatures = kChunkBytes / sizeof(typename Config::Element);
  static constexpr int kSlabFeatures = kLineChunks * kChunkFeatures;
  static constexpr int kSlabs = (kWidth + kSlabFeatures - 1) / kSlabFeatures;
  static constexpr int kSlabBytes = Config::kBlockKeys * kLineBytes;
  static constexpr int kLines = kThreads / kLineChunks;
  static constexpr int kExpandedSlabs = Config::kPacked ? Config::kLatent / kSlabFeatures
                                        : kExpands      ? kSlabs
                                                        : 0;
  static constexpr int kScales = Config::kPacked ? Config::kLatent / kScaleBlock : 0;
  static_assert(kScales <= kLineChunks);
  static constexpr PackedKey kPacking{Config::kLatent, Config::kRope};
  static constexpr int kKeyBytes = kStoredKeyBytes<Config>;

  /// A thread loads a round of kPasses keys at once, as many as its registers hold. Scheduling sequences of
  /// pages leaves it fewer than index lists do. Reading a round ahead would not help: a warp counts its loads
  /// together, so waiting for one waits for later ones too.
  static constexpr int kSpareWords = 84, kHeldWords = 4 * kSlabs - 2 * kExpandedSlabs + Config::kPacked;
  static constexpr int kMostHeldKeys = !Config::kAligned                                  ? 1
                                       : Config::kSparse && 4 * kHeldWords <= kSpareWords ? 4
                                                                                          : 2;
  static constexpr int kBlockPasses = Config::kBlockKeys / kLines;
  static constexpr int kPasses = kIsAsynchronous ? kBlockPasses : std::min(kBlockPasses, kMostHeldKeys);
  static constexpr int kRoundKeys = kPasses * kLines;
  static constexpr bool kPrefetches = kExpands && Config::kAligned;

  struct Key {
    const Stored* features;
    std::int32_t position;
    bool exists;
  };

  /// A thread's share of a key, on its way through registers.
  struct Held {
    Words<2> codes[std::max(kExpandedSlabs, 1)];
    Words<4> chunks[kSlabs];
    float scale;  ///< Thread i of a key holds scale i.
    std::int32_t position;
  };

  JITGEMM_DEVICE static std::uint32_t line() { return ptx::thread_index() % kThreads / kLineChunks; }
  JITGEMM_DEVICE static std::uint32_t chunk() { return ptx::thread_index() % kLineChunks; }
  JITGEMM_DEVICE static std::uint32_t feature(int slab) {
    return slab * kSlabFeatures + chunk() * kChunkFeatures;
  }
  JITGEMM_DEVICE static bool is_live(const Key& key, int slab) {
    return key.exists && feature(slab) < kWidth;
  }

  /// The key that this thread helps to prefetch, in the round after the next.
  [[nodiscard]] JITGEMM_DEVICE std::uint32_t later_position() const {
    return position_ + kRoundKeys + chunk() % kPasses * kLines;
  }

  [[nodiscard]] JITGEMM_DEVICE std::int32_t entry_at(std::uint32_t position) const {
    return ptx::load_global(entry_of<Config>(params_, sequence_, entry_for<Config>(position)),
                            position < end_);
  }

  JITGEMM_DEVICE void look_up() {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) entries_[pass] = entry_at(position_ + pass * kLines);
    if constexpr (kPrefetches) later_entry_ = entry_at(later_position());
  }

  /// A page outside the cache holds zeros, as it does for the copy engine. A slot outside it is skipped.
  [[nodiscard]] JITGEMM_DEVICE Key find(std::uint32_t position, std::uint32_t entry) const {
    const auto [exists, features] = KeyAddress<Config>(params_, position, entry, kv_head_, position < end_);
    const bool counts = Config::kSparse ? exists : position < end_;
    return {features, counts ? static_cast<std::int32_t>(position) : kNoKey, exists};
  }

  template <class Whole>
  [[nodiscard]] JITGEMM_DEVICE Whole read(const Key& key, std::uint32_t first, bool live) const {
    return load_whole<Whole, Config::kAligned>(key.features, params_.cache.strides[3], first, live);
  }

  [[nodiscard]] JITGEMM_DEVICE Held fetch(const Key& key) const {
    Held held;
    held.position = key.position;
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      if (slab < kExpandedSlabs) {
        held.codes[slab] = read<Words<2>>(key, feature(slab), is_live(key, slab));
      } else {
        const std::uint32_t first =
            Config::kPacked ? kPacking.rope + 2 * (feature(slab) - Config::kLatent) : feature(slab);
        held.chunks[slab] = read<Words<4>>(key, first, is_live(key, slab));
      }
    }
    if constexpr (kScales > 0)
      held.scale = read<float>(key, kPacking.scales + chunk() % kScales * sizeof(float), key.exists);
    return held;
  }

  JITGEMM_DEVICE static void store(const Key& key, ptx::SharedAddress place) {
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      ptx::async_copy<kChunkBytes>(place + slab * kSlabBytes, key.features + feature(slab),
                                   is_live(key, slab) ? kChunkBytes : 0);
    }
  }

  JITGEMM_DEVICE static void store(const Held& held, ptx::SharedAddress place) {
    constexpr int kSlabsPerScale = kScaleBlock / kSlabFeatures;
    float scale = 1;
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      if (slab < kScales * kSlabsPerScale && slab % kSlabsPerScale == 0) {
        const std::uint32_t holder = lane_index() - chunk() + slab / kSlabsPerScale;
        scale = std::bit_cast<float>(ptx::shuffle(ptx::bits_of(held.scale), holder));
      }
      ptx::store_shared(place + slab * kSlabBytes,
                        slab < kExpandedSlabs ? expand(held.codes[slab], scale) : held.chunks[slab]);
    }
  }

  /// Expanding starts only when a round has arrived, so its keys should be in L2 by then.
  JITGEMM_DEVICE void prefetch() const {
    constexpr int kPrefetchBytes = 64, kThreadsPerKey = kLineChunks / kPasses;
    const Key key = find(later_position(), later_entry_);
    const std::uint32_t own = chunk() / kPasses * kPrefetchBytes;
#pragma unroll
    for (int first = 0; first < kKeyBytes; first += kThreadsPerKey * kPrefetchBytes)
      ptx::prefetch_global(key.features + own + first, key.exists && own + first < kKeyBytes);
    ptx::prefetch_global(key.features + kKeyBytes - 1, key.exists);
  }

  const MlaParams& params_;
  std::uint32_t sequence_, end_, kv_head_;
  std::uint32_t position_;  ///< Of this thread's first key in the next round to be read.
  std::int32_t entries_[kPasses], later_entry_;
};

}  // namespace jitgemm::kernels
