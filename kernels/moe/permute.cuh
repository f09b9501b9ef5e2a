// Copies weights between the plain order and Layout::permuted.
#pragma once

#include "params/permute.cuh"
#include "ptx/thread.cuh"
#include "tile/chunk_loader.cuh"

namespace jitgemm::kernels {

/// One lane's chunks of a patch, which all lie in one row.
template <class Config>
class PermutedChunks {
  using Element = typename Config::Element;
  static constexpr int kSize = kChunkBytes / sizeof(Element);
  static constexpr int kStep = 32 / kPermutedPatchRows, kCount = kPermutedPatchChunks / kStep;
  using Bits = Words<kChunkBytes / 4>;
  using Elements = Packet<Element, kSize>;

 public:
  JITGEMM_DEVICE PermutedChunks(const PermuteParams& params, std::uint32_t patch, std::uint32_t lane)
      : params_(params) {
    const auto [matrix, within] = params.patches_per_matrix.divide(patch);
    const auto [down, across] = params.patches_per_row.divide(within);
    matrix_ = matrix;
    row_ = down * kPermutedPatchRows + lane % kPermutedPatchRows;
    first_ = across * kPermutedPatchChunks + lane / kPermutedPatchRows;
  }

  JITGEMM_DEVICE void copy() const {
    Bits chunks[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const std::uint32_t chunk = first_ + i * kStep;
      chunks[i] = Config::kInverse ? ptx::load_global(permuted(chunk), has(chunk)) : load_plain(chunk);
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const std::uint32_t chunk = first_ + i * kStep;
      Config::kInverse ? store_plain(chunk, chunks[i])
                       : ptx::store_global(permuted(chunk), chunks[i], has(chunk));
    }
  }

 private:
  [[nodiscard]] JITGEMM_DEVICE bool has(std::uint32_t chunk) const { return chunk < params_.chunks_per_row; }

  [[nodiscard]] JITGEMM_DEVICE Element* matrix_in(const View& view) const {
    return static_cast<Element*>(const_cast<void*>(view.data)) + matrix_ * view.batch_strides[0];
  }

  [[nodiscard]] JITGEMM_DEVICE Bits* permuted(std::uint32_t chunk) const {
    const std::int64_t run = std::int64_t{row_ / Config::kRows} * params_.chunks_per_row + chunk;
    return reinterpret_cast<Bits*>(matrix_in(params_.permuted)) + run * Config::kRows + row_ % Config::kRows;
  }

  [[nodiscard]] JITGEMM_DEVICE Element* plain(std::uint32_t chunk, int element = 0) const {
    const View& view = params_.plain;
    return matrix_in(view) + row_ * view.row_stride +
           (chunk * kSize + element) * (Config::kAligned ? 1 : view.column_stride);
  }

  [[nodiscard]] JITGEMM_DEVICE Bits load_plain(std::uint32_t chunk) const {
    return load_whole<Bits, Config::kAligned>(plain(0), params_.plain.column_stride, chunk * kSize,
                                              has(chunk));
  }

  JITGEMM_DEVICE void store_plain(std::uint32_t chunk, const Bits& bits) const {
    if constexpr (Config::kAligned) {
      ptx::store_global(reinterpret_cast<Bits*>(plain(chunk)), bits, has(chunk));
    } else {
      const auto elements = std::bit_cast<Elements>(bits);
#pragma unroll
      for (int i = 0; i < kSize; ++i) ptx::store_global(plain(chunk, i), elements.values[i], has(chunk));
    }
  }

  const PermuteParams& params_;
  std::uint32_t matrix_, row_, first_;
};

template <class Config>
JITGEMM_DEVICE void permute_weights(const PermuteParams& params) {
  constexpr std::uint32_t kWarps = Config::kThreads / 32;
  ptx::wait_for_previous_kernel();
  // The next kernel is not let in early: it may load weights that it takes to be constant before it waits.
#pragma unroll 1
  for (std::uint32_t patch = ptx::block_index() * kWarps + ptx::thread_index() / 32; patch < params.patches;
       patch += ptx::block_count() * kWarps) {
    PermutedChunks<Config>(params, patch, ptx::thread_index() % 32).copy();
  }
}

}  // namespace jitgemm::kernels
