// Quantises with one scale for each row. A block takes a row at a time.
#pragma once

#include "quant/output.cuh"
#include "quant/whole_row.cuh"

namespace jitgemm::kernels {

/// A thread's chunks of as much of a row as its block can hold.
template <class Config>
class RowSegment {
  using In = typename Config::In;
  using Out = typename Config::Out;
  using OwnChunk = Chunk<typename In::Element>;
  static constexpr int kStep = Config::kThreads * OwnChunk::kSize;

 public:
  static constexpr int kColumns = Config::kLoads * kStep;

  template <bool kLastUse>
  JITGEMM_DEVICE static RowSegment load(const QuantizeParams& params, const BatchIndex& batch,
                                        std::uint32_t row, std::uint32_t first_column) {
    RowSegment segment(params, batch, row, first_column);
    const MatrixPointer<In> source(params.in, batch, row, segment.column_);
#pragma unroll
    for (int i = 0; i < Config::kLoads; ++i) {
      segment.chunks_[i].template load<In::kAligned, kLastUse>(
          source.at(0, i * kStep), params.in.column_stride, segment.live_ - i * kStep);
    }
    return segment;
  }

  [[nodiscard]] JITGEMM_DEVICE float largest() const {
    OwnChunk largest;
#pragma unroll
    for (int i = 0; i < Config::kLoads; ++i) largest.take_larger(chunks_[i]);
    return largest.largest();
  }

  JITGEMM_DEVICE void store(float inverse) const {
    const MatrixPointer<Out> destination(params_.out, batch_, row_, column_);
#pragma unroll
    for (int i = 0; i < Config::kLoads; ++i) {
      const auto run =
          narrow_run<typename Out::Element, OwnChunk::kSize>([&](int j) { return chunks_[i][j] * inverse; });
      store_run<Out::kAligned, In::kAligned>(destination.at(0, i * kStep), params_.out.column_stride, run,
                                             live_ - i * kStep);
    }
  }

 private:
  JITGEMM_DEVICE RowSegment(const QuantizeParams& params, const BatchIndex& batch, std::uint32_t row,
                            std::uint32_t first_column)
      : params_(params),
        batch_(batch),
        row_(row),
        column_(first_column + ptx::thread_index() * OwnChunk::kSize),
        live_(static_cast<int>(params.columns - column_)) {}

  const QuantizeParams& params_;
  BatchIndex batch_;
  std::uint32_t row_, column_;
  int live_;
  OwnChunk chunks_[Config::kLoads];
};

template <class Config>
JITGEMM_DEVICE void quantize_row(const QuantizeParams& params, const BatchIndex& batch, std::uint32_t row) {
  using Segment = RowSegment<Config>;
  quantize_whole_row<Config::kThreads, Segment::kColumns>(
      params.columns,
      [&](std::uint32_t column) {
        return Segment::template load</*kLastUse=*/false>(params, batch, row, column).largest();
      },
      [&](std::uint32_t column) {
        return Segment::template load<Config::kEvictsInput>(params, batch, row, column);
      },
      [&](float largest) {
        return settle_scale<Config>(params, largest, batch, row, 0, ptx::thread_index() == 0);
      },
      [](const Segment& segment, float inverse) { segment.store(inverse); });
}

template <class Config>
JITGEMM_DEVICE void quantize_rows(const QuantizeParams& params) {
  ptx::wait_for_previous_kernel();
  ptx::allow_next_kernel();
#pragma unroll 1
  for (std::uint32_t tile = ptx::block_index(); tile < params.tiles; tile += ptx::block_count()) {
    const auto [matrix, row] = params.tiles_per_matrix.divide(tile);
    quantize_row<Config>(params, BatchIndex::of(matrix, params.batch), row);
  }
}

}  // namespace jitgemm::kernels
