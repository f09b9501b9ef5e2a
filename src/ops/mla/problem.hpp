// What selects the kernels of an mla_decode() call.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>

#include "ops/mla/keys.hpp"
#include "ops/pinned_config.hpp"

namespace jitgemm::ops::mla {

/// How the arguments lie in memory, from the most demanding kernel's needs to none.
enum class Access : std::uint8_t {
  nested,   ///< Aligned, and each of the cache's axes lies within the one before, as the copy engine needs.
  aligned,  ///< The last axes of q, the cache and out are contiguous, and start on multiples of 16 bytes.
  strided,
};

void check_query_type(DType dtype);

/// A value with no padding and no pointer, so that its bytes serve as a key. All but the first two sizes are
/// compiled in.
struct MlaProblem {
  std::int32_t batch = 1;
  /// The keys that a row of the page table has room for, or the entries of an index list.
  std::int32_t length = 0;
  std::int32_t queries = 1, heads = 1;
  KeyFormat keys = {};
  std::int32_t splits = 0, max_sms = 0;
  DType dtype = DType::bf16, out = DType::bf16;
  Access access = Access::nested;
  Engine engine = Engine::automatic;
  bool causal = true, sparse = false, batch_invariant = false, dependent_launch = true;
  bool varied = false;  ///< For the benchmark: lengths scatter around `length`.
  PinnedConfig<31> config = {};

  /// Every problem passes through it before it is planned.
  void check_and_normalize();
  void take_options_from(const MlaProblem& other);

  [[nodiscard]] bool is_empty() const { return batch == 0 || queries == 0 || heads == 0; }
  [[nodiscard]] DType stored_type() const { return keys.stored_type(dtype); }
  /// Under an index list each query is a sequence, with rows of its own.
  [[nodiscard]] std::int64_t sequences() const { return std::int64_t{batch} * (sparse ? queries : 1); }
  [[nodiscard]] std::int64_t sequence_rows() const { return std::int64_t{heads} * (sparse ? 1 : queries); }
  /// The longest that a sequence can be.
  [[nodiscard]] std::int64_t capacity() const;
  /// The pieces of every sequence, or 0 if the device decides.
  [[nodiscard]] std::int32_t fixed_splits() const { return splits == 0 && batch_invariant ? 1 : splits; }

  /// The same without what its kernels do not depend on.
  [[nodiscard]] MlaProblem family() const;
  [[nodiscard]] std::string to_json() const;
  /// q, cache, page_table and lengths or indices and index_counts, out and lse.
  [[nodiscard]] std::vector<Operand> operands() const;

  bool operator==(const MlaProblem&) const = default;
};

}  // namespace jitgemm::ops::mla
