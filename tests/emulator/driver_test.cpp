// The emulator's driver. What a real one does too runs on the GPU where there is one.
#include <cstdlib>
#include <latch>
#include <thread>

#include "emulator/fixture.hpp"
#include "jit/compiler.hpp"
#include "support/backend.hpp"
#include "support/rig.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {
namespace {

Program program() {
  return rig_program("driver_kernels", R"(
namespace nested {
struct Addition {
  unsigned* total;
  unsigned amount;
};
extern "C" __global__ void add(const __grid_constant__ Addition p) {
  ptx::store_global(p.total, ptx::load_global(p.total) + p.amount);
}
}  // namespace nested
extern "C" __global__ void order(const __grid_constant__ Params p) {
  ptx::store_global(p.out + 1 + ptx::increment_counter(p.out, ~0U), ptx::block_index() * 64 + ptx::thread_index());
}
)");
}

void add(const Rig& rig, CUstream stream, CUkernel kernel, CUdeviceptr total, unsigned amount) {
  std::pair<CUdeviceptr, unsigned> parameters{total, amount};
  void* argument = &parameters;
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
  JITGEMM_CUDA(rig.driver, cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel), &argument,
               nullptr);
}

class AnyDriver : public ::testing::Test {
 public:
  ~AnyDriver() override {
    driver.cuMemFree(memory);
    driver.cuStreamDestroy(stream);
  }

 protected:
  explicit AnyDriver(Settings settings = backend_settings()) : rig(std::move(settings)) {
    JITGEMM_CUDA(driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    JITGEMM_CUDA(driver, cuMemAlloc, &memory, 256);
  }

  [[nodiscard]] unsigned word(unsigned index) const {
    unsigned value = 0;
    JITGEMM_CUDA(driver, cuStreamSynchronize, stream);
    JITGEMM_CUDA(driver, cuMemcpyDtoH, &value, memory + sizeof value * index, sizeof value);
    return value;
  }

  /// What cuStreamEndCapture says of a global capture in which `action` ran.
  template <class Action>
  CUresult capture(const Action& action) {
    JITGEMM_CUDA(driver, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    action();
    return driver.cuStreamEndCapture(stream, &graph);
  }

  Rig rig;
  const cuda::Driver& driver = rig.driver;
  CUstream stream = nullptr;
  CUdeviceptr memory = 0;
  CUgraph graph = nullptr;
};

class EmulatedDriver : public AnyDriver {
 protected:
  EmulatedDriver() : AnyDriver(emulator_settings()) {}
};

TEST_F(AnyDriver, AGraphReplaysItsOwnCopyOfTheArguments) {
  CUkernel kernel = rig.load(program(), "add");
  JITGEMM_CUDA(driver, cuMemsetD8Async, memory, 0, 256, stream);
  ASSERT_EQ(capture([&] {
              add(rig, stream, kernel, memory, 1);
              add(rig, stream, kernel, memory, 10);
              JITGEMM_CUDA(driver, cuMemcpyDtoDAsync, memory + 4, memory, 4, stream);
              JITGEMM_CUDA(driver, cuMemsetD8Async, memory + 8, 1, 2, stream);
            }),
            CUDA_SUCCESS);
  EXPECT_EQ(word(0), 0);

  CUgraphExec executable = nullptr;
  JITGEMM_CUDA(driver, cuGraphInstantiateWithFlags, &executable, graph, 0);
  JITGEMM_CUDA(driver, cuGraphDestroy, graph);
  JITGEMM_CUDA(driver, cuGraphLaunch, executable, stream);
  JITGEMM_CUDA(driver, cuGraphLaunch, executable, stream);
  EXPECT_EQ((Words{word(0), word(1), word(2)}), (Words{22, 22, 0x0101}));
}

TEST_F(AnyDriver, AnUnsafeCallOnAnyThreadEndsAGlobalCaptureUnlessRelaxed) {
  const auto allocate = [&](CUstreamCaptureMode mode) {
    CUcontext context = nullptr;
    CUdeviceptr more = 0;
    driver.cuDevicePrimaryCtxRetain(&context, 0);
    driver.cuCtxSetCurrent(context);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    const CUresult result = driver.cuMemAlloc(&more, 16);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return result;
  };
  const auto expect_refused = [&] {
    EXPECT_EQ(allocate(CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  };
  EXPECT_EQ(capture(expect_refused), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_EQ(capture([&] { std::thread(expect_refused).join(); }), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_EQ(capture([&] { EXPECT_EQ(allocate(CU_STREAM_CAPTURE_MODE_RELAXED), CUDA_SUCCESS); }),
            CUDA_SUCCESS);
}

TEST_F(AnyDriver, ACapturingStreamCannotBeSynchronised) {
  EXPECT_EQ(capture([&] { driver.cuStreamSynchronize(stream); }), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(AnyDriver, PointerAttributesAreZeroForHostMemory) {
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_CONTEXT,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  unsigned type = 9;
  CUcontext owner = nullptr;
  int device = 9;
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  std::array<void*, 5> values{&type, static_cast<void*>(&owner), &device, &start, &bytes};
  CUcontext current = nullptr;
  JITGEMM_CUDA(driver, cuCtxGetCurrent, &current);

  JITGEMM_CUDA(driver, cuPointerGetAttributes, 5, attributes.data(), values.data(), memory + 100);
  EXPECT_EQ(std::tuple(type, owner, device, start, bytes),
            std::tuple(unsigned{CU_MEMORYTYPE_DEVICE}, current, 0, memory, std::size_t{256}));
  JITGEMM_CUDA(driver, cuPointerGetAttributes, 2, attributes.data(), values.data(),
               reinterpret_cast<CUdeviceptr>(&type));
  EXPECT_EQ(type, 0);
  EXPECT_EQ(owner, nullptr);
}

TEST_F(AnyDriver, ACapturingStreamGivesNoIdEvenToARelaxedThread) {
  for (CUstreamCaptureMode mode : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED}) {
    unsigned long long id = 0;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(
        capture([&] { EXPECT_EQ(driver.cuStreamGetId(stream, &id), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); }),
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(driver.cuStreamGetId(stream, &id), CUDA_SUCCESS);
  }
}

TEST_F(EmulatedDriver, AUserObjectLivesAsLongAsAGraphOrItsExecutable) {
  int destroyed = 0;
  capture([&] {
    CUstreamCaptureStatus status{};
    CUgraph own = nullptr;
    CUuserObject object = nullptr;
    JITGEMM_CUDA(driver, cuStreamGetCaptureInfo, stream, &status, nullptr, &own, nullptr, nullptr);
    JITGEMM_CUDA(
        driver, cuUserObjectCreate, &object, &destroyed, [](void* count) { ++*static_cast<int*>(count); }, 1,
        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    JITGEMM_CUDA(driver, cuGraphRetainUserObject, own, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  });
  CUgraphExec executable = nullptr;
  JITGEMM_CUDA(driver, cuGraphInstantiateWithFlags, &executable, graph, 0);
  JITGEMM_CUDA(driver, cuGraphDestroy, graph);
  EXPECT_EQ(destroyed, 0);
  JITGEMM_CUDA(driver, cuGraphExecDestroy, executable);
  EXPECT_EQ(destroyed, 1);
}

TEST_F(EmulatedDriver, ADestroyedContextTakesItsStreamsAndMemoryWithIt) {
  CUcontext created = nullptr;
  CUstream own = nullptr;
  CUdeviceptr own_memory = 0;
  JITGEMM_CUDA(driver, cuCtxCreate, &created, 0, 0);
  JITGEMM_CUDA(driver, cuStreamCreate, &own, 0);
  JITGEMM_CUDA(driver, cuMemAlloc, &own_memory, 16);
  JITGEMM_CUDA(driver, cuCtxDestroy, created);

  EXPECT_EQ(driver.cuCtxPushCurrent(created), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_EQ(driver.cuStreamSynchronize(own), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(driver.cuMemsetD8Async(own_memory, 0, 16, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(word(0), 0xFFFFFFFF) << "the primary context is current again, and fresh memory is poisoned";
}

TEST_F(EmulatedDriver, RefusesAKernelOfAnotherCompilerOrTarget) {
  const auto load = [&](const Settings& settings, const char* architecture) {
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    const auto cubin = jit::Compiler(settings).cubin(program(), architecture);
    JITGEMM_CUDA(driver, cuLibraryLoadData, &library, cubin->image.data(), nullptr, nullptr, 0, nullptr,
                 nullptr, 0);
    JITGEMM_CUDA(driver, cuLibraryGetKernel, &kernel, library, "add");
  };
  expect_error([&] { load(gpu_settings(), "sm_90a"); }, {"Set JITGEMM_NVRTC"});
  expect_error([&] { load(emulator_settings(), "sm_100a"); }, {"compiled for sm_100"});
}

TEST_F(EmulatedDriver, GivesItsVersionToAChildForkedDuringALaunch) {
  std::latch is_launching(1);
  const std::jthread launcher([&](const std::stop_token& stop) {
    const Rig own(emulator_settings());
    const RigLaunch launch{.kernel = "order", .blocks = 512, .threads = 64, .out = Words(32769, 0)};
    std::ignore = own.run(program(), launch);  // It compiles, which could outlast all the forks.
    is_launching.count_down();
    while (!stop.stop_requested()) std::ignore = own.run(program(), launch);
  });
  is_launching.wait();
  for (int i = 0; i < 20; ++i) {
    sandbox::Child child([&] { return cuda::Driver::installed_version(driver.path) == 99000 ? 0 : 1; });
    ASSERT_EQ(child.wait(), 0);
  }
}

/// The emulator reads its variables once, so each setting needs a process that has not opened it.
void expect_with(std::initializer_list<std::pair<const char*, const char*>> variables,
                 const std::function<void()>& check) {
  sandbox::in_fresh_process([&] {
    for (const auto& [name, value] : variables) setenv(name, value, 1);
    check();
  });
}

TEST(EmulatorVariables, ChooseTheTargetAndTheDevices) {
  expect_with({{"JITGEMM_EMULATOR_TARGET", "sm_86:2"}, {"JITGEMM_EMULATOR_DEVICES", "2"}}, [] {
    const Rig rig(emulator_settings());
    int sms = 0;
    JITGEMM_CUDA(rig.driver, cuDeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1);
    EXPECT_EQ(std::pair(rig.capability(), sms), std::pair(86, 2));
    expect_error([&] { return rig.run(program(), {.kernel = "order", .blocks = 2, .cluster_size = 2}); },
                 {"at most 1"});
    expect_error([&] { return rig.run(program(), {.kernel = "order", .shared_bytes = 102400}); },
                 {"allows a block 101376"});
  });
}

TEST(EmulatorVariables, EachDeviceHasItsOwnMemory) {
  expect_with({{"JITGEMM_EMULATOR_DEVICES", "2"}}, [] {
    const Rig rig(emulator_settings());
    const DeviceWords total(rig.driver, {0});
    CUcontext second = nullptr;
    JITGEMM_CUDA(rig.driver, cuCtxCreate, &second, 0, 1);
    expect_error(
        [&] {
          add(rig, nullptr, rig.load(program(), "add"), reinterpret_cast<CUdeviceptr>(total.data()), 1);
        },
        {"runs on device 1", "is on device 0"});
  });
}

TEST(EmulatorVariables, AreNamedWhenTheyAreWrong) {
  for (const auto& variable : {std::pair{"JITGEMM_EMULATOR_TARGET", "h100"},
                               {"JITGEMM_EMULATOR_TARGET", "sm_90a"},
                               {"JITGEMM_EMULATOR_TARGET", "sm_90a:0"},
                               {"JITGEMM_EMULATOR_SEED", "-1"},
                               {"JITGEMM_EMULATOR_DEVICES", "0"}}) {
    expect_with({variable}, [&] {
      expect_error([] { return Rig(emulator_settings()); }, {variable.first, variable.second});
    });
  }
}

Words order_of_threads() {
  return Rig(emulator_settings())
      .run(program(), {.kernel = "order", .blocks = 4, .threads = 64, .out = Words(257, 0)});
}

TEST(EmulatorVariables, TheSeedDecidesTheOrderOfThreads) {
  // A child runs this test again from its start, so it finds the parent's order in the environment.
  const auto text = [] { return ::testing::PrintToString(order_of_threads()); };
  const bool is_parent = std::getenv("PARENTS_ORDER") == nullptr;
  if (is_parent) setenv("PARENTS_ORDER", text().c_str(), 1);
  expect_with({}, [&] { EXPECT_EQ(text(), std::getenv("PARENTS_ORDER")); });
  expect_with({{"JITGEMM_EMULATOR_SEED", "123456789"}},
              [&] { EXPECT_NE(text(), std::getenv("PARENTS_ORDER")); });
}

}  // namespace
}  // namespace jitgemm::testing
