// Hopper's elections, register pool, stmatrix, mbarriers and clusters.
#include <algorithm>

#include "instructions/fixture.hpp"

namespace jitgemm::testing {
namespace {

Program program() {
  return rig_program("hopper_instructions", R"(
extern "C" __global__ void elect(const __grid_constant__ Params p) {
  const unsigned first = ptx::elect_one();
  ptx::store_global(p.out + ptx::thread_index(), first + ptx::elect_one());
}

extern "C" __global__ void __launch_bounds__(384, 1) registers(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  if (thread < 128) {
    ptx::shrink_registers<40>();
    ptx::store_global(p.out + thread, 40U);
  } else {
    ptx::grow_registers<232>();
    ptx::store_global(p.out + thread, 232U);
  }
}

// Lane l puts its row in the slot 31 - l.
extern "C" __global__ void matrices(const __grid_constant__ Params p) {
  const unsigned lane = ptx::thread_index();
  const ptx::SharedAddress row = ptx::shared_base() + (31 - lane) * 16;
  const Words<4> words = ptx::load_global(reinterpret_cast<const Words<4>*>(p.in) + lane);
  ptx::store_matrices(row, words);
  ptx::sync_warp();
  ptx::store_global(reinterpret_cast<Words<4>*>(p.out) + lane, ptx::load_shared<Words<4>>(ptx::shared_base() + lane * 16));
}

// One thread hands 8 values, one at a time, to a whole warp.
extern "C" __global__ void handover(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  const ptx::SharedAddress full = ptx::shared_base(), empty = full + 8, slot = full + 16;
  if (thread == 0) {
    ptx::mbarrier_init(full, 1);
    ptx::mbarrier_init(empty, 32);
    ptx::mbarrier_init_fence();
  }
  ptx::sync_block();
  for (unsigned turn = 0; turn < 8; ++turn) {
    if (thread == 32) {
      ptx::mbarrier_wait(empty, (turn + 1) % 2);
      ptx::store_shared(slot, turn * turn);
      ptx::mbarrier_arrive(full);
    } else if (thread < 32) {
      ptx::mbarrier_wait(full, turn % 2);
      ptx::store_global(p.out + turn * 32 + thread, ptx::load_shared<unsigned>(slot));
      ptx::mbarrier_arrive(empty);
    }
  }
}

// The second warp copies 8 rounds of values for the first, and never waits for a copy itself.
extern "C" __global__ void copy_arrivals(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index(), lane = thread % 32;
  const ptx::SharedAddress full = ptx::shared_base(), empty = full + 8, slots = full + 16;
  if (thread == 0) {
    ptx::mbarrier_init(full, 32);
    ptx::mbarrier_init(empty, 32);
    ptx::mbarrier_init_fence();
  }
  ptx::sync_block();
  for (unsigned turn = 0; turn < 8; ++turn) {
    if (thread >= 32) {
      ptx::mbarrier_wait(empty, (turn + 1) % 2);
      ptx::async_copy<4>(slots + lane * 4, p.in + turn * 32 + lane, 4);
      ptx::async_copy_arrive(full);
    } else {
      ptx::mbarrier_wait(full, turn % 2);
      ptx::store_global(p.out + turn * 32 + lane, ptx::load_shared<unsigned>(slots + (31 - lane) * 4));
      ptx::mbarrier_arrive(empty);
    }
  }
}

// The first warp of each block reads from the next of 4 blocks. Any other warp ends at once.
extern "C" __global__ void neighbours(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index(), block = ptx::block_index();
  if (thread >= 32) return;
  ptx::store_shared(ptx::shared_base() + thread * 16, Words<4>{{block, 0, 0, thread}});
  ptx::cluster_arrive();
  ptx::cluster_wait();
  const Words<4> words = ptx::load_cluster(ptx::in_block(ptx::shared_base(), (block + 1) % 4), thread * 16);
  ptx::store_global(p.out + block * 32 + thread, words.values[0] * 100 + words.values[3]);
  ptx::cluster_arrive_relaxed();
  ptx::cluster_wait();
}

// Block r gets 4 - r arrivals by rank and r of its own, so it would wait for ever if any went astray.
extern "C" __global__ void remote_arrivals(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  if (thread == 0) {
    ptx::mbarrier_init(ptx::shared_base(), 4);
    ptx::mbarrier_init_fence();
  }
  ptx::cluster_arrive();
  ptx::cluster_wait();
  if (thread <= ptx::block_index()) ptx::mbarrier_arrive(ptx::in_block(ptx::shared_base(), thread));
  if (thread < ptx::block_index()) ptx::mbarrier_arrive(ptx::shared_base());
  ptx::mbarrier_wait(ptx::shared_base(), 0);
  ptx::store_global(p.out + ptx::block_index(), 1U, thread == 0);
}

// Each block takes a ticket, and sends its own number to the next of 4.
extern "C" __global__ void messages(const __grid_constant__ Params p) {
  const ptx::SharedAddress barrier = ptx::shared_base(), slot = barrier + 8;
  const unsigned block = ptx::block_index(), next = (block + 1) % 4;
  if (ptx::thread_index() == 0) {
    ptx::mbarrier_init(barrier, 1);
    ptx::mbarrier_init_fence();
  }
  ptx::cluster_arrive();
  ptx::cluster_wait();
  if (ptx::thread_index() != 0) return;
  ptx::send(ptx::in_block(slot, next), 10 + block, ptx::in_block(barrier, next));
  ptx::mbarrier_wait(barrier, 0);
  ptx::store_global(p.out + block, ptx::load_shared<unsigned>(slot));
  ptx::store_global(p.out + 5 + ptx::take_ticket(p.out + 4, 3), 1U);
}
)");
}

using Hopper = Instructions<program>;

TEST(RealCompiler, TakesTheHopperInstructions) { expect_real_compile(program()); }

TEST(RealCompiler, GivesAKernelThatMovesRegistersItsWholeShareAtEntry) {
  EXPECT_NE(jit::Compiler(gpu_settings()).cubin(program(), "sm_90a")->log.find("Used 168 registers"),
            std::string::npos);
}

TEST_F(Hopper, ElectOnePicksTheSameSingleLane) {
  const Words votes = run({.kernel = "elect", .threads = 64, .out = Words(64, kUntouched)});
  EXPECT_EQ(std::count(votes.begin(), votes.begin() + 32, 2), 1);
  EXPECT_EQ(std::count(votes.begin() + 32, votes.end(), 2), 1);
  EXPECT_EQ(std::ranges::count(votes, 0), 62);
}

TEST_F(Hopper, WarpgroupsShareOutTheRegisterPool) {
  EXPECT_EQ(run({.kernel = "registers", .threads = 384, .out = Words(384, kUntouched)}),
            words_from(384, [](unsigned i) { return i < 128 ? 40 : 232; }));
}

TEST_F(Hopper, StoreMatricesSpreadsEachRowOverFourLanes) {
  const Words in = words_from(128, [](unsigned i) { return (2 * i + 1) << 16U | 2 * i; });
  Words expected(128);
  for (unsigned value = 0; value < 256; ++value) {
    const unsigned lane = value / 8;
    const unsigned matrix = value / 2 % 4;
    const unsigned row = lane / 4;
    const unsigned column = lane % 4 * 2 + value % 2;
    expected[(31 - matrix * 8 - row) * 4 + column / 2] |= value << (column % 2 * 16);
  }
  EXPECT_EQ(run({.kernel = "matrices", .in = in, .out = Words(128, kUntouched)}), expected);
}

TEST_F(Hopper, AsyncCopiesHoldUpAPhaseUntilTheyLand) {
  EXPECT_EQ(run({.kernel = "copy_arrivals",
                 .threads = 64,
                 .in = words_from(256, [](unsigned i) { return i; }),
                 .out = Words(256, kUntouched)}),
            words_from(256, [](unsigned i) { return i ^ 31U; }));
}

TEST_F(Hopper, MbarriersRearmWithAlternatingParity) {
  EXPECT_EQ(run({.kernel = "handover", .threads = 64, .out = Words(256, kUntouched)}),
            words_from(256, [](unsigned i) { return (i / 32) * (i / 32); }));
}

TEST_F(Hopper, BlocksReadTheirPeersAndDoNotWaitForThreadsThatEnd) {
  const Words expected =
      words_from(256, [](unsigned i) { return (i / 128 * 4 + (i / 32 + 1) % 4) * 100 + i % 32; });
  for (const unsigned threads : {32, 96}) {
    EXPECT_EQ(run({.kernel = "neighbours",
                   .blocks = 8,
                   .threads = threads,
                   .cluster_size = 4,
                   .out = Words(256, kUntouched)}),
              expected);
  }
}

TEST_F(Hopper, BlocksArriveAtTheirPeersMbarriers) {
  EXPECT_EQ(run({.kernel = "remote_arrivals", .blocks = 4, .cluster_size = 4, .out = Words(4, kUntouched)}),
            Words(4, 1));
}

TEST_F(Hopper, BlocksSendWordsToTheirPeersAndTakeDistinctTickets) {
  EXPECT_EQ(run({.kernel = "messages", .blocks = 4, .cluster_size = 4, .out = Words(9, 0)}),
            (Words{13, 10, 11, 12, 0, 1, 1, 1, 1}));
}

}  // namespace
}  // namespace jitgemm::testing
