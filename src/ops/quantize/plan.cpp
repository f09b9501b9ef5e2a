#include "ops/quantize/plan.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace jitgemm::ops::quantize {
namespace {

std::uint32_t narrow(std::int64_t value) { return static_cast<std::uint32_t>(value); }
kernels::Divisor divisor(std::int64_t value) { return kernels::Divisor::of(narrow(value)); }

kernels::QuantizeParams sizes_of(const Workload& work) {
  kernels::QuantizeParams params{};
  params.rows = narrow(work.rows);
  params.columns = narrow(work.columns);
  params.tiles = narrow(work.tiles);
  params.tiles_per_matrix = divisor(work.tiles_per_matrix);
  params.tiles_per_row = divisor(work.tiles_per_row);
  if (work.spans > 0)
    params.measurement = {nullptr, narrow(work.parts()), narrow(work.tiles / work.spans),
                          divisor(work.parts_per_span)};
  return params;
}

std::string describe_route(std::string_view name, const Form& given, const Form& used,
                           std::string_view verb) {
  if (used.aligned) return {};
  const std::string_view fault = given.layout == Layout::strided  ? "is contiguous along neither axis"
                                 : used.layout == Layout::strided ? "is not contiguous along the scaled lines"
                                                                  : "has lines that are not 16-byte aligned";
  return fmt::format("slower:    {} {}, so it is {} by the element\n", name, fault, verb);
}

}  // namespace

QuantizePlan::QuantizePlan(const QuantizeProblem& problem, const Hardware& hardware, const Design& design,
                           const Workload& work)
    : problem_(problem),
      design_(design),
      work_(work),
      time_(estimate(problem, hardware, design, work)),
      sizes_(sizes_of(work)),
      dependent_launch_(problem.dependent_launch && hardware.has_dependent_launch()) {}

void QuantizePlan::bind(const Call& call, const Scratch& scratch, Steps& steps) const {
  kernels::QuantizeParams params = sizes_;
  params.in = call.in;
  params.out = call.out;
  params.scale = call.scale;
  if (design_.transposed) {
    for (View* view : {&params.in, &params.out, &params.scale})
      std::swap(view->row_stride, view->column_stride);
  }
  for (std::size_t axis = 0; axis + 1 < call.batch_sizes.size(); ++axis)
    params.batch.sizes[axis] = divisor(call.batch_sizes[axis]);
  params.floor = call.floor;
  params.measurement.largest = reinterpret_cast<float*>(scratch.workspace);

  std::size_t kernel = 0;
  for (const std::uint32_t blocks : {params.measurement.parts, params.tiles}) {
    if (blocks == 0) continue;
    Step& step = steps.add(kernel++, std::min(blocks, narrow(work_.max_blocks)), dependent_launch_);
    step.make_parameters<kernels::QuantizeParams>() = params;
  }
}

std::string QuantizePlan::describe() const {
  const Config& config = design_.config;
  std::string text = fmt::format("config:    {}\n", config.to_string());
  text += fmt::format("block:     {} threads, each with {} loads of 16 bytes in flight{}\n", config.threads,
                      config.loads, config.evicts_input ? ", which L2 gives up first" : "");
  const std::string_view line = design_.transposed ? "column" : "row";
  if (design_.cover == Cover::row) {
    text += fmt::format("tile:      one {}, of which {} elements are read only once\n", line,
                        std::min<std::int64_t>(design_.held_elements(), work_.columns));
  } else {
    text += fmt::format("tile:      {} {}s of {} elements{}\n", design_.tile_rows(), line,
                        kernels::kScaleBlock, design_.turns_tiles() ? ", transposed in shared memory" : "");
  }
  text += fmt::format("schedule:  {} tiles for {} blocks\n", work_.tiles,
                      std::min(work_.tiles, work_.max_blocks));
  if (work_.spans > 0)
    text += fmt::format("passes:    a first kernel measures the input in {} parts, so it is read twice\n",
                        work_.parts());
  text += describe_route("in", problem_.in, design_.in, "read");
  text += describe_route("out", problem_.out, design_.out, "stored");
  text += fmt::format(
      "predicted: {:.1f} us = memory {:.1f} and latency {:.1f}, which overlap, + last tile {:.1f} + launch "
      "{:.1f}\n",
      time_.total, time_.memory, time_.latency, time_.tail, time_.launch);
  return text;
}

}  // namespace jitgemm::ops::quantize
