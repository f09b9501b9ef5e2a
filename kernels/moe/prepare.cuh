// What can be done before the first product, in one launch: sorting the slots, quantising the tokens in
// blocks, and zeroing what the second product adds to.
#pragma once

#include "moe/sort.cuh"
#include "quant/tiles.cuh"

namespace jitgemm::kernels {

template <class Form>
JITGEMM_DEVICE void clear_row(const Rows& rows, std::uint32_t row, std::uint32_t columns) {
  using Element = typename Form::Element;
  using Piece = std::conditional_t<Form::kAligned, Words<4>, Element>;
  constexpr std::uint32_t kPieceSize = Form::kAligned ? kChunkElements<Element> : 1;
  Element* const first = static_cast<Element*>(rows.data) + row * rows.pitch;
#pragma unroll 1
  for (std::uint32_t column = ptx::thread_index() * kPieceSize; column < columns;
       column += kPrepareThreads * kPieceSize)
    ptx::store_global(reinterpret_cast<Piece*>(first + column), Piece{});
}

template <class Config>
JITGEMM_DEVICE void prepare(const PrepareParams& params) {
  ptx::wait_for_previous_kernel();
  ptx::allow_next_kernel();
  const std::uint32_t first_clear = params.sort_jobs + params.quantize_jobs;
#pragma unroll 1
  for (std::uint32_t job = ptx::block_index(); job < first_clear + params.clear_jobs; job += ptx::block_count()) {
    if (job < params.sort_jobs) {
      if constexpr (Config::kSortedExperts > 0)
        SlotSorter<Config::kSortedExperts, Config::kHasMap>::run(params.sort, job);
    } else if (job < first_clear) {
      if constexpr (Config::Out::kPresent) quantize_tile<Config>(params.quantize, job - params.sort_jobs);
    } else if constexpr (Config::Cleared::kPresent) {
      clear_row<typename Config::Cleared>(params.cleared, job - first_clear, params.cleared_columns);
    }
  }
}

/// What quantize_tile() needs to know beside the types.
struct QuantizesTokens {
  using Scale = float;
  static constexpr Cover kCover = Cover::row_block;
  static constexpr int kThreads = kPrepareThreads, kLoads = kPrepareLoads;
  static constexpr bool kEvictsInput = false, kPowerOfTwo = false;
};

}  // namespace jitgemm::kernels
