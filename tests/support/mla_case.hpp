// An mla_decode() call on fresh operands, and the fp64 reference that judges it.
#pragma once

#include <optional>
#include <random>
#include <span>
#include <vector>

#include <gtest/gtest.h>

#include <jitgemm/mla.hpp>
#include <jitgemm/plan.hpp>

#include "support/gemm_case.hpp"

namespace jitgemm::testing {

enum class CacheFormat : std::uint8_t { plain, e4m3, packed };

enum class KeyChoice : std::uint8_t {
  pages,          ///< Shuffled. Unused entries of the table are wild.
  shared_pages,   ///< The same, but the second sequence starts with the first one's pages.
  lists,          ///< With repeats and wild entries, and -1 beyond the length.
  counted_lists,  ///< The lengths are given, and entries beyond them name dead slots.
};

/// Which scale lies in device memory. The other is given on the host.
enum class DeviceScale : std::uint8_t { of_cache, of_queries };

struct MlaCase {
  std::vector<int> lengths = {200, 1, 77};
  int queries = 1, heads = 16, kv_heads = 1, latent = 512, rope = 64, page = 64;
  DType dtype = DType::bf16;
  std::optional<DType> out = {};
  CacheFormat format = CacheFormat::plain;
  KeyChoice choice = KeyChoice::pages;
  DeviceScale device_scale = DeviceScale::of_cache;
  bool causal = true, has_sinks = false;
  /// Otherwise every slot that no row sees is NaN.
  bool dead_is_zero = false;
  /// In the first key of the first sequence.
  bool has_nan_key = false;
  int splits = 0;
  /// Of q, the cache and out, and then of all else.
  Storage storage = kRows, other_storage = kRows;
  Options options = {};
  std::uint32_t seed = 1;
};

/// The bytes of a packed key. `features` become the values that those stand for.
std::vector<std::byte> pack_key(std::span<double> features, int latent, bool power_of_two = true);

class MlaTrial {
 public:
  explicit MlaTrial(MlaCase spec);

  [[nodiscard]] MlaDecode operation() const;
  [[nodiscard]] const Options& options() const { return spec_.options; }
  [[nodiscard]] Plan plan() const;
  void run(const Launch& launch = {}) const { mla_decode(operation(), launch, options()); }

  /// None may be longer than it was at first.
  void set_lengths(const std::vector<int>& lengths);
  /// Makes the outputs NaN again.
  void poison() const;
  /// All of `out`, and then all of `lse`.
  [[nodiscard]] std::vector<double> results() const;
  [[nodiscard]] const Tensor& out() const { return out_; }
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  struct RowPlace {
    int sequence, query, head;
  };

  [[nodiscard]] bool has_lists() const { return spec_.choice >= KeyChoice::lists; }
  [[nodiscard]] int width() const { return spec_.latent + spec_.rope; }
  void draw_pages();
  void draw_lists();
  void draw_queries();
  void draw_keys();
  /// The slots that a query sees.
  [[nodiscard]] std::vector<int> slots_of(int sequence, int query) const;
  [[nodiscard]] ::testing::AssertionResult verify_row(RowPlace row, const double* out, double lse) const;

  MlaCase spec_;
  std::mt19937 random_;
  int batch_, table_width_, pages_;
  Tensor q_, cache_, table_, lengths_, out_, lse_, sinks_, device_scale_;
  /// Keys are by slot and KV head, and are not scaled.
  std::vector<double> queries_, keys_, sink_values_;
  std::vector<int> entries_;
};

::testing::AssertionResult is_right(const MlaCase& spec);

}  // namespace jitgemm::testing
