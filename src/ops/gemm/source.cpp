#include "ops/gemm/source.hpp"

#include <array>

#include <fmt/core.h>
#include <fmt/format.h>

#include "ops/gemm/formula.hpp"
#include "ops/gemm/helper_source.hpp"
#include "ops/gemm/sequence.hpp"
#include "ops/gemm/spelling.hpp"
#include "ops/wgmma_header.hpp"

namespace jitgemm::ops::gemm {
namespace {

std::string size_text(bool compiled_in, std::int64_t size, std::string_view otherwise) {
  return compiled_in ? std::to_string(size) : std::string(otherwise);
}

/// Such as jitgemm_bf16_nt_n4096_k7168_wgmma_128x256x1_s4_p2x1.
std::string entry_name(const GemmProblem& family, const Design& design) {
  const auto letter = [](const Form& form) {
    return form.layout == Layout::row_major      ? 'n'
           : form.layout == Layout::column_major ? 't'
           : form.layout == Layout::permuted     ? 'p'
                                                 : 's';
  };
  std::string name = fmt::format("jitgemm_{}{}{}_{}{}",
                                 family.is_grouped  ? "grouped_"
                                 : family.batch > 1 ? "batched_"
                                                    : "",
                                 family.is_dual() ? "dual_" : "", jitgemm::name_of(family.a.dtype),
                                 letter(family.a), letter(family.products[0].b));
  if (family.specialize.m) name += fmt::format("_m{}", family.m);
  if (family.specialize.n) name += fmt::format("_n{}", family.n);
  if (family.specialize.k) name += fmt::format("_k{}", family.k);
  name += '_';
  for (const char c : design.config.to_string()) name += c == '-' ? '_' : c;
  return name;
}

std::string statement_of(const GemmProblem& family, const Design& design) {
  const std::string m = size_text(family.specialize.m, family.m, "M");
  const std::string n = size_text(family.specialize.n, family.n, "N");
  const std::string k = size_text(family.specialize.k, family.k, "K");
  const auto product = [&](std::string_view b) {
    return fmt::format("a[{}, {}] @ {}[{}, {}]", m, k, b, k, n);
  };
  std::string value = family.is_dual() ? product("gate_b") + ", " + product("up_b") : product("b");
  if (has_formula(family)) value = fmt::format("Formula({})", value);
  return fmt::format("// out[{}, {}] = {}{}\n// {}", m, n, value,
                     family.is_grouped  ? ", for each group"
                     : family.batch > 1 ? ", for each matrix of a batch"
                                        : "",
                     design.config.swapped
                         ? "The operands are swapped: left is b^T, right is a, and the kernel writes out^T."
                     : family.is_dual()
                         ? "Left is a. Half of each tile of right is gate_b^T, and half up_b^T."
                         : "Left is a, and right is b^T.");
}

std::string input_of(const Side& side, std::string_view element) {
  if (side.form.layout == Layout::permuted)
    return fmt::format("Permuted<{}, {}>", spell(side.form.dtype), side.form.block);
  return side.gathered_rows > 0 ? fmt::format("Gathered<{}>", spell(side.form, element))
                                : spell(side.form, element);
}

std::string_view grouping_of(const GemmProblem& family) {
  if (family.routing.picks_experts) return family.routing.has_expert_map ? "mapped_experts" : "experts";
  return family.is_grouped ? spell(family.grouping) : "none";
}

std::string scales_of(const Side& side) {
  if (!side.scales.present()) return "NoScales";
  return fmt::format("BlockScales<{}, /*block=*/{}, /*run=*/{}>", spell(side.scales.dtype), side.scales.block,
                     side.scale_run);
}

std::string out_scales_of(const GemmProblem& family) {
  if (!family.out_scale.present()) return "NoScales";
  return fmt::format("OutputScales<{}, /*power_of_two=*/{}>", spell(family.out_scale.dtype),
                     family.power_of_two);
}

/// A kernel's compile pays for every header, so it names only the parts of the epilogue that it has.
std::string includes_of(const GemmProblem& family, const Design& design) {
  std::string text;
  if (has_formula(family)) text += "#include \"epilogue/formula.cuh\"\n";
  if (family.out_scale.present()) text += "#include \"epilogue/output_scales.cuh\"\n";
  return text + fmt::format("#include \"gemm/{}.cuh\"", design.is_hopper() ? "hopper" : "portable");
}

std::string engine_constants(const GemmProblem& family, const Design& design) {
  const Config& config = design.config;
  const bool splits = family.math == Math::tf32x3;
  if (design.is_hopper()) {
    return fmt::format(
        "  static constexpr int kConsumers = {}, kPiecesInFlight = {}, kHeldStrips = {};\n"
        "  static constexpr bool kPingPong = {}, kConstantWeights = {}, kSplitsInputs = {};",
        config.row_parts * config.teams, design.pieces_in_flight, design.held_strips, config.teams > 1,
        family.constant_weights && design.can_load_weights_early(family), splits);
  }
  return fmt::format(
      "  static constexpr int kRowWarps = {}, kColumnWarps = {}, kTeams = {}, kRowRun = {};\n"
      "  static constexpr Multiplier kMultiplier = Multiplier::{};\n"
      "  static constexpr bool kLoadsAhead = {}, kDefersStores = {};\n"
      "  using Order = Sequence<{}>;",
      config.row_parts, config.column_parts, config.teams, design.row_run(),
      config.engine == Engine::simt ? "simt"
      : splits                      ? "split_mma"
                                    : "mma",
      family.routing.overlap != Overlap::never, design.defers_stores,
      fmt::join(masks_of(family.routing.sequence), ", "));
}

constexpr std::string_view kGemmSource = R"(// Generated by libjitgemm.
{statement}
{includes}

namespace jitgemm::kernels {{

{formula}struct Config {{
  static constexpr int kRows = {rows}, kColumns = {columns}, kDepth = {depth};
  static constexpr int kProducts = {products};
  static constexpr bool kBatched = {batched}, kSwapped = {swapped};
  static constexpr Grouping kGrouping = Grouping::{grouping};
  static constexpr Delivery kDelivery = Delivery::{delivery};
  using Left = {left};
  using Right = {right};
  using Out = {out};
  using LeftScales = {left_scales};
  using RightScales = {right_scales};
  using OutScales = {out_scales};
  using Formula = kernels::{formula_name};

  static constexpr int kTileRows = {tile_rows}, kTileColumns = {tile_columns}, kTileDepth = {tile_depth};
  static constexpr int kStages = {stages}, kStagingBuffers = {staging};  // {shared_bytes} bytes of shared memory
  static constexpr int kClusterRows = {cluster_rows}, kClusterColumns = {cluster_columns}, kClusterSplits = {splits};
  static constexpr Reduction kReduction = Reduction::{reduction};
  static constexpr int kPieceColumns = {piece_columns}, kOperandRegisters = {operand_registers};
{engine_constants}
}};

extern "C" __global__ void __launch_bounds__({threads}, {blocks_per_sm})
{name}(const __grid_constant__ GemmArgument<{operands}> argument) {{
  {skeleton}<Config>::run(argument.params, argument.operands);
}}
{custom}
}}  // namespace jitgemm::kernels
)";

Program gemm_program(const GemmProblem& family, const Design& design) {
  using fmt::arg;
  const Config& config = design.config;
  const Extents extents = design.extents_of(family);
  const bool tf32 = family.a.dtype == DType::f32 && config.engine != Engine::simt;
  const std::string_view element = tf32 ? "Tf32" : "";
  const auto size = [](bool compiled_in, std::int64_t value) {
    return size_text(compiled_in, value, "kAtRunTime");
  };

  Program program{.name = entry_name(family, design), .source = {}, .generated = {}};
  program.source = fmt::format(
      fmt::runtime(kGemmSource), arg("statement", statement_of(family, design)),
      arg("includes", includes_of(family, design)), arg("formula", formula_source(family, design)),
      arg("custom", custom_source(family)),
      arg("formula_name", has_formula(family) ? "Formula" : "NoFormula"),
      arg("operands", formula_operands(family).size()),
      arg("rows", size(config.swapped ? family.specialize.n : family.specialize.m, extents.rows)),
      arg("columns", size(config.swapped ? family.specialize.m : family.specialize.n, extents.columns)),
      arg("depth", size(family.specialize.k, extents.depth)), arg("batched", family.batch > 1),
      arg("products", design.products), arg("swapped", config.swapped), arg("grouping", grouping_of(family)),
      arg("delivery", family.routing.scatters ? "scatter"
                      : design.adds           ? "add"
                                              : "store"),
      arg("left", input_of(design.left, element)), arg("right", input_of(design.right, element)),
      arg("out", spell(design.out)), arg("left_scales", scales_of(design.left)),
      arg("right_scales", scales_of(design.right)), arg("out_scales", out_scales_of(family)),
      arg("piece_columns", design.piece_columns), arg("operand_registers", design.operand_registers),
      arg("tile_rows", config.tile_rows), arg("tile_columns", config.tile_columns),
      arg("tile_depth", design.tile_depth()), arg("stages", config.stages),
      arg("staging", design.staging_buffers), arg("shared_bytes", design.shared_bytes),
      arg("cluster_rows", config.cluster_rows), arg("cluster_columns", config.cluster_columns),
      arg("splits", config.cluster_splits),
      arg("reduction", config.cluster_splits > 1 ? "cluster"
                       : config.shares_tiles     ? "workspace"
                                                 : "none"),
      arg("engine_constants", engine_constants(family, design)), arg("threads", design.threads),
      arg("blocks_per_sm", config.blocks_per_sm), arg("name", program.name),
      arg("skeleton", design.is_hopper() ? "HopperGemm" : "PortableGemm"));
  if (design.is_hopper()) {
    const auto type = [&](const Side& side) {
      return tf32 ? "tf32" : side.form.dtype == DType::i8 ? "s8" : jitgemm::name_of(side.form.dtype);
    };
    program.generated.push_back(wgmma_header(std::array{
        WgmmaShape{type(design.left), type(design.right), design.wgmma_columns(), design.turns_left()}}));
  }
  return program;
}

}  // namespace

std::vector<KernelSpec> kernels_of(const GemmProblem& problem, const Design& design) {
  std::vector<KernelSpec> kernels;
  if (problem.is_grouped && !problem.routing.has_table)
    kernels.push_back(group_table_kernel(problem.grouping));
  if (design.packs_any()) kernels.push_back(pack_kernel(design));
  // These steer the choice of a config, and leave no other trace in a kernel.
  GemmProblem family = family_of(problem);
  family.config = {};
  family.max_sms = 0;
  family.engine = Engine::automatic;
  family.batch_invariant = false;
  family.dependent_launch = true;
  kernels.push_back({.identity = "gemm" + bytes_of<GemmKey>(family) + bytes_of(design.config),
                     .generate = [family, design] { return gemm_program(family, design); },
                     .threads = design.threads,
                     .cluster = design.config.cluster_size(),
                     .shared_bytes = design.shared_bytes});
  return kernels;
}

}  // namespace jitgemm::ops::gemm
