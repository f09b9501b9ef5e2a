// The caller's own epilogue, in each operation.
#include <cmath>

#include "operations/contract.hpp"
#include "operations/skeletons.hpp"

namespace jitgemm::testing {
namespace {

using Shape = CustomCase::Shape;
using Element = CustomCase::Element;
using Results = CustomCase::Results;
using Custom = OnEachSkeleton;

/// Every coordinate has digits of its own. They go to another output, whose size would loosen the bound on
/// `acc`.
const CustomCase kPosition{"position = batch * 65536 + row * 256 + column; return acc;",
                           [](const Element& at) {
                             return Results{at.acc, at.batch * 65536 + at.row * 256 + at.column};
                           },
                           {},
                           {},
                           {{"position", Shape::matrix, DType::f32}}};

const CustomCase kSoftCap{
    "cap * tanhf((acc + residual) / cap)",
    [](const Element& at) {
      return Results{at.scalars[0] * std::tanh((at.acc + at.inputs[0]) / at.scalars[0])};
    },
    {{"residual"}},
    {{"cap", 4}}};

TEST_P(Custom, ReadsEveryFormOfOperand) {
  const CustomCase custom{
      "(acc * row_factor + column_term) * on_host + matrix * on_device - transposed + single",
      [](const Element& at) {
        const std::vector<double>& in = at.inputs;
        return Results{(at.acc * in[0] + in[1]) * at.scalars[0] + in[2] * at.scalars[1] - in[3] + in[4]};
      },
      {{"row_factor", Shape::per_row, DType::i32},
       {"column_term", Shape::per_column, DType::f16, kStrided},
       {"matrix", Shape::matrix, DType::bf16},
       {"transposed", Shape::matrix, DType::f32, kColumns},
       {"single", Shape::single, DType::f32}},
      {{"on_host", 0.25}, {"on_device", -0.5, true}}};
  EXPECT_TRUE(is_right_here({.m = 75, .n = 136, .k = 40, .batch = 2, .custom = custom}));
}

TEST_P(Custom, RunsAfterTheBuiltInEpilogueAndMayReadTheOutput) {
  ProductCase spec = block_scaled({.m = 75, .n = 136, .k = 144, .out = DType::f32});
  spec.terms = {.alpha = 0.25, .bias = Along::columns};
  spec.activation = Activation::relu;
  spec.custom.emplace(kSoftCap).inputs[0].shape = Shape::the_output;
  EXPECT_TRUE(is_right_here(spec));
}

TEST_P(Custom, WritesExtraOutputs) {
  const CustomCase custom{
      "before = acc;\n"
      "if (column % 3 == 0) sometimes = 2 * acc;  // Elsewhere it stays 0.\n"
      "return fmaxf(acc, 0.0f);",
      [](const Element& at) {
        return Results{std::max(at.acc, 0.0), at.acc, std::fmod(at.column, 3) == 0 ? 2 * at.acc : 0};
      },
      {},
      {},
      {{"before", Shape::matrix, DType::f16}, {"sometimes", Shape::matrix, DType::f32, kColumns}}};
  EXPECT_TRUE(is_right_here({.m = 75, .n = 139, .k = 40, .custom = custom}));
}

TEST_P(Custom, KnowsItsPositionInABatchThatSharesB) {
  EXPECT_TRUE(is_right_here(
      {.m = 70, .n = 136, .k = 16, .batch = 3, .shares_b = true, .out = DType::f32, .custom = kPosition}));
}

TEST_P(Custom, KnowsItsPositionInAGroup) {
  EXPECT_TRUE(is_right_here({.m = 140,
                             .n = 72,
                             .k = 16,
                             .batch = 3,
                             .out = DType::f32,
                             .groups = GroupsCase{Grouping::offsets, {3, 3, 135}},
                             .custom = kPosition}));
}

TEST_P(Custom, LeavesRowsInNoGroupAsTheGroupingSays) {
  CustomCase custom{"copy = acc + 1; return acc + residual + shift;",
                    [](const Element& at) {
                      return Results{at.acc + at.inputs[0] + at.inputs[1], at.acc + 1};
                    },
                    {{"residual"}, {"shift", Shape::per_column}},
                    {},
                    {{"copy"}}};
  for (const GroupsCase& groups :
       {GroupsCase{Grouping::counts, {131, 9}}, GroupsCase{Grouping::ids, ids_from({{1, 70}, {-1, 70}})}})
    EXPECT_TRUE(is_right_here({.m = 140, .n = 72, .k = 16, .batch = 2, .groups = groups, .custom = custom}));
}

TEST_P(Custom, CombinesTheProductsOfADualGemm) {
  const CustomCase custom{
      "difference = gate - up; return gate * fabsf(up) * weight + row - 2 * column;",
      [](const Element& at) {
        return Results{at.acc * std::abs(at.up) * at.inputs[0] + at.row - 2 * at.column, at.acc - at.up};
      },
      {{"weight", Shape::per_row, DType::f32}},
      {},
      {{"difference"}}};
  EXPECT_TRUE(is_right_here({.m = 75, .n = 136, .k = 40, .dual = DualCase{}, .custom = custom}));
}

TEST_P(Custom, ComesBeforeQuantisation) {
  EXPECT_TRUE(is_right_here(
      {.m = 20, .n = 144, .k = 16, .out = DType::e4m3, .out_scale = OutputScaling{}, .custom = kSoftCap}));
}

TEST_P(Custom, TakesTheMostOperandsBesideAQuantisedDualProduct) {
  if (!can_quantize_dual_products()) GTEST_SKIP() << "needs more shared memory";
  CustomCase custom{
      "o0 = m0 * s0 + m1 * s1; o1 = m2 * s2 + m3 * s3; o2 = m4 * s4 + m5 * s5; o3 = m6 * s6 + m7 * s7;\n"
      "return gate - up;",
      [](const Element& at) {
        Results results{at.acc - at.up};
        for (int i = 0; i < 8; ++i) results.at(1 + i / 2) += at.inputs[i] * at.scalars[i];
        return results;
      }};
  for (int i = 0; i < 8; ++i) {
    const std::string number = std::to_string(i);
    custom.inputs.push_back({"m" + number});
    custom.scalars.push_back({"s" + number, static_cast<float>(i + 1) / 8});
    if (i < 4) custom.outputs.push_back({"o" + number});
  }
  EXPECT_TRUE(is_right_here(block_scaled({.m = 20,
                                          .n = 144,
                                          .k = 144,
                                          .out = DType::e4m3,
                                          .out_scale = OutputScaling{},
                                          .dual = DualCase{},
                                          .custom = custom})));
}

INSTANTIATE_TEST_SUITE_P(, Custom, kSkeletons, name_from_skeleton);

using CustomOnHopper = OnHopper<const char*>;

TEST_P(CustomOnHopper, KnowsItsPositionWhateverTheKernel) {
  EXPECT_TRUE(is_right(
      {.m = 27, .n = 56, .k = 520, .out = DType::f32, .custom = kPosition, .options = pinned(GetParam())}));
}

INSTANTIATE_TEST_SUITE_P(, CustomOnHopper, ::testing::Values("wgmma-64x32x1-swap", "wgmma-64x32x1-k2"),
                         name_from_config);

using CustomCode = WithColdCache;

/// The emulator has a compiler of its own.
void compile_with_nvrtc(const Problem& posed) {
  Runtime runtime(gpu_settings());
  plan(posed, Target::parse("h100"), &runtime).compile();
}

TEST_F(CustomCode, IsCompiledForNewTextAndNotForNewValues) {
  Runtime runtime(settings);
  ProductCase spec{.k = 16, .custom = kSoftCap, .options = {.runtime = &runtime}};
  EXPECT_TRUE(is_right(spec));
  const std::uint64_t compiles = runtime.statistics().compiles;
  EXPECT_GT(compiles, 0U);

  spec.seed = 2;
  spec.custom->scalars[0] = {"cap", 1, true};
  EXPECT_TRUE(is_right(spec));
  EXPECT_EQ(runtime.statistics().compiles, compiles);

  spec.custom->code = "cap * (acc - residual)";
  spec.custom->reference = [](const Element& at) { return Results{at.scalars[0] * (at.acc - at.inputs[0])}; };
  EXPECT_TRUE(is_right(spec));
  EXPECT_GT(runtime.statistics().compiles, compiles);
}

TEST_F(CustomCode, WithAMistakeGivesTheCompilersMessageAtItsOwnLine) {
  ProductCase spec{.custom = CustomCase{"float x = acc;\n\nreturn x + misspelt;", {}}};
  const ProductTrial trial(spec, Data::integers);
  const auto names_the_line =
      AllOf(HasSubstr("misspelt"), ::testing::ContainsRegex("epilogue[^ ]*[(:]3[):]"));
  EXPECT_THAT(error_of(ErrorCode::compile_failed, [&] { trial.run(); }), names_the_line);
  EXPECT_THAT(error_of(ErrorCode::compile_failed, [&] { compile_with_nvrtc(trial.problem()); }),
              names_the_line);
}

TEST_F(CustomCode, MayBeAnExpressionOrStatementsInAnyStyle) {
  for (const char* code :
       {"2 * acc;  // No return; nor here: /* return */", "[](float x) { return 2 * x; }(acc)",
        "if (acc < INFINITY) { return 2 * acc; } else { return NAN; }",
        R"(acc * (sizeof("\";return") - 7) * (';' > 0) * (1'000 / 1000))"}) {
    const CustomCase custom{code, [](const Element& at) { return Results{2 * at.acc}; }};
    const ProductCase spec{.m = 8, .n = 16, .k = 16, .custom = custom};
    EXPECT_TRUE(is_right(spec)) << code;
    EXPECT_NO_THROW(compile_with_nvrtc(ProductTrial(spec, Data::integers).problem())) << code;
  }
}

TEST_F(CustomCode, ThatMayReturnNothingIsRefused) {
  for (const char* code : {"acc *= 2; acc + 1", "if (acc > 0) return acc;", "return;", "// acc"}) {
    const ProductTrial trial({.m = 8, .n = 16, .k = 16, .custom = CustomCase{code, {}}}, Data::integers);
    const auto says_so = AllOf(HasSubstr("non-void"), ::testing::ContainsRegex("epilogue[^ ]*[(:]1[):]"));
    EXPECT_THAT(error_of(ErrorCode::compile_failed, [&] { compile_with_nvrtc(trial.problem()); }), says_so)
        << code;
    EXPECT_THAT(error_of(ErrorCode::compile_failed, [&] { trial.run(); }),
                // An emulator that was built with Clang stops at the missing semicolon.
                ::testing::AnyOf(HasSubstr("return"), HasSubstr("expected ';'")))
        << code;
  }
}

}  // namespace
}  // namespace jitgemm::testing
