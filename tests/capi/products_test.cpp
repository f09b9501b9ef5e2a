#include "capi/fixture.hpp"

namespace jitgemm::testing {
namespace {

using enum DType;

constexpr Functions<GroupedGemm, jitgemm_grouped_gemm_arguments> kGrouped{grouped_gemm, jitgemm_grouped_gemm,
                                                                          jitgemm_grouped_gemm_problem};
constexpr Functions<DualGemm, jitgemm_dual_gemm_arguments> kDual{dual_gemm, jitgemm_dual_gemm,
                                                                 jitgemm_dual_gemm_problem};
constexpr Functions<Quantize, jitgemm_quantize_arguments> kQuantize{quantize, jitgemm_quantize,
                                                                    jitgemm_quantize_problem};

constexpr int kM = 24, kN = 128, kK = 256, kGroups = 2;
constexpr float kAlpha = 0.25F, kBeta = -3, kZero = 0;
/// Above every result here, so that it decides the scales.
constexpr float kFloor = 5000;

class CProducts : public CApi {
 protected:
  Gemm plain{
      .a = input(bf16, {kM, kK}), .b = input(bf16, {kN, kK}).transposed(), .out = output(f32, {kM, kN})};
  jitgemm_gemm_arguments plain_in_c{
      .size = sizeof plain_in_c, .a = in_c(plain.a), .b = in_c(plain.b), .out = in_c(plain.out)};

  OutputScale out_scale{
      .values = output(f32, {kM, 1}), .block = {1, 128}, .power_of_two = true, .floor = kFloor};
  jitgemm_output_scale out_scale_in_c{
      .values = in_c(out_scale.values), .block = {2, {1, 128}}, .power_of_two = true, .floor = &kFloor};
};

TEST_F(CProducts, GemmHasItsDefaults) {
  expect_same_results(kGemm, plain, plain_in_c);
  plain.epilogue.c = input(f32, {kM, kN});
  plain_in_c.epilogue.c = in_c(plain.epilogue.c);
  expect_same_results(kGemm, plain, plain_in_c);
}

TEST_F(CProducts, AScalarOfZeroIsNotTheDefault) {
  plain.epilogue = {.alpha = 0, .beta = 0, .c = input(f32, {kM, kN})};
  plain_in_c.epilogue = {.alpha = {.host = &kZero}, .beta = {.host = &kZero}, .c = in_c(plain.epilogue.c)};
  expect_same_results(kGemm, plain, plain_in_c);
}

TEST_F(CProducts, GemmTakesEveryMember) {
  const float* const beta = on_device();
  const Gemm full{.a = input(e4m3, {kM, kK}),
                  .b = input(e5m2, {kN, kK}).transposed(),
                  .out = output(e4m3, {kM, kN}),
                  .epilogue = {.alpha = kAlpha,
                               .beta = Scalar::on_device(beta),
                               .c = input(f16, {kM, kN}),
                               .bias = input(f32, {kN}),
                               .activation = Activation::gelu},
                  .a_scale = {factors({kM, 2}), {1, 128}},
                  .b_scale = {factors({2, 1}, e8m0), {128, 128}},
                  .out_scale = out_scale};
  expect_same_results(kGemm, full,
                      {.size = sizeof(jitgemm_gemm_arguments),
                       .a = in_c(full.a),
                       .b = in_c(full.b),
                       .out = in_c(full.out),
                       .epilogue = {.alpha = {.host = &kAlpha},
                                    .beta = {.device = beta},
                                    .c = in_c(full.epilogue.c),
                                    .bias = in_c(full.epilogue.bias),
                                    .activation = JITGEMM_ACTIVATION_GELU},
                       .a_scale = in_c(full.a_scale),
                       .b_scale = in_c(full.b_scale),
                       .out_scale = out_scale_in_c});
}

TEST_F(CProducts, GemmTakesACustomEpilogue) {
  const char* const code = "kept = acc * shift; return (acc + residual) * gain + offset + unset;";
  const Input residual = input(f16, {kM, kN}), shift = input(f32, {kN});
  const Output kept = output(f32, {kM, kN});
  const float* const offset = on_device();
  plain.epilogue.custom = {.code = code,
                           .inputs = {{"residual", residual}, {"shift", shift}},
                           .scalars = {{"gain", kBeta}, {"offset", Scalar::on_device(offset)}, {"unset"}},
                           .outputs = {{"kept", kept}}};
  const jitgemm_named_tensor inputs[] = {{"residual", in_c(residual)}, {"shift", in_c(shift)}};
  const jitgemm_named_scalar scalars[] = {
      {"gain", {.host = &kBeta}}, {"offset", {.device = offset}}, {"unset"}};
  const jitgemm_named_tensor outputs[] = {{"kept", in_c(kept)}};
  plain_in_c.epilogue.custom = {
      code, inputs, std::size(inputs), scalars, std::size(scalars), outputs, std::size(outputs)};
  expect_same_results(kGemm, plain, plain_in_c);
}

TEST_F(CProducts, GroupedGemmTakesEveryMember) {
  const GroupedGemm full{.a = input(e4m3, {kM, kK}),
                         .b = input(e4m3, {kGroups, kN, kK}).transposed(),
                         .out = output(e4m3, {kM, kN}),
                         .grouping = Grouping::offsets,
                         .groups = integers({kGroups}, {5, 20}),
                         .epilogue = {.bias = input(f32, {kGroups, 1, kN})},
                         .a_scale = {factors({kM, 1})},
                         .b_scale = {factors({kGroups, 1, kN})},
                         .out_scale = out_scale,
                         .alignment = 8,
                         .expected_rows = 3};
  expect_same_results(kGrouped, full,
                      {.size = sizeof(jitgemm_grouped_gemm_arguments),
                       .a = in_c(full.a),
                       .b = in_c(full.b),
                       .out = in_c(full.out),
                       .grouping = JITGEMM_GROUPING_OFFSETS,
                       .groups = in_c(full.groups),
                       .epilogue = {.bias = in_c(full.epilogue.bias)},
                       .a_scale = in_c(full.a_scale),
                       .b_scale = in_c(full.b_scale),
                       .out_scale = out_scale_in_c,
                       .alignment = 8,
                       .expected_rows = 3});
}

TEST_F(CProducts, EachGroupingIsItsNamesake) {
  const Input a = input(i8, {kGroups, kM, kK}), b = input(i8, {kGroups, kK, kN});
  const Output out = output(i32, {kGroups, kM, kN});
  const Input one_a{a.data, i8, {kM, kK}}, one_b{b.data, i8, {kK, kN}}, sizes = integers({kGroups}, {0});
  const std::pair<GroupedGemm, jitgemm_grouping> cases[] = {
      {{one_a, b, {out.data, i32, {kM, kN}}, Grouping::ids, integers({kM}, {0})}, JITGEMM_GROUPING_IDS},
      {{a, b, out, Grouping::counts, sizes}, JITGEMM_GROUPING_COUNTS},
      {{one_a, one_b, out, Grouping::depth, sizes}, JITGEMM_GROUPING_DEPTH}};
  for (const auto& [grouped, grouping] : cases) {
    expect_same_problem(kGrouped, grouped,
                        {sizeof(jitgemm_grouped_gemm_arguments), in_c(grouped.a), in_c(grouped.b),
                         in_c(grouped.out), grouping, in_c(grouped.groups)});
  }
}

class CDual : public CProducts {
 protected:
  DualGemm dual{
      .a = plain.a, .gate = {plain.b}, .up = {input(bf16, {kN, kK}).transposed()}, .out = plain.out};
  jitgemm_dual_gemm_arguments dual_in_c{.size = sizeof dual_in_c,
                                        .a = in_c(dual.a),
                                        .gate = {in_c(dual.gate.b)},
                                        .up = {in_c(dual.up.b)},
                                        .out = in_c(dual.out)};
};

TEST_F(CDual, EachActivationIsItsNamesake) {
  using enum Activation;
  expect_same_problem(kDual, dual, dual_in_c);
  for (const auto& [activation, value] : {std::pair{none, JITGEMM_ACTIVATION_NONE},
                                          {relu, JITGEMM_ACTIVATION_RELU},
                                          {relu6, JITGEMM_ACTIVATION_RELU6},
                                          {gelu, JITGEMM_ACTIVATION_GELU},
                                          {gelu_tanh, JITGEMM_ACTIVATION_GELU_TANH},
                                          {silu, JITGEMM_ACTIVATION_SILU}}) {
    plain.epilogue.activation = dual.activation = activation;
    plain_in_c.epilogue.activation = dual_in_c.activation = value;
    expect_same_problem(kGemm, plain, plain_in_c);
    expect_same_problem(kDual, dual, dual_in_c);
  }
}

TEST_F(CDual, TakesACustomEpilogue) {
  dual.custom.code = dual_in_c.custom.code = "gate - up";
  expect_same_results(kDual, dual, dual_in_c);
}

TEST_F(CDual, TakesEveryMemberOfASplitBranch) {
  const Branch both{.b = input(e4m3, {2 * kN, kK}).transposed(),
                    .b_scale = {factors({2, 2}), {128, 128}},
                    .alpha = kAlpha,
                    .beta = kBeta,
                    .c = input(f16, {kM, 2 * kN}),
                    .bias = input(f32, {2 * kN}),
                    .out = output(bf16, {kM, 2 * kN})};
  dual = {.a = input(e4m3, {kM, kK}),
          .out = output(e4m3, {kM, kN}),
          .clamp = Clamp{.limit = 2, .alpha = 0.5, .beta = 3},
          .round_products = true,
          .a_scale = {factors({kM, 2}), {1, 128}},
          .out_scale = out_scale};
  const std::array<float, 3> constants{2, 0.5, 3};
  const jitgemm_clamp clamp{.limit = constants.data(), .alpha = &constants[1], .beta = &constants[2]};
  dual_in_c = {.size = sizeof dual_in_c,
               .a = in_c(dual.a),
               .out = in_c(dual.out),
               .clamp = &clamp,
               .round_products = true,
               .a_scale = in_c(dual.a_scale),
               .out_scale = out_scale_in_c};
  for (const auto& [pairing, value] : {std::pair{Pairing::stacked, JITGEMM_PAIRING_STACKED},
                                       {Pairing::interleaved, JITGEMM_PAIRING_INTERLEAVED}}) {
    const Branches halves = split(both, pairing);
    dual.gate = halves.gate;
    dual.up = halves.up;
    dual_in_c.gate = {.b = in_c(both.b),
                      .b_scale = in_c(both.b_scale),
                      .alpha = {.host = &kAlpha},
                      .beta = {.host = &kBeta},
                      .c = in_c(both.c),
                      .bias = in_c(both.bias),
                      .out = in_c(both.out)};
    ASSERT_TRUE(succeeds(jitgemm_split(&dual_in_c.gate, value, &dual_in_c.gate, &dual_in_c.up)));
    expect_same_results(kDual, dual, dual_in_c);
  }
}

TEST_F(CProducts, QuantizeTakesEveryMemberAndHasItsDefaults) {
  // Small enough that the default floor decides the scales too.
  constexpr double kTiny = 1e-6;
  Quantize operation{
      .in = input(f32, {kM, kN}, -kTiny, kTiny), .out = output(i8, {kM, kN}), .scale = out_scale};
  jitgemm_quantize_arguments arguments{.size = sizeof arguments,
                                       .in = in_c(operation.in),
                                       .out = in_c(operation.out),
                                       .scale = out_scale_in_c};
  expect_same_results(kQuantize, operation, arguments);
  operation.scale = {out_scale.values};
  arguments.scale = {out_scale_in_c.values};
  expect_same_results(kQuantize, operation, arguments);
}

}  // namespace
}  // namespace jitgemm::testing
