// Small kernels that each break one rule, and what the emulator says of them.
#include <algorithm>

#include "emulator/fixture.hpp"
#include "jit/compiler.hpp"
#include "support/backend.hpp"
#include "support/rig.hpp"

namespace jitgemm::testing {
namespace {

constexpr std::string_view kKernels = R"(
JITGEMM_DEVICE ptx::SharedAddress barrier() { return ptx::shared_base() + 16384; }
JITGEMM_DEVICE void make_barrier(unsigned arrivals) {
  if (ptx::thread_index() == 0) ptx::mbarrier_init(barrier(), arrivals);
  ptx::sync_block();
}
JITGEMM_DEVICE void load_box(const Params& p, unsigned offset = 0, unsigned inner = 0) {
  ptx::tma_load(ptx::shared_base() + offset, p.in_map, {inner, 0, 0}, barrier(), ptx::Eviction::normal);
}
JITGEMM_DEVICE void start_wgmma(float (&sums)[4], unsigned offset = 0) {
  const unsigned long descriptor = 0x4000004000010000 | (ptx::shared_base() + offset) >> 4;
  ptx::Wgmma<Bf16, Bf16, 8>::start<false, false>(sums, descriptor, descriptor, false);
  ptx::wgmma_commit();
}

extern "C" __global__ void global_access(const __grid_constant__ Params p) {
  const auto* address = reinterpret_cast<const char*>(p.in) + static_cast<int>(p.arguments[0]);
#line 77 "somewhere.cuh"
  const unsigned word = ptx::load_global(reinterpret_cast<const unsigned*>(address), ptx::thread_index() == 5);
  ptx::store_global(p.out + p.arguments[1], word, ptx::thread_index() == 5);
}
extern "C" __global__ void shared_access(const __grid_constant__ Params p) {
  ptx::store_global(p.out, ptx::load_shared<unsigned>(ptx::shared_base() + p.arguments[0]));
}
extern "C" __global__ void short_of_arrivals(const __grid_constant__ Params p) {
  make_barrier(3);
  if (ptx::thread_index() < 2) ptx::mbarrier_arrive(barrier());
  if (ptx::thread_index() < 32) ptx::mbarrier_wait(barrier(), 0);
  if (ptx::thread_index() < 64) ptx::barrier_sync(2, 64);
}
extern "C" __global__ void skips_a_phase(const __grid_constant__ Params p) {
  make_barrier(1);
  if (ptx::thread_index() < 2) ptx::mbarrier_arrive(barrier());
}
extern "C" __global__ void counts_differ(const __grid_constant__ Params p) {
  ptx::barrier_sync(1, ptx::thread_index() < 32 ? 64 : 96);
}
extern "C" __global__ void diverges(const __grid_constant__ Params p) {
  ptx::thread_index() == 0 ? ptx::sync_warp() : ptx::sync_block();
}
extern "C" __global__ void __launch_bounds__(3 * 128, 1) too_many_registers(const __grid_constant__ Params p) {
  ptx::thread_index() < 128 ? ptx::shrink_registers<40>() : ptx::grow_registers<240>();
}
extern "C" __global__ void unordered(const __grid_constant__ Params p) {
  ptx::store_shared(ptx::shared_base() + ptx::thread_index() * 4, 1U);
  ptx::store_global(p.out + ptx::thread_index(), ptx::load_shared<unsigned>(ptx::shared_base() + (ptx::thread_index() ^ 32) * 4));
}
extern "C" __global__ void no_entry_barrier(const __grid_constant__ Params p) {
  make_barrier(2);
  ptx::mbarrier_arrive(ptx::in_block(barrier(), ptx::block_index() ^ 1));
}
extern "C" __global__ void no_exit_barrier(const __grid_constant__ Params p) {
  ptx::cluster_arrive();
  ptx::cluster_wait();
  ptx::load_cluster(ptx::in_block(ptx::shared_base(), ptx::block_index() ^ 1), 0);
}
extern "C" __global__ void spins(const __grid_constant__ Params p) {
  while (ptx::read_counter(p.in) == 0) {}
}
extern "C" __global__ void early_access(const __grid_constant__ Params p) {
  make_barrier(1);
  if (ptx::thread_index() == 0) {
    ptx::mbarrier_arrive_and_expect(barrier(), 1024);
    load_box(p);
    ptx::mbarrier_wait(barrier(), 0);
  }
  if (ptx::thread_index() < p.arguments[0]) ptx::wait_for_previous_kernel();
  ptx::store_global(p.out, 1U);
}
extern "C" __global__ void load(const __grid_constant__ Params p) {
  make_barrier(1);
  ptx::mbarrier_arrive_and_expect(barrier(), p.arguments[0]);
  load_box(p, p.arguments[1], p.arguments[2]);
  if (p.arguments[3] == 1) ptx::load_shared<unsigned>(ptx::shared_base());
  if (p.arguments[3] != 2) ptx::mbarrier_wait(barrier(), 0);
}
extern "C" __global__ void store(const __grid_constant__ Params p) {
  ptx::tma_store(p.in_map, {0, 0, 0}, ptx::shared_base());
  ptx::tma_store_commit();
  ptx::tma_store_wait<1>();
  if (p.arguments[0] == 1) ptx::store_shared(ptx::shared_base(), 0U);
}
extern "C" __global__ void copy(const __grid_constant__ Params p) {
  ptx::async_copy<4>(ptx::shared_base() + 4, reinterpret_cast<const char*>(p.in) + p.arguments[0], p.arguments[1]);
  ptx::async_copy_commit();
  ptx::async_copy_wait<1>();
  ptx::store_global(p.out, ptx::load_shared<unsigned>(ptx::shared_base() + p.arguments[2]));
}
extern "C" __global__ void wgmma(const __grid_constant__ Params p) {
  float sums[4] = {7, 7, 7, 7};
  if (p.arguments[0] != 1) ptx::wgmma_fence();
  start_wgmma(sums, p.arguments[0] == 2 ? 28672 : p.arguments[0] == 3 ? ptx::thread_index() / 32 * 1024 : 0);
  if (p.arguments[0] == 4) ptx::store_shared(ptx::shared_base(), 0U);
  ptx::wgmma_wait<1>();
  ptx::store_global(p.out, bit_cast<unsigned>(sums[0]));
  if (p.arguments[0] != 5) ptx::wgmma_wait<0>();
}
extern "C" __global__ void few_rows(const __grid_constant__ Params p) {
  float sums[4];
  if (ptx::thread_index() < 64) ptx::store_shared(ptx::shared_base() + ptx::thread_index() * 16, Words<4>{});
  make_barrier(1);
  if (ptx::thread_index() == 0) {
    ptx::mbarrier_arrive_and_expect(barrier(), 1024);
    load_box(p, 1024);
  }
  ptx::wgmma_fence();
  start_wgmma(sums);
  ptx::wgmma_wait<0>();
  ptx::mbarrier_wait(barrier(), 0);
  ptx::store_global(p.out + ptx::thread_index(), static_cast<unsigned>(sums[0] != sums[0]));
}
)";

/// 8 rows of 128 bytes.
const RigMap kMap{.sizes = {32, 8, 1},
                  .stride_bytes = {128, 1024},
                  .box = {32, 8, 1},
                  .swizzle = CU_TENSOR_MAP_SWIZZLE_128B};

class Faults : public ::testing::Test {
 protected:
  void SetUp() override {
    if (rig.capability() != 90) GTEST_SKIP() << "JITGEMM_EMULATOR_TARGET is not sm_90a";
  }

  [[nodiscard]] Words run(RigLaunch launch) const {
    if (launch.in.empty()) launch.in = Words(256, 0);
    if (launch.out.empty()) launch.out = Words(128, 0);
    if (!launch.in_map) launch.in_map = kMap;
    return rig.run(rig_program("faults", kKernels), launch);
  }

  void expect_fault(const RigLaunch& launch, std::initializer_list<std::string_view> phrases) const {
    expect_error([&] { return run(launch); }, phrases);
  }

  void expect_bad_load(std::array<std::uint32_t, 8> arguments,
                       std::initializer_list<std::string_view> phrases) const {
    expect_fault({.kernel = "load", .threads = 1, .arguments = arguments}, phrases);
  }

  Rig rig{emulator_settings()};
};

TEST_F(Faults, AnAccessOutOfBoundsIsReportedWithItsPlace) {
  expect_fault({.kernel = "global_access", .arguments = {1024}},
               {"kernel global_access", "block 0, thread 5", "load_global at somewhere.cuh:77",
                "4 bytes past the end of the allocation of 1024 bytes"});
  expect_fault({.kernel = "global_access", .arguments = {-8U}}, {"8 bytes before the start"});
  expect_fault({.kernel = "global_access", .arguments = {0, 128}}, {"store_global", "out of bounds"});
  expect_fault({.kernel = "shared_access", .arguments = {32768}},
               {"offset 32768, but the block has 32768 bytes"});
  expect_fault({.kernel = "shared_access", .arguments = {-4U}}, {"offset -4"});
}

TEST_F(Faults, GoToStandardErrorAndLeaveTheProcessUsable) {
  ::testing::internal::CaptureStderr();
  expect_fault({.kernel = "global_access", .arguments = {1024}}, {"CUDA_ERROR_LAUNCH_FAILED"});
  EXPECT_TRUE(::testing::internal::GetCapturedStderr().starts_with(
      "jitgemm emulator: fault in kernel global_access"));
  EXPECT_EQ(run({.kernel = "global_access", .arguments = {1020}, .in = Words(256, 9), .out = {0}}), Words{9});
}

TEST_F(Faults, MisalignedAccesses) {
  expect_fault({.kernel = "global_access", .arguments = {2}}, {"misaligned access of 4 bytes"});
  expect_fault({.kernel = "shared_access", .arguments = {6}},
               {"misaligned access of 4 bytes at shared offset 6"});
}

TEST_F(Faults, FreshSharedMemoryIsPoisoned) {
  EXPECT_EQ(run({.kernel = "shared_access", .out = {0}}), Words{0xFFFFFFFF});
}

TEST_F(Faults, AMissingBarrierBetweenWarpsShowsAsPoison) {
  EXPECT_EQ(std::ranges::count(run({.kernel = "unordered", .threads = 64}), 0xFFFFFFFF), 32);
}

TEST_F(Faults, ADeadlockSaysWhoWaitsOnWhat) {
  expect_fault(
      {.kernel = "short_of_arrivals", .threads = 96},
      {"deadlock", "threads 0-31: in mbarrier_wait",
       "phase 0 of the mbarrier at shared offset 16384, which lacks 1 of 3 arrivals and 0 bytes",
       "threads 32-63: in barrier_sync", "barrier 2, which has 32 of 64 threads", "threads 64-95: ended"});
}

TEST_F(Faults, APhaseThatNobodyWaitsFor) {
  expect_fault({.kernel = "skips_a_phase"}, {"ends phase 1", "nobody has waited for the one before"});
}

TEST_F(Faults, ThreadsThatDisagreeAboutABarrier) {
  expect_fault({.kernel = "counts_differ", .threads = 64}, {"but the threads already there expect"});
  expect_fault({.kernel = "diverges"}, {"has diverged", "sync_warp", "sync_block"});
}

TEST_F(Faults, MoreRegistersThanThePoolHas) {
  expect_fault({.kernel = "too_many_registers", .threads = 384},
               {"72 more registers, but the block's pool has 56 left"});
}

TEST_F(Faults, TouchingAPeerTooEarlyOrTooLate) {
  expect_fault({.kernel = "no_entry_barrier", .blocks = 2, .threads = 1, .cluster_size = 2},
               {"not initialised yet"});
  expect_fault({.kernel = "no_exit_barrier", .blocks = 2, .cluster_size = 2},
               {"load_cluster", "which has ended"});
}

TEST_F(Faults, WaitingForAnotherClusterDoesNotHang) {
  expect_fault({.kernel = "spins", .threads = 1}, {"spins on a counter"});
}

TEST_F(Faults, OnlyTmaLoadsMayPrecedeTheWaitForThePreviousKernel) {
  EXPECT_EQ(run({.kernel = "early_access",
                 .threads = 64,
                 .overlaps_previous = true,
                 .arguments = {64},
                 .out = {0}}),
            Words{1});
  EXPECT_EQ(run({.kernel = "early_access", .threads = 64, .arguments = {0}, .out = {0}}), Words{1});
  expect_fault({.kernel = "early_access", .threads = 64, .overlaps_previous = true, .arguments = {63}},
               {"thread 63", "before wait_for_previous_kernel"});
}

TEST_F(Faults, TmaLoadsThatBreakARule) {
  expect_bad_load({2048}, {"deadlock", "lacks 0 of 1 arrivals and 1024 bytes"});
  expect_bad_load({1024, 64}, {"misaligned"});
  expect_bad_load({1024, 0, 2}, {"inner coordinate 2, which is not a multiple of 16 bytes"});
  expect_bad_load({1024, 32768 - 512}, {"out of bounds"});
  expect_bad_load({1024, 0, 0, 1}, {"load_shared", "tma_load", "is still filling"});
  expect_bad_load({1024, 0, 0, 2}, {"as it ends", "1 TMA loads into it are in flight"});
  expect_fault({.kernel = "load", .threads = 1, .arguments = {1024}, .in = Words(255, 0)},
               {"tma_load", "4 bytes past the end"});
}

TEST_F(Faults, TmaStoresThatNoWaitCovers) {
  expect_fault({.kernel = "store", .threads = 1}, {"TMA store in flight"});
  expect_fault({.kernel = "store", .threads = 1, .arguments = {1}},
               {"store_shared", "tma_store", "may still read"});
}

TEST_F(Faults, AsyncCopiesThatBreakARule) {
  expect_fault({.kernel = "copy", .threads = 1, .arguments = {2, 4}}, {"misaligned"});
  expect_fault({.kernel = "copy", .threads = 1, .arguments = {1024, 1}}, {"async_copy", "past the end"});
  expect_fault({.kernel = "copy", .threads = 1, .arguments = {0, 5}}, {"reads 5 bytes for a copy of 4"});
  expect_fault({.kernel = "copy", .threads = 1, .arguments = {0, 4, 4}}, {"async_copy", "is still filling"});
  EXPECT_EQ(run({.kernel = "copy", .threads = 1, .arguments = {1024, 0, 8}, .out = {0}}), Words{0xFFFFFFFF})
      << "an empty copy reads nothing, and the word beside it is free";
}

TEST_F(Faults, WgmmasThatBreakARule) {
  const std::array phrases{"without a wgmma_fence", "out of bounds", "other operands", "may still read",
                           "wgmma in flight"};
  for (unsigned i = 0; i < phrases.size(); ++i)
    expect_fault({.kernel = "wgmma", .threads = 128, .arguments = {i + 1}}, {phrases[i]});
  expect_fault({.kernel = "wgmma", .threads = 96}, {"needs a whole warpgroup"});
}

TEST_F(Faults, SumsReadBeforeTheirWaitAreStale) {
  EXPECT_EQ(run({.kernel = "wgmma", .threads = 128, .out = {0}}), Words{0x40E00000});
}

TEST_F(Faults, RowsOfAWgmmaThatWereNeverLoadedAreOnlyNan) {
  Words is_nan(128, 1);
  std::fill_n(is_nan.begin(), 32, 0);
  EXPECT_EQ(run({.kernel = "few_rows", .threads = 128}), is_nan);
}

TEST_F(Faults, TensorMapsThatTheEncoderRejects) {
  const auto expect_rejected = [&](const auto& change, std::string_view phrase) {
    RigMap map = kMap;
    change(map);
    expect_fault({.kernel = "load", .in_map = map}, {"cuTensorMapEncodeTiled", phrase});
  };
  expect_rejected([](RigMap& map) { map.sizes[1] = 0; }, "size of axis 1 is 0");
  expect_rejected([](RigMap& map) { map.stride_bytes[0] = 136; }, "stride is 136 bytes");
  expect_rejected([](RigMap& map) { map.box[1] = 257; }, "side 1 is 257");
  expect_rejected([](RigMap& map) { map.box[0] = 3; }, "12 bytes, which is not a multiple of 16");
  expect_rejected([](RigMap& map) { map.box[0] = 64; }, "256 bytes, but must fill the swizzle's 128");
}

TEST_F(Faults, LaunchesBeyondALimit) {
  expect_fault({.kernel = "diverges", .shared_bytes = 232449}, {"sm_90 allows a block 232448"});
  expect_fault({.kernel = "too_many_registers", .threads = 416}, {"blocks of 1 to 384"});
  expect_fault({.kernel = "diverges", .blocks = 3, .cluster_size = 2}, {"must divide its 3 blocks"});
  expect_fault({.kernel = "diverges", .blocks = 16, .cluster_size = 16}, {"at most 8"});
  expect_fault({.kernel = "no_such_kernel"}, {"no kernel named no_such_kernel"});
}

TEST(EmulatedCompiler, RejectsWhatTheTargetLacks) {
  const auto compile = [](const std::string& call, const char* architecture) {
    const std::string kernel =
        "extern \"C\" __global__ void kernel(const __grid_constant__ Params p) { " + call + "; }";
    return jit::Compiler(emulator_settings()).cubin(rig_program("kernel", kernel), architecture);
  };
  expect_error([&] { return compile("ptx::to_pair<Bf16>(1, 2)", "sm_75"); }, {"needs sm_80"});
  expect_error([&] { return compile("ptx::tma_store_wait<0>()", "sm_89"); }, {"needs sm_90"});
  expect_error([&] { return compile("ptx::shrink_registers<40>()", "sm_90"); }, {"needs sm_90a"});
  expect_error([&] { return compile("ptx::wgmma_fence()", "sm_100a"); }, {"needs sm_90a"});
  EXPECT_EQ(compile("static_assert(ptx::kCapability == 75); ptx::sync_block()", "sm_75")->nvrtc_version,
            99000);
}

}  // namespace
}  // namespace jitgemm::testing
