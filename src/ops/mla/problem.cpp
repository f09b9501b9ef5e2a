#include "ops/mla/problem.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/checks.hpp"
#include "ops/single_kernel.hpp"

namespace jitgemm::ops::mla {
namespace {

bool is_16_bits(DType dtype) { return dtype == DType::bf16 || dtype == DType::f16; }

void check_types(const MlaProblem& problem) {
  const DType q = problem.dtype;
  check_query_type(q);
  if (q == DType::e4m3 ? !is_16_bits(problem.out) : problem.out != q) {
    refuse("out is {}, but with a q of {} it must be {}", name_of(problem.out), name_of(q),
           q == DType::e4m3 ? "bf16 or f16" : "the same");
  }
  if (problem.keys.kind == CacheKind::packed && q != DType::bf16)
    refuse("q is {}, but with a packed cache it must be bf16", name_of(q));
  if (problem.keys.kind == CacheKind::e4m3 && q == DType::f16)
    refuse("q is f16, but with an e4m3 cache it must be bf16 or e4m3");
}

/// Spreads an operand's elements out, so that it has that alignment or order of axes and no better.
void lay_out(Operand& operand, const Dims& strides) {
  operand.strides = strides;
  if (operand.bytes == 0) return;
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) last += (operand.shape[axis] - 1) * strides[axis];
  operand.bytes = static_cast<std::size_t>(last + 1) * size_of(operand.dtype);
}

}  // namespace

void check_query_type(DType dtype) {
  if (!is_16_bits(dtype) && dtype != DType::e4m3)
    refuse("q is {}, but must be bf16, f16 or e4m3", name_of(dtype));
}

void MlaProblem::check_and_normalize() {
  // Few enough that rows, costs and slots all count in 32 bits.
  constexpr std::int64_t kMostRows = 1 << 20, kMostKeys = std::int64_t{1} << 35, kMostSplits = 1024;
  constexpr std::int64_t kLongest = std::int64_t{1} << 30, kMostSequences = 1 << 20;
  if (dtype == DType::e4m3 && keys.kind == CacheKind::plain) keys.kind = CacheKind::e4m3;
  keys.check();
  check_types(*this);
  check_enum("Engine", engine, Engine::simt);
  if (engine == Engine::simt) refuse("engine is simt, but attention has only wgmma and mma");
  if (heads % keys.kv_heads != 0)
    refuse("there are {} heads, but they must be a multiple of the {} KV heads", heads, keys.kv_heads);
  if (splits < 0 || splits > kMostSplits)
    refuse("splits is {}, but must be from 1 to {}, or 0 to leave it to the device", splits, kMostSplits);
  check_max_sms(max_sms);
  if (sequence_rows() > kMostRows || sequences() > kMostSequences)
    refuse("a batch of {} with {} queries and {} heads is more than one launch can take; split the call",
           batch, queries, heads);
  if (capacity() > kLongest || sequences() * capacity() > kMostKeys) {
    refuse(
        "{} sequences with room for {} keys each are more than one launch can take; narrow the table, or "
        "split the call",
        sequences(), capacity());
  }
  if (sparse || queries == 1) causal = true;
  if (!keys.can_be_aligned()) access = Access::strided;
}

void MlaProblem::take_options_from(const MlaProblem& other) {
  max_sms = other.max_sms;
  engine = other.engine;
  batch_invariant = other.batch_invariant;
  dependent_launch = other.dependent_launch;
  config = other.config;
}

std::int64_t MlaProblem::capacity() const {
  constexpr std::int64_t kLongestPercent = 190;
  return varied ? length * kLongestPercent / 100 : length;
}

MlaProblem MlaProblem::family() const {
  MlaProblem family = *this;
  family.batch = family.length = 1;
  family.varied = false;
  return family;
}

std::vector<Operand> MlaProblem::operands() const {
  // An index list picks a few of a sequence's keys.
  constexpr std::int64_t kKeysPerEntry = 4;
  const std::int64_t pages = ceil_div(capacity() * (sparse ? kKeysPerEntry : 1), keys.page);
  const std::int64_t key = keys.stored_width();
  std::vector<Operand> list{
      packed_operand("q", dtype, {batch, queries, heads, keys.width()}),
      packed_operand("cache", stored_type(), {batch * pages, keys.page, keys.kv_heads, key}),
      sparse ? packed_operand("indices", DType::i32, {batch, queries, capacity()})
             : packed_operand("page_table", DType::i32, {batch, pages}),
      packed_operand(sparse ? "index_counts" : "lengths", DType::i32, {batch}),
      packed_operand("out", out, {batch, queries, heads, keys.latent}, true),
      packed_operand("lse", DType::f32, {batch, heads, queries}, true)};
  const std::int64_t pitch = access == Access::strided ? key + 1 : round_up(key, kernels::kChunkBytes);
  const std::int64_t page = pitch * keys.page * keys.kv_heads;
  lay_out(list[1], access == Access::aligned ? Dims{page, pitch, pitch * keys.page, 1}
                                             : Dims{page, pitch * keys.kv_heads, pitch, 1});
  return list;
}

}  // namespace jitgemm::ops::mla
