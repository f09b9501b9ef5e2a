// What the kernels of latent attention are told, and how they lay out shared memory.
#pragma once

#include "params/geometry.cuh"
#include "params/tensor_map.cuh"
#include "params/view.cuh"

namespace jitgemm::kernels {

/// Up to four axes, outermost first. Strides count elements. An absent argument has no data.
struct Strided {
  const void* data;
  std::int64_t strides[4];
};

/// `value`, times what `device` points to if that is not null.
struct Descale {
  float value;
  const float* device;
};

/// The bytes of a key in the packed format: the latent part in e4m3, a float scale for each 128 of it, and
/// the RoPE part in bf16.
struct PackedKey {
  int scales, rope, bytes;

  JITGEMM_HOST_DEVICE constexpr PackedKey(int latent, int rope_width)
      : scales(latent), rope(scales + latent / kScaleBlock * 4), bytes(rope + rope_width * 2) {}
};

/// How the sequences' keys are shared out among `parts` workers. Costs count blocks of keys.
struct KeySchedule {
  std::uint32_t sequences;  ///< Under an index list, each query token is a sequence.
  std::uint32_t capacity;   ///< The keys that a row of the table has room for.
  std::uint32_t parts;
  std::uint32_t splits;          ///< The pieces of each sequence, or 0 to cut wherever balances the parts.
  std::uint32_t sequence_cost;   ///< Of starting and finishing one.
  std::uint32_t splitting_cost;  ///< What cutting any sequence must save to be worth it.
  float piece_cost;              ///< What each piece's partial result adds to the whole call.
};

/// Where a sequence's partial results are: the first in one slot, and piece i in slot `others` + i.
struct alignas(16) Pieces {
  std::uint32_t count, first, others;
};

/// Where results go. A slot holds a float for each value of each of a sequence's rows, and each row's
/// log-sum-exp to base 2.
struct AttentionOutput {
  Strided out;     ///< [batch, query, head, latent]
  Strided lse;     ///< [batch, query, head]
  Strided sinks;   ///< [head]
  Pieces* pieces;  ///< For each sequence. It is null if none can be cut.
  float* slot_values;
  float* slot_lse;
};

struct MlaParams {
  CUtensorMap cache_map;  ///< [page, key, all heads' features]
  Strided q;              ///< [batch, query, head, feature]
  Strided cache;          ///< [page, key, head, feature]
  Strided table;          ///< [batch, query, entry]: pages, or an index list's slots.
  Strided lengths;        ///< [batch]
  AttentionOutput output;
  KeySchedule schedule;
  std::uint32_t pages;
  float scale;
  Descale q_scale, cache_scale;
};

constexpr int kMergeWarps = 8;
/// The columns that a warp of the merge takes with one load.
constexpr int kMergeRunColumns = kWarpThreads * 4;
constexpr int kMergeSharedBytes = kMergeWarps * kWarpThreads * 2 * kChunkBytes;

struct MergeParams {
  AttentionOutput output;
  std::uint32_t sequences;
  Divisor blocks_per_sequence;
};

constexpr int kAppendWarps = 4;

struct AppendParams {
  Strided latent, rope;  ///< [token, head, feature]
  Strided slots;         ///< [token]
  Strided cache;
  std::uint32_t tokens, pages;
  Descale cache_scale;
};

/// A stage holds a block of keys as slabs of 128 bytes of their features, with a swizzled line for each key.
JITGEMM_HOST_DEVICE constexpr int slabs_of(int features, int element_bytes) {
  return (features * element_bytes + kLineBytes - 1) / kLineBytes;
}

/// Offsets from the start of shared memory in the Hopper kernel. First comes the ring of stages, then the
/// slabs of the queries that registers do not hold, 8-bit values transposed, each stage's notes, and the
/// barriers.
struct HopperAttentionLayout {
  static constexpr int kKeys = 64, kSlabBytes = kKeys * kLineBytes, kMostStages = 4;
  /// The notes: a number for each key, two for each row, and a header.
  static constexpr int kPositions = 0, kRescaling = 256, kNormalizing = 512, kHeader = 768, kNoteBytes = 800;

  int slabs, latent_slabs, stage_bytes, query, transposed, notes, barriers, total_bytes;

  JITGEMM_HOST_DEVICE constexpr HopperAttentionLayout(int latent, int rope, int element_bytes, int held_slabs,
                                                      int stages)
      : slabs(slabs_of(latent + rope, element_bytes)),
        latent_slabs(slabs_of(latent, element_bytes)),
        // Once a block is scored, its weights take the place of its RoPE part.
        stage_bytes(std::max(slabs, latent_slabs + 1) * kSlabBytes),
        query(stages * stage_bytes),
        transposed(query + (slabs - held_slabs) * kSlabBytes),
        notes(transposed + (element_bytes == 1 ? latent * kLineBytes : 0)),
        barriers(notes + stages * kNoteBytes),
        total_bytes(barriers + 4 * stages * kBarrierBytes) {}
};

/// The same for the portable kernel: the ring, each warp's partial scores, and each stage's positions.
struct PortableAttentionLayout {
  static constexpr int kKeys = 32, kSlabBytes = kKeys * kLineBytes, kTeamWarps = 4;
  static constexpr int kScoreBytes = kFragmentRows * kKeys * 4, kPositionBytes = kKeys * 4;

  int slabs, stage_bytes, scores, positions, total_bytes;

  JITGEMM_HOST_DEVICE constexpr PortableAttentionLayout(int features, int teams, int stages)
      : slabs(slabs_of(features, 2)),
        stage_bytes(slabs * kSlabBytes),
        scores(stages * stage_bytes),
        positions(scores + teams * kTeamWarps * kScoreBytes),
        total_bytes(positions + stages * kPositionBytes) {}
};

}  // namespace jitgemm::kernels
