// The problems and plans of quantize().
#include <set>

#include <fmt/core.h>

#include "fixture.hpp"
#include "runtime/resolution.hpp"

namespace jitgemm::testing {
namespace {

Quantize by_blocks() {
  return {{address(0), DType::bf16, {5, 300}},
          {address(1), DType::e4m3, {5, 300}},
          {{address(2), DType::f32, {5, 3}}, {1, 128}}};
}

TEST(QuantizePlans, RefuseAConfigThatDoesNotFit) {
  const auto refusal_for = [](const char* config) {
    return refusal_of([&] {
      plan_for(fmt::format(R"({{"op": "quantize", "m": 8, "n": 256, "scaling": "128x128", "config": "{}"}})",
                           config));
    });
  };
  EXPECT_THAT(refusal_for("256x4"), HasSubstr("128 x 128"));
  EXPECT_THAT(refusal_for("100x4"), HasSubstr("threads"));
  EXPECT_THAT(refusal_for("wgmma-128x256x1"), HasSubstr("not one of quantize"));
}

TEST(QuantizePlans, RefuseAnotherProblem) {
  EXPECT_THAT(refusal_of([] { plan_for(R"({"m": 8, "n": 8, "k": 8})").run(by_blocks()); }),
              HasSubstr("plan its own problem"));
  EXPECT_THAT(refusal_of([] { plan_for(R"({"op": "quantize", "m": 6, "n": 300})").run(by_blocks()); }),
              HasSubstr("plan its own problem"));
}

TEST(QuantizePlans, RefuseMoreTilesThanALaunchTakes) {
  EXPECT_THAT(error_of(ErrorCode::unsupported,
                       [] { plan_for(R"({"op": "quantize", "m": 2000000000, "n": 1000000})"); }),
              HasSubstr("split the call"));
}

std::string random_members(Dice& dice) {
  const auto layout = [&] { return dice.one_of({"row", "column", "strided"}); };
  return fmt::format(
      R"("op": "quantize", "n": {}, "dtype": "{}", "scaling": "{}", "scale": "{}", "in_layout": "{}", "out_layout": "{}"{}{})",
      dice.one_of({1, 8, 100, 128, 7168}), dice.one_of({"bf16", "f32"}),
      dice.one_of({"tensor", "row", "column", "1x128", "128x1", "128x128"}), dice.one_of({"f32", "e8m0"}),
      layout(), layout(), dice.one_of({"", R"(, "in_aligned": false)"}),
      dice.one_of({"", R"(, "out_aligned": true)"}));
}

TEST(QuantizeProblems, SurviveJsonAndArePosedByTheirOwnOperands) {
  Dice dice(1);
  for (int round = 0; round < 500; ++round) {
    const Problem parsed = Problem::parse(
        fmt::format(R"({{"m": {}, {}}})", dice.one_of({0, 1, 5, 16, 300}), random_members(dice)));
    const std::string json = parsed.to_json();
    ASSERT_EQ(Problem::parse(json).to_json(), json);

    const std::vector<Operand> operands = parsed.operands();
    if (operands[0].bytes == 0) continue;
    const auto view = [&](std::size_t i) {
      return Output{address(i), operands[i].dtype, operands[i].shape, operands[i].strides};
    };
    Dims block;
    if (json.find(R"("1x128")") != std::string::npos) block = {1, 128};
    if (json.find(R"("128x1")") != std::string::npos) block = {128, 1};
    if (json.find(R"("128x128")") != std::string::npos) block = {128, 128};
    const std::string posed = problem(Quantize{view(0), view(1), {view(2), block}}).to_json();
    // One line has no pitch with which to be unaligned.
    if (operands[0].shape[0] > 1) {
      ASSERT_EQ(posed, json);
    }
  }
}

TEST(QuantizeProblems, NeedNoKernelOrWorkspaceBeyondThoseOfTheirRange) {
  Dice dice(2);
  for (int round = 0; round < 40; ++round) {
    const std::string members = random_members(dice);
    const ProblemSet range = ProblemSet::parse(fmt::format(R"({{"m": "1..20000", {}}})", members));
    const runtime::Resolution resolution =
        runtime::resolve(behind(bare_runtime()), {range}, Target::parse("h100"));
    std::set<std::string> sources;
    for (const auto& need : resolution.needs) sources.insert(need.kernel->program().source);
    for (const int m : {1, 2, 16, dice.between(3, 300), dice.between(300, 20000)}) {
      const Plan chosen = plan_for(fmt::format(R"({{"m": {}, {}}})", m, members));
      EXPECT_LE(chosen.workspace_bytes(), resolution.workspace_bytes) << chosen.problem().to_json();
      for (const Kernel& kernel : chosen.kernels())
        EXPECT_TRUE(sources.contains(kernel.source())) << chosen.problem().to_json();
    }
  }
}

}  // namespace
}  // namespace jitgemm::testing
