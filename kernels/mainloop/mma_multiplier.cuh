// Multiplies one stage into a warp's fragment with mma.sync, on sm_75 and later.
#pragma once

#include "mainloop/operand_reader.cuh"
#include "ptx/math.cuh"
#include "ptx/mma.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// Before sm_89 fp8 is multiplied as f16, which holds it exactly. Moving the bits of an E4m3 into place
/// leaves its exponent with the wrong bias, so the f16 is too small by this factor.
template <class Fp8>
constexpr float kF16Shortfall = std::is_same_v<Fp8, E4m3> ? 256 : 1;

/// The even bytes of each word (`parity` 0), or the odd ones, as two f16.
template <class Fp8, int kCount>
JITGEMM_DEVICE Words<kCount> bytes_as_f16(Words<kCount> words, int parity) {
  constexpr std::uint32_t kSigns = 0x80008000, kMagnitudes = 0x7F007F00;
#pragma unroll
  for (std::uint32_t& word : words.values) {
    const std::uint32_t upper = parity == 0 ? word << 8 : word;
    std::uint32_t magnitudes = upper & kMagnitudes;
    if constexpr (std::is_same_v<Fp8, E4m3>) {
      // Only NaN, which is all ones, carries when it is incremented. That fills the f16's exponent.
      constexpr std::uint32_t kOnes = 0x01000100;
      magnitudes = (magnitudes | ((magnitudes + kOnes) & kSigns)) >> 1;
    }
    word = (upper & kSigns) | magnitudes;
  }
  return words;
}

/// With `kSplits`, fp32 inputs are split into two tf32 parts, as WgmmaLoop describes.
template <class LeftTile, class RightTile, class Sums, bool kSplits>
class MmaMultiplier {
 public:
  static constexpr int kSteps = kLineBytes / (2 * kChunkBytes);
  static constexpr int kLoadParts = kSteps;
  /// Of each step. Where 16 x 8 sums take several instructions, those count as one.
  static constexpr int kInstructions = Sums::kRowBlocks * Sums::kCellColumns;
  static constexpr int kLeftReads = Sums::kRowBlocks, kRightReads = Sums::kCellColumns / 2;

  struct Operands {
    Words<4> left[kLeftReads];
    Packet<Words<2>, 2> right[kRightReads];
  };

  /// `Sums` start at `piece_column` of the warp's. It is a constant, so all the pieces share their addresses.
  JITGEMM_DEVICE MmaMultiplier(ptx::SharedAddress stage, std::uint32_t warp_row, std::uint32_t warp_column,
                               int piece_column, int /*live_depth*/)
      : left_(stage, warp_row), right_(stage + LeftTile::kBytes, warp_column), piece_column_(piece_column) {}

  /// Each step reads the next one's operands and starts a part of the loads, so both hide behind its
  /// instructions.
  template <class LoadPart>
  JITGEMM_DEVICE void multiply(Sums& sums, LoadPart load_part) const {
    const auto read = [&](int step) {
      Operands operands;
      read_left(operands, step, 0, kLeftReads);
      read_right(operands, step, 0, kRightReads);
      return operands;
    };
    Operands next = read(0);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Operands current = next;
      if (step + 1 < kSteps) next = read(step + 1);
      load_part(step);
#pragma unroll
      for (int instruction = 0; instruction < kInstructions; ++instruction)
        issue(sums, current, step, instruction);
    }
  }

  JITGEMM_DEVICE void read_left(Operands& operands, int step, int first, int end) const {
#pragma unroll
    for (int block = first; block < end; ++block)
      operands.left[block] = left_.read(block * kFragmentRows, step * kStepDepth);
  }

  JITGEMM_DEVICE void read_right(Operands& operands, int step, int first, int end) const {
#pragma unroll
    for (int pair = first; pair < end; ++pair) {
      operands.right[pair] = std::bit_cast<Packet<Words<2>, 2>>(
          right_.read(piece_column_ + 2 * pair * kCellSize, step * kStepDepth));
    }
  }

  JITGEMM_DEVICE static void issue(Sums& sums, const Operands& operands, int /*step*/, int instruction) {
    const int block = instruction / Sums::kCellColumns, i = instruction % Sums::kCellColumns;
    // To and fro, so that each instruction shares an operand with the one before.
    const int cell = block % 2 == 0 ? i : Sums::kCellColumns - 1 - i;
    Value* four = &sums.at(2 * block, cell, 0);
    const Four result = multiply_add({{four[0], four[1], four[2], four[3]}}, operands.left[block],
                                     operands.right[cell / 2].values[cell % 2]);
#pragma unroll
    for (int j = 0; j < 4; ++j) four[j] = result.values[j];
  }

  /// Call it once, on sums that started as zeros.
  template <class Values>
  JITGEMM_DEVICE static void finish(Values& sums) {
    if constexpr (kWidens) {
#pragma unroll
      for (int i = 0; i < Values::kValues; ++i) sums[i] *= kF16Shortfall<Left> * kF16Shortfall<Right>;
    }
  }

 private:
  using Left = typename LeftTile::Element;
  using Right = typename RightTile::Element;
  using Value = typename Sums::Value;
  using Four = Packet<Value, 4>;

  static constexpr int kStepDepth = LeftTile::kDepth / kSteps;
  static constexpr bool kWidens =
      ptx::kCapability < 89 && (std::is_same_v<Left, E4m3> || std::is_same_v<Left, E5m2>);

  /// `words` less `taken`, rounded to tf32. The instruction by itself would truncate.
  template <int kCount>
  JITGEMM_DEVICE static Words<kCount> tf32_part(Words<kCount> words, Words<kCount> taken = {}) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      words.values[i] =
          ptx::to_tf32(std::bit_cast<float>(words.values[i]) - std::bit_cast<float>(taken.values[i])).bits;
    }
    return words;
  }

  /// 16 x 8 sums, over 32 bytes of depth.
  JITGEMM_DEVICE static Four multiply_add(Four sums, Words<4> left, Words<2> right) {
    if constexpr (kSplits) {
      const Words<4> left_high = tf32_part(left);
      const Words<2> right_high = tf32_part(right);
      Four product = ptx::mma_16x8<Tf32>(Four{}, tf32_part(left, left_high), right_high);
      product = ptx::mma_16x8<Tf32>(product, left_high, tf32_part(right, right_high));
      product = ptx::mma_16x8<Tf32>(product, left_high, right_high);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums.values[i] += product.values[i];
    } else if constexpr (std::is_same_v<Left, Tf32>) {
      sums = ptx::mma_16x8<Tf32>(sums, tf32_part(left), tf32_part(right));
    } else if constexpr (kWidens) {
      // Any order along the depth will do, since both operands follow it.
#pragma unroll
      for (int parity = 0; parity < 2; ++parity)
        sums = multiply_add_as<F16, F16>(sums, bytes_as_f16<Left>(left, parity),
                                         bytes_as_f16<Right>(right, parity));
    } else {
      sums = multiply_add_as<Left, Right>(sums, left, right);
    }
    return sums;
  }

  /// The same for types that the GPU's tensor cores take as they are.
  template <class Element, class RightElement>
  JITGEMM_DEVICE static Four multiply_add_as(Four sums, Words<4> left, Words<2> right) {
    if constexpr (ptx::kCapability >= 80) {
      sums = ptx::mma_16x8<Element, RightElement>(sums, left, right);
    } else {
      // sm_75's instructions take half the depth, and for int8 half the rows as well.
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const Words<2> rows{{left.values[2 * half], left.values[2 * half + 1]}};
        if constexpr (std::is_same_v<Element, F16>) {
          sums = ptx::mma_16x8x8_f16(sums, rows, right.values[half]);
        } else {
          auto pairs = std::bit_cast<Packet<Packet<Value, 2>, 2>>(sums);
#pragma unroll
          for (int i = 0; i < 2; ++i)
            pairs.values[i] = ptx::mma_8x8x16_int8(pairs.values[i], rows.values[i], right.values[half]);
          sums = std::bit_cast<Four>(pairs);
        }
      }
    }
    return sums;
  }

  OperandReader<LeftTile, true> left_;
  OperandReader<RightTile, false> right_;
  int piece_column_;
};

}  // namespace jitgemm::kernels
