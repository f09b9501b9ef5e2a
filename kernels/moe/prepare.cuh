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
  // Each kind of job has its own loop, or the compiler keeps the addresses of all in registers at once.
  std::uint32_t job = ptx::block_index();
  if constexpr (Config::kSortedExperts > 0) {
#pragma unroll 1
    for (; job < params.sort_jobs; job += ptx::block_count())
      SlotSorter<Config::kSortedExperts, Config::kHasMap>::run(params.sort, job);
    job -= params.sort_jobs;
  }
  if constexpr (Config::Out::kPresent) {
#pragma unroll 1
    for (; job < params.quantize_jobs; job += ptx::block_count()) quantize_tile<Config>(params.quantize, job);
    job -= params.quantize_jobs;
  }
  if constexpr (Config::Cleared::kPresent) {
#pragma unroll 1
    for (; job < params.clear_jobs; job += ptx::block_count())
      clear_row<typename Config::Cleared>(params.cleared, job, params.cleared_columns);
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
