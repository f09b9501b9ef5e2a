// The designs that the cost model chooses from. Many more are legal, and can be pinned.
#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "ops/gemm/design.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using Number = std::int16_t;

class Collector {
 public:
  Collector(const GemmProblem& problem, const Hardware& hardware) : problem_(problem), hardware_(hardware) {}

  void add(const Config& config) {
    const Design design = design_of(config);
    if (design.why_illegal(problem_, hardware_) == nullptr && !copies_experts(design))
      designs.push_back(design);
  }

  [[nodiscard]] Design design_of(const Config& config) const { return {problem_, hardware_, config}; }

  [[nodiscard]] bool is_legal(const Config& config) const {
    return design_of(config).why_illegal(problem_, hardware_) == nullptr;
  }

  /// The config as it is, and able to split tiles through the workspace.
  void add_with_sharing(Config config) {
    add(config);
    config.shares_tiles = true;
    add(config);
  }

  std::vector<Design> designs;

 private:
  /// A copy would take every expert's weights, however few are used. Only a caller who insists on wgmma pays
  /// for that.
  [[nodiscard]] bool copies_experts(const Design& design) const {
    const bool has_experts = problem_.routing.has_table || problem_.routing.picks_experts;
    return has_experts && design.packs_weights() && problem_.engine != Engine::wgmma;
  }

  const GemmProblem& problem_;
  const Hardware& hardware_;
};

/// Small tiles take deeper stages, so that a trip through the barriers always moves a fair number of bytes.
Number deep_slabs(int rows, int columns) { return rows + columns <= 64 ? 4 : rows + columns <= 128 ? 2 : 1; }

/// The tile by itself and, if it is large enough to be bound by loading, in clusters that share either
/// operand.
void add_with_multicast(Collector& collector, Config config) {
  collector.add(config);
  if (config.tile_rows * config.tile_columns < 128 * 64) return;
  config.cluster_rows = 2;
  collector.add(config);
  std::swap(config.cluster_rows, config.cluster_columns);
  collector.add(config);
}

void add_hopper_tile(Collector& collector, const GemmProblem& problem, Config config) {
  const int rows = config.tile_rows;
  const int columns = config.tile_columns;
  Config ping_pong = config;
  ping_pong.teams = 2;
  if (rows <= 128) add_with_multicast(collector, ping_pong);

  config.row_parts = static_cast<Number>(rows == 192 ? 3 : rows >= 128 ? 2 : 1);
  // Where ping-pong fits, cooperating pays only if blocks have one tile each, whose epilogue it halves.
  if (rows >= 128 || problem.routing.overlap == Overlap::never) add_with_multicast(collector, config);

  // A quantised output's tiles are wide, and so few that they must be split whatever their height.
  if (problem.out_scale.present() && rows <= 64) {
    for (const Number splits : std::array<Number, 5>{2, 3, 4, 6, 8}) {
      config.cluster_splits = splits;
      collector.add(config);
    }
    return;
  }

  // Splitting the depth evens out the work by itself, so it needs few widths.
  if (rows < 32 || rows > 128 || columns < 16 || (columns > 64 && columns % 64 != 0 && columns != 144))
    return;
  if (std::has_single_bit(static_cast<unsigned>(columns)) && columns * 2 >= rows && columns <= rows * 2) {
    Config sharing = config;
    sharing.shares_tiles = true;
    collector.add(sharing);
  }
  for (const Number splits : std::array<Number, 4>{2, 3, 4, 8}) {
    config.cluster_splits = splits;
    if (columns % 16 == 0 && columns <= 2 * rows && (rows > 32 || splits % 4 == 0)) collector.add(config);
  }
}

/// Unless `stores_lines`, the kernel's output is transposed and goes out element by element. That suits only
/// a narrow output, or a left that would have to be copied if it were right.
void add_hopper(Collector& collector, const GemmProblem& problem, bool swapped, bool stores_lines) {
  const Design usual = collector.design_of({.swapped = swapped});
  const bool spares_copy = usual.turns_left() && !usual.left.packed;
  struct Heights {
    Number rows, narrowest, widest, widest_transposed;
  };
  constexpr std::array<Heights, 6> kHeights{{{16, 8, 128, 16},
                                             {32, 8, 128, 64},
                                             {64, 8, 256, 128},
                                             {128, 16, 256, 144},
                                             {192, 128, 192, 0},
                                             {256, 128, 192, 0}}};
  for (const auto& [rows, narrowest, widest, widest_transposed] : kHeights) {
    const Number last = !stores_lines && !spares_copy ? widest_transposed
                        : problem.out_scale.present() ? Number{256}
                                                      : widest;
    for (Number columns = narrowest; columns <= last; columns += columns < 64 ? 8 : 16) {
      const bool is_thin = rows <= 32;
      if (columns == 40 || columns == 240 || (is_thin && columns > 64 && columns < 128)) continue;
      Config config{.tile_rows = rows, .tile_columns = columns, .engine = Engine::wgmma, .swapped = swapped};
      config.slabs = problem.math == Math::tf32x3 ? 2
                     : problem.groups_depth()     ? 1
                                                  : deep_slabs(rows, columns);
      add_hopper_tile(collector, problem, config);
      // With two slabs, one's promotion can hide behind the other's wgmmas.
      if (problem.has_block_scales() && config.slabs == 1 && rows <= 128 && columns <= 128) {
        Config deeper = config;
        deeper.slabs = 2;
        add_hopper_tile(collector, problem, deeper);
      }
      // A deep stage is wasted on a shallow problem.
      if (problem.math != Math::tf32x3 && config.slabs > 1 && columns % 32 == 0) {
        config.slabs = 1;
        config.teams = 2;
        collector.add(config);
      }
    }
  }
}

/// With `whole_rows`, each warp holds all the columns of its rows.
void add_portable(Collector& collector, Engine engine, bool swap_to_store_lines, bool whole_rows) {
  struct Shape {
    Number rows, columns, row_parts, column_parts, teams, most_blocks_per_sm;
  };
  constexpr auto kShapes = std::to_array<Shape>({{128, 256, 2, 4, 1, 1},
                                                 {128, 128, 2, 2, 1, 2},
                                                 {128, 128, 2, 4, 1, 1},
                                                 {256, 64, 4, 1, 1, 2},
                                                 {128, 64, 2, 2, 1, 3},
                                                 {64, 128, 2, 2, 1, 3},
                                                 {64, 64, 2, 2, 1, 3},
                                                 {32, 128, 1, 4, 1, 3},
                                                 {32, 64, 1, 2, 1, 6},
                                                 {32, 64, 2, 2, 1, 3},
                                                 {16, 64, 1, 4, 1, 4},
                                                 {32, 32, 1, 1, 4, 3},
                                                 {16, 16, 1, 1, 4, 3}});
  constexpr auto kWholeRowShapes = std::to_array<Shape>({{128, 256, 8, 1, 1, 1},
                                                         {128, 128, 4, 1, 1, 2},
                                                         {64, 256, 4, 1, 1, 1},
                                                         {64, 128, 4, 1, 1, 3},
                                                         {64, 64, 4, 1, 1, 3},
                                                         {32, 64, 2, 1, 1, 6},
                                                         {16, 32, 1, 1, 4, 3}});
  // Multiply-adds are so slow beside loads that two stages will do, and more blocks even out the work.
  constexpr auto kSimtShapes = std::to_array<Shape>(
      {{64, 64, 1, 2, 1, 6}, {32, 128, 1, 4, 1, 4}, {32, 64, 1, 2, 1, 8}, {32, 64, 1, 1, 4, 2}});
  std::vector<Shape> shapes(kShapes.begin(), kShapes.end());
  if (engine == Engine::simt) shapes.insert(shapes.end(), kSimtShapes.begin(), kSimtShapes.end());
  for (const Shape& shape : whole_rows ? std::span<const Shape>(kWholeRowShapes) : shapes) {
    // Tensor cores run dry while a lone block waits at its barrier, which costs more than its larger tile
    // saves.
    if (engine == Engine::mma && shape.columns == 256 && !whole_rows) continue;
    Config config{.tile_rows = shape.rows,
                  .tile_columns = shape.columns,
                  .row_parts = shape.row_parts,
                  .column_parts = shape.column_parts,
                  .teams = shape.teams,
                  .blocks_per_sm = shape.most_blocks_per_sm,
                  .engine = engine,
                  .swapped = swap_to_store_lines};
    // More warps on an SM hide more of each other's stalls than a deeper ring does.
    while (config.blocks_per_sm > 1 && !collector.is_legal(config)) --config.blocks_per_sm;
    collector.add_with_sharing(config);
    config.packs = true;
    collector.add_with_sharing(config);
    if (shape.rows == 64 && shape.columns == 64) {
      // Swapping can also turn the operands' layouts into the ones that the engine reads faster.
      config.packs = false;
      config.swapped = !swap_to_store_lines;
      collector.add(config);
    }
  }
}

}  // namespace

std::vector<Design> search_space(const GemmProblem& problem, const Hardware& hardware) {
  Collector collector(problem, hardware);
  const bool whole_rows = problem.is_dual() || problem.out_scale.present();
  const bool swap_to_store_lines = problem.out.layout == Layout::column_major && !whole_rows;
  add_hopper(collector, problem, swap_to_store_lines, true);
  add_hopper(collector, problem, !swap_to_store_lines, false);
  // Engines round differently, so batch invariance allows only one. Beside wgmma, mma is worth its place only
  // where it saves a copy or packs tiny matrices. SIMT is for what tensor cores cannot do.
  const bool mma_may_win = !problem.batch_invariant && ((problem.batch > 1 && !problem.is_grouped) ||
                                                        !problem.a.aligned || !problem.products[0].b.aligned);
  if (collector.designs.empty() || mma_may_win)
    add_portable(collector, Engine::mma, swap_to_store_lines, whole_rows);
  if (collector.designs.empty()) add_portable(collector, Engine::simt, swap_to_store_lines, whole_rows);
  return std::move(collector.designs);
}

const char* why_nothing_fits(const GemmProblem& problem, const Hardware& hardware) {
  const Engine engine = problem.engine == Engine::automatic ? Engine::simt : problem.engine;
  const int columns = problem.out_scale.present() ? kernels::kScaleBlock : 64;
  const Config plainest{.tile_rows = 64,
                        .tile_columns = static_cast<Number>(columns * problem.present_products().size()),
                        .row_parts = static_cast<Number>(engine == Engine::wgmma ? 1 : 4),
                        .engine = engine};
  const char* rule = Design(problem, hardware, plainest).why_illegal(problem, hardware);
  return rule != nullptr ? rule : "its options exclude one another";
}

}  // namespace jitgemm::ops::gemm
