// What every operation takes beside its operands.
#include <pthread.h>

#include "capi/fixture.hpp"
#include "support/allocations.hpp"

namespace jitgemm::testing {
namespace {

using enum DType;

constexpr int kM = 24, kN = 32, kK = 99;

class CCall : public CApi {
 protected:
  CCall() { options.config = in_cxx.config.c_str(); }

  [[nodiscard]] std::size_t workspace_bytes() const {
    return plan(problem(operation, in_cxx), target, in_cxx.runtime).workspace_bytes();
  }
  jitgemm_status run(const jitgemm_launch& launch) { return jitgemm_gemm(&arguments, &launch, &options); }

  Gemm operation{
      .a = input(f16, {kM, kK}), .b = input(f16, {kN, kK}).transposed(), .out = output(f32, {kM, kN})};
  jitgemm_gemm_arguments arguments{
      .size = sizeof arguments, .a = in_c(operation.a), .b = in_c(operation.b), .out = in_c(operation.out)};
  Target target = Target::current(&shared_runtime());
  /// An odd K leaves the operands unaligned, and these kernels then copy them to the workspace.
  Options in_cxx{.runtime = &shared_runtime(),
                 .config = target.capability() == 90 ? "wgmma-32x32x1-share" : "mma-32x32x1-s2-share-pack"};
  std::vector<std::uint64_t> wanted = results_of([&] { gemm(operation, {}, in_cxx); });
};

/// The context of allocate_from().
struct Pool {
  void* memory = nullptr;
  std::size_t asked = 0;
};

void* allocate_from(void* context, std::size_t bytes) {
  auto& pool = *static_cast<Pool*>(context);
  pool.asked += bytes;
  return pool.memory;
}

TEST_F(CCall, RunsOnItsStream) {
  const Stream stream;
  const Graph graph(stream, [&] { EXPECT_TRUE(succeeds(run({sizeof(jitgemm_launch), stream.get()}))); });
  EXPECT_EQ(results_of([&] { graph.launch(stream); }), wanted);
}

TEST_F(CCall, UsesItsWorkspace) {
  const DeviceBuffer memory(workspace_bytes());
  memory.fill(0);
  jitgemm_launch launch{.size = sizeof launch, .workspace = memory.data(), .workspace_bytes = memory.size()};
  EXPECT_EQ(results_of([&] { EXPECT_TRUE(succeeds(run(launch))); }), wanted);
  EXPECT_NE(memory.download(memory.size()), std::vector<std::byte>(memory.size()));
  --launch.workspace_bytes;
  EXPECT_TRUE(fails(run(launch), "needs " + std::to_string(memory.size())));
}

TEST_F(CCall, AsksItsAllocator) {
  const DeviceBuffer memory(workspace_bytes());
  Pool pool{memory.data()};
  const jitgemm_launch launch{.size = sizeof launch, .allocate = allocate_from, .allocate_context = &pool};
  EXPECT_EQ(results_of([&] { EXPECT_TRUE(succeeds(run(launch))); }), wanted);
  EXPECT_EQ(pool.asked, memory.size());
  pool.memory = nullptr;
  EXPECT_TRUE(fails(run(launch), "allocator gave no memory"));
}

TEST_F(CCall, LetsNoExceptionOut) {
  jitgemm_launch launch{.size = sizeof launch};
  launch.allocate = [](void*, std::size_t) -> void* { throw std::bad_alloc(); };
  EXPECT_TRUE(fails(run(launch), "out of memory", JITGEMM_OUT_OF_HOST_MEMORY));
  launch.allocate = [](void*, std::size_t) -> void* { throw std::logic_error("the pool is closed"); };
  EXPECT_TRUE(fails(run(launch), "the pool is closed", JITGEMM_UNEXPECTED));
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): a caller's code may throw anything.
  launch.allocate = [](void*, std::size_t) -> void* { throw 1; };
  EXPECT_TRUE(fails(run(launch), "not a std::exception", JITGEMM_UNEXPECTED));
}

TEST_F(CCall, LetsItsThreadExitFromACallback) {
  std::function<void()> work = [&] {
    run({.size = sizeof(jitgemm_launch),
         .allocate = [](void* context, std::size_t) -> void* { pthread_exit(context); },
         .allocate_context = this});
  };
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  ASSERT_EQ(pthread_create(&thread, nullptr, start, &work), 0);
  ASSERT_EQ(pthread_join(thread, &result), 0);
  EXPECT_EQ(result, this);
}

TEST_F(CCall, AllocatesNothingOnceItIsWarm) {
  const DeviceBuffer memory(workspace_bytes());
  Pool pool{memory.data()};
  const jitgemm_launch launch{.size = sizeof launch, .allocate = allocate_from, .allocate_context = &pool};
  ASSERT_GT(in_cxx.config.size(), std::string().capacity());
  for (const char* pinned : {static_cast<const char*>(nullptr), in_cxx.config.c_str()}) {
    options.config = pinned;
    const auto allocations_of_a_call = [&] {
      const std::size_t before = allocations;
      const jitgemm_status status = run(launch);
      const std::size_t made = allocations - before;
      EXPECT_TRUE(succeeds(status));
      return made;
    };
    EXPECT_GT(allocations_of_a_call(), 0U);
    EXPECT_EQ(allocations_of_a_call(), 0U);
  }
}

TEST_F(CApi, EachOptionIsItsNamesake) {
  constexpr std::size_t kSize = sizeof(jitgemm_options);
  const auto expect_same = [&](DType dtype, const Options& in_cxx, const jitgemm_options& given) {
    const Gemm operation{input(dtype, {kM, kK}), input(dtype, {kK, kN}), output(f32, {kM, kN})};
    const jitgemm_gemm_arguments arguments{sizeof arguments, in_c(operation.a), in_c(operation.b),
                                           in_c(operation.out)};
    EXPECT_EQ(posed(kGemm, arguments, &given), problem(operation, in_cxx).to_json());
    return problem(operation);
  };
  const std::string config = plan(expect_same(bf16, {}, {kSize}), Target::parse("h100")).config();
  expect_same(bf16, {.config = config}, {.size = kSize, .config = config.c_str()});
  expect_same(bf16, {.max_sms = 3}, {.size = kSize, .max_sms = 3});
  expect_same(bf16, {.batch_invariant = true}, {.size = kSize, .batch_invariant = true});
  expect_same(bf16, {.specialize = Sizes{}}, {.size = kSize, .specialize = ""});
  expect_same(bf16, {.specialize = Sizes{.m = true, .k = true}}, {.size = kSize, .specialize = "km"});
  expect_same(bf16, {.specialize = Sizes{.m = true, .n = true}}, {.size = kSize, .specialize = "mn"});
  expect_same(f32, {.math = Math::exact}, {.size = kSize, .math = JITGEMM_MATH_EXACT});
  expect_same(f32, {.math = Math::tf32}, {.size = kSize, .math = JITGEMM_MATH_TF32});
  expect_same(f32, {.math = Math::tf32x3}, {.size = kSize, .math = JITGEMM_MATH_TF32X3});
  expect_same(bf16, {.constant_weights = true}, {.size = kSize, .constant_weights = true});
  expect_same(bf16, {.dependent_launch = false}, {.size = kSize, .no_dependent_launch = true});
  expect_same(bf16, {.engine = Engine::wgmma}, {.size = kSize, .engine = JITGEMM_ENGINE_WGMMA});
  expect_same(bf16, {.engine = Engine::mma}, {.size = kSize, .engine = JITGEMM_ENGINE_MMA});
  expect_same(bf16, {.engine = Engine::simt}, {.size = kSize, .engine = JITGEMM_ENGINE_SIMT});
  expect_same(e4m3, {.fast_accumulation = true}, {.size = kSize, .fast_accumulation = true});
}

}  // namespace
}  // namespace jitgemm::testing
