// What one call promises, whatever its kernel.
#include <cmath>
#include <limits>

#include "operations/contract.hpp"
#include "operations/quantize_case.hpp"
#include "support/allocations.hpp"

namespace jitgemm::testing {
namespace {

TEST(Call, AllocatesNothingOnceItIsWarm) {
  const Stream stream;
  const GemmCase batched{.m = 70, .n = 72, .k = 40, .batch = {5}, .c = kRows, .bias = Along::columns};
  for (const GemmCase& spec : {GemmCase{}, batched, case_with_scratch()}) {
    Runtime runtime(backend_settings());
    const GemmTrial trial(with_runtime(spec, runtime), Data::integers);
    const auto allocations_of_a_call = [&] {
      const std::size_t before = allocations;
      trial.run({stream.get()});
      return allocations - before;
    };
    EXPECT_GT(allocations_of_a_call(), 0U);
    EXPECT_EQ(allocations_of_a_call(), 0U);
    EXPECT_TRUE(trial.verify());
  }
}

TEST(Call, ToQuantizeAllocatesNothingOnceItIsWarm) {
  const QuantizeTrial trial({.shape = {40, 256}, .scaling = Extent::tensor});
  const Quantize operation = trial.operation();
  const Options options = trial.options();
  quantize(operation, {}, options);
  const std::size_t before = allocations;
  quantize(operation, {}, options);
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(trial.verify());
}

TEST(Call, WithAnEmptyOutputNeedsNoPointerDriverOrCompiler) {
  Runtime runtime({.nvrtc = "/nonexistent", .driver = "/nonexistent"});
  for (const auto [batch, m, n] : {std::array{3, 0, 3}, {3, 2, 0}, {0, 2, 3}}) {
    // Only an input that has elements needs an address, and nothing looks at it.
    alignas(2) const std::array<char, 2> unread{};
    const Gemm empty{{batch * m > 0 ? unread.data() : nullptr, DType::bf16, {batch, m, 5}},
                     {batch * n > 0 ? unread.data() : nullptr, DType::bf16, {batch, 5, n}},
                     {nullptr, DType::bf16, {batch, m, n}}};
    gemm(empty, {}, {.runtime = &runtime});
    const Plan planned = plan(problem(empty), Target::parse("h100"), &runtime);
    EXPECT_TRUE(planned.kernels().empty());
    EXPECT_EQ(planned.workspace_bytes(), 0U);
    planned.run(empty);
    planned.run({nullptr, nullptr, nullptr});
  }
}

TEST(Call, RefusesHostMemoryByName) {
  if (int shared = 0;
      driver().cuDeviceGetAttribute(&shared, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                                    0) == CUDA_SUCCESS &&
      shared != 0) {
    GTEST_SKIP() << "this GPU can read host memory";
  }
  const GemmTrial trial({.bias = Along::columns}, Data::integers);
  std::vector<float> host(4096);
  const auto expect_refused = [&](const std::string& name, const std::function<void(Gemm&, Launch&)>& spoil) {
    Gemm operation = trial.operation();
    Launch launch;
    spoil(operation, launch);
    EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { gemm(operation, launch, trial.options()); }),
                AllOf(::testing::StartsWith(name + " is at"), HasSubstr("not device memory")));
  };
  expect_refused("a", [&](Gemm& call, Launch&) { call.a.data = host.data(); });
  expect_refused("b", [&](Gemm& call, Launch&) { call.b.data = host.data(); });
  expect_refused("out", [&](Gemm& call, Launch&) { call.out.data = host.data(); });
  expect_refused("epilogue.bias", [&](Gemm& call, Launch&) { call.epilogue.bias.data = host.data(); });
  expect_refused("epilogue.alpha",
                 [&](Gemm& call, Launch&) { call.epilogue.alpha = Scalar::on_device(host.data()); });
  expect_refused("the workspace", [&](Gemm&, Launch& launch) { launch.workspace = {host.data(), 4096}; });
  EXPECT_TRUE(std::isnan(trial.out().read().front()));
}

TEST(Call, CarriesNanAndInfinityToTheirOwnRowsAndColumnsOnly) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const auto first_row_of_b = [&](std::int64_t column) {
    return column == 5 ? -kInfinity : column == 7 ? 0 : 1;
  };
  const GemmCase tf32{.dtype = DType::f32, .out = DType::f32, .options = {.math = Math::tf32}};
  for (const GemmCase& spec :
       {GemmCase{}, case_with_scratch(), GemmCase{.dtype = DType::f32, .out = DType::f32}, tf32}) {
    const std::int64_t n = spec.n;
    const std::int64_t k = spec.k;
    Tensor a(spec.dtype, {spec.m, k});
    Tensor b(spec.dtype, {k, n}, kColumns);
    const Tensor out(spec.out, {spec.m, n});
    // At the ends of lines, where a load that runs on would carry them into a neighbour.
    a.fill([&, i = -1]() mutable { return ++i == 2 * k - 1 ? kNan : i == 3 * k ? kInfinity : 1; });
    b.fill([&, i = -1]() mutable { return ++i == k * n - 1 ? kNan : first_row_of_b(i); });
    gemm(a.view(), b.view(), out.view(), {}, with_runtime(spec, shared_runtime()).options);

    const std::vector<double> actual = out.read();
    for (std::int64_t i = 0; i < out.count(); ++i) {
      const double first_term = (i / n == 3 ? kInfinity : 1) * first_row_of_b(i % n);
      const double expected = i / n == 1 || i % n == n - 1 ? kNan : first_term + static_cast<double>(k - 1);
      ASSERT_THAT(actual[i], ::testing::NanSensitiveDoubleEq(expected)) << name_of(spec.dtype) << " at " << i;
    }
  }
}

/// Each call moves the matrix on by one column (as A) or one row (as B), back and forth between two buffers.
void expect_chain_is_ordered(bool as_a, std::int64_t other_size, std::int64_t size, Options options) {
  const int calls = on_emulator() ? 2 : 50;
  options.runtime = &shared_runtime();
  const Dims shape = as_a ? Dims{other_size, size} : Dims{size, other_size};
  std::array<Tensor, 2> buffers{Tensor(DType::bf16, shape), Tensor(DType::bf16, shape)};
  Tensor shift(DType::bf16, {size, size});
  shift.fill([&, i = -1]() mutable { return ++i, i % size == (i / size + 1) % size ? 1 : 0; });
  const std::vector<double> start = buffers[0].fill([i = 0]() mutable { return i++ % 251; });

  const Stream stream;
  const auto queue = [&] {
    for (int call = 0; call < calls; ++call) {
      const Input from = buffers.at(call % 2).view();
      const Input by = shift.view().transposed();
      gemm(as_a ? from : shift.view(), as_a ? by : from, buffers.at(1 - call % 2).view(), {stream.get()},
           options);
    }
  };
  queue();
  const Graph graph(stream,
                    queue);  // Its kernels follow each other far more closely than the host can launch.
  graph.launch(stream);

  const std::vector<double> end = buffers[0].read();
  for (std::int64_t i = 0; i < buffers[0].count(); ++i) {
    const std::int64_t row = (i / shape[1] + (as_a ? 0 : 2 * calls)) % shape[0];
    const std::int64_t column = (i % shape[1] + (as_a ? 2 * calls : 0)) % shape[1];
    ASSERT_EQ(end[i], start[row * shape[1] + column]) << shape[0] << " x " << shape[1] << " at " << i;
  }
}

TEST(Chain, OfCallsReadsEachResultAsA) {
  const std::int64_t size = on_emulator() ? 72 : 1024;
  expect_chain_is_ordered(true, 8, size, {.constant_weights = true});
  expect_chain_is_ordered(true, size, size, {});
  expect_chain_is_ordered(true, 33, size + 1, {.constant_weights = true});
}

TEST(Chain, OfCallsReadsEachResultAsB) {
  const std::int64_t size = on_emulator() ? 72 : 1024;
  expect_chain_is_ordered(false, size, size, {});
  expect_chain_is_ordered(false, 33, size + 1, {});
}

TEST(PlanRun, TakesAnOperationThatPosesItsProblemAndNoOther) {
  const GemmTrial trial(case_with_scratch(), Data::normal);
  const Plan planned = plan_of(trial);
  planned.load();
  planned.run(trial.operation());
  EXPECT_TRUE(trial.verify());

  Gemm shorter = trial.operation();
  shorter.a.shape[0] = shorter.out.shape[0] = 26;
  EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { planned.run(shorter); }),
              AllOf(HasSubstr("26"), HasSubstr("27")));
}

TEST(PlanRun, TakesABufferForEachOperand) {
  const GemmTrial trial({.m = 70, .n = 72, .k = 40, .batch = {5}, .c_is_out = true, .bias = Along::columns},
                        Data::normal);
  const Gemm& given = trial.operation();
  const auto buffer_of = [](const Input& input) { return const_cast<void*>(input.data); };
  void* a = buffer_of(given.a);
  void* b = buffer_of(given.b);
  void* bias = buffer_of(given.epilogue.bias);
  void* out = given.out.data;
  const Plan planned = plan_of(trial);
  const auto refusal = [&](const std::vector<void*>& buffers) {
    return error_of(ErrorCode::invalid_argument, [&] { planned.run(buffers); });
  };
  EXPECT_THAT(refusal({a, b, out}), AllOf(HasSubstr("3 buffers"), HasSubstr("5 operands")));
  EXPECT_THAT(refusal({a, nullptr, out, out, bias}), HasSubstr("b.data is null"));
  EXPECT_THAT(refusal({static_cast<char*>(a) + 2, b, out, out, bias}), HasSubstr("multiple of 16"));
  EXPECT_THAT(refusal({out, b, out, out, bias}), HasSubstr("overlaps a"));
  planned.run({a, b, out, out, bias});
  EXPECT_TRUE(trial.verify());
}

}  // namespace
}  // namespace jitgemm::testing
