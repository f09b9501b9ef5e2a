// A run of the benchmark outlives the kernels that end its process.
#include "bench/journal.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <jitgemm/jitgemm.hpp>

#include "support/command.hpp"

namespace jitgemm::bench {
namespace {

using ::testing::HasSubstr;

class JournalTest : public ::testing::Test {
 protected:
  /// Called in place of running a trial, or with null of timing its row.
  using Stage = std::function<void(Journal&, const Row&, const Trial*)>;

  /// Gives each trial that survives `stage` a time, and logs each row as its trials' fates.
  int run(int row_count, const Stage& stage) {
    const auto work = [&](Journal& journal) -> int {
      const ProblemSet set =
          ProblemSet::parse(fmt::format(R"({{"m": "1..{}", "n": 512, "k": 512}})", row_count));
      std::vector<Row> rows = plan_rows({&set, 1}, Target::parse("h100"), 3);
      journal.step([&] { log("heading\n"); });
      for (Row& row : rows) {
        row.name = std::to_string(&row - rows.data());
        row.trials.erase(row.trials.begin() + 2, row.trials.end());
        journal.step(row, [&] {
          if (row.failure.empty()) measure(journal, row, stage);
          log(fmt::format("{} [{}] [{}] [{}]\n", row.name, row.failure, row.trials[0].failure,
                          row.trials[1].failure));
        });
      }
      std::_Exit(static_cast<int>(std::ranges::count_if(rows, &Row::fastest)));
    };
    return Journal::supervise(work, /*patience_seconds=*/0.5);
  }

  static void measure(Journal& journal, Row& row, const Stage& stage) {
    for (Trial& trial : row.trials) {
      if (!trial.failure.empty()) continue;
      journal.watch(row, &trial);
      stage(journal, row, &trial);
      trial.microseconds = 1;
    }
    journal.watch(row, nullptr);
    stage(journal, row, nullptr);
  }

  void log(const std::string& text) const { std::ofstream(scratch / "log", std::ios::app) << text; }

  sandbox::ScratchFolder scratch;
};

TEST_F(JournalTest, AFaultAHangOrACrashCostsOnlyItsOwnResult) {
  const int timed_rows = run(5, [](Journal& journal, const Row& row, const Trial* trial) {
    if (row.name == "1" && trial == row.trials.data()) journal.abandon("bad address");
    if (row.name == "2" && trial == &row.trials[1]) pause();
    if (row.name == "3" && trial == nullptr) std::raise(SIGKILL);
  });
  EXPECT_EQ(timed_rows, 4);
  EXPECT_EQ(read_file(scratch / "log"),
            "heading\n0 [] [] []\n1 [] [bad address] []\n2 [] [] [it hung]\n"
            "3 [it ended the process: Killed] [] []\n4 [] [] []\n");
}

TEST_F(JournalTest, ARunInWhichEverythingFaultsStops) {
  const auto fault = [](Journal& journal, const Row&, const Trial*) { journal.abandon("bad address"); };
  EXPECT_THAT(sandbox::error_of(ErrorCode::driver_failed, [&] { run(Journal::kMaxRestarts, fault); }),
              HasSubstr("not measured; the last: bad address"));
}

}  // namespace
}  // namespace jitgemm::bench
