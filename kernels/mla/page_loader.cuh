// Loads blocks of keys with the copy engine, in boxes of Config::kBoxKeys that each lie within a page.
//
// What follows a sequence's last key may be NaN, and must not be read. So the last box starts early enough
// to end with that key. What it then takes in at its front is earlier keys, or zeros from outside the page.
#pragma once

#include "mla/key_address.cuh"
#include "ptx/tma.cuh"

namespace jitgemm::kernels {

/// A warpgroup calls each function. The blocks of a cluster want the same keys, so the warps of them all take
/// turns with the boxes.
template <class Config>
class PageLoader {
 public:
  JITGEMM_DEVICE PageLoader(const MlaParams& params, const Piece& piece, std::uint32_t kv_head)
      : params_(params),
        sequence_(piece.sequence),
        length_(piece.length),
        first_feature_(kv_head * static_cast<std::uint32_t>(params.cache.strides[2])),
        position_(piece.first_block * Config::kBlockKeys) {
    look_up();
  }

  /// Starts loading the block's slabs from `first` to before `end`.
  JITGEMM_DEVICE void load_slabs(std::uint32_t first, std::uint32_t end, ptx::SharedAddress stage,
                                 ptx::SharedAddress barrier) const {
    for_own_boxes(first, end, [&](std::uint32_t offset, ptx::BoxOrigin origin) {
      if constexpr (Config::kCluster == 1) {
        ptx::tma_load(stage + offset, params_.cache_map, origin, barrier, kEviction);
      } else {
        ptx::tma_load_multicast(stage + offset, params_.cache_map, origin, barrier,
                                (1 << Config::kCluster) - 1, kEviction);
      }
    });
  }

  /// Brings them into L2.
  JITGEMM_DEVICE void prefetch_slabs(std::uint32_t first, std::uint32_t end) const {
    for_own_boxes(first, end, [&](std::uint32_t /*offset*/, ptx::BoxOrigin origin) {
      ptx::tma_prefetch(params_.cache_map, origin);
    });
  }

  /// Notes the block's positions, and moves on to the next.
  JITGEMM_DEVICE void finish_block(ptx::SharedAddress positions) {
    if (const std::uint32_t line = ptx::thread_index(); line < Config::kBlockKeys) {
      const std::uint32_t missing = missing_keys(position_ + line - line % kBoxKeys);
      ptx::store_shared<std::uint32_t>(positions + line * sizeof(std::int32_t),
                                       line % kBoxKeys < missing ? kNoKey : position_ + line - missing);
    }
    position_ += Config::kBlockKeys;
    look_up();
  }

 private:
  static constexpr std::uint32_t kBoxKeys = Config::kBoxKeys, kBoxes = Config::kBlockKeys / kBoxKeys;
  /// Keys that no other block wants need not stay in L2.
  static constexpr ptx::Eviction kEviction =
      RowTiles<Config>::kPerKvHead == Config::kCluster ? ptx::Eviction::first : ptx::Eviction::normal;

  [[nodiscard]] JITGEMM_DEVICE std::uint32_t missing_keys(std::uint32_t first) const {
    return first + kBoxKeys - std::min(std::max(length_, first), first + kBoxKeys);
  }

  /// Lane i reads the page of the next block's box i.
  JITGEMM_DEVICE void look_up() {
    const std::uint32_t first = position_ + lane_index() % kBoxes * kBoxKeys;
    page_ =
        ptx::load_global(entry_of<Config>(params_, sequence_, first / Config::kPageKeys), first < length_);
  }

  /// One lane calls `visit(offset in the stage, origin)` for each box of those slabs that falls to this warp.
  template <class Visit>
  JITGEMM_DEVICE void for_own_boxes(std::uint32_t first_slab, std::uint32_t end_slab, Visit visit) const {
    constexpr std::uint32_t kSlabFeatures = kLineBytes / sizeof(typename Config::Element), kOutside = ~0U;
    constexpr std::uint32_t kWarps = kWarpgroupWarps * Config::kCluster;
#pragma unroll 1
    for (std::uint32_t turn = warp_index() * Config::kCluster + ptx::block_index() % Config::kCluster;
         turn < (end_slab - first_slab) * kBoxes; turn += kWarps) {
      const std::uint32_t slab = first_slab + turn / kBoxes, box = turn % kBoxes;
      const std::uint32_t page = ptx::shuffle(page_, box), first = position_ + box * kBoxKeys;
      if (ptx::elect_one()) {
        visit(slab * HopperAttentionLayout::kSlabBytes + box * kBoxKeys * kLineBytes,
              {first_feature_ + slab * kSlabFeatures, first % Config::kPageKeys - missing_keys(first),
               first < length_ ? page : kOutside});
      }
    }
  }

  const MlaParams& params_;
  std::uint32_t sequence_, length_, first_feature_;
  std::uint32_t position_;  ///< Of the next block's first key.
  std::int32_t page_;
};

}  // namespace jitgemm::kernels
