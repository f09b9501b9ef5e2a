// The C functions of quantize().
#include <jitgemm/quantize.hpp>

#include "capi/call.hpp"
#include "capi/values.hpp"

namespace jitgemm::capi {
namespace {

Quantize to_quantize(const jitgemm_quantize_arguments& given) {
  return {.in = to_view("in", given.in),
          .out = to_view("out", given.out),
          .scale = to_scale("scale", given.scale)};
}

}  // namespace
}  // namespace jitgemm::capi

using namespace jitgemm::capi;

jitgemm_status jitgemm_quantize(const jitgemm_quantize_arguments* arguments, const jitgemm_launch* launch,
                                const jitgemm_options* options) {
  return queue(jitgemm::quantize, to_quantize, arguments, launch, options);
}

jitgemm_status jitgemm_quantize_problem(const jitgemm_quantize_arguments* arguments,
                                        const jitgemm_options* options, char** json) {
  return pose(to_quantize, arguments, options, json);
}
