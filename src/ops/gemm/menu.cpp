#include "ops/gemm/menu.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "ops/gemm/cost.hpp"

namespace jitgemm::ops::gemm {
namespace {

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

/// For the one size that is left open. Some fill their tiles, and some reach just into the next.
std::vector<GemmProblem> sample_line(const GemmProblem& family) {
  std::vector<GemmProblem> samples;
  GemmProblem sample = family;
  std::int32_t& open = !family.specialize.m ? sample.m : !family.specialize.n ? sample.n : sample.k;
  for (const std::int32_t size : {1,    16,   32,   48,   64,   72,   96,   128,  144,  192,  224,  256,
                                  272,  320,  384,  448,  512,  576,  640,  768,  896,  1024, 1152, 1280,
                                  1536, 1792, 2048, 2304, 2560, 3072, 3584, 4096, 4608, 5632, 6656, 8192}) {
    open = size;
    samples.push_back(sample);
  }
  return samples;
}

/// For several, a grid would be too coarse or too large. Steps of irrational lengths cover all the axes
/// evenly.
std::vector<GemmProblem> sample_space(const GemmProblem& family) {
  constexpr std::size_t kSamples = 200;
  constexpr double kLeastWork = 1e7, kMostWork = 1e12;
  const bool is_batched = family.batch > 1;
  std::vector<GemmProblem> samples;
  GemmProblem sample = family;
  for (int step = 1; samples.size() < kSamples; ++step) {
    const auto between = [&](double lowest, double highest, int prime) {
      const double size = lowest * std::pow(highest / lowest, std::fmod(step * std::sqrt(prime), 1.0));
      // Real sizes are mostly round: powers of two, or halfway or a quarter of the way to the next.
      const std::int32_t unit = std::max(std::bit_floor(static_cast<unsigned>(size)) >> step % 4, 1U);
      return static_cast<std::int32_t>(size) / unit * unit;
    };
    // Many tiny matrices are a workload of their own, which three independent sizes would hardly ever make.
    const bool are_tiny = is_batched && step % 10 == 0;
    const double largest = are_tiny ? 64 : is_batched ? 4096 : 32768;
    const double narrowest = are_tiny ? 16 : is_batched ? 32 : 128;
    if (is_batched) sample.batch = sample.a_batch = sample.b_batch = between(are_tiny ? 512 : 4, 8192, 2);
    if (!family.specialize.m) sample.m = between(is_batched ? 8 : 1, largest, 3);
    if (!family.specialize.n) sample.n = between(narrowest, largest, 5);
    if (!family.specialize.k) sample.k = between(narrowest, largest, 7);
    // Sizes that are compiled in may leave nothing within these bounds.
    const double work = static_cast<double>(sample.batch) * sample.m * sample.n * sample.k;
    if ((work >= kLeastWork && work <= kMostWork) || step > 4 * static_cast<int>(kSamples))
      samples.push_back(sample);
  }
  return samples;
}

/// Sizes that stand for all.
std::vector<GemmProblem> sample_problems(const GemmProblem& family) {
  if (family.is_grouped) return sample_groups(family);
  const Sizes& fixed = family.specialize;
  const int open = int{!fixed.m} + int{!fixed.n} + int{!fixed.k};
  if (family.batch > 1 || open > 1) return sample_space(family);
  return open == 1 ? sample_line(family) : std::vector{family};
}

/// For each sample, the square of a time over the best design's. Squares count a rare large loss for more
/// than many small ones.
using Losses = std::vector<double>;
constexpr double kHopeless = 1e4;

std::vector<Losses> losses_of(const std::vector<GemmProblem>& samples, const Hardware& hardware,
                              const std::vector<Design>& designs) {
  std::vector<Losses> losses(designs.size(), Losses(samples.size()));
  for (std::size_t s = 0; s < samples.size(); ++s) {
    double best = std::numeric_limits<double>::max();
    for (std::size_t d = 0; d < designs.size(); ++d) {
      const auto prediction = predict(samples[s], hardware, designs[d]);
      losses[d][s] = prediction ? prediction->estimate.total : std::numeric_limits<double>::max();
      best = std::min(best, losses[d][s]);
    }
    for (Losses& row : losses) row[s] = std::min(row[s] / best * (row[s] / best), kHopeless);
  }
  return losses;
}

/// The design that would add most to `menu`, if any makes some sizes enough faster to be worth a compile.
std::optional<std::size_t> best_addition(const std::vector<std::size_t>& menu,
                                         const std::vector<Design>& designs,
                                         const std::vector<Losses>& losses) {
  constexpr double kLeastGain = 0.02;
  Losses least(losses.front().size(), 2 * kHopeless);
  for (const std::size_t d : menu) std::ranges::transform(least, losses[d], least.begin(), std::ranges::min);
  // A cluster that splits the depth serves only small problems, so there must be a design of another kind.
  const auto splits = [&](std::size_t d) { return designs[d].config.cluster_splits > 1; };
  const bool may_split = !std::ranges::all_of(menu, splits);
  std::optional<std::size_t> winner;
  double winner_gain = may_split ? kLeastGain : -1;
  for (std::size_t d = 0; d < designs.size(); ++d) {
    if (splits(d) && !may_split) continue;
    double gain = 0;
    for (std::size_t s = 0; s < least.size(); ++s) gain += std::max(least[s] - losses[d][s], 0.0);
    if (gain > winner_gain) std::tie(winner, winner_gain) = std::pair{d, gain};
  }
  return winner;
}

}  // namespace

std::vector<Design> select_menu(const GemmProblem& problem, const Hardware& hardware,
                                const std::vector<Design>& designs) {
  // A range of sizes may reach two alignments, which with their packing kernels must stay within 32 kernels.
  const bool has_one_alignment = problem.specialize.n && problem.specialize.k &&
                                 problem.a.layout == Layout::row_major &&
                                 problem.out.layout == Layout::row_major;
  return select_menu(sample_problems(problem), hardware, designs, has_one_alignment ? 16 : 14);
}

std::vector<Design> select_menu(const std::vector<GemmProblem>& samples, const Hardware& hardware,
                                const std::vector<Design>& designs, std::size_t most) {
  const std::vector<Losses> losses = losses_of(samples, hardware, designs);
  std::vector<std::size_t> menu;
  const auto fill = [&] {
    while (menu.size() < most) {
      const std::optional<std::size_t> addition = best_addition(menu, designs, losses);
      if (!addition) break;
      menu.push_back(*addition);
    }
  };
  fill();
  // The first choices were compromises, which later ones may have made needless. So each is made once more.
  for (std::size_t turns = menu.size(); turns > 0; --turns) {
    menu.erase(menu.begin());
    fill();
  }
  std::vector<Design> chosen;
  chosen.reserve(menu.size());
  for (const std::size_t d : menu) chosen.push_back(designs[d]);
  return chosen;
}

}  // namespace jitgemm::ops::gemm
