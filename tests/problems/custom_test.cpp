// What a call makes of a custom epilogue, before its code is compiled.
#include <set>

#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ::testing::ElementsAre;

class Custom : public CallTest<Gemm, gemm> {
 protected:
  Custom() { use_rows(24); }

  void use_rows(int m) {
    call = {.a = {address(0), DType::bf16, {m, 40}},
            .b = Input{address(1), DType::bf16, {56, 40}}.transposed(),
            .out = {address(2), DType::bf16, {m, 56}}};
    custom = {.code = "  before = acc;\nreturn cap * (acc + residual + bias) * weight;\n",
              .inputs = {{"residual", {address(3), DType::bf16, {m, 56}}},
                         {"bias", {address(4), DType::f32, {56}}},
                         {"weight", {address(5), DType::i32, {m, 1}}}},
              .scalars = {{"cap", 30}},
              .outputs = {{"before", {address(6), DType::f32, {m, 56}}}}};
  }

  CustomEpilogue& custom = call.epilogue.custom;
};

TEST_F(Custom, TheProblemHoldsTheExactCodeAndEachOperand) {
  EXPECT_EQ(posed(),
            R"({"op": "gemm", "m": 24, "n": 56, "k": 40, "dtype": "bf16", "out": "bf16", "layout": "nt", )"
            R"("epilogue": "  before = acc;\nreturn cap * (acc + residual + bias) * weight;\n", )"
            R"("inputs": "residual:bf16, bias:f32:per_column, weight:i32:per_row", )"
            R"("scalars": "cap", "outputs": "before:f32"})");
  EXPECT_EQ(definition(Problem::parse(posed())).custom_text->code, custom.code);
  const ops::gemm::Call plain = analyzed();
  EXPECT_EQ(plain.custom_inputs[1].data, address(4));
  EXPECT_EQ(plain.custom_inputs[1].row_stride, 0);
  EXPECT_EQ(plain.custom_inputs[2].column_stride, 0);
  EXPECT_EQ(plain.custom_outputs[0].data, address(6));
  EXPECT_EQ(plain.custom_scalars[0].value, 30);
  expect_to_reach_the_driver();
}

TEST_F(Custom, NewValuesAndOneRowKeepTheForm) {
  const ops::gemm::CustomForm form = analyzed().problem.custom;
  use_rows(1);
  custom.scalars[0].value = Scalar::on_device(static_cast<const float*>(address(7)));
  custom.inputs[0].value.data = address(8);
  EXPECT_EQ(ops::bytes_of(analyzed().problem.custom), ops::bytes_of(form));
}

TEST_F(Custom, EveryPartOfTheTextIsInTheDigest) {
  std::set<Digest> digests;
  const auto is_new = [&] { return digests.insert(analyzed().problem.custom.text).second; };
  EXPECT_TRUE(is_new());
  custom.code += ' ';
  EXPECT_TRUE(is_new());
  std::swap(custom.inputs[0].name, custom.inputs[1].name);
  EXPECT_TRUE(is_new());
  custom.scalars.insert(custom.scalars.begin(), {custom.inputs.back().name, 1});
  custom.inputs.pop_back();
  EXPECT_TRUE(is_new());
  custom.outputs[0].name = "after";
  EXPECT_TRUE(is_new());
  EXPECT_FALSE(is_new());
}

TEST_F(Custom, ABatchKeepsItsRowsAndItsIndex) {
  custom = {.code = "acc + row + batch"};
  call.a.shape = {3, 24, 40};
  call.out.shape = {3, 24, 56};
  EXPECT_EQ(analyzed().problem.m, 24);
  EXPECT_EQ(analyzed().problem.batch, 3);
}

TEST_F(Custom, NamesMustBeUsableInTheCode) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "must be a letter followed by"},
      {"2x", "must be a letter followed by"},
      {"_x", "must be a letter followed by"},
      {"x; y", R"(a custom scalar is named "x; y")"},
      {"acc", "the code already sees"},
      {"float", "keyword"},
      {"NULL", "macro"},
      {"a__b", "reserved"},
      {"JITGEMM_DEVICE", "reserved"},
      {"before", R"(two operands of the custom epilogue are named "before")"},
      {"residual", "two operands"},
      {std::string(64, 'x'), "at most 63 characters"},
  };
  for (const auto& [name, message] : cases)
    EXPECT_THAT(refusal(custom.scalars[0].name, name), HasSubstr(message));
  custom.scalars[0].name = "resid";
  expect_to_reach_the_driver();
}

TEST_F(Custom, TheMostOperandsWithTheLongestNamesFit) {
  const auto name = [](char kind, int index) { return std::string(62, kind) + std::to_string(index); };
  custom = {.code = "acc"};
  for (int i = 0; i < 8; ++i) {
    custom.inputs.push_back({name('i', i), {address(3), DType::f16, {24, 56}}});
    custom.scalars.push_back({name('s', i), i});
    if (i < 4) custom.outputs.push_back({name('o', i), {address(4 + i), DType::f16, {24, 56}}});
  }
  EXPECT_EQ(Problem::parse(posed()).operands().size(), 15);
  EXPECT_THAT(refusal([&] { custom.inputs.push_back({"x"}); }), HasSubstr("9 inputs, but the limit is 8"));
  EXPECT_THAT(refusal([&] { custom.scalars.push_back({"x"}); }), HasSubstr("9 scalars"));
  EXPECT_THAT(refusal([&] { custom.outputs.push_back({"x"}); }), HasSubstr("5 outputs, but the limit is 4"));
}

TEST_F(Custom, BadCodeAndOperandsAreNamed) {
  EXPECT_THAT(refusal(custom.code, ""), HasSubstr("has no code"));
  EXPECT_THAT(refusal(custom.code, " \n"), HasSubstr("has no code"));
  EXPECT_THAT(refusal(custom.code, std::string("acc\0", 4)), HasSubstr("zero byte"));
  EXPECT_THAT(refusal(custom.code, std::string(70000, '1')), HasSubstr("the limit is 65536"));
  EXPECT_THAT(refusal(custom.inputs[0].value.dtype, DType::e4m3),
              HasSubstr("the custom input residual is e4m3"));
  EXPECT_THAT(refusal(custom.inputs[1].value.shape, {24}), HasSubstr("bias has shape [24]"));
  EXPECT_THAT(refusal(custom.inputs[1].value, {}), HasSubstr("bias.data is null"));
  EXPECT_THAT(refusal(custom.outputs[0].value.dtype, DType::i32),
              HasSubstr("the custom output before is i32"));
  EXPECT_THAT(refusal(custom.outputs[0].value.shape, {1, 56}), HasSubstr("must have shape [24, 56]"));
  call.a.dtype = call.b.dtype = DType::i8;
  EXPECT_THAT(refusal(call.out.dtype, DType::i32), HasSubstr("or custom epilogue"));
  custom.code = "acc /* \xE9 */";
  EXPECT_THAT(refusal_of([&] { return posed(); }), HasSubstr("not UTF-8"));
}

TEST_F(Custom, AnInputMayBeAnOutputButNotPartOfOne) {
  EXPECT_THAT(refusal(custom.inputs[1].value.data, address(6)), HasSubstr("overlaps bias"));
  EXPECT_THAT(refusal(custom.inputs[0].value.data, address(2, 2)), HasSubstr("overlaps residual"));
  EXPECT_THAT(refusal(custom.outputs[0].value, call.out), HasSubstr("overlaps before"));
  EXPECT_THAT(refusal(custom.outputs[0].value.data, address(0)), HasSubstr("overlaps a "));
  custom.inputs[0].value = call.out;
  custom.inputs[1].value = custom.outputs[0].value;
  expect_to_reach_the_driver();
}

TEST(CustomJson, OperandsTakeTheOutputsTypeAndLayout) {
  EXPECT_THAT(buffers_of(R"("m": 8, "n": 16, "k": 32, "epilogue": "acc", "inputs": "x, y : Per-Row : float32",
                            "outputs": ["z:column:unaligned"])"),
              ElementsAre("a [8, 32] [32, 1]", "b [32, 16] [1, 32]", "out [8, 16] [16, 1]",
                          "x [8, 16] [16, 1]", "y [8, 1] [1, 1]", "z [8, 16] [1, 9]"));
}

TEST(CustomJson, BadOperandsAreNamed) {
  const std::string sizes = R"("m": 8, "n": 8, "k": 8, )";
  const std::string code = sizes + R"("epilogue": "acc", )";
  EXPECT_THAT(refusal_of_json(sizes + R"("scalars": ["x"])"), HasSubstr("has no code"));
  EXPECT_THAT(refusal_of_json(code + R"("epilogue": "ACC")"), HasSubstr("already given"));
  EXPECT_THAT(refusal_of_json(code + R"("inputs": ["x:vector"])"), HasSubstr(R"(holds "vector")"));
  EXPECT_THAT(refusal_of_json(code + R"("inputs": ["x:i8"])"), HasSubstr("the custom input x is i8"));
  EXPECT_THAT(refusal_of_json(code + R"("inputs": "x,")"), HasSubstr(R"(is named "")"));
  EXPECT_THAT(refusal_of_json(code + R"("outputs": ["x:per_row"])"), HasSubstr("must be a matrix"));
}

}  // namespace
}  // namespace jitgemm::testing
