// What a warp does with its finished sums, on every engine: reduce, apply the element function, store.
#pragma once

#include "epilogue/element_function.cuh"
#include "epilogue/reduce.cuh"
#include "epilogue/store.cuh"
#include "scheduler/tile_scheduler.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels {

/// `kWarps` warps share a tile.
template <class Config, int kWarps, bool kUseTma>
class Epilogue {
 public:
  /// `unit` is the scheduler's, and `warp` counts within it. `staging` is this warp's own. A cluster's
  /// reduction uses `scratch`, which the main loops of all the block's warps must have left.
  JITGEMM_DEVICE Epilogue(const GemmParams& params, std::uint32_t unit, std::uint32_t warp,
                          ptx::SharedAddress staging, ptx::SharedAddress scratch)
      : params_(params),
        element_function_(params),
        output_(params, staging),
        worker_(unit / kClusterSize),
        rank_(unit % kClusterSize),
        warp_(warp),
        scratch_(scratch) {}

  /// `place` is that of this warp's fragment.
  template <class Sums>
  JITGEMM_DEVICE void run(Sums& sums, const WorkItem& item, const Place& place) {
    if (!reduce(sums, item, place.is_live())) return;
    if constexpr (std::is_same_v<typename Config::Out::Element, std::int32_t>) {
      output_.store(sums, place);
    } else if constexpr (std::is_same_v<typename Sums::Value, float>) {
      finish(sums, place);
    } else {
      typename Sums::template Of<float> values;
#pragma unroll
      for (int i = 0; i < Sums::kValues; ++i) values[i] = static_cast<float>(sums[i]);
      finish(values, place);
    }
  }

  JITGEMM_DEVICE void drain() const { output_.drain(); }

 private:
  static constexpr int kClusterSize = TileScheduler<Config>::kClusterSize;

  template <class Values>
  JITGEMM_DEVICE void finish(Values& values, const Place& place) {
    element_function_.apply(values, place);
    output_.store(values, place);
  }

  /// Whether this warp now holds totals that belong in the output.
  template <class Sums>
  JITGEMM_DEVICE bool reduce(Sums& sums, const WorkItem& item, bool live) const {
    if constexpr (Config::kReduction == Reduction::cluster) {
      return reduce_in_cluster<kClusterSize>(sums, live, warp_, rank_, scratch_);
    } else if constexpr (Config::kReduction == Reduction::workspace) {
      return live &&
             reduce_in_workspace<kClusterSize * kWarps>(sums, params_, item, worker_, rank_ * kWarps + warp_);
    } else {
      return live;
    }
  }

  const GemmParams& params_;
  ElementFunction<Config> element_function_;
  OutputStore<typename Config::Out, Config::kStagingBuffers, kUseTma> output_;
  std::uint32_t worker_, rank_, warp_;
  ptx::SharedAddress scratch_;
};

/// Integer products are summed exactly, and all others in fp32.
template <class Element>
using SumOf = std::conditional_t<std::is_same_v<Element, std::int8_t>, std::int32_t, float>;

}  // namespace jitgemm::kernels
