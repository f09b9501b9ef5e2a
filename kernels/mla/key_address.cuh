// Where a key lies in the cache, by the page table or an index list.
#pragma once

#include "mla/scheduler.cuh"

namespace jitgemm::kernels {

/// Beside each line of a stage, a loader notes its key's position in the sequence, or this. A line without a
/// key is all zeros, since masking its score would still leave 0 * NaN among the values.
constexpr std::int32_t kNoKey = 0x7FFFFFFF;

/// A sequence's row of the page table, or its index list.
template <class Config>
JITGEMM_DEVICE const std::int32_t* entry_of(const MlaParams& params, std::uint32_t sequence,
                                            std::uint32_t entry) {
  constexpr std::uint32_t kLists = Row<Config>::kSequencesPerBatch;
  return element_of<const std::int32_t>(params.table, sequence / kLists, sequence % kLists, entry);
}

/// Which of those entries tells where the key at `position` is.
template <class Config>
JITGEMM_DEVICE std::uint32_t entry_for(std::uint32_t position) {
  return Config::kSparse ? position : position / Config::kPageKeys;
}

/// Where the key at `position` lies, given its entry.
template <class Config>
struct KeyAddress {
  bool exists;  ///< False if it is not `wanted`, or outside the cache.
  const typename Config::Stored* features;

  JITGEMM_DEVICE KeyAddress(const MlaParams& params, std::uint32_t position, std::uint32_t entry,
                            std::uint32_t kv_head, bool wanted) {
    const std::uint32_t page = Config::kSparse ? entry / Config::kPageKeys : entry;
    const std::uint32_t row = (Config::kSparse ? entry : position) % Config::kPageKeys;
    exists = wanted && static_cast<std::int32_t>(entry) >= 0 && page < params.pages;
    features = element_of<const typename Config::Stored>(params.cache, exists ? page : 0, row, kv_head);
  }
};

template <class Config>
constexpr int kStoredKeyBytes = Config::kPacked
                                    ? PackedKey(Config::kLatent, Config::kRope).bytes
                                    : (Config::kLatent + Config::kRope) * sizeof(typename Config::Stored);

}  // namespace jitgemm::kernels
