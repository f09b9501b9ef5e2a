// Copies the operands that the copy engine or wgmma cannot read as they lie into the workspace, in one
// launch.
#pragma once

#include "params/geometry.cuh"
#include "params/pack.cuh"
#include "ptx/math.cuh"
#include "ptx/thread.cuh"
#include "tile/batch.cuh"
#include "tile/chunk_loader.cuh"
#include "tile/swizzle.cuh"

namespace jitgemm::kernels {

/// Writes a chunk of a line as it is.
struct CopyChunk {
  JITGEMM_DEVICE static void store(Words<4>* line, std::uint32_t chunk, Words<4> words) {
    ptx::store_global(line + chunk, words);
  }
  static constexpr int kParts = 1;
};

/// Splits fp32 into two tf32 parts. Each slab of the line becomes a slab of high parts and one of low parts.
struct SplitChunk {
  JITGEMM_DEVICE static void store(Words<4>* line, std::uint32_t chunk, Words<4> words) {
    Words<4> high, low;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto value = std::bit_cast<float>(words.values[i]);
      high.values[i] = ptx::to_tf32(value).bits;
      low.values[i] = ptx::to_tf32(value - std::bit_cast<float>(high.values[i])).bits;
    }
    Words<4>* slabs = line + chunk / kLineChunks * kParts * kLineChunks;
    ptx::store_global(slabs + chunk % kLineChunks, high);
    ptx::store_global(slabs + chunk % kLineChunks + kLineChunks, low);
  }
  static constexpr int kParts = 2;
};

/// `Source` is row-major, or else strided, which includes a transposed one. A block's first patch comes into
/// L2 while the previous kernel ends.
template <class Source, class Writer>
JITGEMM_DEVICE void pack_patch(const PackJob& job, std::uint32_t patch, bool is_first) {
  using Element = typename Source::Element;
  constexpr bool kContiguous = Source::kLayout == Layout::row_major;
  // Lanes run along whichever axis the source is contiguous in. Two chunks still fill a sector of the
  // destination.
  constexpr int kThreadsPerLine = kContiguous ? kPackChunks : 2;
  constexpr int kLinesPerPass = std::min(kPackThreads / kThreadsPerLine, kPackLines);
  constexpr int kChunksPerPass = kPackThreads / kLinesPerPass;
  constexpr int kPasses = kPackLines * kPackChunks / kPackThreads;

  const auto [matrix, patch_in_matrix] = job.patches_per_matrix.divide(patch);
  const auto [patch_row, patch_column] = job.patches_per_line.divide(patch_in_matrix);
  const std::uint32_t thread = ptx::thread_index();
  const std::uint32_t first_line = patch_row * kPackLines + thread / kThreadsPerLine % kLinesPerPass;
  const std::uint32_t first_chunk = patch_column * kPackChunks + thread % kThreadsPerLine +
                                    thread / (kThreadsPerLine * kLinesPerPass) * kThreadsPerLine;
  const auto lines_on = [](int pass) { return kContiguous ? pass * kLinesPerPass : 0; };
  const auto chunks_on = [](int pass) { return kContiguous ? 0 : pass * kChunksPerPass; };

  const MatrixPointer<Source> source(job.source, BatchIndex::of(matrix, job.batch), first_line,
                                     first_chunk * kChunkElements<Element>);
  Words<4>* destination = static_cast<Words<4>*>(job.destination) +
                          (std::uint64_t{matrix} * job.lines + first_line) * job.pitch_chunks;
  const auto exists = [&](int pass) {
    return first_line + lines_on(pass) < job.lines &&
           (first_chunk + chunks_on(pass)) * Writer::kParts < job.pitch_chunks;
  };
  const auto first_element = [&](int pass) {
    return source.at(lines_on(pass), chunks_on(pass) * kChunkElements<Element>);
  };
  const auto live_elements = [&](int pass) {
    return exists(pass)
               ? static_cast<int>(job.length - (first_chunk + chunks_on(pass)) * kChunkElements<Element>)
               : 0;
  };
  if (is_first) {
#pragma unroll
    for (int pass = 0; kContiguous && ptx::kCapability >= 90 && pass < kPasses; ++pass)
      ptx::prefetch_global(first_element(pass), live_elements(pass) > 0);
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
  }
  load_chunks<kPasses, kContiguous>(
      job.source.column_stride, job.span, first_element, live_elements, [&](int pass, Words<4> words) {
        Words<4>* line = destination + std::uint64_t{job.pitch_chunks} * lines_on(pass);
        if (exists(pass)) Writer::store(line, first_chunk + chunks_on(pass), words);
      });
}

template <class Config>
JITGEMM_DEVICE void pack_operands(const PackParams& params) {
  using Writer = typename Config::Writer;
  const std::uint32_t left_end = params.left.patches;
  const std::uint32_t right_end = left_end + params.right.patches;
#pragma unroll 1
  for (std::uint32_t patch = ptx::block_index(); patch < right_end + params.second_right.patches;
       patch += ptx::block_count()) {
    const bool is_first = patch == ptx::block_index();
    if (patch < left_end) {
      if constexpr (Config::Left::kPresent)
        pack_patch<typename Config::Left, Writer>(params.left, patch, is_first);
    } else if (patch < right_end) {
      if constexpr (Config::Right::kPresent)
        pack_patch<typename Config::Right, Writer>(params.right, patch - left_end, is_first);
    } else if constexpr (Config::SecondRight::kPresent) {
      pack_patch<typename Config::SecondRight, Writer>(params.second_right, patch - right_end, is_first);
    }
  }
}

}  // namespace jitgemm::kernels
