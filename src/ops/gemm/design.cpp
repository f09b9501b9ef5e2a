#include "ops/gemm/design.hpp"

#include <algorithm>
#include <bit>

#include "base/math.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::HopperLayout, kernels::slab_bytes;
using kernels::kFragmentRows, kernels::kLineBytes, kernels::kStagingBytes;
using kernels::kWarpgroupThreads, kernels::kWarpgroupWarps, kernels::kWarpThreads, kernels::kWgmmaRows;

constexpr int kMaxStages = 32;

Form transposed(Form form) {
  switch (form.layout) {
    case Layout::row_major: form.layout = Layout::column_major; break;
    case Layout::column_major: form.layout = Layout::row_major; break;
    case Layout::per_row: form.layout = Layout::per_column; break;
    case Layout::per_column: form.layout = Layout::per_row; break;
    default: break;
  }
  return form;
}

Side make_side(const Form& source, int rows, int sharing_blocks, const Config& config, bool splits_inputs) {
  const int bytes = static_cast<int>(size_of(source.dtype));
  // Tensor cores transpose only 16-bit types as they read shared memory. Plain loads manage fp32 too.
  const bool can_transpose = config.engine == Engine::wgmma ? bytes == 2 : bytes >= 2;
  const bool keeps_columns = source.layout == Layout::column_major && can_transpose;
  // What a copy would be: SIMT is fastest across the depth, and tensor cores do not mind.
  const Layout best = keeps_columns || (config.engine == Engine::simt && can_transpose) ? Layout::column_major
                                                                                        : Layout::row_major;
  const bool is_best = source.aligned && source.layout == best && !splits_inputs;

  Side side{source, source, !is_best && (config.engine == Engine::wgmma || config.packs), 0, sharing_blocks};
  if (side.packed) {
    side.form = {source.dtype, best, true};
  } else if (source.layout == Layout::column_major && !keeps_columns) {
    side.form = {source.dtype, Layout::strided};
  }
  side.slab_bytes = slab_bytes(rows, side.form.layout != Layout::column_major, bytes);
  return side;
}

int shared_bytes_with(const Design& design, int stages, int staging_buffers) {
  const Config& config = design.config;
  const int buffers = design.warps_per_tile * config.teams * staging_buffers;
  if (!design.is_hopper()) return config.teams * stages * design.stage_bytes + buffers * kStagingBytes;
  return HopperLayout(design.left.slab_bytes, design.right.slab_bytes, config.slabs, stages, buffers)
      .total_bytes;
}

/// Stages come first, but leave room for the fewest staging buffers that keep stores flowing. What remains
/// goes to more buffers.
void divide_shared_memory(Design& design, const Hardware& hardware) {
  Config& config = design.config;
  const int limit = hardware.shared_bytes_per_block(config.blocks_per_sm);
  const int line_bytes = design.fragment_columns * design.out_bytes;
  const bool can_stage = design.out.layout == Layout::row_major && config.tile_rows % kFragmentRows == 0 &&
                         design.row_run() == 1;
  const int strips = can_stage ? design.fragment_rows / kFragmentRows * (line_bytes / kLineBytes) : 0;
  const bool asynchronous = design.is_hopper() && design.out.aligned;

  if (config.stages == 0) {
    const int fewest = std::min(strips, asynchronous ? 2 : 1);
    const int most = design.is_hopper() ? kMaxStages : hardware.has_async_copy() ? 4 : 2;
    int stages = std::clamp(limit / design.stage_bytes, 2, most);
    while (stages > 2 && shared_bytes_with(design, stages, fewest) > limit) --stages;
    config.stages = static_cast<std::int16_t>(stages);
  }
  int buffers = std::min(strips, asynchronous ? 8 : 1);
  while (buffers > 0 && shared_bytes_with(design, config.stages, buffers) > limit) --buffers;
  design.staging_buffers = buffers;
  design.shared_bytes = shared_bytes_with(design, config.stages, buffers);
}

/// What a thread's sums may take of its registers, leaving the rest to addresses and to the epilogue's
/// operands.
int max_thread_sums(const Design& design, const GemmProblem& problem) {
  constexpr int kRegistersPerSm = 65536;
  const Config& config = design.config;
  int registers = std::min(kRegistersPerSm / (design.threads * config.blocks_per_sm), 255);
  if (design.is_hopper() && design.threads > 256)
    registers = config.row_parts == 3 ? 144 : 240;          // From the producer.
  const int copies = problem.math == Math::tf32x3 ? 2 : 1;  // Promotion keeps a stage's sums apart.
  if (!design.is_hopper())
    return (registers - (problem.products[0].c.present() ? 96 : 64)) * 2 / 3 / copies + 1;

  int operands = 0;
  for (const Form& form :
       {problem.products[0].c, problem.products[0].bias, problem.a_scale, problem.products[0].b_scale})
    operands += form.present() ? 1 : 0;
  const bool is_plain = !config.shares_tiles && problem.batch == 1 && design.stores_with_tma() && copies == 1;
  const int most = (registers - (operands > 0 ? 64 : is_plain ? 32 : 48)) / copies;
  // An activation is inlined for each sum, so this also keeps its compile to about a second.
  constexpr int kMostActivations = 128;
  // The assembler loads the next operand's values beside the last one's, and with three that comes to as many
  // registers as the sums take.
  if (operands >= 3) return most / 2;
  return problem.activation == Activation::none ? most : std::min(most, kMostActivations);
}

const char* why_illegal_on_hopper(const Design& design, const GemmProblem& problem,
                                  const Hardware& hardware) {
  const Config& config = design.config;
  if (!hardware.has_wgmma()) return "wgmma needs sm_90a";
  if (problem.a.dtype == DType::f32 && problem.math == Math::exact)
    return "wgmma takes f32 only as tf32 or tf32x3";
  if (config.packs) return "wgmma always packs what it cannot read";
  if (config.blocks_per_sm != 1) return "a wgmma block takes a whole SM";
  if (config.column_parts != 1 || config.row_parts * config.teams > (config.teams > 1 ? 2 : 3))
    return "up to three consumers share a tile, or two take turns";
  if (config.tile_columns > 256 ||
      config.tile_columns % (design.element_bytes == 1 && config.tile_columns > 32 ? 16 : 8) != 0) {
    return "wgmma has no such width";
  }
  const bool low_tile = config.tile_rows < kWgmmaRows && config.tile_rows % 8 == 0 && config.row_parts == 1;
  if (config.tile_rows > 256 || (config.tile_rows % (kWgmmaRows * config.row_parts) != 0 && !low_tile)) {
    return "each consumer takes a multiple of 64 rows, or a lone one a multiple of 8 below that";
  }
  if (design.splits_inputs && config.slabs != 2) return "a stage of tf32x3 is two slabs";
  if (config.cluster_rows * config.cluster_columns > 2 || config.cluster_splits > 8 ||
      (config.cluster_splits > 1 && config.cluster_size() > config.cluster_splits)) {
    return "a cluster is two blocks that share loads, or up to eight that split the depth";
  }
  if ((config.cluster_rows > 1 && config.tile_columns % 16 != 0) ||
      (config.cluster_columns > 1 && config.tile_rows % 16 != 0)) {
    return "each half of a shared tile must be a multiple of 8 rows";
  }
  if (config.teams > 1 && (config.shares_tiles || config.cluster_splits > 1))
    return "ping-pong consumers split no tiles";
  if (config.cluster_splits > 1) {
    if (config.shares_tiles) return "a tile is split through the cluster or through the workspace, not both";
    if (design.warps_per_tile * design.thread_sums() * kWarpThreads * 4 >
        config.stages * design.stage_bytes) {
      return "the ring must be able to hold the tile's partial sums";
    }
  }
  return nullptr;
}

const char* why_illegal_portably(const Design& design, const GemmProblem& problem, const Hardware& hardware) {
  const Config& config = design.config;
  const DType input = problem.a.dtype;
  if (config.engine == Engine::mma) {
    if (input == DType::f32 && problem.math == Math::exact) return "mma takes f32 only as tf32 or tf32x3";
    if (input != DType::f16 && hardware.capability < (input == DType::i8 ? 75 : 80)) {
      return "this GPU's tensor cores do not take that type";
    }
  }
  if (config.cluster_size() > 1) return "only wgmma kernels have clusters";
  if (config.packs && !design.left.packed && !design.right.packed) return "there is nothing to pack";
  if (config.slabs != 1) return "a stage is one slab";
  for (const int size : {config.tile_rows, config.tile_columns, config.row_parts, config.column_parts}) {
    if (!std::has_single_bit(static_cast<unsigned>(size))) return "tiles and their parts are powers of two";
  }
  if (design.fragment_rows < 16 || design.fragment_columns < 16) return "a warp takes at least 16 x 16";
  if (config.teams > 1 && design.warps_per_tile > 1) return "several teams in a block are one warp each";
  if (design.threads > 256) return "a block has at most 8 warps";
  if (std::min(config.tile_rows, config.tile_columns) < 4 * design.warps_per_tile) {
    return "each warp loads at least four lines of each operand";
  }
  return nullptr;
}

}  // namespace

Design::Design(const GemmProblem& problem, const Hardware& hardware, const Config& chosen)
    : config(chosen),
      out(over_output(problem.out)),
      element_bytes(static_cast<int>(size_of(problem.a.dtype))),
      out_bytes(static_cast<int>(size_of(problem.out.dtype))),
      splits_inputs(is_hopper() && problem.math == Math::tf32x3) {
  const Form b = transposed(problem.products[0].b);
  left = make_side(config.swapped ? b : problem.a, config.tile_rows, config.cluster_columns, config,
                   splits_inputs);
  right = make_side(config.swapped ? problem.a : b, config.tile_columns, config.cluster_rows, config,
                    splits_inputs);
  stage_bytes = config.slabs * (left.slab_bytes + right.slab_bytes);
  fragment_columns = config.tile_columns / config.column_parts;
  if (is_hopper()) {
    warps_per_tile = config.row_parts * kWarpgroupWarps;
    fragment_rows = ceil_div(config.tile_rows / config.row_parts, kWgmmaRows) * kFragmentRows;
    threads = kWarpgroupThreads + config.teams * warps_per_tile * kWarpThreads;
  } else {
    warps_per_tile = config.row_parts * config.column_parts;
    fragment_rows = config.tile_rows / config.row_parts;
    threads = config.teams * warps_per_tile * kWarpThreads;
  }
  divide_shared_memory(*this, hardware);
}

const char* Design::why_illegal(const GemmProblem& problem, const Hardware& hardware) const {
  if (problem.engine != Engine::automatic && problem.engine != config.engine)
    return "another engine was asked for";
  if (config.stages < 2 || config.stages > kMaxStages) return "a ring has 2 to 32 stages";
  if (problem.batch_invariant && (config.shares_tiles || config.cluster_splits > 1)) {
    return "batch_invariant forbids splitting the depth";
  }
  if (problem.batch_invariant && problem.math == Math::tf32x3 && config.swapped &&
      config.engine != Engine::simt) {
    return "batch_invariant forbids swapping under tf32x3, which would reorder its three products";
  }
  if (config.cluster_size() > hardware.sms) return "a cluster needs an SM for each block";
  if (const char* rule =
          (is_hopper() ? why_illegal_on_hopper : why_illegal_portably)(*this, problem, hardware))
    return rule;
  if (shared_bytes > hardware.shared_bytes_per_block(config.blocks_per_sm))
    return "it needs too much shared memory";
  if (thread_sums() > max_thread_sums(*this, problem)) return "it needs too many registers";
  return nullptr;
}

Extents Design::extents_of(const GemmProblem& problem) const {
  const std::int64_t depth =
      splits_inputs ? 2 * round_up(std::int64_t{problem.k}, kLineBytes / 4) : problem.k;
  if (config.swapped) return {problem.n, problem.m, depth, problem.batch, problem.b_batch, problem.a_batch};
  return {problem.m, problem.n, depth, problem.batch, problem.a_batch, problem.b_batch};
}

int Design::loaded_rows(const Side& side, std::int64_t operand_rows) const {
  const int tile_rows = side.slab_bytes / kLineBytes;
  const bool is_one_box = side.form.layout == Layout::row_major && side.sharing_blocks == 1;
  return is_hopper() && is_one_box ? static_cast<int>(std::min<std::int64_t>(tile_rows, operand_rows))
                                   : tile_rows;
}

Form Design::over_output(const Form& form) const { return config.swapped ? transposed(form) : form; }

int Design::tile_depth() const { return config.slabs * kLineBytes / element_bytes; }

int Design::row_run() const {
  constexpr int kRun = 4;
  const bool across = left.form.layout == Layout::column_major && right.form.layout == Layout::column_major;
  return config.engine == Engine::simt && across && fragment_rows % (kRun * 8) == 0 ? kRun : 1;
}

int Design::thread_sums() const { return fragment_rows * fragment_columns / kWarpThreads; }

}  // namespace jitgemm::ops::gemm
