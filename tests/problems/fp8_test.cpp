// What gemm() makes of fp8 operands and their scales.
#include <cmath>

#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ::testing::ElementsAre;

class Fp8 : public CallTest<Gemm, gemm> {
 protected:
  Fp8() {
    call = {.a = {address(0), DType::e4m3, {5, 384}},
            .b = Input{address(1), DType::e4m3, {576, 384}}.transposed(),
            .out = {address(2), DType::bf16, {5, 576}},
            .a_scale = {{address(3), DType::f32, {5, 3}}, {1, 128}},
            .b_scale = Scale{{address(4), DType::f32, {5, 3}}, {128, 128}}.transposed()};
  }

  void quantize_output() {
    call.out.dtype = DType::e4m3;
    call.out_scale = {{address(5), DType::f32, {5, 5}}, {1, 128}};
  }

  const std::string sizes = R"("m": 5, "n": 576, "k": 384, "dtype": "e4m3", )";
};

TEST_F(Fp8, ACheckpointsWeightsPoseTheUsualProblem) {
  EXPECT_EQ(posed(), R"({"op": "gemm", "m": 5, "n": 576, "k": 384, "dtype": "e4m3", "out": "bf16", )"
                     R"("layout": "nt", "scaling": "block"})");
  EXPECT_EQ(posed(), json(sizes + R"("scaling": "block")"));
  EXPECT_EQ(analyzed().products[0].b_scale.row_stride, 1);
  EXPECT_EQ(analyzed().products[0].b_scale.column_stride, 3);
  expect_to_reach_the_driver();
}

TEST_F(Fp8, TheStridesOfScalesSelectNoKernel) {
  const std::string packed = posed();
  call.a_scale.values.strides = {1, 8};
  EXPECT_EQ(posed(), packed);
  EXPECT_EQ(analyzed().a_scale.column_stride, 8);
}

TEST_F(Fp8, TypesAndKindsOfScaleMix) {
  call.b.dtype = DType::e5m2;
  call.a_scale = {{address(3), DType::bf16, {1}}};
  call.b_scale = {{address(4), DType::e8m0, {3, 18}}, {128, 32}};
  EXPECT_EQ(posed(),
            json(sizes + R"("b_dtype": "e5m2", "a_scale": "bf16", "b_scale": "e8m0", "b_block": 32)"));
}

TEST_F(Fp8, FastAccumulationCountsOnlyWithoutBlocks) {
  options.fast_accumulation = true;
  EXPECT_FALSE(analyzed().problem.fast_accumulation);
  call.a_scale = call.b_scale = {};
  EXPECT_TRUE(analyzed().problem.fast_accumulation);
  call.a.dtype = call.b.dtype = DType::f16;
  EXPECT_FALSE(analyzed().problem.fast_accumulation);
}

TEST_F(Fp8, BadScalesAreNamed) {
  EXPECT_THAT(refusal(call.a_scale.values.shape, {5, 1}),
              HasSubstr("a_scale has shape [5, 1], but a [5, 384] has [5, 3] blocks of [1, 128]"));
  EXPECT_THAT(refusal(call.b_scale, call.b_scale.transposed()),
              HasSubstr("transpose the scale with its operand"));
  EXPECT_THAT(refusal(call.a_scale.block, {1, 64}), HasSubstr("with 128 along K"));
  EXPECT_THAT(refusal(call.b_scale.block, {128}), HasSubstr("must have two sizes"));
  for (const int across : {0, -1, 48, 256})
    EXPECT_THAT(refusal(call.b_scale.block, {128, across}), HasSubstr("a power of two from 1 to 128"));
  EXPECT_THAT(refusal(call.a_scale.block, {}), HasSubstr("Block scales need their `block`"));
  EXPECT_THAT(refusal(call.a_scale.values, {}), HasSubstr("a_scale has a block, but no values"));
  EXPECT_THAT(refusal(call.a_scale.values.dtype, DType::e4m3), HasSubstr("a_scale is e4m3"));
  EXPECT_THAT(refusal(call.b_scale.values.data, address(2)), HasSubstr("overlaps b_scale"));
  EXPECT_THAT(refusal(call.b.dtype, DType::i8), HasSubstr("a is e4m3 and b is i8"));
  EXPECT_THAT(refusal([&] { call.a.dtype = call.b.dtype = DType::bf16; }), HasSubstr("a_scale has blocks"));
}

TEST_F(Fp8, TheOutputMayBeQuantized) {
  call.out.dtype = DType::e5m2;
  EXPECT_EQ(posed(), json(sizes + R"("scaling": "block", "out": "e5m2")"));
  quantize_output();
  call.out_scale.floor = 0.5F;
  EXPECT_EQ(posed(), json(sizes + R"("scaling": "block", "out": "e4m3", "out_scale": true)"));
  EXPECT_EQ(analyzed().scale_floor, 0.5F);
  call.out_scale.values.dtype = DType::e8m0;
  EXPECT_TRUE(analyzed().problem.power_of_two);
}

TEST_F(Fp8, BadOutputScalesAreNamed) {
  quantize_output();
  EXPECT_THAT(refusal(call.out.dtype, DType::bf16), HasSubstr("out must be e4m3 or e5m2"));
  EXPECT_THAT(refusal(call.out_scale.values.dtype, DType::bf16), HasSubstr("must be f32 or e8m0"));
  EXPECT_THAT(refusal(call.out_scale.values.shape, {5, 4}), HasSubstr("must have shape [5, 5]"));
  EXPECT_THAT(refusal(call.out_scale.values.strides, {0, 1}), HasSubstr("overlaps itself"));
  EXPECT_THAT(refusal(call.out_scale.values.data, address(3)), HasSubstr("overlaps a_scale"));
  EXPECT_THAT(refusal(call.out_scale.values.data, address(2)), HasSubstr("overlaps out_scale"));
  EXPECT_THAT(refusal(call.out_scale.values, {}), HasSubstr("no values"));
  EXPECT_THAT(refusal(call.out_scale.block, {128, 128}), HasSubstr("must be [1, 128]"));
  for (const float floor : {0.0F, -1.0F, NAN, INFINITY})
    EXPECT_THAT(refusal(call.out_scale.floor, floor), HasSubstr("positive and finite"));
}

TEST_F(Fp8, ABatchFoldsIntoMOnlyIfItsScalesDo) {
  call.a.shape = {2, 5, 384};
  call.out.shape = {2, 5, 576};
  call.a_scale.values.shape = {2, 5, 3};
  EXPECT_EQ(analyzed().problem.m, 10);
  call.a_scale.values.strides = {24, 1, 8};
  EXPECT_EQ(analyzed().problem.m, 5);
  call.a_scale = {{address(3), DType::f32, {2, 1, 3}, {15, 3, 1}}, {128, 128}};
  EXPECT_EQ(analyzed().problem.m, 5);
}

TEST(Fp8Json, BuffersOfScalesLieAsEnginesKeepThem) {
  EXPECT_THAT(buffers_of(R"("m": 5, "n": 576, "k": 384, "dtype": "torch.float8_e4m3fn", "scaling": "block",
                            "out": "e4m3", "out_scale": "e8m0")"),
              ElementsAre("a [5, 384] [384, 1]", "b [384, 576] [1, 384]", "out [5, 576] [576, 1]",
                          "a_scale [5, 3] [1, 8]", "b_scale [3, 5] [1, 3]", "out_scale [5, 5] [1, 16]"));
}

TEST(Fp8Json, BadKeysAreNamed) {
  const std::string sizes = R"("m": 8, "n": 8, "k": 8, )";
  EXPECT_THAT(refusal_of_json(sizes + R"("scaling": "block")"), HasSubstr("but a is bf16"));
  EXPECT_THAT(refusal_of_json(sizes + R"("dtype": "e4m3", "a_block": 384)"), HasSubstr("a power of two"));
  EXPECT_THAT(refusal_of_json(sizes + R"("power_of_two": true)"), HasSubstr(R"(without "out_scale")"));
  EXPECT_THAT(refusal_of_json(sizes + R"("dtype": "e8m0")"), HasSubstr("inputs must be"));
}

}  // namespace
}  // namespace jitgemm::testing
