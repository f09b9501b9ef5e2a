// What holds of every plan, whichever config the cost model picks.
#include <set>

#include <fmt/core.h>

#include "base/math.hpp"
#include "planner/fixture.hpp"
#include "runtime/resolution.hpp"

namespace jitgemm::testing {
namespace {

struct Gpu {
  const char* name;
  int shared_kib;  ///< The most for one block, from the CUDA programming guide.
};

/// A plan, and the launches of a call that uses it.
struct Launches {
  Launches(const std::string& json, const char* target)
      : plan(behind(bare_runtime()).plan(Problem::parse(json), Target::parse(target))) {
    std::vector<void*> buffers(plan->problem.operands().size());
    for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i] = address(i);
    plan->operation->bind(buffers, {static_cast<std::byte*>(address(buffers.size()))}, steps);
  }

  [[nodiscard]] unsigned gemm_blocks() { return (steps.end() - 1)->blocks; }

  std::shared_ptr<const runtime::Plan> plan;
  ops::Steps steps;
};

void expect_launchable(Launches& launches, const Gpu& gpu) {
  const int capability = launches.plan->target.capability();
  EXPECT_GT(launches.gemm_blocks(), 0U);
  EXPECT_LE(launches.plan->operation->scratch_size().counters, runtime::kMaxCounters);
  for (const ops::Step& step : launches.steps) {
    const ops::KernelSpec& kernel = launches.plan->kernels.at(step.kernel)->spec();
    EXPECT_LE(kernel.shared_bytes, gpu.shared_kib * 1024);
    EXPECT_LE(kernel.threads, 1024);
    EXPECT_LE(kernel.cluster, capability >= 90 ? 8 : 1);
    EXPECT_LE(step.blocks, unsigned{kLargestSize});
    EXPECT_EQ(step.blocks % kernel.cluster, 0U);
    EXPECT_TRUE(capability >= 90 || !step.dependent_launch);
  }
}

/// One copy of each input with its lines padded, or two under split precision, and the output,
/// and 32 MiB.
std::size_t workspace_allowance(const Problem& problem, bool split) {
  // A line may be padded to a cache line only where that adds little, or where the split needs it.
  const auto pitch = [&](std::size_t line) { return round_up(line, split || line > 256 ? 128U : 16U); };
  std::size_t bytes = 32U << 20U;
  for (const Operand& operand : problem.operands()) {
    const std::size_t axes = operand.shape.size();
    const std::size_t size = size_of(operand.dtype);
    std::size_t matrices = 1;
    for (std::size_t axis = 0; axis + 2 < axes; ++axis)
      matrices *= operand.strides[axis] != 0 ? operand.shape[axis] : 1;
    const std::size_t rows = operand.shape[axes - 2];
    const std::size_t columns = operand.shape[axes - 1];
    const std::size_t padded = std::max(rows * pitch(columns * size), columns * pitch(rows * size));
    if (operand.name == "a" || operand.name == "b") bytes += matrices * padded * (split ? 2 : 1);
    if (operand.is_output) bytes += matrices * rows * columns * size;
  }
  return bytes;
}

std::string random_problem(Dice& dice) {
  const auto size = [&] { return dice.between(1, 1 << dice.between(1, 12)) * dice.one_of({1, 16}); };
  const int batch = dice.one_of({1, 1, 6, 300});
  return fmt::format(
      R"({{"batch": {}, "b_batch": {}, "m": {}, "n": {}, "k": {}, {}, "layout": "{}", "out_layout": "{}"{}}})",
      batch, dice.one_in(3) ? 1 : batch, size(), size(), size(),
      dice.one_of({R"("dtype": "bf16")", R"("dtype": "f16", "out": "f32")", R"("dtype": "i8", "out": "bf16")",
                   R"("dtype": "f32")", R"("dtype": "f32", "math": "tf32")",
                   R"("dtype": "f32", "math": "tf32x3")"}),
      dice.one_of({"nt", "nt", "nn", "tn", "tt", "ss"}), dice.one_of({"row", "row", "column"}),
      dice.one_of({"", R"(, "specialize": "nk")", R"(, "specialize": "mnk")",
                   R"(, "c": true, "activation": "gelu")", R"(, "batch_invariant": true)",
                   R"(, "max_sms": 7)"}));
}

class Plans : public ::testing::TestWithParam<Gpu> {};

TEST_P(Plans, FitTheHardwareAndTheBoundOnTheWorkspace) {
  Dice dice(Target::parse(GetParam().name).sms());
  for (int i = 0; i < 100 && !HasFailure(); ++i) {
    const std::string json = random_problem(dice);
    SCOPED_TRACE(json);
    Launches launches(json, GetParam().name);
    expect_launchable(launches, GetParam());
    EXPECT_LE(handle<Plan>(launches.plan).workspace_bytes(),
              workspace_allowance(launches.plan->problem, json.find("tf32x3") != std::string::npos));
  }
}

TEST_P(Plans, TakeTheLargestSizeOnAnyOneAxis) {
  for (const char* kind : {R"("dtype": "f16")", R"("dtype": "f32", "layout": "tn")", R"("dtype": "i8")"}) {
    for (const char* sizes : {R"("m": {}, "n": 64, "k": 64)", R"("m": 64, "n": {}, "k": 64)",
                              R"("m": 64, "n": 64, "k": {})", R"("m": 8, "n": 16, "k": 16, "batch": {})"}) {
      const std::string json =
          fmt::format("{{{}, {}}}", kind, fmt::format(fmt::runtime(sizes), kLargestSize));
      SCOPED_TRACE(json);
      Launches launches(json, GetParam().name);
      expect_launchable(launches, GetParam());
      EXPECT_LE(handle<Plan>(launches.plan).workspace_bytes(),
                workspace_allowance(launches.plan->problem, false));
      EXPECT_GT(handle<Plan>(launches.plan).predicted_microseconds(), 1000);
    }
  }
}

TEST_P(Plans, OfARangeAreAtMost32KernelsAndAllPrewarmed) {
  const Target target = Target::parse(GetParam().name);
  for (const char* form : {R"({{"m": {}, "n": 4096, "k": 4096, "dtype": "f16", "layout": "tn"}})",
                           R"({{"m": {}, "n": 1000, "k": 4099, "dtype": "f16", "bias": true}})",
                           R"({{"batch": 32, "m": 4, "n": {}, "k": 128, "dtype": "f16"}})",
                           R"({{"batch": 32, "m": 4, "n": 128, "k": {}, "dtype": "f16", "layout": "nn"}})"}) {
    const ProblemSet range = ProblemSet::parse(fmt::format(fmt::runtime(form), R"("1..16384")"));
    SCOPED_TRACE(range.to_json());
    const runtime::Resolution resolution = runtime::resolve(behind(bare_runtime()), {range}, target);
    std::set<std::shared_ptr<runtime::Kernel>> kernels;
    for (const auto& need : resolution.needs) kernels.insert(need.kernel);
    EXPECT_LE(kernels.size(), 32U);
    for (int size = 1; size <= 16384; size += 1 + size / 32) {
      const auto chosen =
          behind(bare_runtime()).plan(Problem::parse(fmt::format(fmt::runtime(form), size)), target);
      for (const auto& kernel : chosen->kernels) ASSERT_TRUE(kernels.contains(kernel)) << size;
      ASSERT_LE(handle<Plan>(chosen).workspace_bytes(), resolution.workspace_bytes) << size;
    }
  }
}

constexpr std::array<Gpu, 10> kGpus{{{"h100", 227},
                                     {"h100-pcie", 227},
                                     {"h20", 227},
                                     {"a100", 163},
                                     {"a10", 99},
                                     {"l40s", 99},
                                     {"t4", 64},
                                     {"v100", 96},
                                     {"b200", 227},
                                     {"rtx5090", 99}}};

INSTANTIATE_TEST_SUITE_P(, Plans, ::testing::ValuesIn(kGpus), [](const auto& gpu) {
  std::string name = gpu.param.name;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST(Plan, PastWhatOneLaunchCanTakeIsRefused) {
  for (const char* json :
       {R"({"m": 2147483647, "n": 2147483647, "k": 8})",
        R"({"batch": 2147483647, "m": 1024, "n": 1024, "k": 8})",
        R"({"m": 8, "n": 8, "k": 2147483647, "dtype": "f32", "math": "tf32x3", "engine": "wgmma"})"}) {
    EXPECT_THAT(error_of(ErrorCode::unsupported, [&] { return plan_for(json); }),
                HasSubstr("split the call"));
  }
  EXPECT_THAT(
      error_of(ErrorCode::unsupported,
               [] { return plan_for(R"({"m": 4096, "n": 4096, "k": 4096, "config": "wgmma-64x64x1-k2"})"); }),
      HasSubstr("leave the config to the library"));
  EXPECT_THAT(refusal_of([] { return plan_for(R"({"m": 2147483647, "n": 1, "k": 2147483647})"); }),
              HasSubstr("no memory can hold"));
}

TEST(Plan, ForAnEngineThatTheGpuLacksSaysSo) {
  EXPECT_THAT(error_of(ErrorCode::unsupported,
                       [] { return plan_for(R"({"m": 8, "n": 8, "k": 8, "engine": "mma"})", "t4"); }),
              AllOf(HasSubstr("bf16"), HasSubstr("sm_75")));
  EXPECT_THAT(
      error_of(ErrorCode::unsupported,
               [] { return plan_for(R"({"m": 8, "n": 8, "k": 8, "dtype": "f32", "engine": "wgmma"})"); }),
      HasSubstr("tf32"));
}

TEST(Plan, LaunchesNoMoreBlocksOnHopperThanMaxSms) {
  for (const int sms : {1, 2, 7, 100}) {
    for (const int m : {1, 200, 8192}) {
      Launches launches(
          fmt::format(R"({{"m": {}, "n": 8192, "k": 8192, "max_sms": {}, "engine": "wgmma"}})", m, sms),
          "h100");
      EXPECT_LE(launches.gemm_blocks(), static_cast<unsigned>(sms)) << handle<Plan>(launches.plan).config();
    }
  }
  EXPECT_EQ(plan_for(R"({"m": 512, "n": 8192, "k": 8192, "max_sms": 1000})").describe(),
            plan_for(R"({"m": 512, "n": 8192, "k": 8192})").describe());
}

TEST(Plan, CompilesInExactlyTheSizesThatAreSpecialized) {
  const auto source = [](const std::string& specialize, int m, int n, int k) {
    return plan_for(
               fmt::format(R"({{"m": {}, "n": {}, "k": {}, "specialize": "{}", "config": "wgmma-64x64x1"}})",
                           m, n, k, specialize))
        .kernels()
        .at(0)
        .source();
  };
  for (const std::string sizes : {"none", "m", "n", "k", "nk", "mnk"}) {
    const auto is_fixed = [&](char size) { return sizes != "none" && sizes.find(size) != std::string::npos; };
    const std::string base = source(sizes, 64, 64, 64);
    EXPECT_EQ(source(sizes, 72, 64, 64) != base, is_fixed('m')) << sizes;
    EXPECT_EQ(source(sizes, 64, 72, 64) != base, is_fixed('n')) << sizes;
    EXPECT_EQ(source(sizes, 64, 64, 72) != base, is_fixed('k')) << sizes;
  }
}

}  // namespace
}  // namespace jitgemm::testing
