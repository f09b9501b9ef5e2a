// The C functions of mla_decode() and mla_append().
#include <jitgemm/mla.hpp>

#include "capi/call.hpp"
#include "capi/values.hpp"

namespace jitgemm::capi {
namespace {

MlaDecode to_mla_decode(const jitgemm_mla_decode_arguments& given) {
  return {.q = to_view("q", given.q),
          .cache = to_view("cache", given.cache),
          .page_table = to_view("page_table", given.page_table),
          .lengths = to_view("lengths", given.lengths),
          .out = to_view("out", given.out),
          .lse = to_view("lse", given.lse),
          .scale = given.scale != nullptr ? std::optional(*given.scale) : std::nullopt,
          .causal = given.not_causal == 0,
          .indices = to_view("indices", given.indices),
          .index_counts = to_view("index_counts", given.index_counts),
          .sinks = to_view("sinks", given.sinks),
          .q_scale = to_scalar("q_scale", given.q_scale).value_or(1),
          .cache_scale = to_scalar("cache_scale", given.cache_scale).value_or(1),
          .splits = to_int("splits", given.splits)};
}

MlaAppend to_mla_append(const jitgemm_mla_append_arguments& given) {
  return {.latent = to_view("latent", given.latent),
          .rope = to_view("rope", given.rope),
          .slots = to_view("slots", given.slots),
          .cache = to_view("cache", given.cache),
          .cache_scale = to_scalar("cache_scale", given.cache_scale).value_or(1)};
}

}  // namespace
}  // namespace jitgemm::capi

using namespace jitgemm::capi;

jitgemm_status jitgemm_mla_decode(const jitgemm_mla_decode_arguments* arguments, const jitgemm_launch* launch,
                                  const jitgemm_options* options) {
  return queue(jitgemm::mla_decode, to_mla_decode, arguments, launch, options);
}

jitgemm_status jitgemm_mla_decode_problem(const jitgemm_mla_decode_arguments* arguments,
                                          const jitgemm_options* options, char** json) {
  return pose(to_mla_decode, arguments, options, json);
}

jitgemm_status jitgemm_mla_append(const jitgemm_mla_append_arguments* arguments, const jitgemm_launch* launch,
                                  const jitgemm_options* options) {
  return queue(jitgemm::mla_append, to_mla_append, arguments, launch, options);
}

jitgemm_status jitgemm_mla_append_problem(const jitgemm_mla_append_arguments* arguments,
                                          const jitgemm_options* options, char** json) {
  return pose(to_mla_append, arguments, options, json);
}
