// Models of ptx/mma.cuh.
#include "ptx/mma.cuh"

#include <cstring>
#include <numeric>

#include "machine/formats.hpp"
#include "machine/memory.hpp"
#include "machine/synchronization.hpp"

namespace jitgemm::emulator {
namespace {

struct MmaLane {
  void* sums;
  const unsigned* left;
  const unsigned* right;
};

/// Writes the values that a word holds, the one in the lowest bits first.
template <class Element>
void unpack(unsigned word, float* values) {
  for (const Element element : std::bit_cast<std::array<Element, 4 / sizeof(Element)>>(word))
    *values++ = value_of(element);
}

/// An instruction of `kBands` x 8 rows, 8 columns and `kChunks` x 16 bytes of depth. Every product is exact
/// in float, and so is the sum of its integer products.
template <class Left, class Right, unsigned kBands, unsigned kChunks>
void add_product(Thread& thread, MmaLane own) {
  constexpr unsigned kPerWord = 4 / sizeof(Left);
  constexpr unsigned kDepth = kChunks * 4 * kPerWord;
  across_warp(thread, own, [](const auto& lane) {
    std::array<std::array<float, kDepth>, std::size_t{kBands} * 8> left;
    std::array<std::array<float, kDepth>, 8> right;
    for (unsigned l = 0; l < kWarpSize; ++l) {
      for (unsigned chunk = 0; chunk < kChunks; ++chunk) {
        const unsigned k = (chunk * 4 + l % 4) * kPerWord;
        unpack<Right>(lane(l).right[chunk], &right[l / 4][k]);
        for (unsigned band = 0; band < kBands; ++band)
          unpack<Left>(lane(l).left[chunk * kBands + band], &left[band * 8 + l / 4][k]);
      }
    }
    for (unsigned l = 0; l < kWarpSize; ++l) {
      for (unsigned i = 0; i < kBands * 2; ++i) {
        float sum = 0;
        for (unsigned k = 0; k < kDepth; ++k) sum += left[i / 2 * 8 + l / 4][k] * right[l % 4 * 2 + i % 2][k];
        if constexpr (std::is_integral_v<Left>) {
          static_cast<unsigned*>(lane(l).sums)[i] += static_cast<unsigned>(static_cast<int>(sum));
        } else {
          float& total = static_cast<float*>(lane(l).sums)[i];
          total += sum;
          if constexpr (sizeof(Left) == 1)
            total = std::bit_cast<float>(std::bit_cast<std::uint32_t>(total) & kFp8SumMask);
        }
      }
    }
  });
}

}  // namespace

kernels::Words<4> model::untyped::load_matrices(SharedAddress row_address, bool transpose, Place place) {
  struct Lane {
    unsigned row_offset;
    std::array<std::uint16_t, 8> halves;
  };
  Thread& thread = enter(__func__, place);
  Lane own{local_offset(thread, row_address), {}};
  across_warp(thread, own, [&](const auto& lane) {
    for (unsigned giver = 0; giver < kWarpSize; ++giver) {
      std::array<std::uint16_t, 8> values{};
      std::memcpy(values.data(), thread.block->shared.read(lane(giver).row_offset, kChunkBytes), kChunkBytes);
      for (unsigned i = 0; i < values.size(); ++i) {
        const unsigned row = transpose ? i : giver % 8;
        const unsigned column = transpose ? giver % 8 : i;
        lane(row * 4 + column / 2).halves[giver / 8 * 2 + column % 2] = values[i];
      }
    }
  });
  return std::bit_cast<kernels::Words<4>>(own.halves);
}

void model::untyped::mma_16x8(ElementTypes types, void* sums, const unsigned* left, const unsigned* right,
                              Place place) {
  Thread& thread = enter(__func__, place);
  with_elements(types, [&]<class Left, class Right>(Left /*unused*/, Right /*unused*/) {
    add_product<Left, Right, 2, 2>(thread, {sums, left, right});
  });
}

void model::untyped::mma_16x8_fp8(ElementTypes types, void* sums, const unsigned* left, const unsigned* right,
                                  Place place) {
  mma_16x8(types, sums, left, right, place);
}

kernels::Packet<float, 4> model::mma_16x8x8_f16(kernels::Packet<float, 4> sums, kernels::Words<2> left,
                                                unsigned right, Place place) {
  add_product<kernels::F16, kernels::F16, 2, 1>(enter(__func__, place), {&sums, left.values, &right});
  return sums;
}

kernels::Packet<int, 2> model::mma_8x8x16_int8(kernels::Packet<int, 2> sums, unsigned left, unsigned right,
                                               Place place) {
  add_product<std::int8_t, std::int8_t, 1, 1>(enter(__func__, place), {&sums, &left, &right});
  return sums;
}

kernels::Packet<float, 8> model::mma_8x8x4_f16(kernels::Packet<float, 8> sums, kernels::Words<2> left,
                                               kernels::Words<2> right, Place place) {
  struct Lane {
    float* sums;
    std::array<float, 4> row, column;
  };
  Lane own{sums.values, {}, {}};
  for (std::size_t word = 0; word < 2; ++word) {
    unpack<kernels::F16>(left.values[word], &own.row[word * 2]);
    unpack<kernels::F16>(right.values[word], &own.column[word * 2]);
  }
  across_warp(enter(__func__, place), own, [](const auto& lane) {
    for (unsigned l = 0; l < kWarpSize; ++l) {
      const auto giver = [&](unsigned line) -> const Lane& {
        return lane((l & 12U) + line % 4 + line / 4 * 16);
      };
      for (unsigned i = 0; i < 8; ++i) {
        const auto& row = giver(l % 2 + (i & 2U) + l / 16 * 4).row;
        const auto& column = giver((i & 4U) + (l & 2U) + i % 2).column;
        lane(l).sums[i] += std::inner_product(row.begin(), row.end(), column.begin(), 0.0F);
      }
    }
  });
  return sums;
}

}  // namespace jitgemm::emulator
