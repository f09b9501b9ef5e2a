// Calls from forked processes, from new threads, and in several contexts.
#include <cstdlib>
#include <deque>
#include <future>
#include <latch>
#include <set>

#include "operations/contract.hpp"

namespace jitgemm::testing {
namespace {

using sandbox::in_fresh_process, sandbox::status_of;

void in_forked_child(const std::function<void()>& work) {
  EXPECT_EQ(sandbox::Child([&] { return status_of(work); }).wait(), 0);
}

TEST(Fork, BeforeTheFirstUseOfAGpuLeavesItToTheChild) {
  in_fresh_process([] {
    const bool emulated = sandbox::Child(on_emulator).wait() == 1;  // Asking initialises CUDA.
    Runtime runtime(emulated ? emulator_settings() : gpu_settings());
    EXPECT_FALSE(version().empty());
    const PrewarmReport report = prewarm({Problem::parse(R"({"m": 64, "n": 64, "k": 64})")},
                                         Target::parse("h100"), {.runtime = &runtime});
    EXPECT_EQ(report.compiled + report.cached, 1U);
    in_forked_child([&] { EXPECT_TRUE(is_correct(with_runtime({}, runtime))); });
  });
}

TEST(Fork, AfterTheUseOfAGpuGivesTheChildAnError) {
  in_fresh_process([] {
    const GemmTrial trial(case_with_scratch(), Data::integers);
    const Plan planned = plan_of(trial);
    trial.run();
    in_forked_child([&] {
      EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { trial.run(); }), HasSubstr("forked"));
      EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { planned.run(trial.operation()); }),
                  HasSubstr("forked"));
    });
    trial.out().poison();
    trial.run();
    EXPECT_TRUE(trial.verify());
  });
}

TEST(Exit, MayStillMakeCalls) {
  const sandbox::Variable spoil_freed_memory("MALLOC_PERTURB_", "165");
  in_fresh_process([] {
    static const GemmTrial trial({}, Data::integers);
    trial.run();
    trial.out().poison();
    // Like a static destructor, this runs after the thread's own objects are gone.
    std::atexit([] {
      _exit(status_of([] {
        trial.run();
        EXPECT_TRUE(trial.verify());
      }));
    });
    std::exit(1);  // NOLINT(concurrency-mt-unsafe)
  });
}

CUcontext current_context(const cuda::Driver& opened) {
  CUcontext context = nullptr;
  JITGEMM_CUDA(opened, cuCtxGetCurrent, &context);
  return context;
}

/// A context that is current from its creation to its destruction.
class NewContext {
 public:
  explicit NewContext(CUdevice device) { JITGEMM_CUDA(driver(), cuCtxCreate, &handle_, 0, device); }
  ~NewContext() { driver().cuCtxDestroy(handle_); }
  NewContext(const NewContext&) = delete;
  NewContext& operator=(const NewContext&) = delete;

 private:
  CUcontext handle_ = nullptr;
};

/// Calls with operands of a new context, first from within it and then from the caller's.
void expect_calls_work_in_a_new_context(CUdevice device) {
  CUcontext callers = current_context(driver());
  const NewContext context(device);
  const Stream stream;
  for (const GemmCase& spec : {GemmCase{.m = 256, .n = 256, .k = 256}, case_with_scratch()}) {
    const GemmTrial trial(spec, Data::integers);
    trial.run();
    EXPECT_TRUE(trial.verify());
    for (CUstream on : {CUstream{}, stream.get()}) {
      trial.out().poison();
      JITGEMM_CUDA(driver(), cuCtxPushCurrent, callers);
      trial.run({on});
      EXPECT_EQ(current_context(driver()), callers);
      CUcontext popped = nullptr;
      JITGEMM_CUDA(driver(), cuCtxPopCurrent, &popped);
      EXPECT_TRUE(trial.verify());
    }
  }
}

TEST(Contexts, MayComeAndGo) {
  EXPECT_TRUE(is_correct(case_with_scratch()));
  expect_calls_work_in_a_new_context(0);
  expect_calls_work_in_a_new_context(0);
  EXPECT_TRUE(is_correct(case_with_scratch()));
}

TEST(Contexts, MayBeOfTwoDevicesThatNoCallMixes) {
  const sandbox::Variable emulated("JITGEMM_TEST_EMULATOR", "1");
  const sandbox::Variable devices("JITGEMM_EMULATOR_DEVICES", "2");
  in_fresh_process([] {
    const GemmTrial on_first(case_with_scratch(), Data::integers);
    on_first.run();
    expect_calls_work_in_a_new_context(1);
    EXPECT_TRUE(on_first.verify());
    EXPECT_TRUE(is_correct(case_with_scratch()));

    const NewContext second(1);
    CUcontext callers = current_context(driver());
    const GemmTrial on_second(case_with_scratch(), Data::integers);
    Gemm mixed = on_first.operation();
    mixed.b = on_second.operation().b;
    EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { gemm(mixed, {}, on_first.options()); }),
                HasSubstr("out is on device 0 and b is on device 1"));
    EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { on_first.run({Stream().get()}); }),
                HasSubstr("the stream belongs to device 1"));
    EXPECT_EQ(current_context(driver()), callers);
  });
}

using Threads = WithColdCache;

TEST_F(Threads, WithNoContextMakeTheirFirstCallsAtOnceAndCompileEachKernelOnce) {
  constexpr int kThreads = 16;
  Runtime runtime(settings);
  const cuda::Driver& opened = driver();
  const std::array<Stream, kThreads> streams;
  std::deque<GemmTrial> trials;
  std::set<std::string> sources;
  for (int i = 0; i < kThreads; ++i) {
    const GemmCase spec = i % 2 == 0 ? case_with_scratch(i) : GemmCase{.n = 64 + i % 4 * 8, .seed = 1U + i};
    trials.emplace_back(with_runtime(spec, runtime), Data::integers);
    Runtime planner(settings);  // Leaves the race for menus and kernels to the threads.
    const Problem posed = problem(trials[i].operation(), trials[i].options());
    for (const Kernel& kernel : plan(posed, backend_target(), &planner).kernels())
      sources.insert(kernel.source());
  }

  // Driver 580 can deadlock if a thread that has used its per-thread stream ends while others are making
  // their first calls.
  std::latch start(kThreads), called(kThreads), checked(1);
  std::vector<std::future<void>> calls;
  calls.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    calls.push_back(std::async(std::launch::async, [&, i] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(trials[i].run({i < 12   ? streams.at(i).get()
                                     : i < 14 ? CU_STREAM_PER_THREAD
                                              : nullptr}));
      EXPECT_EQ(current_context(opened), nullptr);
      called.count_down();
      checked.wait();
    }));
  }
  called.wait();
  for (const GemmTrial& trial : trials) EXPECT_NO_THROW(EXPECT_TRUE(trial.verify()));
  checked.count_down();
  EXPECT_EQ(runtime.statistics().compiles, sources.size());
  EXPECT_EQ(runtime.statistics().disk_hits, 0U);
}

TEST_F(Threads, MakeWarmCallsWhileAnotherIsInACompile) {
  std::function<void()> during_compile;
  settings.log = LogLevel::info;
  settings.log_callback = [&](LogLevel, std::string_view message) {
    if (message.find("compiled") != std::string_view::npos && during_compile) during_compile();
  };
  Runtime runtime(settings);
  const GemmTrial warm(with_runtime({}, runtime), Data::integers);
  const GemmTrial cold(with_runtime({.n = 72}, runtime), Data::integers);
  warm.run();
  warm.out().poison();

  std::future<void> call;
  during_compile = [&] {
    call = std::async(std::launch::async, [&] { warm.run(); });
    EXPECT_EQ(call.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  };
  cold.run();
  ASSERT_TRUE(call.valid());
  call.get();
  EXPECT_TRUE(warm.verify());
  EXPECT_TRUE(cold.verify());
}

}  // namespace
}  // namespace jitgemm::testing
