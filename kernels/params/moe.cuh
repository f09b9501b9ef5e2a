// The arguments of the kernels that surround the two products of fused_moe().
//
// A slot is one of a token's top k choices, and slots are numbered token by token. A live slot names a local
// expert, and has a row in each product: its place in the order of experts, or its own number if nothing is
// sorted.
#pragma once

#include "params/experts.cuh"
#include "params/geometry.cuh"
#include "params/groups.cuh"
#include "params/quantize.cuh"

namespace jitgemm::kernels {

/// The neighbouring values of a row that a thread takes together. Rows in the workspace are whole runs.
constexpr int kRunSize = 8;

constexpr std::int32_t kNoRow = -1;

struct Slots {
  ExpertChoice choice;
  std::int32_t* rows;  ///< Each slot's, or kNoRow. Only the sort writes it, and without one it is null.
  std::uint32_t count;
  Divisor top_k;
};

/// Values that lie one after the other in each row.
struct Rows {
  void* data;
  std::int64_t pitch;  ///< In elements.
};

constexpr int kPrepareThreads = 512;
constexpr int kPrepareLoads = 4;  ///< Of each thread that quantises tokens.

/// The sort's first jobs each write one product's table of groups.
constexpr int kGroupTables = 2;

/// Where things lie in the sort's shared memory. Dead slots count as those of one more expert.
struct SortShared {
  static constexpr int kCounts = kPrepareThreads / kWarpThreads * sizeof(std::uint32_t);

  JITGEMM_HOST_DEVICE static constexpr std::int64_t bytes(std::int64_t experts) {
    return kCounts + 2 * (experts + 1) * static_cast<int>(sizeof(std::uint32_t));
  }
};

struct SortParams {
  Slots slots;
  View weights;       ///< The router's, [tokens, top k].
  Rows token_scales;  ///< A column of floats, which go to `row_scales`; or null.
  std::int32_t* row_tokens;
  float *row_weights, *row_scales;
  std::uint32_t slots_per_job;
  bool has_packed_ids;  ///< Whether a slot's number leads straight to its id.
  GroupTableParams tables[kGroupTables];
};

/// Jobs that depend on nothing but the caller's arguments share a launch. They are numbered in this order.
struct PrepareParams {
  std::uint32_t sort_jobs, quantize_jobs, clear_jobs;
  SortParams sort;
  QuantizeParams quantize;
  Rows cleared;  ///< A job zeroes one row.
  std::uint32_t cleared_columns;
};

/// What a job of the row quantiser reads, and where it writes.
enum class RowJob : std::uint8_t {
  token,     ///< A token, to a row with its number. Its scale goes to the rows of all its slots.
  slot,      ///< A slot's token times its expert's factors, to the slot's row.
  in_place,  ///< A slot's row, to the first half of itself.
};

constexpr int kRowQuantizerRuns = 4;  ///< That each thread holds.

struct RowQuantizerParams {
  Slots slots;
  std::uint32_t jobs, columns;
  Rows in, out;
  View factors;              ///< batch_strides[0] leads from one expert's to the next.
  bool has_aligned_factors;  ///< Whether each expert's are whole runs that start on a multiple of 16 bytes.
  float* scales;             ///< One for each row, and then for each row again if there is a next block.
  std::int64_t scale_pitch;
  float floor;
};

constexpr int kCombineThreads = 128;

/// How a thread of the combine keeps about eight loads in flight, if each token has `terms` rows.
struct CombineShape {
  int terms_at_once, runs;

  JITGEMM_HOST_DEVICE static constexpr CombineShape of(int terms) {
    constexpr int kLoads = 8, kMostRuns = 4;
    return {std::min(terms, kLoads), std::min(kLoads / std::min(terms, kLoads), kMostRuns)};
  }
  [[nodiscard]] JITGEMM_HOST_DEVICE constexpr int columns() const {
    return runs * kCombineThreads * kRunSize;
  }
};

struct CombineParams {
  Slots slots;
  Rows in, out;
  std::uint32_t tokens, columns;
  Divisor blocks_per_token;  ///< It divides the number of blocks.
};

}  // namespace jitgemm::kernels
