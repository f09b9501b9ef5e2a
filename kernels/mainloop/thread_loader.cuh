// Loads one operand's tiles with ordinary threads, into the same layout that the copy engine would give.
#pragma once

#include "params/gemm.cuh"
#include "ptx/async_copy.cuh"
#include "ptx/thread.cuh"
#include "tile/batch.cuh"
#include "tile/chunk_loader.cuh"
#include "tile/operand_tile.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// `kThreads` threads cover the tile in passes, each with one unit of a line. What lies outside the operand
/// becomes zero: even past the end of the depth garbage would do harm, since 0 * NaN is NaN. `kWholeChunks`
/// says that the operand's lines end with a chunk, which makes each copy much cheaper.
template <class Tile, int kThreads, bool kWholeChunks>
class ThreadLoader {
 public:
  JITGEMM_DEVICE ThreadLoader(const InputParams& input, const std::int32_t* row_tokens, std::uint32_t thread)
      : view_(input.view),
        span_(input.span),
        row_tokens_(row_tokens),
        line_(thread / kUnitsPerLine),
        unit_(thread % kUnitsPerLine),
        source_(input.view, {}, 0, 0) {}

  /// Moves to the tile whose rows start at `row`, of which `live_rows` exist, and to its depth from `first`
  /// to `end`.
  JITGEMM_DEVICE void seek(const BatchIndex& batch, std::uint32_t row, int live_rows, std::uint32_t first,
                           std::uint32_t end) {
    const std::uint32_t along = unit_ * kUnitElements;
    const std::uint32_t own_row = Tile::kDepthIsContiguous ? line_ : along;
    const std::uint32_t own_depth = first + (Tile::kDepthIsContiguous ? along : line_);
    row_ = row + own_row;
    source_ = MatrixPointer<Form>(view_, batch, Form::kGathered ? 0 : row_ - row_ % kDepthStep,
                                  own_depth * kDepthStep + row_ % kDepthStep * kUnitElements);
    live_rows_ = live_rows - static_cast<int>(own_row);
    live_depth_ = static_cast<int>(end - own_depth);
    if constexpr (kHoldsTokens) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) tokens_[pass] = read_token(pass);
    }
  }

  /// From now on it reads nothing, and fills stages with zeros.
  JITGEMM_DEVICE void stop() { live_rows_ = live_depth_ = 0; }

  /// Moves on by a stage's worth of depth.
  JITGEMM_DEVICE void advance() {
    source_.move(0, Tile::kDepth * kDepthStep);
    live_depth_ -= Tile::kDepth;
  }

  /// Loads, or where the GPU can, starts to load, one of `kParts` parts of the stage. Asynchronous copies can
  /// be spread among the multiplications that way. Loads that must be waited for all go with the first part.
  template <int kParts>
  JITGEMM_DEVICE void load_part(int part, ptx::SharedAddress tile) const {
    if constexpr (kIsAsynchronous) {
      // Products of fp32 are bound by the instructions that they issue, and a copy that may be cut takes ten.
      if constexpr (kParts == 1 && std::is_same_v<Element, float> && Form::kAligned && !kWholeChunks) {
        if (is_whole()) {
#pragma unroll 16
          for (int pass = 0; pass < kPasses; ++pass)
            ptx::async_copy<kUnitBytes>(destination(pass, tile), first_element(pass), kUnitBytes);
          return;
        }
      }
#pragma unroll 16
      for (int pass = part * kPasses / kParts; pass < (part + 1) * kPasses / kParts; ++pass) copy(pass, tile);
    } else if (part == 0) {
      constexpr int kAtOnce = std::min(kPasses, kContiguous ? 4 : 2);
#pragma unroll 1
      for (int pass = 0; pass < kPasses; pass += kAtOnce) {
        load_chunks<kAtOnce, kContiguous>(
            element_stride(), span_, [&](int i) { return first_element(pass + i); },
            [&](int i) { return live_elements(pass + i); },
            [&](int i, Words<4> words) { store_pass(pass + i, tile, words); });
      }
    }
  }

  JITGEMM_DEVICE void prefetch() const {
#pragma unroll 1
    for (int pass = 0; kContiguous && pass < kPasses; ++pass)
      ptx::prefetch_global(first_element(pass), live_elements(pass) > 0);
  }

  /// Starts one pass: its asynchronous copy, or else its load into `chunk`, which store_pass() then takes.
  JITGEMM_DEVICE void load_pass(int pass, ptx::SharedAddress tile, Words<4>& chunk) const {
    if constexpr (kIsAsynchronous) {
      copy(pass, tile);
    } else if constexpr (Form::kAligned && kWholeChunks) {
      chunk =
          ptx::load_global(reinterpret_cast<const Words<4>*>(first_element(pass)), live_elements(pass) > 0);
    } else {
      load_chunks<1, kContiguous>(
          element_stride(), span_, [&](int) { return first_element(pass); },
          [&](int) { return live_elements(pass); }, [&](int, Words<4> words) { chunk = words; });
    }
  }

  JITGEMM_DEVICE void store_pass(int pass, ptx::SharedAddress tile, Words<4> chunk) const {
    ptx::store_shared(destination(pass, tile), chunk);
  }

  JITGEMM_DEVICE static constexpr int passes() { return kPasses; }
  JITGEMM_DEVICE static constexpr bool is_asynchronous() { return kIsAsynchronous; }

 private:
  using Form = typename Tile::Form;
  using Element = typename Tile::Element;
  static_assert(Tile::kSlabs == 1);
  static constexpr bool kContiguous = Form::kLayout != Layout::strided;
  /// An asynchronous copy moves an aligned chunk, or one word. Anything else goes through registers, a chunk
  /// at a time.
  static constexpr bool kIsAsynchronous = ptx::kCapability >= 80 && (Form::kAligned || sizeof(Element) == 4);
  static constexpr int kUnitBytes = kIsAsynchronous && !Form::kAligned ? 4 : kChunkBytes;
  static constexpr int kUnitElements = kUnitBytes / sizeof(Element);
  static constexpr int kUnitsPerLine = kLineBytes / kUnitBytes;
  static constexpr int kLinesPerPass = kThreads / kUnitsPerLine;
  static constexpr int kPasses = Tile::kBytes / (kLinesPerPass * kLineBytes);

  /// In permuted weights, a step along the depth passes over the other rows' chunks too.
  static constexpr int kDepthStep = std::max(Form::kRowsTogether, 1);
  static constexpr bool kHoldsTokens = Form::kGathered && kIsAsynchronous && kPasses <= 16;

  /// How far a pass's unit is from this thread's first.
  JITGEMM_DEVICE static constexpr int rows_on(int pass) {
    const int line = pass * kLinesPerPass;
    return Tile::kDepthIsContiguous ? line : line / Tile::kBoxLines * Tile::kLineElements;
  }
  JITGEMM_DEVICE static constexpr int depth_on(int pass) {
    return Tile::kDepthIsContiguous ? 0 : pass * kLinesPerPass % Tile::kBoxLines;
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress destination(int pass, ptx::SharedAddress tile) const {
    // The swizzle repeats, so whole periods are a constant offset that needs no register.
    const int lines = pass * kLinesPerPass, in_period = lines % kSwizzleLines;
    return tile + swizzled_byte(line_ + in_period, unit_ * kUnitBytes) + (lines - in_period) * kLineBytes;
  }

  JITGEMM_DEVICE void copy(int pass, ptx::SharedAddress tile) const {
    ptx::async_copy<kUnitBytes>(destination(pass, tile), first_element(pass),
                                live_elements(pass) * sizeof(Element));
  }

  [[nodiscard]] JITGEMM_DEVICE std::int64_t element_stride() const {
    return kContiguous ? 1 : view_.column_stride;
  }
  [[nodiscard]] JITGEMM_DEVICE const Element* first_element(int pass) const {
    if constexpr (Form::kGathered) {
      return source_.at(kHoldsTokens ? tokens_[pass] : read_token(pass), 0);
    } else {
      // A tile holds whole sets of permuted rows, or lies within one, so the two offsets simply add up.
      const int in_set = rows_on(pass) % kDepthStep;
      return source_.at(rows_on(pass) - in_set, depth_on(pass) + in_set * kUnitElements);
    }
  }

  [[nodiscard]] JITGEMM_DEVICE std::int32_t read_token(int pass) const {
    return ptx::load_global(row_tokens_ + row_ + rows_on(pass), rows_on(pass) < live_rows_);
  }

  /// Whether all of the tile exists, and all that fills up its lines.
  [[nodiscard]] JITGEMM_DEVICE bool is_whole() const {
    const int line = static_cast<int>(line_), along = static_cast<int>(unit_ * kUnitElements);
    return live_rows_ + (Tile::kDepthIsContiguous ? line : along) >= Tile::kBytes / kLineBytes &&
           live_depth_ + (Tile::kDepthIsContiguous ? along : line) >= Tile::kDepth;
  }

  /// How many of the unit's elements exist.
  [[nodiscard]] JITGEMM_DEVICE int live_elements(int pass) const {
    if constexpr (kWholeChunks || kUnitElements == 1)
      return rows_on(pass) < live_rows_ && depth_on(pass) < live_depth_ ? kUnitElements : 0;
    const auto in_chunk = [](int live) { return std::min(std::max(live, 0), kUnitElements); };
    if constexpr (Tile::kDepthIsContiguous) return rows_on(pass) < live_rows_ ? in_chunk(live_depth_) : 0;
    return depth_on(pass) < live_depth_ ? in_chunk(live_rows_ - rows_on(pass)) : 0;
  }

  const View& view_;
  const Span& span_;
  const std::int32_t* row_tokens_;
  std::uint32_t line_, unit_, row_ = 0;
  std::int32_t tokens_[kHoldsTokens ? kPasses : 1] = {};
  MatrixPointer<Form> source_;
  int live_rows_ = 0, live_depth_ = 0;
};

}  // namespace jitgemm::kernels
