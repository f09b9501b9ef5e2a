#include "ops/gemm/design.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/math.hpp"
#include "ops/gemm/registers.hpp"
#include "ops/gemm/sequence.hpp"
#include "params/gemm.cuh"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::HopperLayout, kernels::PortableLayout, kernels::slab_bytes;
using kernels::kFragmentRows, kernels::kLineBytes;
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

/// Whether a kernel can read an operand that is contiguous along its rows.
bool can_transpose_side(const Design& design, bool is_left) {
  if (is_left ? design.groups_rows : design.groups_columns) return false;  // Its tiles may start at any row.
  // Tensor cores transpose only 16-bit types as they read shared memory. Plain loads manage fp32 too.
  const bool has_plain_loads = !design.is_hopper() || (is_left && !design.splits_inputs);
  return design.element_bytes == 2 || (design.element_bytes == 4 && has_plain_loads);
}

Side make_side(const Form& source, int rows, int sharing_blocks, const Design& design, bool is_left) {
  const Config& config = design.config;
  const int bytes = design.element_bytes;
  const bool can_transpose = can_transpose_side(design, is_left);
  const bool keeps_columns = source.layout == Layout::column_major && can_transpose;
  // What a copy would be: SIMT is fastest across the depth, and tensor cores do not mind.
  const Layout best = keeps_columns || (config.engine == Engine::simt && can_transpose) ? Layout::column_major
                                                                                        : Layout::row_major;
  const bool is_best =
      source.layout == Layout::permuted || (source.aligned && source.layout == best && !design.splits_inputs);

  Side side;
  side.source = side.form = source;
  side.packed = !is_best && (design.is_hopper() || config.packs);
  side.sharing_blocks = sharing_blocks;
  if (side.packed) {
    side.form = {source.dtype, best, true};
  } else if (source.layout == Layout::column_major && !keeps_columns) {
    side.form = {source.dtype, Layout::strided};
  }
  side.slab_bytes = slab_bytes(rows, side.form.layout != Layout::column_major, bytes);
  return side;
}

Side make_second_side(const Form& source, const Design& design) {
  Side side = design.right;
  const Form& form = side.form;
  side.source = source;
  side.packed = design.splits_inputs || (form.layout != Layout::strided &&
                                         (source.layout != form.layout || (form.aligned && !source.aligned)));
  return side;
}

/// A staged scale stands for several rows only where that spares a warp some loads: for left a whole block of
/// its rows, and for right at least a cell's columns.
void add_block_scales(Design& design, const GemmProblem& problem) {
  const Config& config = design.config;
  const auto blocks_of = [](const Form& form) { return form.layout == Layout::blocks ? form : Form{}; };
  const Form a = blocks_of(problem.a_scale);
  const Form b = blocks_of(problem.products[0].b_scale);
  Side& left = design.left;
  Side& right = design.right;
  left.scales = config.swapped ? b : a;
  right.scales = config.swapped ? a : b;
  design.second_right.scales = blocks_of(problem.products[1].b_scale);
  if (left.scales.present()) {
    const bool has_runs =
        std::gcd(config.tile_rows, left.scales.block) >= kFragmentRows && !design.groups_rows;
    left.scale_run = has_runs ? kFragmentRows : 1;
  }
  if (right.scales.present()) {
    const int run = std::gcd(std::min(design.out_columns(), design.fragment_columns), right.scales.block);
    right.scale_run = run >= 8 && !design.groups_columns ? run : 1;
  }
  design.slab_scale_bytes =
      kernels::scale_bytes(std::max<int>(config.tile_rows, kWgmmaRows), left.scale_run) +
      kernels::scale_bytes(config.tile_columns, right.scale_run);
}

int shared_bytes_with(const Design& design, int stages, int staging_buffers) {
  const Config& config = design.config;
  const int buffers = design.warps_per_tile * config.teams * staging_buffers;
  if (!design.is_hopper()) {
    return PortableLayout(design.stage_bytes, design.slab_scale_bytes, config.teams, stages, buffers)
        .total_bytes;
  }
  return HopperLayout(design.left.slab_bytes, design.right.slab_bytes, design.slab_scale_bytes, config.slabs,
                      stages, buffers)
      .total_bytes;
}

/// Stages come first, but leave room for the fewest staging buffers that keep stores flowing. What remains
/// goes to more buffers.
void divide_shared_memory(Design& design, const Hardware& hardware, const Routing& routing) {
  Config& config = design.config;
  const int limit = hardware.shared_bytes_per_block(config.blocks_per_sm);
  const int line_bytes = design.fragment_columns / design.products * design.out_bytes;
  const bool can_stage = design.out.layout == Layout::row_major && config.tile_rows % kFragmentRows == 0 &&
                         design.row_run() == 1;
  const int strips = can_stage ? design.fragment_rows / kFragmentRows * (line_bytes / kLineBytes) : 0;
  const bool asynchronous = design.is_hopper() && design.out.aligned && !design.adds;
  // kernels/epilogue/shifting_store.cuh needs two buffers. Narrower types take too long to stage for it.
  const int for_threads = strips == 0 ? 0 : design.out.aligned || design.adds || design.out_bytes < 4 ? 1 : 2;

  if (config.stages == 0) {
    const int fewest = asynchronous         ? std::min(strips, 2)
                       : design.is_hopper() ? for_threads
                                            : std::min(strips, 1);
    const int most = design.is_hopper() ? kMaxStages : hardware.has_async_copy() ? 4 : 2;
    int stages = std::clamp(limit / design.stage_bytes, 2, most);
    while (stages > 2 && shared_bytes_with(design, stages, fewest) > limit) --stages;
    config.stages = static_cast<std::int16_t>(stages);
  }
  const bool defers = !design.is_hopper() && wants_deferred_stores(routing);
  int buffers = asynchronous || defers ? std::min(strips, 8) : for_threads;
  while (buffers > 0 && shared_bytes_with(design, config.stages, buffers) > limit) --buffers;
  design.staging_buffers = buffers;
  design.defers_stores = defers && buffers > 0;
  design.shared_bytes = shared_bytes_with(design, config.stages, buffers);
}

/// The rules that dual and grouped products and a quantised output add.
const char* why_illegal_for_operation(const Design& design, const GemmProblem& problem) {
  const Config& config = design.config;
  if (problem.is_dual()) {
    if (config.swapped || config.column_parts > 1)
      return "a warp of a dual GEMM holds the columns of both products";
    const int step = design.right.form.layout == Layout::column_major ? kLineBytes / design.element_bytes
                     : design.is_hopper()                             ? 8 * config.cluster_rows
                                          : std::max(16, 4 * design.warps_per_tile);
    if (config.tile_columns % (2 * step) != 0)
      return "each product's half of the tile must be loadable by itself";
  }
  if (problem.out_scale.present() &&
      (config.swapped || design.fragment_columns % (design.products * kernels::kScaleBlock) != 0))
    return "a warp that quantises the output holds whole blocks of 128 of its columns";
  if (problem.is_grouped && (config.shares_tiles || config.cluster_splits > 1))
    return "groups do not split the depth";
  if (problem.groups_depth() && config.slabs > 1 && !design.splits_inputs)
    return "a stage of a grouped depth is one slab";
  return nullptr;
}

const char* why_illegal_for_routing(const Design& design, const Routing& routing) {
  const Config& config = design.config;
  if (routing.adds && config.swapped) return "atomics add along the output's rows";
  if (routing.picks_experts && config.shares_tiles) return "slots that may be empty share no tiles";
  if (!design.is_hopper()) return nullptr;
  if (routing.sequence[0] != kEndOfSequence) return "a schedule is for the portable main loop";
  if (routing.overlap != Overlap::automatic && (routing.overlap == Overlap::always) != (config.teams > 1))
    return "only ping-pong consumers interleave";
  constexpr int kLinesPerPass = kWarpgroupThreads * kernels::kChunkBytes / kLineBytes;
  for (const auto& [side, rows] :
       {std::pair<const Side*, int>{&design.left, config.tile_rows}, {&design.right, design.out_columns()}}) {
    if (side->needs_threads() && (side->sharing_blocks > 1 || rows % kLinesPerPass != 0))
      return "threads load a gathered or permuted operand 16 rows at a time, for their own block";
    if (side->form.layout == Layout::permuted && rows % side->form.block != 0 && side->form.block % rows != 0)
      return "a tile holds whole sets of permuted rows";
  }
  return nullptr;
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
    if (input != DType::f16 && hardware.capability < (design.element_bytes == 1 ? 75 : 80)) {
      return "this GPU's tensor cores do not take that type";
    }
  }
  if (config.cluster_size() > 1) return "only wgmma kernels have clusters";
  if (config.packs && !design.packs_any()) return "there is nothing to pack";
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
      products(static_cast<int>(problem.present_products().size())),
      groups_rows(problem.groups_rows() && !config.swapped),
      groups_columns(problem.groups_rows() && config.swapped),
      adds(problem.routing.adds),
      out(over_output(problem.out)),
      element_bytes(static_cast<int>(size_of(problem.a.dtype))),
      out_bytes(static_cast<int>(size_of(problem.out.dtype))),
      splits_inputs(is_hopper() && problem.math == Math::tf32x3) {
  const Form b = transposed(problem.products[0].b);
  left = make_side(config.swapped ? b : problem.a, config.tile_rows, config.cluster_columns, *this,
                   /*is_left=*/true);
  right = make_side(config.swapped ? problem.a : b, config.tile_columns, config.cluster_rows, *this,
                    /*is_left=*/false);
  (config.swapped ? right : left).gathered_rows = problem.routing.gathered_rows;
  if (problem.is_dual()) second_right = make_second_side(transposed(problem.products[1].b), *this);
  loads_through_registers = !hardware.has_async_copy() || !left.form.aligned || !right.form.aligned;
  assembler_widens =
      config.engine == Engine::mma && is_fp8(problem.a.dtype) && hardware.capability / 10 == 10;
  stage_bytes = config.slabs * (left.slab_bytes + right.slab_bytes);
  fragment_columns = config.tile_columns / config.column_parts;
  if (is_hopper()) {
    warps_per_tile = config.row_parts * kWarpgroupWarps;
    fragment_rows = ceil_div(config.tile_rows / config.row_parts, kWgmmaRows) * kFragmentRows;
    threads = kWarpgroupThreads + config.teams * warps_per_tile * kWarpThreads;
    const auto stops_at_edge = [](const Side& side, int sources, bool is_grouped) {
      return !side.needs_threads() &&
             kernels::stops_at_edge(side.form.layout == Layout::row_major, sources, is_grouped);
    };
    left.stops_at_edge = stops_at_edge(left, 1, groups_rows);
    right.stops_at_edge = stops_at_edge(right, products, groups_columns);
  } else {
    warps_per_tile = config.row_parts * config.column_parts;
    fragment_rows = config.tile_rows / config.row_parts;
    threads = config.teams * warps_per_tile * kWarpThreads;
    for (Side* side : {&left, &right})
      side->stored_by_threads = !hardware.has_async_copy() || (!side->form.aligned && element_bytes != 4);
  }
  add_block_scales(*this, problem);
  divide_shared_memory(*this, hardware, problem.routing);
  divide_registers(*this, problem);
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
  if (const char* rule = why_illegal_for_operation(*this, problem)) return rule;
  if (const char* rule = why_illegal_for_routing(*this, problem.routing)) return rule;
  if (shared_bytes > hardware.shared_bytes_per_block(config.blocks_per_sm))
    return "it needs too much shared memory";
  if (!fits_registers(*this, problem)) return "it needs too many registers";
  return nullptr;
}

Extents Design::extents_of(const GemmProblem& problem) const {
  const std::int64_t depth =
      splits_inputs ? 2 * round_up(std::int64_t{problem.k}, kLineBytes / 4) : problem.k;
  if (config.swapped) return {problem.n, problem.m, depth, problem.batch, problem.b_batch, problem.a_batch};
  return {problem.m, problem.n, depth, problem.batch, problem.a_batch, problem.b_batch};
}

int Design::loaded_rows(const Side& side, std::int64_t operand_rows) const {
  const int tile_rows = side.slab_bytes / kLineBytes / (&side == &left ? 1 : products);
  const bool is_one_box =
      side.form.layout == Layout::row_major && side.sharing_blocks == 1 && !side.needs_threads();
  return side.stops_at_edge || (is_hopper() && is_one_box)
             ? static_cast<int>(std::min<std::int64_t>(tile_rows, operand_rows))
             : tile_rows;
}

Form Design::over_output(const Form& form) const {
  Form turned = config.swapped ? transposed(form) : form;
  turned.aligned &= turned.layout == Layout::column_major ? !groups_rows : !groups_columns;
  return turned;
}

int Design::tile_depth() const { return config.slabs * kLineBytes / element_bytes; }

int Design::row_run() const {
  constexpr int kRun = 4;
  const bool across = left.form.layout == Layout::column_major && right.form.layout == Layout::column_major;
  return config.engine == Engine::simt && across && fragment_rows % (kRun * 8) == 0 ? kRun : 1;
}

int Design::thread_sums() const { return fragment_rows * fragment_columns / kWarpThreads; }

}  // namespace jitgemm::ops::gemm
