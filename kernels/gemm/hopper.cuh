// The Hopper skeleton: a persistent block in which one thread loads and whole warpgroups multiply.
//
// - The producer, one thread, fills a ring of stages through the copy engine and runs ahead across tiles.
// - Where there are block scales, two more warps of the producer's warpgroup add them to the stages.
// - Where an operand is gathered or permuted, that whole warpgroup is the producer instead.
// - Each consumer, a warpgroup, multiplies the stages with wgmma and then runs the epilogue.
//
// Consumers either split every tile by rows (cooperative), or two take alternate tiles (ping-pong). The first
// allows the largest tiles. In the second, one's epilogue hides behind the other's main loop.
#pragma once

#include "epilogue/epilogue.cuh"
#include "epilogue/holding_store.cuh"
#include "mainloop/pipeline.cuh"
#include "mainloop/scale_producer.cuh"
#include "mainloop/thread_producer.cuh"
#include "mainloop/tma_producer.cuh"
#include "mainloop/trim_depth.cuh"
#include "mainloop/wgmma_loop.cuh"
#include "scheduler/hopper_scheduler.cuh"

namespace jitgemm::kernels {

template <class Config>
class HopperGemm {
 public:
  JITGEMM_DEVICE static void run(const GemmParams& params, const FormulaOperand* operands) {
    // Without the shuffle, the compiler derives the address from a slow special register again for every
    // stage.
    const ptx::SharedAddress shared = ptx::shuffle(ptx::shared_base(), 0);
    const Ring ring(shared, shared + kLayout.barriers);
    const std::uint32_t warp = warp_index();
    if (warp == 0) prefetch_tensor_maps(params);
    if (warp == 1 && ptx::elect_one()) {
      if constexpr (groups_tokens(Config::kGrouping)) queue_of(ring).initialize();
      ring.initialize();
    }
    if constexpr (kSharingBlocks > 1) {
      ptx::cluster_arrive_relaxed();
      ptx::cluster_wait();
    } else {
      ptx::sync_block();
    }

    if (warp < kWarpgroupWarps) {
      if constexpr (kMovesRegisters) ptx::shrink_registers<kProducerRegisters>();
      if constexpr (kLoadsByThreads) {
        ThreadProducer<Config, LeftTile, RightTile, Ring>::run(params, ring, queue_of(ring),
                                                               shared + kLayout.scales);
      } else if (warp == 0) {
        if (ptx::elect_one()) produce_with_tma<Config, LeftTile, RightTile>(params, ring, queue_of(ring));
      } else if constexpr (Scales::kPresent) {
        if (warp <= ScaleWarps::kWarps)
          ScaleWarps::run(params, ring, queue_of(ring), shared + kLayout.scales, warp - 1);
      }
    } else {
      if constexpr (kMovesRegisters) ptx::grow_registers<kConsumerRegisters>();
      consume(params, operands, ring, warp - kWarpgroupWarps);
    }
  }

 private:
  using Element = typename Config::Left::Element;
  using Scales = ScaleTile<Config>;

  static constexpr int kSlabs = Config::kTileDepth * sizeof(Element) / kLineBytes;
  using LeftTile = OperandTile<typename Config::Left, Config::kTileRows, kSlabs>;
  using RightTile = OperandTile<typename Config::Right, Config::kTileColumns, kSlabs>;
  static constexpr int kConsumerWarps = Config::kConsumers * kWarpgroupWarps;
  static constexpr auto kLayout =
      HopperLayout(LeftTile::kSlabBytes, RightTile::kSlabBytes, Scales::kSlabBytes, kSlabs, Config::kStages,
                   kConsumerWarps* Config::kStagingBuffers);

  static constexpr int kConsumersPerTile = Config::kPingPong ? 1 : Config::kConsumers;
  static constexpr int kWarpsPerTile = kConsumersPerTile * kWarpgroupWarps;
  static constexpr int kRowBlocks = (Config::kTileRows / kConsumersPerTile + kWgmmaRows - 1) / kWgmmaRows;
  /// Consumers take the tile's blocks of 64 rows in turn, so that they share the work of a ragged tile
  /// evenly.
  using Sums = Fragment<TotalOf<Config>, kRowBlocks, Config::kTileColumns, kConsumersPerTile * kWgmmaRows>;

  static constexpr int kSharingBlocks = Config::kClusterRows * Config::kClusterColumns;
  static constexpr bool kLoadsByThreads =
      kNeedsThreads<typename Config::Left> || kNeedsThreads<typename Config::Right>;
  static constexpr int kArrivals = 1 + kWarpArrivals * (kLoadsByThreads    ? kWarpgroupWarps
                                                        : Scales::kPresent ? 1
                                                                           : 0);
  using Ring = Pipeline<Config::kStages, kLayout.stage_bytes, kArrivals, kWarpsPerTile, kSharingBlocks>;
  using MainLoop = WgmmaLoop<Config, LeftTile, RightTile, Sums, Ring>;
  using ScaleWarps = ScaleProducer<Config, kSlabs, Ring>;
  static constexpr int kProducerWarps =
      kLoadsByThreads ? kWarpgroupWarps : 1 + (Scales::kPresent ? ScaleWarps::kWarps : 0);
  using Queue = TileQueue<kProducerWarps + kConsumerWarps, kSharingBlocks>;

  static constexpr bool kStoresWithTma =
      Config::Out::kAligned && Config::kStagingBuffers > 0 && Config::kDelivery == Delivery::store;
  using Results = typename Sums::template Of<float, Sums::kColumns / Config::kProducts>;
  using PlainStore = PromptStoreFor<Config, kStoresWithTma>;
  static constexpr int kFewestStages =
      Config::kGrouping == Grouping::none ? Config::kDepth / Config::kTileDepth : 0;
  using Store =
      std::conditional_t<(Config::kHeldStrips > 0),
                         HoldingStore<PlainStore, Results, Config::kHeldStrips, kFewestStages>, PlainStore>;

  static constexpr bool kMovesRegisters = Config::kConsumers > 1;
  /// For the very largest sums, a lone producing thread makes do with the fewest registers that there can be.
  static constexpr int kProducerRegisters =
      Sums::kValues > 192 && !kLoadsByThreads
          ? 24
          : producer_registers(Config::kConsumers, kLoadsByThreads, sizeof(Element));
  static constexpr int kConsumerRegisters = consumer_registers(Config::kConsumers, kProducerRegisters);
  /// Small tiles are split the most ways, and leave the most registers for loading the parts.
  static constexpr int kChunksAtOnce = Sums::kValues <= 32 && Config::kConsumers <= 2 ? 32 : 16;

  enum NamedBarrier : std::uint32_t {
    kFirstConsumersTurn = 1,
    kSecondConsumersTurn,
    kRingIsFree,
    kStageIsTrimmed
  };
  static constexpr int kConsumerThreads = Config::kConsumers * kWarpgroupThreads;

  JITGEMM_DEVICE static Queue queue_of(const Ring& ring) { return Queue(ring.data(0) + kLayout.queue); }

  JITGEMM_DEVICE static void prefetch_tensor_maps(const GemmParams& params) {
    if (!ptx::elect_one() || size_of<Config::kDepth>(params.depth) == 0) return;
    if constexpr (!kNeedsThreads<typename Config::Left>)
      TmaLoader<Config, LeftTile, Side::left>(params).prefetch_maps();
    if constexpr (!kNeedsThreads<typename Config::Right>)
      TmaLoader<Config, RightTile, Side::right>(params).prefetch_maps();
    if constexpr (kStoresWithTma) ptx::prefetch_tensor_map(params.out_map);
  }

  /// Runs the main loop on as few of a consumer's blocks of rows as hold `used_rows`. Only groups are ragged
  /// often enough for that to be worth the code.
  template <int kBlocks, class Prepare, class Callback>
  JITGEMM_DEVICE static void multiply(MainLoop& main_loop, Sums& sums, std::uint32_t blocks, int used_rows,
                                      Prepare prepare, Callback all_started) {
    if constexpr (groups_tokens(Config::kGrouping) && !Config::kSwapped &&
                  kBlocks > (kConsumersPerTile > 1 ? 0 : 1)) {
      if (used_rows <= (kBlocks - 1) * Sums::kBlockStride)
        return multiply<kBlocks - 1>(main_loop, sums, blocks, used_rows, prepare, all_started);
    }
    main_loop.template run<kBlocks>(sums, blocks, prepare, all_started);
  }

  /// `warp` counts the consumers' warps.
  JITGEMM_DEVICE static void consume(const GemmParams& params, const FormulaOperand* operands,
                                     const Ring& ring, std::uint32_t warp) {
    using TileEpilogue = Epilogue<Config, Sums, kWarpsPerTile, Store, kChunksAtOnce>;
    const std::uint32_t consumer = warp / kWarpgroupWarps;
    const std::uint32_t first_row = consumer % kConsumersPerTile * kWgmmaRows;
    const std::uint32_t warp_row = first_row + warp % kWarpgroupWarps * kFragmentRows;
    const ptx::SharedAddress staging =
        ring.data(0) + kLayout.staging + warp * Config::kStagingBuffers * kStagingBytes;
    MainLoop main_loop(ring, ring.data(0) + kLayout.scales, first_row, warp_row);
    TileEpilogue epilogue(params, operands, ptx::block_index(), warp % kWarpsPerTile, staging, ring.data(0));

    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    HopperScheduler<Config, Queue> scheduler(params, queue_of(ring));
#pragma unroll 1
    for (std::uint32_t turn = 0; uniform<Config>(scheduler.has_next()); ++turn) {
      const WorkItem item = scheduler.next();
      const std::uint32_t blocks = uniform<Config>(item.blocks);
      if (Config::kPingPong && turn % 2 != consumer) {
        main_loop.skip(blocks);
        continue;
      }
      const Place place = item.place.from(warp_row, 0);
      const typename TileEpilogue::Members members(params, item, place);
      // The first wgmma could overwrite the sums instead. But to ptxas the last tile's would then still be
      // live, and every epilogue would work on a copy.
      Sums sums{};
      // Taking turns is not only for speed. A barrier's parity tells two laps apart and no more, so a
      // consumer may wait for its first stage only when the other has seen all the stages before it.
      if (Config::kPingPong && turn > 0) ptx::barrier_sync(kFirstConsumersTurn + consumer, kConsumerThreads);
      const auto prepare = [&](std::uint32_t block, ptx::SharedAddress stage) {
        if constexpr (kLoadsByThreads) ptx::fence_for_async_proxy();
        if constexpr (Config::kHeldStrips > 0) epilogue.output().before_stage(block);
        if constexpr (Config::kGrouping == Grouping::depth) {
          constexpr int kThreads = kWarpsPerTile * kWarpThreads;
          const std::uint32_t thread = warp % kWarpsPerTile * kWarpThreads + lane_index();
          if (!trim_depth<LeftTile, RightTile, kThreads>(item, block, stage, thread)) return;
          ptx::fence_for_async_proxy();
          ptx::barrier_sync(kStageIsTrimmed, kThreads);
        }
      };
      const auto pass_turn = [&] {
        if (Config::kPingPong && scheduler.has_next())
          ptx::barrier_arrive(kSecondConsumersTurn - consumer, kConsumerThreads);
      };
      multiply<kRowBlocks>(main_loop, sums, blocks,
                           uniform<Config>(item.used_tokens) - static_cast<int>(first_row), prepare,
                           pass_turn);
      // A cluster that splits the depth has one tile only, so the ring can hold the partial sums.
      if constexpr (Config::kReduction == Reduction::cluster)
        ptx::barrier_sync(kRingIsFree, kConsumerThreads);
      epilogue.run(sums, item, place, members);
    }

    // A block's shared memory must last while a peer may still read its partial sums.
    if constexpr (Config::kReduction == Reduction::cluster) ptx::cluster_arrive_relaxed();
    epilogue.drain();
    if constexpr (Config::kReduction == Reduction::cluster) ptx::cluster_wait();
  }
};

}  // namespace jitgemm::kernels
