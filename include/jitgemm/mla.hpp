// Multi-head latent attention for decoding, over a paged cache.
#pragma once

#include <optional>

#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// out = softmax(scale * q . keys) @ values. A key is a latent part and then a RoPE part, and its value is
/// the latent part alone. The last axis of `out` gives the latent width, and that of `q` the whole.
struct MlaDecode {
  /// [batch, queries, heads, latent + rope], of bf16, f16 or e4m3.
  Input q = {};
  /// [pages, page size, KV heads, key], where a single KV head needs no axis. It has q's type, or is e4m3.
  /// An e4m3 key whose length is latent + latent / 32 + 2 * rope is packed, as in FlashMLA's 656 bytes: the
  /// latent part, an f32 scale for each 128 of it, and the RoPE part in bf16.
  Input cache = {};
  /// [batch, most pages of a sequence], of i32.
  Input page_table = {};
  /// [batch], of i32: each sequence's keys, the queries' own included.
  Input lengths = {};
  /// [batch, queries, heads, latent], of q's type, or bf16 or f16 if that is e4m3.
  Output out = {};
  /// [batch, heads, queries], of f32: the natural log-sum-exp of each row's scores. It is optional.
  Output lse = {};
  /// The default is 1 / sqrt(latent + rope).
  std::optional<float> scale = {};
  /// The queries are the sequence's last tokens, and none sees a later one. Index lists ignore it.
  bool causal = true;
  /// [batch, queries, entries], of i32, in place of `page_table` and `lengths`: the keys that each query
  /// sees, as page * page size + offset. An entry outside the cache, such as -1, is skipped.
  Input indices = {};
  /// [batch], of i32: how many entries of each of a sequence's lists are used. The default is all.
  Input index_counts = {};
  /// [heads], of f32: one more score in each row's softmax, whose value is zero. `lse` leaves it out.
  Input sinks = {};
  /// What the stored values of `q` and of `cache` are multiplied by.
  Scalar q_scale = 1;
  Scalar cache_scale = 1;
  /// Cuts each sequence into this many pieces, or fewer if it is short. With 0 the device cuts so as to keep
  /// the SMs equally busy, or under Options::batch_invariant nowhere.
  int splits = 0;
};

/// Writes tokens' keys into the cache.
struct MlaAppend {
  /// [tokens, KV heads, latent] and [tokens, KV heads, rope], of bf16 or f16. A single KV head needs no axis.
  /// Keys without a RoPE part need no `rope`.
  Input latent = {};
  Input rope = {};
  /// [tokens], of i32: each token's page * page size + offset. One outside the cache, such as -1, is skipped.
  Input slots = {};
  /// As in MlaDecode.
  Output cache = {};
  /// Values are divided by it, if the cache is e4m3 and not packed.
  Scalar cache_scale = 1;
};

/// These queue the work on `launch.stream`. They throw Error, with nothing queued, if the arguments break a
/// rule.
JITGEMM_API void mla_decode(const MlaDecode& operation, const Launch& launch = {},
                            const Options& options = {});
JITGEMM_API void mla_append(const MlaAppend& operation, const Launch& launch = {},
                            const Options& options = {});

/// The problem that a call poses. They check the arguments, read no device memory and need no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const MlaDecode& operation, const Options& options = {});
[[nodiscard]] JITGEMM_API Problem problem(const MlaAppend& operation, const Options& options = {});

}  // namespace jitgemm
