// Loads one operand's tiles with ordinary threads, into the same layout that the copy engine would give.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/thread.cuh"
#include "tile/batch.cuh"
#include "tile/chunk_loader.cuh"
#include "tile/operand_tile.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// `kThreads` threads cover the tile in passes, eight to a line. What lies outside the operand becomes zero:
/// even past the end of the depth garbage would do harm, since 0 * NaN is NaN.
/// `kWholeChunks` says that the operand's lines end with a chunk, which makes each copy much cheaper.
template <class Tile, int kThreads, bool kWholeChunks>
class ThreadLoader {
 public:
  JITGEMM_DEVICE ThreadLoader(const View& view, const Span& span, std::uint32_t thread)
      : view_(view),
        span_(span),
        line_(thread / kLineChunks),
        chunk_(thread % kLineChunks),
        source_(view, {}, 0, 0) {}

  /// Moves to the tile whose rows start at `row`, of which `live_rows` exist, and to its depth from `first`
  /// to `end`.
  JITGEMM_DEVICE void seek(const BatchIndex& batch, std::uint32_t row, int live_rows, std::uint32_t first,
                           std::uint32_t end) {
    const std::uint32_t along = chunk_ * kChunkElements<Element>;
    const std::uint32_t own_row = Tile::kDepthIsContiguous ? line_ : along;
    const std::uint32_t own_depth = first + (Tile::kDepthIsContiguous ? along : line_);
    source_ = MatrixPointer<Form>(view_, batch, row + own_row, own_depth);
    live_rows_ = live_rows - static_cast<int>(own_row);
    live_depth_ = static_cast<int>(end - own_depth);
  }

  /// From now on it reads nothing, and fills stages with zeros.
  JITGEMM_DEVICE void stop() { live_rows_ = live_depth_ = 0; }

  /// Moves on by a stage's worth of depth.
  JITGEMM_DEVICE void advance() {
    source_.move(0, Tile::kDepth);
    live_depth_ -= Tile::kDepth;
  }

  /// Loads, or where the GPU can, starts to load, one of `kParts` parts of the stage. Asynchronous copies can
  /// be spread among the multiplications that way. Loads that must be waited for all go with the first part.
  template <int kParts>
  JITGEMM_DEVICE void load_part(int part, ptx::SharedAddress tile) const {
    const auto destination = [&](int pass) {
      return tile + swizzled_offset(line_ + pass * kLinesPerPass, chunk_);
    };
    if constexpr (ptx::kCapability >= 80 && Form::kAligned) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        if (pass * kParts / kPasses != part) continue;
        ptx::async_copy<kChunkBytes>(destination(pass), first_element(pass),
                                     live_elements(pass) * sizeof(Element));
      }
    } else if (part != 0) {
      return;
    } else if constexpr (ptx::kCapability >= 80 && sizeof(Element) == 4) {
#pragma unroll 4
      for (int pass = 0; pass < kPasses; ++pass) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          ptx::async_copy<4>(destination(pass) + 4 * i, first_element(pass) + i * element_stride(),
                             i < live_elements(pass) ? 4 : 0);
        }
      }
    } else {
      constexpr int kAtOnce = std::min(kPasses, kContiguous ? 4 : 2);
#pragma unroll 1
      for (int pass = 0; pass < kPasses; pass += kAtOnce) {
        load_chunks<kAtOnce, kContiguous>(
            element_stride(), span_, [&](int i) { return first_element(pass + i); },
            [&](int i) { return live_elements(pass + i); },
            [&](int i, Words<4> words) { ptx::store_shared(destination(pass + i), words); });
      }
    }
  }

 private:
  using Form = typename Tile::Form;
  using Element = typename Tile::Element;
  static_assert(Tile::kSlabs == 1);
  static constexpr bool kContiguous = Form::kLayout != Layout::strided;
  static constexpr int kLinesPerPass = kThreads / kLineChunks;
  static constexpr int kPasses = Tile::kBytes / (kLinesPerPass * kLineBytes);

  /// How far a pass's chunk is from this thread's first.
  JITGEMM_DEVICE static constexpr int rows_on(int pass) {
    const int line = pass * kLinesPerPass;
    return Tile::kDepthIsContiguous ? line : line / Tile::kBoxLines * Tile::kLineElements;
  }
  JITGEMM_DEVICE static constexpr int depth_on(int pass) {
    return Tile::kDepthIsContiguous ? 0 : pass * kLinesPerPass % Tile::kBoxLines;
  }

  [[nodiscard]] JITGEMM_DEVICE std::int64_t element_stride() const {
    return kContiguous ? 1 : view_.column_stride;
  }
  [[nodiscard]] JITGEMM_DEVICE const Element* first_element(int pass) const {
    return source_.at(rows_on(pass), depth_on(pass));
  }

  /// How many of the chunk's elements exist.
  [[nodiscard]] JITGEMM_DEVICE int live_elements(int pass) const {
    if constexpr (kWholeChunks)
      return rows_on(pass) < live_rows_ && depth_on(pass) < live_depth_ ? kChunkElements<Element> : 0;
    const auto in_chunk = [](int live) { return std::min(std::max(live, 0), kChunkElements<Element>); };
    if constexpr (Tile::kDepthIsContiguous) return rows_on(pass) < live_rows_ ? in_chunk(live_depth_) : 0;
    return depth_on(pass) < live_depth_ ? in_chunk(live_rows_ - rows_on(pass)) : 0;
  }

  const View& view_;
  const Span& span_;
  std::uint32_t line_, chunk_;
  MatrixPointer<Form> source_;
  int live_rows_ = 0, live_depth_ = 0;
};

}  // namespace jitgemm::kernels
