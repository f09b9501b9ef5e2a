// The tuning table.
#include <deque>

#include "prewarm/fixture.hpp"

namespace jitgemm::sandbox {
namespace {

class Tuning : public PrewarmTest {
 protected:
  static Problem with_rows(int m) {
    return Problem::parse(fmt::format(R"({{"m": {}, "n": 512, "k": 512}})", m));
  }

  /// A legal plan with a kernel that is on no menu.
  Plan outsider(int m) {
    Runtime runtime(Settings{.cache_dir = scratch / "untuned"});
    const auto menu = resolved(runtime, {ProblemSet(with_rows(m)).widened(1000)});
    for (const Plan& candidate : candidates(with_rows(m), h100, 100, &runtime)) {
      if (!std::ranges::includes(menu, sources_of(candidate))) return candidate;
    }
    throw std::logic_error("every candidate is on the menu");
  }

  /// Plans the winner again under the present settings, which name the table.
  fs::path keep(const Plan& winner) {
    Runtime runtime(settings);
    for (const Plan& same : candidates(winner.problem(), winner.target(), 100, &runtime)) {
      if (same.config() == winner.config()) return keep_winner(same);
    }
    throw std::logic_error("the winner is no candidate");
  }

  std::string chosen(int m, const char* target = "h100") {
    Runtime runtime(settings);
    return plan(with_rows(m), Target::parse(target), &runtime).config();
  }
};

TEST_F(Tuning, AWinnerServesItsOwnProblemAndTargetOnly) {
  const auto others = [&] { return std::pair(chosen(101), chosen(100, "h100-pcie")); };
  const auto before = others();
  const Plan winner = outsider(100);
  EXPECT_EQ(keep(winner), fs::path(settings.cache_dir) / "tuning/v1/sm_90a-132");
  EXPECT_EQ(chosen(100), winner.config());
  EXPECT_EQ(others(), before);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Tuning, TheWritableCacheOverridesAReadOnlyLayer) {
  Runtime untuned(settings);
  const Plan usual = plan(with_rows(100), h100, &untuned);
  const Plan winner = outsider(100);
  keep(winner);
  settings.cache_path = {std::exchange(settings.cache_dir, scratch / "upper")};
  EXPECT_EQ(chosen(100), winner.config());
  keep(usual);
  EXPECT_EQ(chosen(100), usual.config());
}

TEST_F(Tuning, PrewarmTakesInWinnersAloneAndWithinRanges) {
  const Plan winner = outsider(100);
  keep(winner);
  Runtime runtime(settings);
  const auto covers = [&](int max_tokens) {
    return std::ranges::includes(resolved(runtime, ProblemSet(with_rows(1)).widened(max_tokens)),
                                 sources_of(winner));
  };
  EXPECT_EQ(resolved(runtime, {with_rows(100)}), sources_of(winner));
  EXPECT_TRUE(covers(1000));
  EXPECT_FALSE(covers(99));
}

TEST_F(Tuning, ProcessesThatWriteAtOnceLoseNothing) {
  std::vector<Plan> winners;
  for (int m = 100; m < 108; ++m) winners.push_back(outsider(m));
  const Tokens start;
  std::deque<Child> children;
  for (const Plan& winner : winners) {
    children.emplace_back([&] { return start.take(), keep(winner), keep(winners[0]), 0; });
  }
  start.give(children.size());
  for (Child& child : children) EXPECT_EQ(child.wait(), 0);
  for (int m = 100; m < 108; ++m) EXPECT_EQ(chosen(m), winners[m - 100].config());
}

TEST_F(Tuning, DamagedAndIllegalEntriesOnlyWarn) {
  const std::string usual = chosen(101);
  const Plan winner = outsider(100);
  const fs::path folder = keep(winner);
  write_file_atomically(folder / "cut.json", R"({"m": 101, "n")");
  write_file_atomically(folder / "empty.json", "");
  write_file_atomically(folder / "illegal.json",
                        R"({"m": 101, "n": 512, "k": 512, "config": "wgmma-7x7x1"})");
  Runtime runtime(settings);
  EXPECT_EQ(plan(with_rows(101), h100, &runtime).config(), usual);
  EXPECT_EQ(plan(with_rows(100), h100, &runtime).config(), winner.config());
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("ignoring 3"), HasSubstr("cut.json"))));
}

}  // namespace
}  // namespace jitgemm::sandbox
