// The Hopper skeleton: a persistent block in which one thread loads and whole warpgroups multiply.
//
// - The producer, one thread, fills a ring of stages through the copy engine and runs ahead across tiles.
// - Each consumer, a warpgroup, multiplies the stages with wgmma and then runs the epilogue.
//
// Consumers either split every tile by rows (cooperative), or two take alternate tiles (ping-pong). The first
// allows the largest tiles. In the second, one's epilogue hides behind the other's main loop.
#pragma once

#include "epilogue/epilogue.cuh"
#include "mainloop/pipeline.cuh"
#include "mainloop/tma_loader.cuh"
#include "mainloop/wgmma_loop.cuh"
#include "scheduler/tile_scheduler.cuh"

namespace jitgemm::kernels {

template <class Config>
class HopperGemm {
 public:
  JITGEMM_DEVICE static void run(const GemmParams& params) {
    // Without the shuffle, the compiler derives the address from a slow special register again for every
    // stage.
    const ptx::SharedAddress shared = ptx::shuffle(ptx::shared_base(), 0);
    const Ring ring(shared, shared + kLayout.barriers);
    const std::uint32_t warp = warp_index();
    if (warp == 0) prefetch_tensor_maps(params);
    if (warp == 1 && ptx::elect_one()) ring.initialize();
    if constexpr (kSharingBlocks > 1) {
      ptx::cluster_arrive_relaxed();
      ptx::cluster_wait();
    } else {
      ptx::sync_block();
    }

    if (warp < kWarpgroupWarps) {
      if constexpr (kMovesRegisters) ptx::shrink_registers<kProducerRegisters>();
      if (warp == 0 && ptx::elect_one()) produce(params, ring);
    } else {
      if constexpr (kMovesRegisters) ptx::grow_registers<kConsumerRegisters>();
      consume(params, ring, warp - kWarpgroupWarps);
    }
  }

 private:
  using Element = typename Config::Left::Element;
  using Scheduler = TileScheduler<Config>;

  static constexpr int kSlabs = Config::kTileDepth * sizeof(Element) / kLineBytes;
  using LeftTile = OperandTile<typename Config::Left, Config::kTileRows, kSlabs>;
  using RightTile = OperandTile<typename Config::Right, Config::kTileColumns, kSlabs>;
  static constexpr HopperLayout kLayout{LeftTile::kSlabBytes, RightTile::kSlabBytes, kSlabs, Config::kStages,
                                        Config::kConsumers* kWarpgroupWarps* Config::kStagingBuffers};

  static constexpr int kConsumersPerTile = Config::kPingPong ? 1 : Config::kConsumers;
  static constexpr int kWarpsPerTile = kConsumersPerTile * kWarpgroupWarps;
  static constexpr int kRowBlocks = (Config::kTileRows / kConsumersPerTile + kWgmmaRows - 1) / kWgmmaRows;
  using Sums = Fragment<SumOf<Element>, kRowBlocks, Config::kTileColumns, kWgmmaRows>;

  static constexpr int kSharingBlocks = Config::kClusterRows * Config::kClusterColumns;
  using Ring = Pipeline<Config::kStages, kLayout.stage_bytes, kWarpsPerTile, kSharingBlocks>;

  static constexpr bool kStoresWithTma = Config::Out::kAligned && Config::kStagingBuffers > 0;

  // The warpgroups start with equal shares of the registers. The new shares must not add up to more, or the
  // kernel hangs: the assembler does not check that.
  static constexpr bool kMovesRegisters = Config::kConsumers > 1;
  static constexpr int kFirstRegisters = 512 / (Config::kConsumers + 1) / 8 * 8;
  static constexpr int kProducerRegisters = Config::kConsumers == 3 ? 32 : Sums::kValues > 192 ? 24 : 40;
  static constexpr int kConsumerRegisters =
      kFirstRegisters + (kFirstRegisters - kProducerRegisters) / Config::kConsumers;

  enum NamedBarrier : std::uint32_t { kFirstConsumersTurn = 1, kSecondConsumersTurn, kRingIsFree };
  static constexpr int kConsumerThreads = Config::kConsumers * kWarpgroupThreads;

  JITGEMM_DEVICE static void prefetch_tensor_maps(const GemmParams& params) {
    if (!ptx::elect_one() || size_of<Config::kDepth>(params.depth) == 0) return;
    ptx::prefetch_tensor_map(params.left_map);
    ptx::prefetch_tensor_map(params.right_map);
    if constexpr (kStoresWithTma) ptx::prefetch_tensor_map(params.out_map);
  }

  JITGEMM_DEVICE static void produce(const GemmParams& params, const Ring& ring) {
    const std::uint32_t rank = ptx::block_index() % kSharingBlocks;
    // Blocks side by side share left, and blocks above each other share right.
    TmaLoader<LeftTile, Config::kClusterColumns> left(params.left_map, params.left_steps, params.left_streams,
                                                      rank);
    TmaLoader<RightTile, Config::kClusterRows> right(params.right_map, params.right_steps,
                                                     params.right_streams, rank);
    const auto load_left = [&](std::uint32_t block, std::uint32_t stage) {
      left.load(block, ring.data(stage), ring.full_barrier(stage));
    };
    const auto load_right = [&](std::uint32_t block, std::uint32_t stage) {
      right.load(block, ring.data(stage) + LeftTile::kBytes, ring.full_barrier(stage));
    };

    Scheduler scheduler(params, ptx::block_index());
    WorkItem item;
    const auto seek_next_item = [&] {
      item = scheduler.next();
      left.seek(item.place.batch, item.place.row);
      right.seek(item.place.batch, item.place.column);
    };
    seek_next_item();  // The host launches no block without work.

    // While the previous kernel ends, the weights can be on their way: into L2, which is always safe, or
    // right into the ring if the caller has promised that they are constant.
    typename Ring::Cursor cursor;
    const std::uint32_t early_blocks = std::min(params.early_blocks, item.blocks);
#pragma unroll 1
    for (std::uint32_t i = 0; i < early_blocks; ++i) {
      if constexpr (Config::kConstantWeights) {
        ring.acquire(cursor, params.loaded_bytes);
        Config::kSwapped ? load_left(item.first_block + i, i) : load_right(item.first_block + i, i);
        cursor.advance();
      } else {
        Config::kSwapped ? left.prefetch(item.first_block + i) : right.prefetch(item.first_block + i);
      }
    }
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    if constexpr (Config::kConstantWeights) {
#pragma unroll 1
      for (std::uint32_t i = 0; i < early_blocks; ++i, ++item.first_block, --item.blocks) {
        Config::kSwapped ? load_right(item.first_block, i) : load_left(item.first_block, i);
      }
    }

    while (true) {
#pragma unroll 1
      for (std::uint32_t block = item.first_block; block < item.first_block + item.blocks; ++block) {
        ring.acquire(cursor, params.loaded_bytes);
        load_left(block, cursor.stage);
        load_right(block, cursor.stage);
        cursor.advance();
      }
      if (!scheduler.has_next()) break;
      seek_next_item();
    }
    ring.drain(cursor);
  }

  /// `warp` counts the consumers' warps.
  JITGEMM_DEVICE static void consume(const GemmParams& params, const Ring& ring, std::uint32_t warp) {
    const std::uint32_t consumer = warp / kWarpgroupWarps;
    const std::uint32_t first_row = consumer % kConsumersPerTile * kRowBlocks * kWgmmaRows;
    const std::uint32_t warp_row = first_row + warp % kWarpgroupWarps * kFragmentRows;
    const ptx::SharedAddress staging =
        ring.data(0) + kLayout.staging + warp * Config::kStagingBuffers * kStagingBytes;
    Scheduler scheduler(params, ptx::block_index());
    WgmmaLoop<LeftTile, RightTile, Sums, typename Config::Accumulation, Ring> main_loop(ring, first_row);

    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
    Epilogue<Config, kWarpsPerTile, kStoresWithTma> epilogue(params, ptx::block_index(), warp % kWarpsPerTile,
                                                             staging, ring.data(0));
#pragma unroll 1
    for (std::uint32_t turn = 0; scheduler.has_next(); ++turn) {
      const WorkItem item = scheduler.next();
      if (Config::kPingPong && turn % 2 != consumer) {
        main_loop.skip(item.blocks);
        continue;
      }
      // The first wgmma could overwrite the sums instead. But to ptxas the last tile's would then still be
      // live, and every epilogue would work on a copy.
      Sums sums{};
      // Taking turns is not only for speed. A barrier's parity tells two laps apart and no more, so a
      // consumer may wait for its first stage only when the other has seen all the stages before it.
      if (Config::kPingPong && turn > 0) ptx::barrier_sync(kFirstConsumersTurn + consumer, kConsumerThreads);
      main_loop.run(sums, item.blocks, [&] {
        if (Config::kPingPong && scheduler.has_next())
          ptx::barrier_arrive(kSecondConsumersTurn - consumer, kConsumerThreads);
      });
      // A cluster that splits the depth has one tile only, so the ring can hold the partial sums.
      if constexpr (Config::kReduction == Reduction::cluster)
        ptx::barrier_sync(kRingIsFree, kConsumerThreads);
      epilogue.run(sums, item, item.place.from(warp_row, 0));
    }

    // A block's shared memory must last while a peer may still read its partial sums.
    if constexpr (Config::kReduction == Reduction::cluster) ptx::cluster_arrive_relaxed();
    epilogue.drain();
    if constexpr (Config::kReduction == Reduction::cluster) ptx::cluster_wait();
  }
};

}  // namespace jitgemm::kernels
