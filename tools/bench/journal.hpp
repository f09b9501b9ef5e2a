// Lets a run go on after a kernel has faulted or hung, when CUDA will do nothing more in that process.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include <nlohmann/json.hpp>

#include "bench/row.hpp"

namespace jitgemm::bench {

/// A record of a run's steps, which a fresh process replays to reach the place where the last one ended.
class Journal {
 public:
  /// Each new process costs about a second, so a run in which everything faults had better stop.
  static constexpr int kMaxRestarts = 12;
  static constexpr double kPatienceSeconds = 10;

  /// Runs `work` in a child process, and again in another whenever one ends in the middle of a row. `work`
  /// must take the same steps each time, and this process must not have used CUDA. Returns or throws, in the
  /// child as well, whatever `work` does.
  static int supervise(const std::function<int(Journal&)>& work, double patience_seconds = kPatienceSeconds);

  /// Runs `action`, unless an earlier process has.
  void step(const std::function<void()>& action);
  /// The same for an action that measures a row. The row is first told what earlier processes learnt of it.
  void step(Row& row, const std::function<void()>& action);

  /// Names the trial that is to blame if the process ends from now on, or with null the whole row. It ends
  /// the process if that takes far longer than predicted.
  void watch(const Row& row, const Trial* trial);
  /// Ends the process.
  [[noreturn]] void abandon(const std::string& cause);

 private:
  Journal(int file, double patience_seconds);

  /// Turns the blame for the last process's end into a failure. False if it ended outside any row.
  bool settle(int signal);
  void save();

  int file_;
  double patience_seconds_;
  /// "steps" holds what is known of each, "done" counts those that are complete, and "suspect" is the config
  /// of the trial that is running, or empty for the row.
  nlohmann::json state_;
  std::size_t next_ = 0;
};

}  // namespace jitgemm::bench
