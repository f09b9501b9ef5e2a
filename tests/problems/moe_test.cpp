// What fused_moe() makes of its arguments, and the JSON form of its problems.
#include <cmath>

#include "ops/moe/call.hpp"
#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ::testing::ElementsAre;

constexpr const char* kSizes =
    R"("op": "fused_moe", "tokens": 5, "experts": 4, "topk": 2, "hidden": 256, "inter": 128)";

std::string layer(const std::string& more = "") { return kSizes + (more.empty() ? "" : ", " + more); }

std::ptrdiff_t bytes_between(const kernels::View& from, const kernels::View& to) {
  return static_cast<const char*>(to.data) - static_cast<const char*>(from.data);
}

class Moe : public CallTest<FusedMoe, fused_moe> {
 protected:
  Moe() {
    call = {.x = {address(0), DType::bf16, {5, 256}},
            .w1 = {{address(1), DType::bf16, {4, 256, 256}}},
            .w2 = {{address(2), DType::bf16, {4, 256, 128}}},
            .ids = {address(3), DType::i32, {5, 2}},
            .weights = {address(4), DType::f32, {5, 2}},
            .out = {address(5), DType::bf16, {5, 256}}};
  }

  void quantize_in_blocks() {
    call.w1.values.dtype = call.w2.values.dtype = DType::e4m3;
    call.w1.scale = {{address(6), DType::f32, {4, 2, 2}}, {128, 128}};
    call.w2.scale = {{address(7), DType::f32, {4, 2, 1}}, {128, 128}};
  }

  [[nodiscard]] ops::moe::Call analyzed_layer() const { return ops::moe::analyze(call, options); }
};

TEST_F(Moe, PosesTheProblemThatAFileWouldName) {
  EXPECT_EQ(posed(), "{" + layer(R"("dtype": "bf16")") + "}");
  expect_to_reach_the_driver();

  quantize_in_blocks();
  call.w2.bias = {address(8), DType::f32, {256}};
  call.w1.order = WeightOrder::permuted_32;
  call.expert_map = {address(9), DType::i32, {16}};
  call.activation = MoeActivation::step_swiglu;
  call.combine = Combine::atomic_f32;
  call.schedule = {false, {memory_operation::kGlobalLoadB, 0, memory_operation::kSharedLoadA}};
  call.x.strides = {257, 1};
  EXPECT_EQ(posed(), json(layer(R"("dtype": "e4m3", "scaling": "block", "w2_bias": "f32", "expert_map": 16,
      "w1_order": "permuted_32", "activation": "step_swiglu", "combine": "atomic_f32", "interleave": false,
      "sequence": [8, 0, 1], "x_aligned": false)")));
}

TEST_F(Moe, ScalesOfExpertsAndOfRowsShareTheirKernels) {
  call.w1.values.dtype = call.w2.values.dtype = DType::i8;
  call.w1.scale = {{address(6), DType::f32, {4, 1, 1}}};
  call.w2.scale = {{address(7), DType::f32, {4, 256, 1}}};
  EXPECT_EQ(posed(), json(layer(R"("dtype": "i8", "scaling": "tensor")")));
  const ops::moe::Call found = analyzed_layer();
  EXPECT_EQ(found.up.b_scale.data, address(6));
  EXPECT_EQ(found.up.b_scale.column_stride, 0);
  EXPECT_EQ(found.up.b_scale.batch_strides[0], 1);
  EXPECT_EQ(found.down.b_scale.column_stride, 1);
}

TEST_F(Moe, CutsTheFirstLayerIntoGateAndUp) {
  quantize_in_blocks();
  call.w1.bias = {address(8), DType::bf16, {4, 256}};
  ops::moe::Call found = analyzed_layer();
  EXPECT_EQ(bytes_between(found.gate.b, found.up.b), 128 * 256);
  EXPECT_EQ(bytes_between(found.gate.b_scale, found.up.b_scale), 2 * 4);
  EXPECT_EQ(bytes_between(found.gate.bias, found.up.bias), 128 * 2);

  call.gating = Gating::interleaved;
  found = analyzed_layer();
  EXPECT_EQ(bytes_between(found.gate.b, found.up.b), 256);
  EXPECT_EQ(found.up.b.column_stride, 512);
  EXPECT_EQ(bytes_between(found.gate.b_scale, found.up.b_scale), 0);
  EXPECT_EQ(found.problem.w1.b_scale.block, 64);
  EXPECT_EQ(bytes_between(found.gate.bias, found.up.bias), 2);
  EXPECT_EQ(found.up.bias.column_stride, 2);
}

TEST_F(Moe, NoTokensNeedNoDriver) {
  call.x = call.out = {nullptr, DType::bf16, {0, 256}};
  call.ids = {nullptr, DType::i32, {0, 2}};
  call.weights = {nullptr, DType::f32, {0, 2}};
  EXPECT_NO_THROW(fused_moe(call, {}, options));
}

TEST_F(Moe, TheOutputMayBeTheTokensButOverlapNothingElse) {
  EXPECT_THAT(refusal(call.out.data, address(0, 512)), AllOf(HasSubstr("out"), HasSubstr("overlap")));
  for (const std::size_t input : {1, 2, 3, 4})
    EXPECT_THAT(refusal(call.out.data, address(input)), HasSubstr("overlap"));
  call.out.data = address(0);
  expect_to_reach_the_driver();
}

TEST_F(Moe, RefusesShapesThatDoNotFit) {
  EXPECT_THAT(refusal(call.x.shape, {1, 5, 256}), HasSubstr("must be [tokens, hidden]"));
  EXPECT_THAT(refusal(call.out.shape, {4, 256}), HasSubstr("shaped like x"));
  EXPECT_THAT(refusal(call.w1.values.shape, {4, 128, 256}), HasSubstr("unless the gating is gate_only"));
  EXPECT_THAT(refusal(call.w2.values.shape, {4, 128, 256}), HasSubstr("[experts, hidden, intermediate]"));
  EXPECT_THAT(refusal(call.w1.values, call.w1.values.transposed()),
              HasSubstr("last axis must be contiguous"));
  EXPECT_THAT(refusal(call.ids.shape, {4, 2}), HasSubstr("here [5, 2]"));
  EXPECT_THAT(refusal(call.weights.shape, {5, 1}), HasSubstr("shaped like ids"));
  EXPECT_THAT(refusal(call.w1.bias, {address(8), DType::f32, {4, 128}}), HasSubstr("needs [4, 256]"));
  EXPECT_THAT(refusal(call.expert_map, {address(9), DType::i32, {0}}), HasSubstr("expert_map is empty"));
  EXPECT_THAT(refusal([&] { call.ids.shape = call.weights.shape = {5, 0}; }), HasSubstr("top k is 0"));
}

TEST_F(Moe, RefusesTypesThatDoNotGoTogether) {
  EXPECT_THAT(refusal(call.x.dtype, DType::e4m3), HasSubstr("x is e4m3"));
  EXPECT_THAT(refusal(call.out.dtype, DType::f32), HasSubstr("the type of x"));
  EXPECT_THAT(refusal(call.w1.values.dtype, DType::f16), HasSubstr("must be bf16 like x"));
  EXPECT_THAT(refusal(call.w2.values.dtype, DType::e4m3), HasSubstr("the type of w1"));
  EXPECT_THAT(refusal(call.ids.dtype, DType::f32), HasSubstr("must be i32"));
  EXPECT_THAT(refusal(call.weights.dtype, DType::bf16), HasSubstr("must be f32"));
  EXPECT_THAT(refusal(call.w2.smooth, {address(8), DType::f32, {4, 128}}), HasSubstr("for 8-bit weights"));
}

TEST_F(Moe, RefusesScalesThatDoNotFit) {
  quantize_in_blocks();
  EXPECT_THAT(refusal(call.w2.scale, {}), HasSubstr("needs w2.scale"));
  EXPECT_THAT(refusal(call.w1.scale.block, {1, 128}), HasSubstr("must be [128, 128]"));
  EXPECT_THAT(refusal(call.w1.scale.block, {}), HasSubstr("for blocks, set w1.scale.block"));
  EXPECT_THAT(refusal(call.w2.scale.values.shape, {4, 1, 2}), HasSubstr("here [4, 2, 1]"));
  EXPECT_THAT(refusal(call.w2.scale, {{address(7), DType::f32, {1}}}), HasSubstr("both blocks, or neither"));
  EXPECT_THAT(refusal(call.w1.smooth, {address(8), DType::f32, {4, 256}}), HasSubstr("not with blocks"));
}

TEST_F(Moe, QuantisedTokensNeedScalesLikeThoseOfTheWeights) {
  quantize_in_blocks();
  const Scale blocks{{address(8), DType::f32, {5, 2}}, {1, 128}};
  EXPECT_THAT(refusal(call.x_scale, blocks), HasSubstr("for an 8-bit x"));
  call.x.dtype = DType::e4m3;
  call.x_scale = blocks;
  EXPECT_EQ(posed(), json(layer(R"("dtype": "e4m3", "scaling": "block", "x_dtype": "e4m3")")));
  EXPECT_THAT(refusal(call.x_scale, {}), HasSubstr("needs x_scale"));
  EXPECT_THAT(refusal(call.x.dtype, DType::i8), HasSubstr("x is i8 and w1 is e4m3"));
  EXPECT_THAT(refusal(call.out.dtype, DType::e4m3), HasSubstr("must be bf16 or f16"));
  EXPECT_THAT(refusal(call.out.data, address(0)), HasSubstr("overlap"));
  EXPECT_THAT(refusal(call.out.data, address(8)), HasSubstr("overlap"));
  EXPECT_THAT(refusal(call.x_scale.values.dtype, DType::bf16), HasSubstr("must be f32"));
  EXPECT_THAT(refusal(call.x_scale.block, {}), HasSubstr("must be [1, 128]"));
  EXPECT_THAT(refusal(call.x_scale.values.shape, {5, 1}), HasSubstr("here [5, 2]"));

  call.w1.scale = call.w2.scale = {{address(6), DType::f32, {1}}};
  call.x_scale = {{address(8), DType::f32, {1}}};
  expect_to_reach_the_driver();
  EXPECT_THAT(refusal(call.x_scale, blocks), HasSubstr("the weights have no blocks"));
  EXPECT_THAT(refusal(call.x_scale.values.shape, {5}), HasSubstr("needs [5, 1]"));
  EXPECT_THAT(refusal(call.w1.smooth, {address(9), DType::f32, {4, 256}}), HasSubstr("already quantised"));
}

TEST_F(Moe, RefusesChoicesThatDoNotGoTogether) {
  EXPECT_THAT(refusal(call.activation, MoeActivation::relu2), HasSubstr("needs the gating gate_only"));
  EXPECT_THAT(refusal(call.combine, static_cast<Combine>(3)), HasSubstr("not a value of jitgemm::Combine"));
  EXPECT_THAT(refusal(call.clamp, Clamp{}), HasSubstr("only the activations clamped_swiglu and step_swiglu"));
  call.activation = MoeActivation::step_swiglu;
  EXPECT_THAT(refusal(call.clamp, Clamp{.limit = NAN}), HasSubstr("clamp.limit is nan"));
  call.activation = MoeActivation::silu;
  EXPECT_THAT(refusal(call.schedule.sequence, {128}), HasSubstr("at most 127"));
  EXPECT_THAT(refusal(call.schedule.sequence, std::vector<std::uint8_t>(17)), HasSubstr("at most 16"));
  options.batch_invariant = true;
  EXPECT_THAT(refusal(call.combine, Combine::atomic), HasSubstr("any order"));
  call.w1.order = WeightOrder::permuted_16;
  EXPECT_THAT(refusal(call.gating, Gating::interleaved), HasSubstr("must be stacked"));
  EXPECT_THAT(refusal(call.w1.values.strides, {1 << 20, 264, 1}), HasSubstr("must be packed"));
  EXPECT_THAT(refusal(call.w1.values.data, address(1, 2)), HasSubstr("multiple of 16 bytes"));
}

TEST_F(Moe, APlanRunsOnlyItsOwnProblem) {
  EXPECT_THAT(refusal_of([&] { plan_for("{" + layer(R"("activation": "gelu")") + "}").run(call); }),
              HasSubstr("plan its own problem"));
  EXPECT_THAT(refusal_of([&] { plan_for(R"({"m": 8, "n": 8, "k": 8})").run(call); }),
              HasSubstr("plan its own problem"));
}

TEST(MoeJson, RefusesWhatNoCallCouldPose) {
  const auto sized = [](const std::string& keys) {
    return refusal_of_json(R"("op": "fused_moe", "experts": 4, "hidden": 256, )" + keys);
  };
  EXPECT_THAT(sized(R"("tokens": 1073741824, "topk": 2, "inter": 8)"), HasSubstr("split the call"));
  EXPECT_THAT(sized(R"("tokens": 1, "topk": 2, "inter": 24, "w1_order": "permuted_16")"),
              HasSubstr("do not divide 24 x 256"));
  EXPECT_THAT(sized(R"("tokens": 1, "topk": 2, "inter": 64, "dtype": "e4m3", "scaling": "block")"),
              HasSubstr("one block lies in both"));
  EXPECT_THAT(refusal_of_json(layer(R"("scaling": "block")")), HasSubstr("for 8-bit weights"));
  EXPECT_THAT(refusal_of_json(layer(R"("sequence": "8,,1")")), HasSubstr("must list masks"));
  EXPECT_THAT(refusal_of_json(layer(R"("skew": 101)")), HasSubstr("percentage"));
}

TEST(MoeJson, ListsItsBuffersInOrder) {
  EXPECT_THAT(
      buffers_of(layer(R"("dtype": "i8", "w1_bias": true, "w2_smooth": true, "expert_map": 9)")),
      ElementsAre("x [5, 256] [256, 1]", "w1 [4, 256, 256] [65536, 256, 1]",
                  "w2 [4, 256, 128] [32768, 128, 1]", "ids [5, 2] [2, 1]", "weights [5, 2] [2, 1]",
                  "out [5, 256] [256, 1]", "w1_scale [4, 256, 1] [256, 1, 1]", "w1_bias [4, 256] [256, 1]",
                  "w2_scale [4, 256, 1] [256, 1, 1]", "w2_smooth [4, 128] [128, 1]", "expert_map [9] [1]"));
}

TEST(MoeJson, EveryKeySurvivesARoundTrip) {
  const std::string plain = json(layer());
  for (const char* keys : {R"("dtype": "f16")",
                           R"("dtype": "e5m2", "x_dtype": "f16", "w1_scale": "e8m0", "w2_scale": "bf16")",
                           R"("dtype": "e4m3", "fast_accumulation": true, "w1_smooth": "bf16")",
                           R"("dtype": "i8", "x_dtype": "i8", "out": "f16", "w1_bias": true)",
                           R"("w1_bias": "f32", "w2_bias": true)",
                           R"("w2_order": "permuted_16")",
                           R"("gating": "gate_only", "activation": "relu2")",
                           R"("expert_map": 7)",
                           R"("weight_on_input": true)",
                           R"("combine": "atomic")",
                           R"("interleave": "on")",
                           R"("skew": 90)",
                           R"("sequence": "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,127")",
                           R"("x_aligned": false)",
                           R"("out_aligned": false)",
                           R"("w1_aligned": false)",
                           R"("w2_aligned": false)",
                           R"("engine": "mma")",
                           R"("max_sms": 3)",
                           R"("batch_invariant": true)",
                           R"("dependent_launch": false)"}) {
    const Problem first = Problem::parse("{" + layer(keys) + "}");
    const Problem second = Problem::parse(first.to_json());
    EXPECT_NE(first.to_json(), plain) << keys;
    EXPECT_TRUE(*ops::definition_of<ops::moe::MoeProblem>(behind(first)) ==
                *ops::definition_of<ops::moe::MoeProblem>(behind(second)))
        << keys;
  }
  EXPECT_EQ(Problem::parse("{" + layer(R"("constant_weights": true)") + "}").to_json(), plain);
}

}  // namespace
}  // namespace jitgemm::testing
