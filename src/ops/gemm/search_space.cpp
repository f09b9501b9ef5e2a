// The designs that the cost model chooses from. Many more are legal, and can be pinned.
#include <algorithm>
#include <array>

#include "ops/gemm/design.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using Number = std::int16_t;

class Collector {
 public:
  Collector(const GemmProblem& problem, const Hardware& hardware) : problem_(problem), hardware_(hardware) {}

  void add(const Config& config) {
    const Design design(problem_, hardware_, config);
    if (design.why_illegal(problem_, hardware_) == nullptr) designs.push_back(design);
  }

  /// The config as it is, and able to split tiles through the workspace.
  void add_with_sharing(Config config) {
    add(config);
    config.shares_tiles = true;
    add(config);
  }

  std::vector<Design> designs;

 private:
  const GemmProblem& problem_;
  const Hardware& hardware_;
};

/// Small tiles take deeper stages, so that a trip through the barriers always moves a fair number of bytes.
Number deep_slabs(int rows, int columns) { return rows + columns <= 64 ? 4 : rows + columns <= 144 ? 2 : 1; }

void add_hopper_tile(Collector& collector, Config config) {
  const int area = config.tile_rows * config.tile_columns;
  const auto add_multicasts = [&](Config base) {
    if (area < 128 * 64) return;
    base.cluster_rows = 2;
    collector.add(base);
    std::swap(base.cluster_rows, base.cluster_columns);
    collector.add(base);
  };

  Config ping_pong = config;
  ping_pong.teams = 2;
  collector.add(ping_pong);
  add_multicasts(ping_pong);

  config.row_parts = config.tile_rows % 128 == 0 ? 2 : config.tile_rows == 192 ? 3 : 1;
  collector.add_with_sharing(config);
  add_multicasts(config);
  for (const Number splits : std::array<Number, 4>{2, 3, 4, 8}) {
    config.cluster_splits = splits;
    if (config.tile_rows <= 128) collector.add(config);
  }
}

void add_hopper(Collector& collector, const GemmProblem& problem, bool swapped) {
  for (const Number rows : std::array<Number, 7>{8, 16, 32, 64, 128, 192, 256}) {
    for (Number columns = 8; columns <= 256; columns += columns < 64 ? 8 : 16) {
      Config config{.tile_rows = rows, .tile_columns = columns, .engine = Engine::wgmma, .swapped = swapped};
      config.slabs = problem.math == Math::tf32x3 ? 2 : deep_slabs(rows, columns);
      add_hopper_tile(collector, config);
      if (config.slabs > 1 && columns % 32 == 0) {
        config.slabs = 1;
        add_hopper_tile(collector, config);
      }
    }
  }
}

void add_portable(Collector& collector, Engine engine, bool swapped) {
  struct Shape {
    Number rows, columns, row_parts, column_parts, teams, blocks_per_sm;
  };
  constexpr std::array<Shape, 14> kShapes{{{128, 256, 2, 4, 1, 1},
                                           {128, 128, 2, 2, 1, 2},
                                           {128, 128, 2, 4, 1, 1},
                                           {128, 64, 2, 2, 1, 2},
                                           {128, 64, 2, 2, 1, 1},
                                           {64, 128, 2, 2, 1, 2},
                                           {64, 128, 2, 2, 1, 1},
                                           {64, 64, 2, 2, 1, 3},
                                           {64, 64, 2, 2, 1, 2},
                                           {32, 128, 1, 4, 1, 2},
                                           {32, 64, 2, 2, 1, 3},
                                           {16, 64, 1, 4, 1, 3},
                                           {32, 32, 1, 1, 4, 3},
                                           {16, 16, 1, 1, 4, 3}}};
  for (const Shape& shape : kShapes) {
    for (const bool packs : {false, true}) {
      collector.add_with_sharing({.tile_rows = shape.rows,
                                  .tile_columns = shape.columns,
                                  .row_parts = shape.row_parts,
                                  .column_parts = shape.column_parts,
                                  .teams = shape.teams,
                                  .blocks_per_sm = shape.blocks_per_sm,
                                  .engine = engine,
                                  .swapped = swapped,
                                  .packs = packs});
    }
  }
}

}  // namespace

std::vector<Design> search_space(const GemmProblem& problem, const Hardware& hardware) {
  Collector collector(problem, hardware);
  for (const bool swapped : {false, true}) {
    add_hopper(collector, problem, swapped);
  }
  // Engines round differently, so batch invariance allows only one. SIMT is for what tensor cores cannot do.
  for (const Engine engine : {Engine::mma, Engine::simt}) {
    if (!collector.designs.empty() && (problem.batch_invariant || engine == Engine::simt)) break;

    for (const bool swapped : {false, true}) add_portable(collector, engine, swapped);
  }
  return std::move(collector.designs);
}

}  // namespace jitgemm::ops::gemm
