// Products whose rows, or whose depth, fall into groups of sizes that only the device knows.
#pragma once

#include <cstdint>

#include <jitgemm/epilogue.hpp>
#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// What GroupedGemm::groups holds, for G groups.
enum class Grouping : std::uint8_t {
  /// a [M, K] @ b [G, K, N] = out [M, N], with each row's group in groups [M]. Rows come in blocks of
  /// `alignment`, and a block's first row names its group. Rows with any other id, or with one that is out of
  /// range, such as -1, are written as zeros.
  ids,
  /// The same shapes, with the row at which each group ends in groups [G]. A group starts where the one
  /// before it ends, rounded up to `alignment`. With groups [G + 1], the first entry is where the first
  /// group starts. Rows in no group are left untouched.
  offsets,
  /// a [G, M, K] @ b [G, K, N] = out [G, M, N], of which only each matrix's first groups[g] rows are
  /// computed. The rest are left untouched.
  counts,
  /// a [M, K] @ b [K, N] = out [G, M, N], where each group sums over its own part of K, as weight gradients
  /// do. `groups` holds offsets along K, as above.
  depth,
};

/// One product for each group, with everything that Gemm has. Operands that go with b, such as the bias and
/// b_scale, may have a leading axis of size G.
struct GroupedGemm {
  Input a = {};
  Input b = {};
  Output out = {};
  Grouping grouping = Grouping::ids;
  /// A vector of i32. It is read on the device only, and may change between the replays of a graph.
  Input groups = {};
  Epilogue epilogue = {};
  Scale a_scale = {};
  Scale b_scale = {};
  OutputScale out_scale = {};
  /// 0 means 128 for ids, and 1 for offsets. Groups along K with block scales need a multiple of 128, and
  /// there 0 means 128.
  int alignment = 0;
  /// The rows that a typical group has, which steers the choice of a kernel and never the result. 0 assumes
  /// that the groups share all the rows evenly.
  int expected_rows = 0;
};

/// Queues the products on `launch.stream`. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void grouped_gemm(const GroupedGemm& operation, const Launch& launch = {},
                              const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const GroupedGemm& operation, const Options& options = {});

}  // namespace jitgemm
