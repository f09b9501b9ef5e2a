// What quantize() makes of its arguments.
#include <cmath>

#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

class QuantizeArguments : public CallTest<Quantize, quantize> {
 protected:
  QuantizeArguments() {
    call = {{address(0), DType::bf16, {5, 300}},
            {address(1), DType::e4m3, {5, 300}},
            {{address(2), DType::f32, {5, 3}}, {1, 128}}};
  }
};

TEST_F(QuantizeArguments, AreRefusedWithTheirCause) {
  EXPECT_THAT(refusal(call.in.dtype, DType::i8), HasSubstr("in is i8"));
  EXPECT_THAT(refusal(call.out.dtype, DType::f16), HasSubstr("out is f16"));
  EXPECT_THAT(refusal(call.scale.values.dtype, DType::bf16), HasSubstr("f32 or e8m0"));
  EXPECT_THAT(refusal(call.out.shape, {300, 5}), HasSubstr("out.transposed()"));
  EXPECT_THAT(refusal(call.scale, {}), HasSubstr("scale.values is not given"));
  EXPECT_THAT(refusal(call.scale.block, {1, 64}), HasSubstr("scale.block is [1, 64]"));
  EXPECT_THAT(refusal(call.scale.block, {}), HasSubstr("set scale.block"));
  EXPECT_THAT(refusal(call.scale.values.shape, {5, 2}), HasSubstr("need [5, 3]"));
  EXPECT_THAT(refusal(call.scale.floor, 0), HasSubstr("scale.floor is 0"));
  EXPECT_THAT(refusal(call.scale.floor, NAN), HasSubstr("scale.floor is nan"));
  EXPECT_THAT(refusal(call.out.data, address(0)), HasSubstr("overlap"));
  EXPECT_THAT(refusal(call.scale.values.data, address(1)), HasSubstr("overlap"));
  EXPECT_THAT(refusal(call.scale.values.strides, {0, 1}), HasSubstr("scale.values"));
}

TEST_F(QuantizeArguments, ChooseTheScalingByTheShapeOfTheScales) {
  const auto json_with = [](const Dims& scales) {
    return problem(Quantize{{address(0), DType::bf16, {2, 5, 64}},
                            {address(1), DType::e4m3, {2, 5, 64}},
                            {{address(2), DType::f32, scales}}})
        .to_json();
  };
  EXPECT_THAT(json_with({}), HasSubstr(R"("scaling": "tensor")"));
  EXPECT_THAT(json_with({1}), HasSubstr(R"("scaling": "tensor")"));
  EXPECT_THAT(json_with({2, 5, 1}), AllOf(HasSubstr(R"("scaling": "row")"), HasSubstr(R"("m": 10)")));
  EXPECT_THAT(json_with({2, 1, 64}), AllOf(HasSubstr(R"("scaling": "column")"), HasSubstr(R"("batch": 2)")));
  EXPECT_THAT(refusal_of([&] { json_with({5, 1}); }), HasSubstr("[2, 5, 1]"));
}

}  // namespace
}  // namespace jitgemm::testing
