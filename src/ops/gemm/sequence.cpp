#include "ops/gemm/sequence.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/core.h>
#include <fmt/format.h>

#include <jitgemm/fused_moe.hpp>

#include "params/memory_operations.cuh"

namespace jitgemm::ops::gemm {
namespace {

using namespace memory_operation;
static_assert(kSharedLoadA == kernels::kSharedLoadA && kSharedLoadB == kernels::kSharedLoadB &&
              kGlobalLoadA == kernels::kGlobalLoadA && kGlobalLoadB == kernels::kGlobalLoadB &&
              kSharedStoreA == kernels::kSharedStoreA && kSharedStoreB == kernels::kSharedStoreB &&
              kGlobalStoreOut == kernels::kGlobalStoreOut);

bool names(const Sequence& sequence, int operation) {
  return std::ranges::any_of(masks_of(sequence), [&](int mask) { return (mask & operation) != 0; });
}

std::string_view describe_overlap(const Routing& routing, const Design& design) {
  if (design.is_hopper()) {
    return design.config.teams > 1 ? "on: one consumer's epilogue runs beside the other's main loop"
                                   : "off: the consumers finish a tile's epilogue before they multiply again";
  }
  if (routing.overlap == Overlap::never) return "off: a tile's loads wait for the epilogue before them";
  return design.defers_stores ? "on: loads run ahead, and output stores go out in the next tile's main loop"
                              : "on: loads run ahead, but no output is staged that could wait";
}

std::string describe_sequence(const Sequence& sequence, const Design& design) {
  struct Operation {
    int bit;
    std::string_view name;
    bool is_separate;  ///< Whether this kernel has it as something that can be moved.
  };
  const bool has_reads = design.config.engine != Engine::simt;
  const Side& a = design.config.swapped ? design.right : design.left;
  const Side& b = design.config.swapped ? design.left : design.right;
  const auto operations =
      std::to_array<Operation>({{kSharedLoadA, "shared loads of a", has_reads},
                                {kSharedLoadB, "shared loads of b", has_reads},
                                {kGlobalLoadA, "global loads of a", true},
                                {kGlobalLoadB, "global loads of b", true},
                                {kSharedStoreA, "shared stores of a", a.stored_by_threads},
                                {kSharedStoreB, "shared stores of b", b.stored_by_threads},
                                {kGlobalStoreOut, "output stores", design.defers_stores}});
  std::vector<std::string_view> placed, fixed;
  for (const Operation& operation : operations) {
    if (names(sequence, operation.bit)) (operation.is_separate ? placed : fixed).push_back(operation.name);
  }
  if (placed.empty()) placed.emplace_back("nothing");
  std::string text =
      fmt::format("sequence:  {} places {}\n", fmt::join(masks_of(sequence), ","), fmt::join(placed, ", "));
  if (!fixed.empty()) text += fmt::format("           this kernel cannot move {}\n", fmt::join(fixed, ", "));
  return text;
}

}  // namespace

std::span<const std::uint8_t> masks_of(const Sequence& sequence) {
  return {sequence.begin(), std::ranges::find(sequence, kEndOfSequence)};
}

bool wants_deferred_stores(const Routing& routing) {
  return routing.overlap == Overlap::always ||
         (routing.overlap == Overlap::automatic && names(routing.sequence, kGlobalStoreOut));
}

std::string describe_order(const Routing& routing, const Design& design) {
  std::string text;
  if (routing.overlap != Overlap::automatic)
    text += fmt::format("overlap:   {}\n", describe_overlap(routing, design));
  if (!masks_of(routing.sequence).empty()) text += describe_sequence(routing.sequence, design);
  return text;
}

}  // namespace jitgemm::ops::gemm
