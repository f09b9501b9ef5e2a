// What a warp does with its finished sums, on every engine: reduce, apply the formula, quantise, store.
//
// A kernel that has a formula includes formula.cuh, and one that quantises output_scales.cuh.
#pragma once

#include "epilogue/group_members.cuh"
#include "epilogue/reduce.cuh"
#include "epilogue/shifting_store.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels {

/// The formula of a kernel that stores its sums as they are.
struct NoFormula {};

template <class Config, bool kUseTma>
using OutputStoreFor = OutputStore<typename Config::Out, Config::kStagingBuffers, kUseTma,
                                   groups_tokens(Config::kGrouping), Config::kDelivery>;

/// The store of a kernel that keeps no strips back.
template <class Config, bool kUseTma>
using PromptStoreFor = std::conditional_t<
    !Config::Out::kAligned && Config::kStagingBuffers == 2 && Config::kDelivery == Delivery::store,
    ShiftingStore<OutputStoreFor<Config, kUseTma>, typename Config::Out>, OutputStoreFor<Config, kUseTma>>;

/// `kWarps` warps share a tile, and each holds `Sums` of it. WorkspaceReduction explains `kChunksAtOnce`.
template <class Config, class Sums, int kWarps, class Store, int kChunksAtOnce = 16>
class Epilogue {
 public:
  using Members = std::conditional_t<Config::kGrouping == Grouping::ids, GroupMembers<Sums, Config::kSwapped>,
                                     AllMembers>;

  /// `unit` is the scheduler's, and `warp` counts within it. `staging` is this warp's own. A cluster's
  /// reduction uses `scratch`, which the main loops of all the block's warps must have left.
  JITGEMM_DEVICE Epilogue(const GemmParams& params, const FormulaOperand* operands, std::uint32_t unit,
                          std::uint32_t warp, ptx::SharedAddress staging, ptx::SharedAddress scratch)
      : params_(params),
        operands_(operands),
        output_(params, staging),
        worker_(unit / kClusterSize),
        rank_(unit % kClusterSize),
        warp_(warp),
        scratch_(scratch) {}

  /// `place` is that of this warp's fragment.
  JITGEMM_DEVICE void run(Sums& sums, const WorkItem& item, const Place& place, Members members) {
    if (!reduce(sums, item, place.is_live())) return;
    members.settle();
    if constexpr (std::is_same_v<typename Config::Formula, NoFormula>) {
      finish(sums, place, members);
    } else {
      typename Sums::template Of<float, Sums::kColumns / Config::kProducts> results;
      using Operands = typename Config::Formula::Operands;
      Operands::template evaluate<Config>(sums, results, members, params_, operands_, place,
                                          typename Operands::Indices{});
      finish(results, place, members);
    }
  }

  JITGEMM_DEVICE void drain() { output_.drain(); }

  JITGEMM_DEVICE Store& output() { return output_; }

 private:
  static constexpr int kClusterSize = kClusterSizeOf<Config>;

  template <class Values>
  JITGEMM_DEVICE void finish(Values& values, const Place& place, const Members& members) {
    members.clear_strangers(values);
    if constexpr (Config::OutScales::kPresent)
      Config::OutScales::template apply<typename Config::Out::Element>(values, params_, place);
    output_.store(values, place);
  }

  /// Whether this warp now holds totals that belong in the output.
  JITGEMM_DEVICE bool reduce(Sums& sums, const WorkItem& item, bool live) const {
    if constexpr (Config::kReduction == Reduction::cluster) {
      return reduce_in_cluster<kClusterSize>(sums, live, warp_, rank_, scratch_);
    } else if constexpr (Config::kReduction == Reduction::workspace) {
      return live && WorkspaceReduction<Sums, kClusterSize * kWarps, kChunksAtOnce>::run(
                         sums, params_, item, worker_, rank_ * kWarps + warp_);
    } else {
      return live;
    }
  }

  const GemmParams& params_;
  const FormulaOperand* operands_;
  Store output_;
  std::uint32_t worker_, rank_, warp_;
  ptx::SharedAddress scratch_;
};

}  // namespace jitgemm::kernels
