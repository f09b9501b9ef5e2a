// Brings an fp8 output into range, with a scale for each 128 columns of each row.
#pragma once

#include "scheduler/work.cuh"
#include "tile/fragment.cuh"
#include "tile/quantize.cuh"

namespace jitgemm::kernels {

/// The scales are stored as `Stored`. A block of a row lies in the four lanes of a quad, so no warp needs
/// another's values.
template <class Stored, bool kPowerOfTwo>
struct OutputScales {
  static constexpr bool kPresent = true;

  template <class Out, class Values>
  JITGEMM_DEVICE static void apply(Values& values, const GemmParams& params, const Place& warp_place) {
    static_assert(Values::kColumns % kScaleBlock == 0);
    constexpr int kBlockCells = kScaleBlock / kCellSize;
    const Place place = warp_place.from(Values::lane_row(), Values::lane_column());
    const MatrixPointer<Form<Stored, Layout::strided>> scales(params.out_scales, place.batch, place.row,
                                                              warp_place.column / kScaleBlock);
#pragma unroll
    for (int block = 0; block < Values::kColumns / kScaleBlock; ++block) {
#pragma unroll
      for (int row = 0; row < Values::kCellRows; ++row) {
        const auto value = [&](int i) -> float& {
          return values.at(row, block * kBlockCells + i / 2, i % 2);
        };
        float largest = 0.0F;
#pragma unroll
        for (int i = 0; i < 2 * kBlockCells; ++i) {
          if (block * kScaleBlock + i / 2 * kCellSize + i % 2 < place.live_columns)
            largest = larger_magnitude(largest, value(i));
        }
        const float scale = scale_for<Out, kPowerOfTwo>(largest_in_quad(largest), params.scale_floor);
        const float inverse = inverse_of(scale);
#pragma unroll
        for (int i = 0; i < 2 * kBlockCells; ++i) value(i) = ptx::multiply(value(i), inverse);
        const bool stores = Values::lane_column() == 0 && Values::row_of(row) < place.live_rows &&
                            block * kScaleBlock < place.live_columns;
        ptx::store_global(scales.at(Values::row_of(row), block), stored_scale<Stored>(scale), stores);
      }
    }
  }

 private:
  JITGEMM_DEVICE static float largest_in_quad(float largest) {
    return across_lanes<4>(largest, [](float a, float b) { return larger_magnitude(a, b); });
  }
};

}  // namespace jitgemm::kernels
