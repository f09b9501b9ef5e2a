#include "capi/fixture.hpp"

namespace jitgemm::testing {
namespace {

using enum DType;

constexpr Functions<MlaDecode, jitgemm_mla_decode_arguments> kDecode{mla_decode, jitgemm_mla_decode,
                                                                     jitgemm_mla_decode_problem};
constexpr Functions<MlaAppend, jitgemm_mla_append_arguments> kAppend{mla_append, jitgemm_mla_append,
                                                                     jitgemm_mla_append_problem};

constexpr int kBatch = 2, kQueries = 2, kHeads = 4, kLatent = 64, kRope = 16, kPages = 4, kPageSize = 16;
constexpr float kScale = 0.3F, kFactor = 1.5F;

class CMla : public CApi {
 protected:
  MlaDecode decode{.q = input(bf16, {kBatch, kQueries, kHeads, kLatent + kRope}),
                   .cache = input(e4m3, {kPages, kPageSize, kLatent + kRope}),
                   .page_table = integers({kBatch, 2}, {3, 0, 1, 2}),
                   .lengths = integers({kBatch}, {20, 9}),
                   .out = output(bf16, {kBatch, kQueries, kHeads, kLatent})};
  jitgemm_mla_decode_arguments arguments{.size = sizeof arguments,
                                         .q = in_c(decode.q),
                                         .cache = in_c(decode.cache),
                                         .page_table = in_c(decode.page_table),
                                         .lengths = in_c(decode.lengths),
                                         .out = in_c(decode.out)};
};

TEST_F(CMla, DecodeHasItsDefaultsAndTakesEveryDenseMember) {
  expect_same_results(kDecode, decode, arguments);

  decode.lse = output(f32, {kBatch, kHeads, kQueries});
  arguments.lse = in_c(decode.lse);
  decode.scale = kScale;
  arguments.scale = &kScale;
  decode.causal = false;
  arguments.not_causal = true;
  decode.sinks = input(f32, {kHeads});
  arguments.sinks = in_c(decode.sinks);
  decode.q_scale = kFactor;
  arguments.q_scale.host = &kFactor;
  arguments.cache_scale.device = on_device();
  decode.cache_scale = Scalar::on_device(arguments.cache_scale.device);
  arguments.splits = decode.splits = 2;
  expect_same_results(kDecode, decode, arguments);
}

TEST_F(CMla, DecodeTakesIndexLists) {
  decode.page_table = decode.lengths = {};
  arguments.page_table = arguments.lengths = {};
  decode.indices = integers({kBatch, kQueries, 8}, {7, 40, -1, 2, 63});
  arguments.indices = in_c(decode.indices);
  decode.index_counts = integers({kBatch}, {2, 4});
  arguments.index_counts = in_c(decode.index_counts);
  expect_same_results(kDecode, decode, arguments);
}

TEST_F(CApi, MlaAppendHasItsDefaultsAndTakesEveryMember) {
  MlaAppend append{.latent = input(bf16, {kBatch, kLatent}),
                   .rope = input(bf16, {kBatch, kRope}),
                   .slots = integers({kBatch}, {35, 4}),
                   .cache = output(e4m3, {kPages, kPageSize, kLatent + kRope})};
  jitgemm_mla_append_arguments arguments{.size = sizeof arguments,
                                         .latent = in_c(append.latent),
                                         .rope = in_c(append.rope),
                                         .slots = in_c(append.slots),
                                         .cache = in_c(append.cache)};
  expect_same_results(kAppend, append, arguments);

  append.cache_scale = kFactor;
  arguments.cache_scale.host = &kFactor;
  expect_same_results(kAppend, append, arguments);
}

}  // namespace
}  // namespace jitgemm::testing
