// Loads blocks of keys with ordinary threads: from pages of any size or an index list, and in any format.
#pragma once

#include "mla/scheduler.cuh"
#include "ptx/async_copy.cuh"
#include "tile/convert.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// Beside each line of a stage, a loader notes its key's position in the sequence, or this. A line without a
/// key is all zeros, since masking its score would still leave 0 * NaN among the values.
constexpr std::int32_t kNoKey = 0x7FFFFFFF;

/// A sequence's row of the page table, or its index list.
template <class Config>
JITGEMM_DEVICE const std::int32_t* entry_of(const MlaParams& params, std::uint32_t sequence,
                                            std::uint32_t entry) {
  constexpr std::uint32_t kLists = Row<Config>::kSequencesPerBatch;
  return element_of<const std::int32_t>(params.table, sequence / kLists, sequence % kLists, entry);
}

/// The features from `first` on that make up a `Whole`, or zeros if not `live`.
template <class Whole, bool kAligned, class T>
JITGEMM_DEVICE Whole load_features(const T* row, std::int64_t stride, std::uint32_t first, bool live) {
  if constexpr (kAligned) {
    return ptx::load_global(reinterpret_cast<const Whole*>(row + first), live);
  } else {
    Packet<T, sizeof(Whole) / sizeof(T)> features;
#pragma unroll
    for (std::uint32_t i = 0; i < sizeof(Whole) / sizeof(T); ++i)
      features.values[i] = ptx::load_global(row + (first + i) * stride, live);
    return std::bit_cast<Whole>(features);
  }
}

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
  /// Whether the caller must wait for async copies.
  static constexpr bool kIsAsynchronous = Config::kAligned && !kExpands;

  JITGEMM_DEVICE KeyLoader(const MlaParams& params, const Piece& piece, std::uint32_t kv_head)
      : params_(params),
        sequence_(piece.sequence),
        end_(std::min(piece.length, (piece.first_block + piece.blocks) * Config::kBlockKeys)),
        kv_head_(kv_head),
        position_(piece.first_block * Config::kBlockKeys + line()) {
    look_up();
    if constexpr (!kIsAsynchronous) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) held_[pass] = fetch(find(pass));
      advance();
    }
  }

  /// Fills a stage with the next block, and notes its positions.
  JITGEMM_DEVICE void load_next(ptx::SharedAddress stage, ptx::SharedAddress positions) {
#pragma unroll 1
    for (std::uint32_t first = line(); first < Config::kBlockKeys + line(); first += kPasses * kLines) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        load_key(pass, stage + swizzled_offset(first, chunk()) + pass * kLines * kLineBytes,
                 positions + (first + pass * kLines) * sizeof(std::int32_t));
      }
      advance();
    }
  }

 private:
  static constexpr int kWidth = Config::kLatent + Config::kRope;
  static constexpr int kChunkFeatures = kChunkBytes / sizeof(typename Config::Element);
  static constexpr int kSlabFeatures = kLineChunks * kChunkFeatures;
  static constexpr int kSlabs = (kWidth + kSlabFeatures - 1) / kSlabFeatures;
  static constexpr int kSlabBytes = Config::kBlockKeys * kLineBytes;
  static constexpr int kLines = kThreads / kLineChunks;
  /// A thread loads a round of this many keys, while it looks up those of the next. Keys that pass through
  /// registers are also read a round ahead, so there the registers limit it.
  static constexpr int kPasses = std::min(Config::kBlockKeys / kLines, kIsAsynchronous ? Config::kBlockKeys
                                                                       : kExpands&& Config::kAligned ? 2
                                                                                                     : 1);
  static constexpr int kExpandedSlabs = Config::kPacked ? Config::kLatent / kSlabFeatures
                                        : kExpands      ? kSlabs
                                                        : 0;
  static constexpr int kScales = Config::kPacked ? Config::kLatent / kScaleBlock : 0;
  static constexpr PackedKey kPacking{Config::kLatent, Config::kRope};

  struct Key {
    const Stored* features;
    std::int32_t position;
    bool exists;
  };

  /// A thread's share of a key, on its way through registers.
  struct Held {
    Words<2> codes[std::max(kExpandedSlabs, 1)];
    Words<4> chunks[kSlabs];
    float scales[std::max(kScales, 1)];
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

  JITGEMM_DEVICE void look_up() {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      const std::uint32_t position = position_ + pass * kLines;
      const std::uint32_t entry = Config::kSparse ? position : position / Config::kPageKeys;
      entries_[pass] = ptx::load_global(entry_of<Config>(params_, sequence_, entry), position < end_);
    }
  }

  JITGEMM_DEVICE void advance() {
    position_ += kPasses * kLines;
    look_up();
  }

  /// A page outside the cache holds zeros, as it does for the copy engine. A slot outside it is skipped.
  [[nodiscard]] JITGEMM_DEVICE Key find(int pass) const {
    const std::uint32_t position = position_ + pass * kLines, entry = entries_[pass];
    const std::uint32_t page = Config::kSparse ? entry / Config::kPageKeys : entry;
    const std::uint32_t row = (Config::kSparse ? entry : position) % Config::kPageKeys;
    const bool exists = position < end_ && entries_[pass] >= 0 && page < params_.pages;
    const bool counts = Config::kSparse ? exists : position < end_;
    return {element_of<const Stored>(params_.cache, exists ? page : 0, row, kv_head_),
            counts ? static_cast<std::int32_t>(position) : kNoKey, exists};
  }

  template <class Whole>
  [[nodiscard]] JITGEMM_DEVICE Whole read(const Key& key, std::uint32_t first, bool live) const {
    return load_features<Whole, Config::kAligned>(key.features, params_.cache.strides[3], first, live);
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
#pragma unroll
    for (int i = 0; i < kScales; ++i)
      held.scales[i] = read<float>(key, kPacking.scales + i * sizeof(float), key.exists);
    return held;
  }

  JITGEMM_DEVICE static Words<4> chunk_of(const Held& held, int slab) {
    if (slab >= kExpandedSlabs) return held.chunks[slab];
    return expand(held.codes[slab], Config::kPacked ? held.scales[slab * kSlabFeatures / kScaleBlock] : 1.0F);
  }

  JITGEMM_DEVICE void load_key(int pass, ptx::SharedAddress place, ptx::SharedAddress position) {
    const Key key = find(pass);
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      if constexpr (kIsAsynchronous) {
        ptx::async_copy<kChunkBytes>(place + slab * kSlabBytes, key.features + feature(slab),
                                     is_live(key, slab) ? kChunkBytes : 0);
      } else {
        ptx::store_shared(place + slab * kSlabBytes, chunk_of(held_[pass], slab));
      }
    }
    if (chunk() == 0) ptx::store_shared(position, kIsAsynchronous ? key.position : held_[pass].position);
    // The assembler would otherwise start loads early, and need the registers for two keys in place of one.
    ptx::sync_warp();
    if constexpr (!kIsAsynchronous) held_[pass] = fetch(key);
  }

  const MlaParams& params_;
  std::uint32_t sequence_, end_, kv_head_;
  std::uint32_t position_;  ///< Of this thread's first key in the next round to be read.
  std::int32_t entries_[kPasses];
  Held held_[kPasses];
};

}  // namespace jitgemm::kernels
