// What mla_decode() and mla_append() make of their arguments, and the JSON form of their problems.
#include <cmath>

#include <jitgemm/mla.hpp>

#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

using ::testing::ElementsAre;

std::string attention(const std::string& more = "") {
  return R"("op": "mla_decode", "batch": 3, "queries": 2, "heads": 16, "length": 320)" +
         (more.empty() ? "" : ", " + more);
}

class Attention : public CallTest<MlaDecode, mla_decode> {
 protected:
  Attention() {
    call = {.q = {address(0), DType::bf16, {3, 2, 16, 576}},
            .cache = {address(1), DType::bf16, {9, 64, 576}},
            .page_table = {address(2), DType::i32, {3, 5}},
            .lengths = {address(3), DType::i32, {3}},
            .out = {address(4), DType::bf16, {3, 2, 16, 512}}};
  }
};

TEST_F(Attention, PosesTheProblemThatAFileWouldName) {
  EXPECT_EQ(posed(), "{" + attention(R"("dtype": "bf16")") + "}");
  expect_to_reach_the_driver();

  call.cache = {address(1), DType::e4m3, {9, 64, 2, 656}};
  call.causal = false;
  call.splits = 4;
  EXPECT_EQ(posed(), json(attention(R"("cache": "packed", "kv_heads": 2, "causal": false, "splits": 4)")));

  call.cache.strides = {2 * 64 * 656, 656, 64 * 656, 1};
  call.page_table = call.lengths = {};
  call.indices = {address(2), DType::i32, {3, 2, 320}};
  EXPECT_EQ(posed(),
            json(attention(
                R"("cache": "packed", "kv_heads": 2, "splits": 4, "sparse": true, "access": "aligned")")));
}

TEST_F(Attention, ValuesAndOptionalArgumentsChangeNoKernel) {
  const std::string plain = posed();
  call.lse = {address(5), DType::f32, {3, 16, 2}};
  call.sinks = {address(6), DType::f32, {16}};
  call.scale = 0.1F;
  call.q_scale = 2;
  call.cache.shape[0] = 1000;
  EXPECT_EQ(posed(), plain);
}

TEST_F(Attention, RefusesShapesThatDoNotFit) {
  EXPECT_THAT(refusal(call.q.shape, {3, 16, 576}), HasSubstr("[batch, queries, heads, latent + rope]"));
  EXPECT_THAT(refusal(call.out.shape, {3, 2, 8, 512}), HasSubstr("[3, 2, 16, any]"));
  EXPECT_THAT(refusal(call.out.shape, {3, 2, 16, 576}), HasSubstr("the latent width is 576"));
  EXPECT_THAT(refusal(call.out.shape, {3, 2, 16, 256}), HasSubstr("RoPE width"));
  EXPECT_THAT(refusal(call.cache.shape, {576, 576}), HasSubstr("[pages, page size, key]"));
  EXPECT_THAT(refusal(call.cache.shape, {9, 64, 512}), AllOf(HasSubstr("576 elements"), HasSubstr("656")));
  EXPECT_THAT(refusal(call.cache.shape, {9, 0, 576}), HasSubstr("page size is 0"));
  EXPECT_THAT(refusal(call.cache.shape, {9, 64, 3, 576}), HasSubstr("multiple of the 3 KV heads"));
  EXPECT_THAT(refusal(call.page_table.shape, {2, 5}), HasSubstr("[3, any]"));
  EXPECT_THAT(refusal(call.lengths.shape, {4}), HasSubstr("lengths has shape [4]"));
  EXPECT_THAT(refusal(call.lse, {address(5), DType::f32, {3, 2, 16}}), HasSubstr("[batch, heads, queries]"));
  EXPECT_THAT(refusal(call.sinks, {address(5), DType::f32, {2}}), HasSubstr("[heads]"));
}

TEST_F(Attention, RefusesTypesThatDoNotFit) {
  EXPECT_THAT(refusal(call.cache.dtype, DType::f16), HasSubstr("cache is f16"));
  EXPECT_THAT(refusal(call.q.dtype, DType::e4m3), HasSubstr("it must be e4m3"));
  EXPECT_THAT(refusal(call.out.dtype, DType::f16), HasSubstr("out is f16"));
  EXPECT_THAT(refusal(call.lengths.dtype, DType::f32), HasSubstr("must be i32"));
  EXPECT_THAT(refusal(call.q.dtype, DType::f32), HasSubstr("q is f32"));
  call.cache.dtype = DType::e4m3;
  EXPECT_THAT(refusal([&] { call.q.dtype = call.out.dtype = DType::f16; }), HasSubstr("with an e4m3 cache"));
  call.cache.shape[2] = 656;
  EXPECT_THAT(refusal(call.q.dtype, DType::e4m3), HasSubstr("with a packed cache"));
}

TEST_F(Attention, RefusesWhatIsMissingOrOutOfRange) {
  EXPECT_THAT(refusal(call.page_table, {}), HasSubstr("both missing"));
  EXPECT_THAT(refusal(call.indices, {address(5), DType::i32, {3, 2, 8}}), HasSubstr("both given"));
  EXPECT_THAT(refusal(call.lengths, {}), HasSubstr("lengths is missing"));
  EXPECT_THAT(refusal(call.out, {}), HasSubstr("out is missing"));
  EXPECT_THAT(refusal(call.index_counts, call.lengths), HasSubstr("it goes with indices"));
  EXPECT_THAT(refusal([&] {
                call.page_table = {};
                call.indices = {address(5), DType::i32, {3, 2, 8}};
              }),
              HasSubstr("give index_counts"));
  EXPECT_THAT(refusal(call.splits, -1), HasSubstr("splits is -1"));
  EXPECT_THAT(refusal(call.scale, NAN), HasSubstr("must be finite"));
  EXPECT_THAT(refusal(call.page_table, {address(2), DType::i32, {3, 1 << 25}, {0, 0}}),
              HasSubstr("narrow the table"));
}

TEST_F(Attention, OutputsOverlapNothing) {
  for (const std::size_t input : {0, 1, 2, 3})
    EXPECT_THAT(refusal(call.out.data, address(input)), HasSubstr("overlap"));
  EXPECT_THAT(refusal(call.lse, {address(4), DType::f32, {3, 16, 2}}), HasSubstr("overlap"));
}

TEST(AttentionJson, ReadsBackWhatItWrites) {
  for (const char* more : {R"("dtype": "e4m3", "out": "f16", "varied": true)",
                           R"("cache": "e4m3", "latent": 256, "rope": 0, "page": 1)",
                           R"("access": "strided", "engine": "mma", "max_sms": 8, "batch_invariant": true)",
                           R"("dependent_launch": false, "config": "mma-16-s2")"}) {
    const std::string text = json(attention(more));
    EXPECT_NE(text, json(attention()));
    EXPECT_EQ(Problem::parse(text).to_json(), text);
  }
  EXPECT_THAT(refusal_of_json(attention(R"("latent": 100)")), HasSubstr("the latent width is 100"));
}

TEST(AttentionJson, ListsItsBuffers) {
  EXPECT_THAT(
      buffers_of(attention(R"("cache": "packed")")),
      ElementsAre("q [3, 2, 16, 576] [18432, 9216, 576, 1]", "cache [15, 64, 1, 656] [41984, 656, 656, 1]",
                  "page_table [3, 5] [5, 1]", "lengths [3] [1]", "out [3, 2, 16, 512] [16384, 8192, 512, 1]",
                  "lse [3, 16, 2] [32, 2, 1]"));
}

class Append : public CallTest<MlaAppend, mla_append> {
 protected:
  Append() {
    call = {.latent = {address(0), DType::bf16, {5, 512}},
            .rope = {address(1), DType::bf16, {5, 64}},
            .slots = {address(2), DType::i32, {5}},
            .cache = {address(3), DType::e4m3, {9, 64, 656}}};
  }
};

TEST_F(Append, PosesTheProblemThatAFileWouldName) {
  EXPECT_EQ(posed(), R"({"op": "mla_append", "tokens": 5, "dtype": "bf16", "cache": "packed"})");
  expect_to_reach_the_driver();
}

TEST_F(Append, RefusesWhatDoesNotFit) {
  EXPECT_THAT(refusal(call.latent.dtype, DType::f32), HasSubstr("latent is f32"));
  EXPECT_THAT(refusal(call.rope.dtype, DType::f16), HasSubstr("rope is f16"));
  EXPECT_THAT(refusal(call.rope.shape, {4, 64}), HasSubstr("[5, any]"));
  EXPECT_THAT(refusal(call.slots.shape, {4}), HasSubstr("slots has shape [4]"));
  EXPECT_THAT(refusal(call.cache.shape, {9, 64, 2, 656}), HasSubstr("[tokens, KV heads, width]"));
  EXPECT_THAT(refusal(call.cache.data, address(1)), HasSubstr("overlap"));
  EXPECT_THAT(refusal(call.cache_scale, 2), HasSubstr("not packed"));
  call.cache.shape[2] = 576;
  EXPECT_THAT(refusal(call.cache_scale, 0), HasSubstr("not zero"));
  EXPECT_THAT(refusal(call.cache_scale, Scalar::on_device(static_cast<const float*>(call.cache.data))),
              HasSubstr("overlap"));
}

}  // namespace
}  // namespace jitgemm::testing
