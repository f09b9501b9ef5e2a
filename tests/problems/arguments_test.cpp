// What gemm() makes of its arguments, and what it says of bad ones.
#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

class Arguments : public CallTest<Gemm, gemm> {
 protected:
  Arguments() {
    call = {.a = {address(0), DType::bf16, {24, 40}},
            .b = {address(1), DType::bf16, {40, 56}},
            .out = {address(2), DType::bf16, {24, 56}}};
  }

  void expect_refused(const std::function<void()>& spoil, const std::string& message) {
    EXPECT_THAT(refusal(spoil), HasSubstr(message));
  }

  Epilogue& epilogue = call.epilogue;
};

TEST_F(Arguments, ThatAreSoundReachTheDriver) { expect_to_reach_the_driver(); }

TEST_F(Arguments, WithMismatchedShapesAreToldBothSizes) {
  expect_refused([&] { call.b.shape = {41, 56}; }, "their K is 40 and 41");
  expect_refused([&] { call.b.shape = {56, 40}; }, "pass b.transposed()");
  expect_refused(
      [&] {
        call.out.shape = {25, 56};
      },
      "out has shape [25, 56], but a [24, 40] @ b [40, 56] has 24 rows");
  expect_refused([&] { call.out.shape = {24, 1}; }, "and 56 columns");
  expect_refused(
      [&] {
        call.a.shape = {3, 24, 40};
      },
      "a has shape [3, 24, 40], but its axis of size 3 must have size 1");
  expect_refused(
      [&] {
        call.b.shape = {2, 40, 56};
        call.out.shape = {4, 24, 56};
      },
      "its axis of size 2 must have size 4");
}

TEST_F(Arguments, ThatAreNoViewsAreNamed) {
  expect_refused([&] { call.a.shape = {40}; }, "a has shape [40], but needs 2 axes");
  expect_refused([&] { call.b.strides = {1}; }, "b has shape [40, 56] and strides [1]");
  expect_refused(
      [&] {
        call.out.shape = {-1, 56};
      },
      "out has shape [-1, 56], but each size must be between 0 and");
  expect_refused([&] { call.a.shape = {kLargestSize + 1L, 40}; }, "between 0 and 2147483647");
  expect_refused([&] { call.b.data = nullptr; }, "b.data is null");
  expect_refused([&] { call.out.data = address(2, 1); }, "a pointer to bf16 must be a multiple of 2");
  expect_refused([&] { call.a.strides = {INT64_MAX, 1}; }, "reach beyond any memory");
  expect_refused([&] { call.a.strides = {1, INT64_MIN}; }, "reach beyond any memory");
  expect_refused([&] { call.a.shape = {kLargestSize, kLargestSize, 24, 40}; }, "more than 2^63 elements");
  EXPECT_THAT(refusal_of([] {
                return Input{address(0), DType::f16, {4}}.transposed();
              }),
              HasSubstr("2 axes"));
  EXPECT_THAT(refusal_of([] {
                return Input{address(0), DType::f16, {4, 4}, {1}}.transposed();
              }),
              HasSubstr("one stride for each axis"));
  EXPECT_THAT(refusal_of([] { return Dims(std::vector(7, 1)); }), HasSubstr("at most 6 axes"));
  EXPECT_THAT(refusal_of([] { return Scalar::on_device(nullptr); }), HasSubstr("null"));
}

TEST_F(Arguments, OfTypesThatDoNotGoTogetherAreNamed) {
  expect_refused([&] { call.b.dtype = DType::f16; }, "a is bf16 and b is f16");
  expect_refused([&] { call.a.dtype = call.b.dtype = DType::i32; },
                 "inputs must be bf16, f16, f32, i8, e4m3 or e5m2");
  expect_refused([&] { call.out.dtype = DType::i32; }, "out is i32, but a product of bf16");
  expect_refused([&] { call.out.dtype = static_cast<DType>(99); }, "99 is not a value of jitgemm::DType");
  expect_refused([&] { epilogue.c = {address(3), DType::i8, {24, 56}}; }, "c is i8");
  expect_refused([&] { epilogue.bias = {address(3), DType::i32, {56}}; }, "bias is i32");
  expect_refused([&] { call.a_scale = {{address(3), DType::i8, {1}}}; }, "a_scale is i8");
  call.a.dtype = call.b.dtype = DType::i8;
  call.out.dtype = DType::i32;
  expect_refused([&] { call.out.dtype = DType::i8; }, "must be bf16, f16, f32, e4m3, e5m2 or i32");
  expect_refused([&] { epilogue.alpha = 2; }, "takes no alpha");
  expect_refused([&] { epilogue.activation = Activation::relu; }, "holds the exact product");
}

TEST_F(Arguments, OfTheEpilogueMustLieOverTheOutput) {
  expect_refused([&] { epilogue.beta = 1; }, "there is no epilogue.c");
  expect_refused([&] { epilogue.c = {address(3), DType::f32, {56, 24}}; }, "epilogue.c has shape [56, 24]");
  expect_refused(
      [&] {
        epilogue.bias = {address(3), DType::f32, {24}};
      },
      "axis of size 24 must have size 56");
  expect_refused(
      [&] {
        epilogue.bias = {address(3), DType::f32, {24, 56}};
      },
      "A matrix is added as epilogue.c");
  expect_refused([&] { epilogue.bias = {nullptr, DType::f32, {56}}; }, "epilogue.bias.data is null");
  expect_refused([&] { call.a_scale = {{address(3), DType::f32, {24}}}; }, "[24, 1] for the rows");
  expect_refused([&] { call.b_scale = {{address(3), DType::f32, {56, 1}}}; }, "[56] for the columns");
}

TEST_F(Arguments, WithBadOptionsAreNamed) {
  expect_refused([&] { options.max_sms = -1; }, "max_sms is -1");
  expect_refused([&] { options.math = static_cast<Math>(9); }, "9 is not a value of jitgemm::Math");
  expect_refused([&] { options.engine = static_cast<Engine>(9); }, "jitgemm::Engine");
  expect_refused([&] { epilogue.activation = static_cast<Activation>(9); }, "jitgemm::Activation");
  expect_refused([&] { options.config = std::string(200, 'x'); }, "is not one that Plan::config() gave");
}

TEST_F(Arguments, PastTheLimitsAreToldThem) {
  expect_refused(
      [&] {
        call.a = {address(0), DType::bf16, {65536, 1, 1, 1}};
        call.b = {address(1), DType::bf16, {65536, 65536, 1, 1}};
        call.out.shape = {65536, 65536, 1, 1};
      },
      "a batch holds at most 2147483647 matrices");
  expect_refused(
      [&] {
        call.a = {address(0), DType::bf16, {kLargestSize, kLargestSize}, {0, 0}};
        call.b.shape = {kLargestSize, 1};
        call.out.shape = {kLargestSize, 1};
      },
      "no memory can hold");
}

TEST_F(Arguments, MayNotOverlapTheOutput) {
  constexpr std::int64_t kLastElement = (24 * 56 - 1) * 2L;
  expect_refused([&] { call.a.data = address(2, kLastElement); }, "overlaps a");
  expect_refused([&] { call.b.data = address(2, 2 - 40 * 56 * 2); }, "overlaps b");
  expect_refused([&] { epilogue.c = {address(2, 2), DType::bf16, {24, 56}}; }, "overlaps epilogue.c");
  expect_refused([&] { epilogue.c = {address(2), DType::f16, {24, 56}}; }, "overlaps epilogue.c");
  expect_refused([&] { epilogue.c = {address(2), DType::bf16, {24, 56}, {1, 24}}; }, "overlaps epilogue.c");
  expect_refused([&] { epilogue.c = {address(2), DType::bf16, {56}}; }, "overlaps epilogue.c");
  expect_refused([&] { epilogue.bias = {address(2), DType::bf16, {56}}; }, "overlaps epilogue.bias");
  expect_refused([&] { call.b_scale = {{address(2), DType::f32, {1}}}; }, "overlaps b_scale");
  expect_refused([&] { call.out.strides = {55, 1}; }, "overlaps itself");
  expect_refused([&] { call.out.strides = {0, 1}; }, "overlaps itself");
}

TEST_F(Arguments, MayBeColumnSlicesOfOneBufferAndCMayBeTheOutput) {
  call.a = {address(2), DType::bf16, {24, 40}, {96, 1}};
  call.out = {address(2, 40 * 2L), DType::bf16, {24, 56}, {96, 1}};
  epilogue.c = call.out;
  EXPECT_EQ(posed(), json(R"("m": 24, "n": 56, "k": 40, "layout": "nn", "c": true)"));
  expect_refused([&] { call.a.data = address(2, 2); }, "overlaps a");
}

TEST_F(Arguments, IgnoreCWhenBetaIsZero) {
  const std::string plain = posed();
  epilogue = {.beta = 0, .c = {nullptr, DType::i8, {5, 5}}};
  EXPECT_EQ(posed(), plain);
}

TEST_F(Arguments, FoldABatchThatSharesBIntoMWhereItsRowsAreEvenlySpaced) {
  call.a.shape = {2, 5, 24, 40};
  call.out.shape = {2, 5, 24, 56};
  EXPECT_EQ(posed(), json(R"("m": 240, "n": 56, "k": 40, "layout": "nn")"));
  call.b.shape = {2, 1, 40, 56};
  EXPECT_EQ(posed(), json(R"("batch": 2, "m": 120, "n": 56, "k": 40, "layout": "nn")"));
  call.a.strides = {5000, 1000, 40, 1};
  EXPECT_EQ(posed(), json(R"("batch": 10, "b_batch": 2, "m": 24, "n": 56, "k": 40, "layout": "nn")"));
  call.a.shape[2] = call.out.shape[2] = 1;
  EXPECT_EQ(posed(), json(R"("batch": 2, "m": 5, "n": 56, "k": 40, "layout": "nn")"));
}

}  // namespace
}  // namespace jitgemm::testing
