// How kernels are told about matrices: what is compiled in, and what arrives with each launch.
#pragma once

#include "std/cstdint.cuh"
#include "std/qualifiers.cuh"

namespace jitgemm::kernels {

/// A view has six axes at most, and the last two are the matrix.
constexpr int kMaxBatchAxes = 4;

/// The widest access that a thread can make, and the alignment that the copy engine needs.
constexpr int kChunkBytes = 16;

enum class Layout : std::uint8_t {
  absent,
  row_major,
  column_major,
  strided,     ///< Neither axis is contiguous.
  per_row,     ///< A vector with one value for each row.
  per_column,  ///< A vector with one value for each column.
  blocks,      ///< Scales, with one value for each block of their operand.
  /// Weights as Composable Kernel stores them: a few rows lie together, and take turns with 16 bytes each.
  /// The view's strides are those of the same matrix with contiguous depth and no padding. It is always
  /// aligned.
  permuted,
};

/// The depth that a block scale covers, which for 8-bit types is one line of a tile.
constexpr int kScaleBlock = 128;

/// What is known of a matrix when a kernel is compiled. If it is aligned, each contiguous line starts on a
/// multiple of 16 bytes.
template <class T, Layout kItsLayout, bool kIsAligned = false>
struct Form {
  using Element = T;
  static constexpr Layout kLayout = kItsLayout;
  static constexpr bool kAligned = kIsAligned;
  static constexpr bool kPresent = kItsLayout != Layout::absent;
  static constexpr bool kGathered = false;
  static constexpr int kRowsTogether = 0;
};

/// An input whose row i is the view's row GemmParams::row_tokens[i].
template <class Plain>
struct Gathered : Plain {
  static constexpr bool kGathered = true;
};

/// An input in Layout::permuted, with `kRows` lying together.
template <class T, int kRows>
struct Permuted : Form<T, Layout::row_major, true> {
  static constexpr int kRowsTogether = kRows;
};

/// Whether an input is beyond the copy engine.
template <class Input>
constexpr bool kNeedsThreads = Input::kGathered || Input::kRowsTogether > 0;

using Absent = Form<float, Layout::absent>;

/// Scales of type T that each cover `kItsBlock` rows of an operand. In shared memory one stands for `kItsRun`
/// rows, which divides the block and every row at which a tile may start.
template <class T, int kItsBlock, int kItsRun>
struct BlockScales {
  using Element = T;
  static constexpr int kBlock = kItsBlock;
  static constexpr int kRun = kItsRun;
  static constexpr bool kPresent = kItsBlock > 0;
};

using NoScales = BlockScales<float, 0, 0>;

/// A stack of matrices. Strides count elements, and are 0 along an axis that is broadcast.
struct View {
  const void* data;
  std::int64_t row_stride, column_stride;
  std::int64_t batch_strides[kMaxBatchAxes];  ///< Innermost axis first.
};

/// The addresses between which a view's elements lie.
struct Span {
  std::uintptr_t begin, end;
};

/// Divides numbers below 2^31 with a multiplication and a shift. The GPU has no divide instruction.
struct Divisor {
  std::uint32_t value, multiplier, shift;

  JITGEMM_HOST_DEVICE static constexpr Divisor of(std::uint32_t divisor) {
    std::uint32_t bits = 31;
    while ((std::uint64_t{1} << (bits - 31)) < divisor) ++bits;
    return {divisor, static_cast<std::uint32_t>(((std::uint64_t{1} << bits) + divisor - 1) / divisor), bits};
  }

  struct Result {
    std::uint32_t quotient, remainder;
  };

  [[nodiscard]] JITGEMM_HOST_DEVICE constexpr Result divide(std::uint32_t number) const {
    const auto quotient = static_cast<std::uint32_t>((std::uint64_t{number} * multiplier) >> shift);
    return {quotient, number - quotient * value};
  }
};

/// The sizes of the batch axes, innermost first. The outermost takes whatever is left.
struct BatchShape {
  Divisor sizes[kMaxBatchAxes - 1];
};

}  // namespace jitgemm::kernels
