// Latent attention on Hopper: a persistent block of four warpgroups, for tiles of 64 rows.
//
// A tile's sums take half of an SM's registers, so two tiles cannot take turns on the tensor cores. Instead
// the two products do: one warpgroup scores a block of keys while two others sum the values of the block
// before. The fourth loads. mla/ring.cuh says how they hand their work on.
#pragma once

#include "mla/producer.cuh"
#include "mla/scorer.cuh"
#include "mla/summer.cuh"

namespace jitgemm::kernels {

template <class Config>
class HopperAttention {
 public:
  JITGEMM_DEVICE static void run(const MlaParams& params) {
    const AttentionRing<Config> ring(ptx::shuffle(ptx::shared_base(), 0));
    const std::uint32_t warp = warp_index(), warpgroup = warp / kWarpgroupWarps;
    if (Config::kBoxKeys > 0 && params.pages > 0 && warp == 0 && ptx::elect_one())
      ptx::prefetch_tensor_map(params.cache_map);
    if (warp == 1 && ptx::elect_one()) ring.initialize();
    if constexpr (Config::kCluster > 1) {
      ptx::cluster_arrive_relaxed();
      ptx::cluster_wait();
    } else {
      ptx::sync_block();
    }
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();

    if (warpgroup == 0) {
      KeyScheduler<Config> scheduler(params);  // It needs more registers than the producer will keep.
      keep_registers<Config::kProducerRegisters>();
      AttentionProducer<Config>(params, ring).run(scheduler);
    } else if (warpgroup == 1) {
      keep_registers<Config::kScorerRegisters>();
      Scorer<Config>(params, ring).run();
    } else {
      keep_registers<Config::kSummerRegisters>();
      ValueSummer<Config>(params, ring, warpgroup - 2).run();
    }
  }

 private:
  static constexpr int kFirstRegisters = 128;
  static_assert(Config::kProducerRegisters + Config::kScorerRegisters +
                    kValueWarpgroups * Config::kSummerRegisters <=
                4 * kFirstRegisters);

  template <int kRegisters>
  JITGEMM_DEVICE static void keep_registers() {
    if constexpr (kRegisters > kFirstRegisters) {
      ptx::grow_registers<kRegisters>();
    } else {
      ptx::shrink_registers<kRegisters>();
    }
  }
};

}  // namespace jitgemm::kernels
