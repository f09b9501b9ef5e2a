// The kernels that can serve a family of attention problems.
#pragma once

#include <string>
#include <vector>

#include "ops/mla/problem.hpp"

namespace jitgemm::ops::mla {

/// What can be chosen.
struct Config {
  std::int32_t is_hopper = 0;
  std::int32_t tile_rows = 0, stages = 0;
  std::int32_t held_slabs = 0;  ///< Of the queries, in the scorer's registers.
  std::int32_t staggers = 0;  ///< Whether the second summer lags behind the first; see kernels/mla/ring.cuh.
  std::int32_t cluster = 1;   ///< The tiles of rows that share each load of keys.
  std::int32_t blocks_per_sm = 1;

  [[nodiscard]] std::string to_string() const;
};

/// A config, and all that follows from it.
struct Design {
  Design(const MlaProblem& problem, const Hardware& hardware, const Config& its_config);

  [[nodiscard]] bool is_hopper() const { return config.is_hopper != 0; }

  Config config;
  DType element;  ///< What the tensor cores multiply.
  int block_keys;
  int box_keys = 0;  ///< Of one load of the copy engine, or 0 if threads load.
  int threads, shared_bytes;
  int tiles_per_kv_head, tiles;  ///< Of a sequence's rows.
  /// So many blocks work side by side on the same keys, and `most_parts` such groups fit the GPU.
  int tile_lanes = 1, most_parts = 1;
  /// On Hopper: of a thread in each role, and the columns of one wgmma of the values.
  int producer_registers = 0, scorer_registers = 0, summer_registers = 0, strip_columns = 0;
};

/// The pinned design, or else every legal one. It throws rather than be empty.
std::vector<Design> search_space(const MlaProblem& problem, const Hardware& hardware);

}  // namespace jitgemm::ops::mla
