// The rows of attention. All the queries and heads of a sequence that share a KV head see the same keys, so
// they are the rows of one product: first by query, and then by head.
#pragma once

#include "params/mla.cuh"
#include "ptx/global.cuh"

namespace jitgemm::kernels {

template <class T>
JITGEMM_DEVICE T* element_of(const Strided& view, std::uint32_t first, std::uint32_t second = 0,
                             std::uint32_t third = 0, std::uint32_t fourth = 0) {
  return static_cast<T*>(const_cast<void*>(view.data)) + first * view.strides[0] + second * view.strides[1] +
         third * view.strides[2] + fourth * view.strides[3];
}

JITGEMM_DEVICE float value_of(const Descale& factor) {
  return factor.device == nullptr ? factor.value : factor.value * ptx::load_global(factor.device);
}

template <class Config>
struct Row {
  /// An index list belongs to one query.
  static constexpr std::uint32_t kSequencesPerBatch = Config::kSparse ? Config::kQueries : 1;
  static constexpr std::uint32_t kGroup = Config::kHeads / Config::kKvHeads;
  static constexpr std::uint32_t kPerKvHead = Config::kQueries / kSequencesPerBatch * kGroup;
  static constexpr std::uint32_t kPerSequence = Config::kKvHeads * kPerKvHead;

  std::uint32_t batch, query, head;
  std::uint32_t number;  ///< Within its sequence.
  bool exists;

  JITGEMM_DEVICE Row(std::uint32_t sequence, std::uint32_t kv_head, std::uint32_t row)
      : batch(sequence / kSequencesPerBatch),
        query(Config::kSparse ? sequence % kSequencesPerBatch : row / kGroup),
        head(kv_head * kGroup + row % kGroup),
        number(kv_head * kPerKvHead + row),
        exists(row < kPerKvHead) {}

  template <class T>
  [[nodiscard]] JITGEMM_DEVICE T* in(const Strided& view) const {
    return element_of<T>(view, batch, query, head);
  }

  /// Its place among the rows of all slots.
  [[nodiscard]] JITGEMM_DEVICE std::uint64_t in_slot(std::uint32_t slot) const {
    return std::uint64_t{slot} * kPerSequence + number;
  }
};

/// A sequence's rows are cut into tiles, each within one KV head.
template <class Config>
struct RowTiles {
  static constexpr std::uint32_t kPerKvHead =
      (Row<Config>::kPerKvHead + Config::kTileRows - 1) / Config::kTileRows;
  static constexpr std::uint32_t kCount = Config::kKvHeads * kPerKvHead;

  JITGEMM_DEVICE static std::uint32_t kv_head(std::uint32_t tile) {
    return Config::kKvHeads == 1 ? 0 : tile / kPerKvHead;
  }
  JITGEMM_DEVICE static Row<Config> row(std::uint32_t sequence, std::uint32_t tile,
                                        std::uint32_t row_in_tile) {
    return {sequence, kv_head(tile), tile % kPerKvHead * Config::kTileRows + row_in_tile};
  }
};

}  // namespace jitgemm::kernels
