// The plans of fused_moe().
#include <set>

#include <fmt/core.h>

#include "fixture.hpp"
#include "runtime/resolution.hpp"

namespace jitgemm::testing {
namespace {

std::string layer(std::string_view tokens, std::string_view more = "") {
  return fmt::format(
      R"({{"op": "fused_moe", "tokens": {}, "experts": 64, "topk": 4, "hidden": 2048, "inter": 1024{}{}}})",
      tokens, more.empty() ? "" : ", ", more);
}

/// Of all its kernels, less the names and comments, which would differ whatever the code did.
std::string code_of(const Plan& plan) {
  std::string code;
  for (const Kernel& kernel : plan.kernels()) {
    const std::string source = kernel.source();
    const std::size_t begin = source.find("namespace");
    const std::size_t name = source.rfind(kernel.name());
    code += source.substr(begin, name - begin) + source.substr(name + kernel.name().size());
  }
  return code;
}

TEST(MoePlans, SkipTheSortForOneTokenAndNotForMany) {
  const Plan one = plan_for(layer("1"));
  EXPECT_TRUE(one.config().starts_with("decode/")) << one.config();
  EXPECT_EQ(one.kernels().size(), 3);
  const Plan many = plan_for(layer("512"));
  EXPECT_TRUE(many.config().starts_with("sorted/")) << many.config();
  EXPECT_EQ(many.kernels().size(), 4);
}

TEST(MoePlans, QuantiseBlocksInTheSortsLaunch) {
  EXPECT_EQ(plan_for(layer("512", R"("dtype": "e4m3", "scaling": "block")")).kernels().size(), 4);
}

TEST(MoePlans, QuantiseGatedBlocksApartWithoutWgmma) {
  for (const char* gpu : {"v100", "t4", "a100", "l40s"}) {
    const Plan chosen = plan_for(layer("512", R"("dtype": "e4m3", "scaling": "block")"), gpu);
    EXPECT_THAT(chosen.describe(), HasSubstr("y by its own kernel")) << gpu;
  }
}

TEST(MoePlans, TakeAPinnedEngineForGatedBlocks) {
  const char* config = "sorted/simt-32x64x1-s2-p2x1/simt-32x64x1-s2-p2x1";
  const std::string members = fmt::format(R"("dtype": "e4m3", "scaling": "block", "config": "{}")", config);
  EXPECT_EQ(plan_for(layer("512", members), "a100").config(), config);
}

TEST(MoePlans, CopyUnalignedWeightsOnlyIfWgmmaIsDemanded) {
  constexpr std::size_t kBytesOfW2 = std::size_t{64} * 2048 * 1024 * 2;
  for (const char* tokens : {"1", "512"}) {
    for (const char* more : {R"("w2_aligned": false)", R"("w1_aligned": false, "batch_invariant": true)",
                             R"("w1_aligned": false, "dtype": "e4m3", "scaling": "block")"})
      EXPECT_LT(plan_for(layer(tokens, more)).workspace_bytes(), kBytesOfW2 / 8) << more;
    EXPECT_GT(plan_for(layer(tokens, R"("w2_aligned": false, "engine": "wgmma")")).workspace_bytes(),
              kBytesOfW2);
  }
}

TEST(MoePlans, KeepToOnePathIfBatchInvariant) {
  for (const char* tokens : {"1", "7", "4096"})
    EXPECT_TRUE(plan_for(layer(tokens, R"("batch_invariant": true)")).config().starts_with("sorted/"));
}

TEST(MoePlans, DoWithoutASortWhoseCountsDoNotFit) {
  const Plan chosen = plan_for(
      R"({"op": "fused_moe", "tokens": 900, "experts": 100000, "topk": 2, "hidden": 64, "inter": 64})");
  EXPECT_TRUE(chosen.config().starts_with("decode/")) << chosen.config();
}

TEST(MoePlans, AreNothingWithoutTokens) {
  EXPECT_TRUE(plan_for(layer("0")).kernels().empty());
  EXPECT_EQ(plan_for(layer("0")).workspace_bytes(), 0);
}

TEST(MoeConfigs, PinThePathAndBothProducts) {
  std::set<std::string> configs;
  std::set<std::string> paths;
  double previous = 0;
  for (const Plan& candidate :
       candidates(Problem::parse(layer("2")), Target::parse("h100"), 10, &bare_runtime())) {
    const std::string config = candidate.config();
    configs.insert(config);
    paths.insert(config.substr(0, config.find('/')));
    EXPECT_GE(candidate.predicted_microseconds(), previous);
    previous = candidate.predicted_microseconds();
    const Plan pinned = plan_for(layer("2", fmt::format(R"("config": "{}")", config)));
    EXPECT_EQ(pinned.config(), config);
    EXPECT_EQ(code_of(pinned), code_of(candidate));
  }
  EXPECT_EQ(configs.size(), 10);
  EXPECT_EQ(paths, (std::set<std::string>{"decode", "sorted"}));
}

TEST(MoeConfigs, MayPinOnlyThePath) {
  EXPECT_TRUE(plan_for(layer("1", R"("config": "sorted")")).config().starts_with("sorted/"));
  EXPECT_TRUE(plan_for(layer("999", R"("config": "decode")")).config().starts_with("decode/"));
}

TEST(MoeConfigs, AreRefusedWithTheirCause) {
  const auto refusal_for = [](const char* config) {
    return refusal_of([&] { plan_for(layer("8", fmt::format(R"("config": "{}")", config))); });
  };
  for (const char* malformed : {"wgmma-128x256x1", "sorted/", "sorted/a/b/c", "fast/a/b", "/"})
    EXPECT_THAT(refusal_for(malformed), HasSubstr(R"(is not "sorted" or "decode")"));
  EXPECT_THAT(refusal_for("sorted/wgmma-64x64x1/nonsense"), HasSubstr("unknown part"));
  EXPECT_THAT(refusal_for("sorted/wgmma-64x64x1/wgmma-64x64x1-k2"),
              HasSubstr("groups do not split the depth"));
}

TEST(MoeTraits, EachChangesTheCodeAndShowsInTheDescription) {
  struct Trait {
    const char *without, *with, *description;
  };
  for (const auto& [without, with, description] : {
           Trait{"", R"("gating": "gate_only")", "gate only"},
           Trait{R"("dtype": "i8")", R"("dtype": "i8", "w1_smooth": true)", "smoothing: of x"},
           Trait{R"("dtype": "i8")", R"("dtype": "i8", "w2_smooth": true)", "smoothing: of y"},
           Trait{R"("dtype": "i8")", R"("dtype": "i8", "x_dtype": "i8")", "x by the caller"},
           Trait{"", R"("combine": "atomic")", "packed 16-bit additions"},
           Trait{"", R"("combine": "atomic_f32")", "fp32 additions"},
           Trait{"", R"("w1_order": "permuted_16")", "w1 is permuted, 16"},
           Trait{"", R"("w2_order": "permuted_32")", "w2 is permuted, 32"},
           Trait{R"("interleave": "off")", R"("interleave": "on")",
                 "on in the first product and on in the second"},
           Trait{R"("interleave": "on")", R"("interleave": "off")",
                 "off in the first product and off in the second"},
           Trait{"", R"("weight_on_input": true)", "activation's input"},
           Trait{"", R"("expert_map": 256)", "expert map"},
       }) {
    SCOPED_TRACE(with);
    const Plan plain = plan_for(layer("512", without));
    const Plan changed = plan_for(layer("512", with));
    EXPECT_NE(code_of(changed), code_of(plain));
    EXPECT_THAT(changed.describe(), HasSubstr(description));
    EXPECT_THAT(plain.describe(), Not(HasSubstr(description)));
  }
}

TEST(MoeTraits, EachKindOfPortableInterleavingHasItsOwnDescription) {
  std::set<std::string> lines;
  for (const char* choice : {"auto", "on", "off"}) {
    const std::string text =
        plan_for(layer("512", fmt::format(R"("interleave": "{}")", choice)), "a100").describe();
    const std::size_t begin = text.find("pipeline:");
    lines.insert(text.substr(begin, text.find('\n', begin) - begin));
  }
  EXPECT_EQ(lines.size(), 3);
}

TEST(MoeTraits, SizesThatFillNoTileShowInTheDescription) {
  const auto describe = [](int hidden, int inter) {
    return plan_for(
               fmt::format(
                   R"({{"op": "fused_moe", "tokens": 99, "experts": 4, "topk": 2, "hidden": {}, "inter": {}}})",
                   hidden, inter))
        .describe();
  };
  EXPECT_THAT(describe(1001, 1024), HasSubstr("hidden ends in a masked tile"));
  EXPECT_THAT(describe(1024, 1001), HasSubstr("inter ends in a masked tile"));
}

struct Sizes {
  std::int64_t experts, topk, hidden, inter;
};

std::string random_members(Dice& dice, const Sizes& sizes) {
  return fmt::format(
      R"("op": "fused_moe", "experts": {}, "topk": {}, "hidden": {}, "inter": {}, "combine": "{}", "gating": "{}"{})",
      sizes.experts, sizes.topk, sizes.hidden, sizes.inter,
      dice.one_of({"ordered", "ordered", "atomic", "atomic_f32"}), dice.one_of({"stacked", "gate_only"}),
      dice.one_of({"", R"(, "expert_map": 4096)", R"(, "dtype": "e4m3", "scaling": "block")",
                   R"(, "dtype": "i8", "scaling": "block")", R"(, "dtype": "e4m3")",
                   R"(, "dtype": "i8", "w1_smooth": true, "w2_smooth": true)"}));
}

Sizes random_sizes(Dice& dice) {
  return {dice.one_of({1, 8, 256, 2000}), dice.one_of({1, 2, 8}), dice.one_of({64, 2880, 4100, 7168}),
          dice.one_of({128, 768, 14336})};
}

TEST(MoeProblems, NeedFewKernelsAndNothingBeyondThoseOfTheirRange) {
  Dice dice(1);
  for (int round = 0; round < 16; ++round) {
    const std::string members = random_members(dice, random_sizes(dice));
    const char* gpu = dice.one_of({"h100", "h100", "a100"});
    SCOPED_TRACE(members + " on " + gpu);
    const ProblemSet range = ProblemSet::parse(fmt::format(R"({{"tokens": "1..40000", {}}})", members));
    const runtime::Resolution resolution =
        runtime::resolve(behind(bare_runtime()), {range}, Target::parse(gpu));
    std::set<std::string> sources;
    for (const auto& need : resolution.needs) sources.insert(need.kernel->program().source);
    EXPECT_LE(sources.size(), 32);
    for (const int tokens : {1, 2, dice.between(3, 20), dice.between(20, 300), dice.between(300, 40000)}) {
      const Plan chosen = plan_for(fmt::format(R"({{"tokens": {}, {}}})", tokens, members), gpu);
      EXPECT_LE(chosen.workspace_bytes(), resolution.workspace_bytes) << tokens;
      for (const Kernel& kernel : chosen.kernels())
        EXPECT_TRUE(sources.contains(kernel.source())) << kernel.name();
    }
  }
}

TEST(MoeProblems, NeedLittleWorkspaceBesideTheirActivations) {
  constexpr std::int64_t kSlack = 32 << 20;
  Dice dice(2);
  for (int round = 0; round < 60; ++round) {
    const Sizes sizes = random_sizes(dice);
    const std::string members = random_members(dice, sizes);
    const char* gpu = dice.one_of({"h100", "h100", "a100"});
    for (const std::int64_t tokens : {1, 300, 40000}) {
      const Plan chosen = plan_for(fmt::format(R"({{"tokens": {}, {}}})", tokens, members), gpu);
      const std::int64_t quantized =
          members.find("dtype") != std::string::npos ? tokens * (sizes.hidden + sizes.hidden / 32) : 0;
      const std::int64_t activations = tokens * sizes.topk * (sizes.hidden + sizes.inter) * 2;
      // The block scales of a 16-bit y take the quantised tokens' place, which very short tokens outgrow.
      const bool has_wide_y = members.find("block") != std::string::npos &&
                              chosen.describe().find("y by its own kernel") != std::string::npos;
      const std::int64_t y_scales = has_wide_y ? tokens * sizes.topk * sizes.inter / 32 : 0;
      EXPECT_LE(chosen.workspace_bytes(), activations + std::max(quantized, y_scales) + kSlack)
          << chosen.problem().to_json();
      EXPECT_GE(chosen.workspace_bytes(), tokens * sizes.topk * sizes.inter);
    }
  }
}

}  // namespace
}  // namespace jitgemm::testing
