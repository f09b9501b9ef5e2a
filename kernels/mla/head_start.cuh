// Brings a block's first queries and keys into L2 while the previous kernel ends. See tile/reading.cuh.
#pragma once

#include "mla/key_address.cuh"
#include "ptx/tma.cuh"

namespace jitgemm::kernels {

/// A block of `kThreads` calls it, and each takes whole rows and keys. It is of no use to the Hopper kernel,
/// whose blocks need a whole SM and so start only when the previous kernel has all but ended.
template <class Config, int kThreads>
JITGEMM_DEVICE void prefetch_first_piece(const MlaParams& params) {
  if constexpr (ptx::kCapability >= 90 && Config::kAligned) {
    using Tiles = RowTiles<Config>;
    KeyScheduler<Config, Reading::guessing> scheduler(params);
    Piece piece;
    if (!scheduler.next(piece)) return;

    const std::uint32_t tile = scheduler.first_tile(), thread = ptx::thread_index();
    if (const Row<Config> row = Tiles::row(piece.sequence, tile, thread);
        row.exists && thread < Config::kTileRows) {
      using Query = typename Config::Query;
      ptx::tma_prefetch(row.template in<const Query>(params.q),
                        (Config::kLatent + Config::kRope) * sizeof(Query));
    }

    // Blocks that want the same keys take turns with them.
    constexpr std::uint32_t kSharers = std::min<std::uint32_t>(Config::kTileLanes, Tiles::kPerKvHead);
    const std::uint32_t first = piece.first_block * Config::kBlockKeys;
    // More than can arrive while the wait lasts would hold up the real loads.
    constexpr std::uint32_t kEarlyKeys = 32;
    const std::uint32_t keys = std::min(piece.blocks * Config::kBlockKeys, kEarlyKeys * kSharers);
#pragma unroll 1
    for (std::uint32_t key = thread * kSharers + tile % kSharers; key < keys; key += kThreads * kSharers) {
      const std::uint32_t position = first + key;
      const bool exists = position < piece.length;
      const auto entry =
          ptx::peek_global(entry_of<Config>(params, piece.sequence, entry_for<Config>(position)), exists);
      const KeyAddress<Config> address(params, position, entry, Tiles::kv_head(tile), exists);
      if (address.exists)
        ptx::tma_prefetch(address.features, kStoredKeyBytes<Config> / kChunkBytes * kChunkBytes);
    }
  }
}

}  // namespace jitgemm::kernels
