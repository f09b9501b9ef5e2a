// The choices that make one GEMM kernel differ from another for the same problem.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <jitgemm/options.hpp>

namespace jitgemm::ops::gemm {

/// Rows and columns are the kernel's, which are N and M if the operands are swapped. It has no padding, so
/// that its bytes serve as a key.
struct Config {
  std::int16_t tile_rows = 128, tile_columns = 128;
  std::int16_t slabs = 1;  ///< The depth of a stage, in units of 128 bytes.
  std::int16_t stages = 0;
  /// How a tile is dealt out. For wgmma these are warpgroups, and only along the rows; otherwise they are
  /// warps.
  std::int16_t row_parts = 1, column_parts = 1;
  /// The tiles that a block works on at once: 2 for ping-pong consumers, more to pack tiny matrices.
  std::int16_t teams = 1;
  /// A cluster either shares loads between neighbouring tiles, or splits one tile's depth.
  std::int16_t cluster_rows = 1, cluster_columns = 1, cluster_splits = 1;
  std::int16_t blocks_per_sm = 1;
  Engine engine = Engine::wgmma;
  bool swapped = false;
  bool shares_tiles = false;  ///< Whether it can split depth through the workspace: split-K and stream-K.
  bool packs = false;         ///< Whether it copies awkward operands first although it could read them.

  bool operator==(const Config&) const = default;

  [[nodiscard]] int cluster_size() const { return cluster_rows * cluster_columns * cluster_splits; }

  /// Such as "wgmma-128x256x1-s4-p2x1-c2x1". Tuning tables store these, so a spelling never changes its
  /// meaning.
  [[nodiscard]] std::string to_string() const;
  static Config parse(std::string_view text);
};
static_assert(std::has_unique_object_representations_v<Config>);

std::string_view name_of(Engine engine);

}  // namespace jitgemm::ops::gemm
