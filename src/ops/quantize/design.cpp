#include "ops/quantize/design.hpp"

#include <algorithm>
#include <array>

namespace jitgemm::ops::quantize {
namespace {

using kernels::kScaleBlock;

constexpr std::array<std::uint16_t, 5> kThreadCounts{32, 64, 128, 256, 512};
constexpr std::array<std::uint8_t, 4> kLoadCounts{2, 4, 8, 16};

/// Reading by the element takes a register for each, and an address too if they are strided.
constexpr int kMostUnalignedElements = 32;

Cover transpose(Cover cover) {
  switch (cover) {
    case Cover::row: return Cover::column;
    case Cover::column: return Cover::row;
    case Cover::row_block: return Cover::column_block;
    case Cover::column_block: return Cover::row_block;
    default: return cover;
  }
}

Form transpose(Form form) {
  if (form.layout != Layout::strided)
    form.layout = form.layout == Layout::row_major ? Layout::column_major : Layout::row_major;
  return form;
}

std::int16_t blocks_that_fit(const Design& design, const Hardware& hardware) {
  constexpr int kRegistersPerSm = 65536, kFewestRegisters = 64, kMostRegisters = 256, kMostBlocks = 16;
  constexpr int kFirstWithFp8 = 89;
  // A load takes more registers if its elements move one by one, or are rounded without an instruction for
  // it.
  const int per_load = !design.in.aligned || !design.out.aligned ? 32
                       : hardware.capability < kFirstWithFp8     ? 16
                                                                 : 8;
  const int registers = std::clamp(per_load * design.config.loads, kFewestRegisters, kMostRegisters);
  return static_cast<std::int16_t>(
      std::clamp(kRegistersPerSm / (registers * design.config.threads), 1, kMostBlocks));
}

}  // namespace

Design::Design(const QuantizeProblem& problem, const Hardware& hardware, const Config& its_config)
    : config(its_config),
      in(problem.in),
      out(problem.out),
      scale(problem.scale),
      cover(problem.cover),
      power_of_two(problem.power_of_two),
      transposed((in.layout == Layout::strided ? out : in).layout == Layout::column_major) {
  if (transposed) {
    in = transpose(in);
    out = transpose(out);
    cover = transpose(cover);
  }
  // A block that holds one row has nothing to turn.
  if (cover == Cover::row && turns_tiles()) out = {out.dtype, Layout::strided};
  blocks_per_sm = blocks_that_fit(*this, hardware);
}

int Design::held_elements() const {
  return config.threads * config.loads * kernels::kChunkBytes / static_cast<int>(size_of(in.dtype));
}

const char* Design::why_illegal() const {
  if (std::ranges::count(kThreadCounts, config.threads) == 0)
    return "a block has 32, 64, 128, 256 or 512 threads";
  if (std::ranges::count(kLoadCounts, config.loads) == 0) return "a thread makes 2, 4, 8 or 16 loads";
  if (!in.aligned && held_elements() > kMostUnalignedElements * config.threads)
    return "a thread holds at most 32 elements of an unaligned input";
  if (!in.aligned && config.evicts_input) return "only an aligned input can be evicted";
  const bool spans_rows = cover == Cover::column_block || cover == Cover::square_block || turns_tiles();
  if (spans_rows && tile_rows() != kScaleBlock) return "a block's loads must add up to a tile of 128 x 128";
  if (kernels::takes_two_passes(cover) && config.threads < kScaleBlock)
    return "combining a first pass takes 128 threads or more";
  return nullptr;
}

std::vector<Design> search_space(const QuantizeProblem& problem, const Hardware& hardware) {
  std::vector<Design> designs;
  for (const std::uint16_t threads : kThreadCounts) {
    for (const std::uint8_t loads : kLoadCounts) {
      // The first of equals wins, and by itself a kernel that evicts is about 3% slower.
      for (const bool evicts_input : {false, true}) {
        const Design design(problem, hardware, {threads, loads, evicts_input});
        if (design.why_illegal() == nullptr) designs.push_back(design);
      }
    }
  }
  return designs;
}

}  // namespace jitgemm::ops::quantize
