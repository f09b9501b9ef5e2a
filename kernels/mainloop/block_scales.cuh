// Block scales on their way from the caller's arrays, into shared memory.
//
// They travel with the stages. A slab of an 8-bit type is as deep as a scale's block, so each slab has its
// own: first left's and then right's, as floats, whatever their type and strides were.
#pragma once

#include "ptx/async_copy.cuh"
#include "scheduler/work.cuh"
#include "tile/convert.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

template <class Config>
struct ScaleTile {
  using Left = typename Config::LeftScales;
  using Right = typename Config::RightScales;
  static constexpr bool kPresent = Left::kPresent || Right::kPresent;
  /// A wgmma yields 64 rows even from a lower tile.
  static constexpr int kLeftBytes = scale_bytes(std::max(Config::kTileRows, kWgmmaRows), Left::kRun);
  static constexpr int kSlabBytes = kLeftBytes + scale_bytes(Config::kTileColumns, Right::kRun);
};

/// One of `kThreads` threads' share of the scales for `kRows` rows of an operand.
///
/// While fp8 wgmmas run, an SM has few slots for other instructions, and promotion needs nearly all of them.
/// So whatever can be is worked out once for each tile.
template <class Scales, int kRows, int kThreads, bool kInChunks, bool kGathered>
class ScaleStream {
 public:
  using Element = typename Scales::Element;
  static constexpr int kCount = Scales::kPresent ? kRows / std::max(Scales::kRun, 1) : 0;
  static constexpr bool kIsAsynchronous = std::is_same_v<Element, float> && ptx::kCapability >= 80;
  /// With `kInChunks`, a float for each row is copied 16 bytes at a time, if that saves any passes.
  static constexpr bool kGainsByChunks =
      kIsAsynchronous && Scales::kBlock == 1 && kCount > kThreads && !kGathered;

  JITGEMM_DEVICE ScaleStream(const View& view, const std::int32_t* row_tokens, std::uint32_t thread)
      : view_(view), row_tokens_(row_tokens), thread_(thread) {}

  [[nodiscard]] JITGEMM_DEVICE bool allows_chunks(const BatchIndex& batch, std::uint32_t first_row,
                                                  int live_rows) const {
    const auto start = reinterpret_cast<std::uintptr_t>(Pointer(view_, batch, first_row, 0).at(0, 0));
    const std::uintptr_t offsets = start | (view_.column_stride | live_rows) * sizeof(float);
    return !kGainsByChunks || (view_.row_stride == 1 && offsets % kChunkBytes == 0);
  }

  JITGEMM_DEVICE void seek(const BatchIndex& batch, std::uint32_t first_row, int live_rows,
                           std::uint32_t slab) {
    const std::uint32_t own_row = thread_ * kAtOnce * Scales::kRun;
    row_in_block_ = (first_row + own_row) % kBlock;
    live_rows_ = live_rows - static_cast<int>(own_row);
    source_ = Pointer(view_, batch, kGathered ? 0 : (first_row + own_row) / kBlock, slab).at(0, 0);
    if constexpr (kGathered && Scales::kPresent) {
      static_assert(Scales::kBlock == 1);
#pragma unroll
      for (int first = 0; first < kCount; first += kThreads)
        tokens_[first / kThreads] =
            ptx::load_global(row_tokens_ + first_row + own_row + first, first < live_rows_);
    }
  }

  JITGEMM_DEVICE void advance(int slabs) { source_ += slabs * view_.column_stride; }
  JITGEMM_DEVICE void stop() { live_rows_ = 0; }

  /// Loads, or starts to load, the scales `slabs_on` from here. Those that do not exist become zero.
  JITGEMM_DEVICE void load(int slabs_on, bool slab_exists, ptx::SharedAddress destination) const {
    constexpr int kBytes = kAtOnce * sizeof(float);
#pragma unroll
    for (int first = 0; first < kCount; first += kThreads * kAtOnce) {
      const std::uint32_t index = first + thread_ * kAtOnce;
      if (first + kThreads * kAtOnce > kCount && static_cast<int>(index) >= kCount) break;
      const int rows_on = first * Scales::kRun;
      const std::int64_t row = kGathered ? tokens_[first / kThreads] : (row_in_block_ + rows_on) / kBlock;
      const Element* source =
          source_ + slabs_on * view_.column_stride + row * (kAtOnce > 1 ? 1 : view_.row_stride);
      const bool exists = slab_exists && rows_on < live_rows_;
      if constexpr (kIsAsynchronous) {
        ptx::async_copy<kBytes>(destination + index * sizeof(float), source, exists ? kBytes : 0);
      } else {
        ptx::store_shared(destination + index * sizeof(float), widen(ptx::load_global(source, exists)));
      }
    }
  }

 private:
  using Pointer = MatrixPointer<Form<Element, Layout::strided>>;
  static constexpr int kBlock = std::max(Scales::kBlock, 1);
  static constexpr int kAtOnce = kInChunks && kGainsByChunks ? kChunkBytes / sizeof(float) : 1;

  const View& view_;
  const std::int32_t* row_tokens_;
  std::uint32_t thread_;
  std::uint32_t tokens_[kCount / kThreads + 1] = {};
  const Element* source_ = nullptr;
  std::uint32_t row_in_block_ = 0;
  int live_rows_ = 0;
};

/// `kThreads` threads bring in all the scales of a stage of `kSlabs`.
template <class Config, int kSlabs, int kThreads, bool kInChunks = false>
class ScaleLoader {
  using Tile = ScaleTile<Config>;
  static constexpr int kColumns = Config::kTileColumns / Config::kProducts;
  using LeftStream =
      ScaleStream<typename Tile::Left, Config::kTileRows, kThreads, kInChunks, Config::Left::kGathered>;
  using RightStream =
      ScaleStream<typename Tile::Right, kColumns, kThreads, kInChunks, Config::Right::kGathered>;

 public:
  JITGEMM_DEVICE ScaleLoader(const GemmParams& params, std::uint32_t thread)
      : depth_(size_of<Config::kDepth>(params.depth)),
        left_(params.left.scales, params.row_tokens, thread),
        rights_{{params.rights[0].scales, params.row_tokens, thread},
                {params.rights[1].scales, params.row_tokens, thread}} {}

  /// Whether a tile's scales can be loaded in chunks, and gain by it.
  [[nodiscard]] JITGEMM_DEVICE bool allows_chunks(const Place& place) const {
    const auto allows = [&](const RightStream& right) {
      return right.allows_chunks(place.batch, place.column, place.live_columns);
    };
    return (LeftStream::kGainsByChunks || RightStream::kGainsByChunks) &&
           left_.allows_chunks(place.batch, place.row, place.live_rows) && allows(rights_[0]) &&
           allows(rights_[Config::kProducts - 1]);
  }

  JITGEMM_DEVICE void seek(const Place& place, std::uint32_t block) {
    slab_ = block * kSlabs;
    left_.seek(place.batch, place.row, place.live_rows, slab_);
#pragma unroll
    for (auto& right : rights_) right.seek(place.batch, place.column, place.live_columns, slab_);
  }

  JITGEMM_DEVICE void advance(int blocks) {
    slab_ += blocks * kSlabs;
    left_.advance(blocks * kSlabs);
#pragma unroll
    for (auto& right : rights_) right.advance(blocks * kSlabs);
  }

  /// From now on it reads nothing.
  JITGEMM_DEVICE void stop() {
    left_.stop();
#pragma unroll
    for (auto& right : rights_) right.stop();
  }

  JITGEMM_DEVICE void load(ptx::SharedAddress destination) const {
    constexpr int kProductBytes = kColumns / std::max(Tile::Right::kRun, 1) * sizeof(float);
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab, destination += Tile::kSlabBytes) {
      const bool exists = slab == 0 || (slab_ + slab) * kScaleBlock < depth_;
      left_.load(slab, exists, destination);
#pragma unroll
      for (int product = 0; product < Config::kProducts; ++product)
        rights_[product].load(slab, exists, destination + Tile::kLeftBytes + product * kProductBytes);
    }
  }

 private:
  std::uint32_t depth_, slab_ = 0;
  LeftStream left_;
  RightStream rights_[kMaxProducts];
};

}  // namespace jitgemm::kernels
