// Results that must agree bit for bit. The data is normal and the output f32, so any other order of sums
// shows.
#include <random>
#include <span>

#include "operations/contract.hpp"

namespace jitgemm::testing {
namespace {

struct Split {
  const char* name;
  const char* config;
  std::int64_t m, n, k;
  int max_sms = 0;
};

class Reruns : public ::testing::TestWithParam<Split> {};

TEST_P(Reruns, GiveTheSameBits) {
  const auto [name, config, m, n, k, max_sms] = GetParam();
  const std::string_view text = config;
  if (text.starts_with("wgmma") && backend_target().capability() != 90) GTEST_SKIP() << "needs sm_90a";
  const Options options{.max_sms = max_sms, .specialize = Sizes{}, .config = config};
  const GemmTrial trial({.m = m, .n = n, .k = k, .dtype = DType::f16, .out = DType::f32, .options = options},
                        Data::normal);
  ASSERT_EQ(shares_tiles(trial), text.ends_with("share"));
  expect_the_same_bits_each_time(trial);
}

constexpr std::array kSplits{
    Split{"cluster", "wgmma-64x32x1-k4", 50, 32, 8000},
    Split{"split_k", "wgmma-32x32x1-share", 27, 32, 16000},
    Split{"stream_k", "wgmma-128x128x1-p2x1-share", 640, 128, 4000, 4},
    Split{"portable_split_k", "mma-32x32x1-s2-share", 27, 32, 16000},
    Split{"portable_stream_k", "mma-64x64x1-s2-p2x2-share", 320, 64, 4000, 4},
};

INSTANTIATE_TEST_SUITE_P(, Reruns, ::testing::ValuesIn(kSplits),
                         [](const auto& split) { return split.param.name; });

/// Multiplies slices of A that all end with its last row.
class BatchInvariance : public ::testing::TestWithParam<std::pair<DType, Math>> {
 protected:
  static constexpr std::int64_t kAllRows = 1024;

  BatchInvariance() {
    std::mt19937 random(1);
    std::vector<double> normal(100'003);  // Drawing each of 16 million would take most of the test's time.
    std::ranges::generate(normal, [&] { return std::normal_distribution<double>()(random); });
    const auto next = [&, i = std::size_t{0}]() mutable { return normal[i++ % normal.size()]; };
    a_.fill(next);
    b_.fill(next);
  }

  /// The matrices of a batch lie a row apart, so that they cannot be folded into one.
  std::vector<double> product(std::int64_t m, std::int64_t batch = 1, const std::string& config = {}) {
    const Tensor out(DType::f32, {batch, m, n_});
    Options pinning = options;
    pinning.config = config;
    gemm(operation(m, batch, out), {}, pinning);
    return out.read();
  }

  /// The fastest kernel that swaps the operands, or that does not. Nothing, if there is none.
  std::string best_config(bool swapped) {
    const Problem posed = problem(operation(128, 1, Tensor(DType::f32, {1, 128, n_})), options);
    for (const Plan& candidate : candidates(posed, backend_target(), 1000, options.runtime)) {
      if ((candidate.config().find("swap") != std::string::npos) == swapped) return candidate.config();
    }
    return {};
  }

  Options options{.runtime = &shared_runtime(), .batch_invariant = true, .math = GetParam().second};

 private:
  [[nodiscard]] Gemm operation(std::int64_t m, std::int64_t batch, const Tensor& out) const {
    const std::int64_t first_row = kAllRows + 1 - batch * (m + 1);
    const std::byte* first = static_cast<std::byte*>(a_.view().data) + first_row * k_ * size_of(dtype_);
    return {{first, dtype_, {batch, m, k_}, {(m + 1) * k_, k_, 1}}, b_.view(), out.view()};
  }

  DType dtype_ = GetParam().first;
  std::int64_t n_ = on_emulator() ? 40 : 4096, k_ = on_emulator() ? 264 : 4096;
  Tensor a_{dtype_, {kAllRows, k_}}, b_{dtype_, {k_, n_}, kColumns};
};

TEST_P(BatchInvariance, GivesARowTheSameBitsInAnyCompany) {
  const std::vector<double> all = product(kAllRows);
  const auto ends_as_all_does = [&](std::span<const double> rows) {
    return std::ranges::equal(rows, std::span(all).last(rows.size()));
  };
  for (const int m : {1, 2, 17, 33, 128}) EXPECT_TRUE(ends_as_all_does(product(m))) << "M = " << m;
  const std::vector<double> batch = product(17, 3);
  EXPECT_TRUE(ends_as_all_does(std::span(batch).last(batch.size() / 3)));
  for (const bool swapped : {false, true}) {
    const std::string config = best_config(swapped);
    ASSERT_EQ(config.empty(), swapped && options.math == Math::tf32x3 && backend_target().capability() >= 80);
    EXPECT_TRUE(ends_as_all_does(product(128, 1, config))) << config;
  }
}

TEST_P(BatchInvariance, IsNotNeededForTheSameCallToRepeatItsBits) {
  options.batch_invariant = false;
  for (const int m : {1, 2, 17, 33, 128}) {
    const std::vector<double> first = product(m);
    for (int run = 0; run < (on_emulator() ? 1 : 100); ++run) ASSERT_TRUE(product(m) == first) << "M = " << m;
  }
}

std::string name_from_kind(const ::testing::TestParamInfo<BatchInvariance::ParamType>& info) {
  return std::array{"bf16", "f32", "tf32x3"}.at(info.index);
}

INSTANTIATE_TEST_SUITE_P(, BatchInvariance,
                         ::testing::Values(std::pair{DType::bf16, Math::exact},
                                           std::pair{DType::f32, Math::exact},
                                           std::pair{DType::f32, Math::tf32x3}),
                         name_from_kind);

}  // namespace
}  // namespace jitgemm::testing
