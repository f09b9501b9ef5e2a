#include "ops/mla/design.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/math.hpp"

namespace jitgemm::ops::mla {
namespace {

using kernels::HopperAttentionLayout, kernels::PortableAttentionLayout;

int bytes_of(DType dtype) { return static_cast<int>(size_of(dtype)); }

int usable_sms(const MlaProblem& problem, const Hardware& hardware) {
  return problem.max_sms > 0 ? std::min(problem.max_sms, hardware.sms) : hardware.sms;
}

/// A box is at least one period of the swizzle.
int box_keys_of(const MlaProblem& problem, DType element) {
  constexpr int kFewest = 8;
  const int keys = std::gcd(problem.keys.page, HopperAttentionLayout::kKeys);
  const bool is_plain =
      problem.access == Access::nested && !problem.sparse && problem.stored_type() == element;
  return is_plain && keys >= kFewest ? keys : 0;
}

/// The roles share 512 registers, for a thread of each warpgroup. The assembler keeps a wgmma's operands out
/// of the first 24 and the last 2, so 128 sums take 160.
void divide_registers(Design& design, const MlaProblem& problem) {
  constexpr int kAll = 512, kPerHeldSlab = 16;
  const bool is_fp8 = design.element == DType::e4m3;
  design.summer_registers = is_fp8 ? 184 : 160;
  design.scorer_registers = std::max(is_fp8 ? 96 : 72, 64 + design.config.held_slabs * kPerHeldSlab);
  design.producer_registers = kAll - 2 * design.summer_registers - design.scorer_registers;
  // A wider wgmma needs more registers than a thread starts with, which the assembler refuses.
  design.strip_columns = !is_fp8 && problem.keys.latent % 256 == 0 ? 128 : 64;
}

/// More lanes read each key from memory fewer times, but a part of many may leave SMs unused.
void divide_blocks(Design& design, int blocks) {
  constexpr double kLeastUse = 0.9;
  for (int lanes = design.config.cluster; lanes <= std::min(design.tiles, blocks);
       lanes += design.config.cluster) {
    const bool fills = blocks - blocks % lanes >= kLeastUse * blocks;
    if (design.tiles % lanes == 0 && (fills || lanes == design.config.cluster)) design.tile_lanes = lanes;
  }
  design.most_parts = blocks / design.tile_lanes;
}

/// Why wgmma cannot serve the problem, or null.
const char* why_not_wgmma(const MlaProblem& problem, const Hardware& hardware) {
  if (!hardware.has_wgmma()) return "wgmma needs sm_90a";
  if (problem.access == Access::strided)
    return "wgmma needs the last axes of q, cache and out contiguous and 16-byte aligned";
  if (problem.keys.latent % 128 != 0) return "wgmma needs a latent width that is a multiple of 128";
  if (problem.dtype == DType::e4m3 && problem.keys.rope % 32 != 0)
    return "wgmma needs a RoPE width of e4m3 that is a multiple of 32";
  return nullptr;
}

std::vector<Config> hopper_configs(const MlaProblem& problem) {
  constexpr int kMostHeldSlabs = 5;  // They leave the producer the registers that it needs.
  std::vector<Config> configs;
  // A producer that expands keys cannot spare the registers for holding queries, and fp8 leaves room enough.
  const bool may_hold = problem.keys.kind == CacheKind::plain && box_keys_of(problem, problem.dtype) > 0;
  for (const int cluster : {1, 2}) {
    for (int held = 0; held <= (may_hold ? 1 : 0); ++held) {
      for (int stages = 2; stages <= HopperAttentionLayout::kMostStages; ++stages) {
        configs.push_back(
            {.is_hopper = 1,
             .tile_rows = kernels::kWgmmaRows,
             .stages = stages,
             .held_slabs = held * std::min(kMostHeldSlabs, kernels::slabs_of(problem.keys.latent, 2)),
             .cluster = cluster});
        // Staggering relies on prefetches, for which the copy engine has time only if two share the loads.
        if (held == 0 || cluster == 1) continue;
        configs.push_back(configs.back());
        configs.back().staggers = 1;
      }
    }
  }
  return configs;
}

std::vector<Config> portable_configs(const MlaProblem& problem) {
  std::vector<Config> configs;
  for (const int stages : {2, 3}) {
    configs.push_back({.tile_rows = 16, .stages = stages});
    if (problem.max_sms == 0) configs.push_back({.tile_rows = 16, .stages = stages, .blocks_per_sm = 2});
    configs.push_back({.tile_rows = 32, .stages = stages});
  }
  return configs;
}

}  // namespace

std::string Config::to_string() const {
  const auto part = [](char tag, int value, int usual) {
    return value == usual ? "" : fmt::format("-{}{}", tag, value);
  };
  return fmt::format("{}-{}-s{}{}{}{}{}", is_hopper != 0 ? "wgmma" : "mma", tile_rows, stages,
                     part('q', held_slabs, 0), staggers != 0 ? "-g" : "", part('c', cluster, 1),
                     part('b', blocks_per_sm, 1));
}

Design::Design(const MlaProblem& problem, const Hardware& hardware, const Config& its_config)
    : config(its_config),
      element(problem.dtype == DType::e4m3 && !is_hopper() ? DType::bf16 : problem.dtype),
      block_keys(is_hopper() ? HopperAttentionLayout::kKeys : PortableAttentionLayout::kKeys),
      tiles_per_kv_head(
          static_cast<int>(ceil_div(problem.sequence_rows() / problem.keys.kv_heads, config.tile_rows))),
      tiles(tiles_per_kv_head * problem.keys.kv_heads) {
  const KeyFormat& keys = problem.keys;
  if (is_hopper()) {
    box_keys = box_keys_of(problem, element);
    threads = 4 * kernels::kWarpgroupThreads;
    shared_bytes =
        HopperAttentionLayout(keys.latent, keys.rope, bytes_of(element), config.held_slabs, config.stages)
            .total_bytes;
    divide_registers(*this, problem);
  } else {
    const int teams = config.tile_rows / kernels::kFragmentRows;
    threads = teams * PortableAttentionLayout::kTeamWarps * kernels::kWarpThreads;
    shared_bytes = PortableAttentionLayout(keys.width(), teams, config.stages).total_bytes;
  }
  divide_blocks(*this, usable_sms(problem, hardware) * config.blocks_per_sm);
}

std::vector<Design> search_space(const MlaProblem& problem, const Hardware& hardware) {
  check_hardware(hardware);
  const char* const obstacle = why_not_wgmma(problem, hardware);
  if (obstacle != nullptr && problem.engine == Engine::wgmma)
    fail(ErrorCode::unsupported, "engine is wgmma, but {}", obstacle);
  std::vector<Config> configs;
  if (obstacle == nullptr && problem.engine != Engine::mma) configs = hopper_configs(problem);
  if (problem.engine != Engine::wgmma)
    std::ranges::copy(portable_configs(problem), std::back_inserter(configs));

  std::vector<Design> designs;
  std::string names;
  for (const Config& config : configs) {
    const Design design(problem, hardware, config);
    const bool can_share = design.box_keys > 0 && design.tiles_per_kv_head % config.cluster == 0 &&
                           config.cluster <= usable_sms(problem, hardware);
    if (design.shared_bytes > hardware.shared_bytes_per_block(config.blocks_per_sm) ||
        (config.cluster > 1 && !can_share))
      continue;
    if (config.to_string() == problem.config.text()) return {design};
    designs.push_back(design);
    names += (names.empty() ? "" : ", ") + config.to_string();
  }
  if (problem.config.is_pinned())
    refuse(R"(the config "{}" cannot serve this problem; these can: {})", problem.config.text(), names);
  if (designs.empty())
    fail(ErrorCode::unsupported, "keys of {} values do not fit this engine's shared memory",
         problem.keys.width());
  return designs;
}

}  // namespace jitgemm::ops::mla
