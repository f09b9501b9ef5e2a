#include "ops/gemm/menu.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ops/gemm/cost.hpp"

namespace jitgemm::ops::gemm {
namespace {

using Values = std::vector<std::int32_t>;

/// What matters is the size of a group, from a few tokens for each of many experts to many for each of a few.
std::vector<GemmProblem> sample_groups(const GemmProblem& family) {
  std::vector<GemmProblem> samples;
  GemmProblem sample = family;
  const auto size_or_usual = [](bool is_fixed, std::int32_t size) { return is_fixed ? size : 4096; };
  sample.m = size_or_usual(family.specialize.m, family.m);
  sample.n = size_or_usual(family.specialize.n, family.n);
  sample.k = size_or_usual(family.specialize.k, family.k);
  for (const std::int32_t groups : {8, 64}) {
    for (const std::int32_t rows : {4, 12, 24, 48, 96, 128, 192, 256, 512, 1024, 4096}) {
      sample.batch = sample.a_batch = sample.b_batch = groups;
      sample.expected_rows = rows;
      sample.alignment = 128;
      if (family.groups_depth() && !family.specialize.k) sample.k = rows * groups;
      if (family.groups_rows() && !family.specialize.m) sample.m = rows * groups;
      samples.push_back(sample);
    }
  }
  return samples;
}

/// Sizes that stand for all. Rows come in finer steps when they are the only size left open.
std::vector<GemmProblem> sample_problems(const GemmProblem& family) {
  if (family.is_grouped) return sample_groups(family);
  const Sizes& fixed = family.specialize;
  const int open = int{!fixed.m} + int{!fixed.n} + int{!fixed.k};
  // Some fill their tiles, and some reach just into the next.
  const Values fine{1,   16,  32,  48,  64,   96,   128,  144,  192,  256,  272,
                    384, 512, 576, 768, 1024, 1152, 1536, 2048, 3072, 4096, 8192};
  const Values coarse{16, 64, 200, 512, 4096};
  const auto values = [&](bool is_fixed, std::int32_t size) {
    return is_fixed ? Values{size} : open == 1 ? fine : coarse;
  };

  std::vector<GemmProblem> samples;
  GemmProblem sample = family;
  for (const std::int32_t batch : family.batch > 1 ? Values{8, 256} : Values{1}) {
    sample.batch = sample.a_batch = sample.b_batch = batch;
    for (const std::int32_t m : values(fixed.m, family.m)) {
      for (const std::int32_t n : values(fixed.n, family.n)) {
        for (const std::int32_t k :
             open == 1 || fixed.k ? values(fixed.k, family.k) : Values{64, 256, 4096}) {
          sample.m = m;
          sample.n = n;
          sample.k = k;
          samples.push_back(sample);
        }
      }
    }
  }
  return samples;
}

}  // namespace

std::vector<Design> select_menu(const GemmProblem& problem, const Hardware& hardware,
                                const std::vector<Design>& designs) {
  // Two alignments of a family, with their packing kernels, must stay within 32 kernels.
  constexpr std::size_t kMaxDesigns = 14;
  return select_menu(sample_problems(problem), hardware, designs, kMaxDesigns);
}

std::vector<Design> select_menu(const std::vector<GemmProblem>& samples, const Hardware& hardware,
                                const std::vector<Design>& designs, std::size_t most) {
  // A design must make some sizes this much faster, summed over the samples, to be worth a compile.
  constexpr double kLeastGain = 0.01;
  constexpr double kHopeless = 100;

  // loss[d][s] is design d's time on sample s over the best design's.
  std::vector<std::vector<double>> loss(designs.size(), std::vector<double>(samples.size()));
  for (std::size_t s = 0; s < samples.size(); ++s) {
    double best = std::numeric_limits<double>::max();
    for (std::size_t d = 0; d < designs.size(); ++d) {
      const auto prediction = predict(samples[s], hardware, designs[d]);
      loss[d][s] = prediction ? prediction->estimate.total : std::numeric_limits<double>::max();
      best = std::min(best, loss[d][s]);
    }
    for (auto& row : loss) row[s] = std::min(row[s] / best, kHopeless);
  }

  std::vector<Design> menu;
  std::vector<double> menu_loss(samples.size(), 2 * kHopeless);
  while (menu.size() < most) {
    std::size_t winner = 0;
    double winner_gain = 0;
    for (std::size_t d = 0; d < designs.size(); ++d) {
      // A cluster that splits the depth serves only small problems, so the first design must be of another
      // kind.
      if (menu.empty() && designs[d].config.cluster_splits > 1) continue;
      double gain = 0;
      for (std::size_t s = 0; s < samples.size(); ++s) gain += std::max(menu_loss[s] - loss[d][s], 0.0);
      if (gain > winner_gain) std::tie(winner, winner_gain) = std::pair{d, gain};
    }
    if (winner_gain < kLeastGain) break;
    menu.push_back(designs[winner]);
    for (std::size_t s = 0; s < samples.size(); ++s) menu_loss[s] = std::min(menu_loss[s], loss[winner][s]);
  }
  return menu;
}

}  // namespace jitgemm::ops::gemm
