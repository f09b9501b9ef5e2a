// Classic mistakes, planted in the real Hopper kernel and run through the public API.
#include <algorithm>
#include <bit>

#include <jitgemm/jitgemm.hpp>

#include "emulator/fixture.hpp"
#include "emulator/patching_nvrtc.hpp"
#include "support/backend.hpp"
#include "support/build_directory.hpp"
#include "support/rig.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {
namespace {

class PlantedFault : public ::testing::Test {
 protected:
  void SetUp() override {
    if (rig_.capability() != 90) GTEST_SKIP() << "JITGEMM_EMULATOR_TARGET is not sm_90a";
  }

  /// Multiplies matrices of ones, deep enough to go round the ring several times. Returns the wrong elements.
  std::size_t multiply_with(const Patch& planted) {
    constexpr std::size_t kSide = 256;
    constexpr std::size_t kDepth = 1024;
    constexpr std::uint32_t kTwoOnes = 0x3F803F80;
    patch() = planted;
    const sandbox::ScratchFolder cache;  // The key does not see the patch.
    Settings settings = emulator_settings();
    settings.cache_dir = cache.path();
    settings.nvrtc = build_directory() / "lib" / "libjitgemm_patching_nvrtc.so";
    Runtime runtime(settings);

    const DeviceWords ones(rig_.driver, Words(kSide * kDepth / 2, kTwoOnes));
    const DeviceWords out(rig_.driver, Words(kSide * kSide, kUntouched));
    const Input a{ones.data(), DType::bf16, {kSide, kDepth}};
    gemm(a, a.transposed(), {out.data(), DType::f32, {kSide, kSide}}, {},
         {.runtime = &runtime, .config = "wgmma-128x128x1-s4-p2x1"});
    return kSide * kSide - std::ranges::count(out.read(), std::bit_cast<std::uint32_t>(float{kDepth}));
  }

  void expect_report(const Patch& planted, std::initializer_list<std::string_view> phrases) {
    expect_error([&] { multiply_with(planted); }, phrases);
    EXPECT_EQ(patch().applied, 1) << planted.header << " no longer holds, exactly once: " << planted.before
                                  << "\nPlant the same fault in the kernel as it is now.";
  }

 private:
  Rig rig_{emulator_settings()};
};

TEST_F(PlantedFault, NoneGivesTheRightResult) { EXPECT_EQ(multiply_with({}), 0); }

TEST_F(PlantedFault, AMissingWaitOnTheFullBarrier) {
  expect_report(
      {"mainloop/pipeline.cuh", "ptx::mbarrier_wait(full_barrier(cursor.stage), cursor.phase);", ""},
      {"wgmma at mainloop/wgmma_loop.cuh", "tma_load at mainloop/tma_loader.cuh", "wait", "missing"});
}

TEST_F(PlantedFault, AStageReleasedBeforeItsWgmmasRetire) {
  expect_report(
      {"mainloop/wgmma_loop.cuh", "ptx::wgmma_wait<1>();", "ptx::wgmma_wait<2>();"},
      {"in tma_load at mainloop/tma_loader.cuh", "wgmma at mainloop/wgmma_loop.cuh", "released early"});
}

TEST_F(PlantedFault, TheTensorMapsSwizzleCodeInADescriptor) {
  expect_report({"mainloop/wgmma_descriptor.cuh", "kSwizzle128 = 1U << 30", "kSwizzle128 = 3U << 30"},
                {"in wgmma at mainloop/wgmma_loop.cuh",
                 "with a 32-byte swizzle, but a TMA load wrote it with a 128-byte swizzle"});
}

TEST_F(PlantedFault, ABarrierCountTooHigh) {
  expect_report(
      {"mainloop/pipeline.cuh", "kReaderWarps * kSharingBlocks)", "kReaderWarps * kSharingBlocks + 1)"},
      {"deadlock", "in mbarrier_wait at mainloop/pipeline.cuh", "lacks 1 of 9 arrivals"});
}

TEST_F(PlantedFault, ABarrierCountTooLow) {
  expect_report(
      {"mainloop/pipeline.cuh", "kReaderWarps * kSharingBlocks)", "kReaderWarps * kSharingBlocks / 2)"},
      {"in tma_load at mainloop/tma_loader.cuh", "released early"});
}

}  // namespace
}  // namespace jitgemm::testing
