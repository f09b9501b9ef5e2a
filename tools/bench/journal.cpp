#include "bench/journal.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"

namespace jitgemm::bench {
namespace {

using Json = nlohmann::json;

/// How many times its predicted time a trial may take, beyond the fixed allowance. Timing makes many calls.
constexpr double kSlack = 200;

void put(Json& object, const char* key, std::optional<double> value) {
  if (value) object[key] = *value;
}

std::optional<double> number(const Json& object, const char* key) {
  return object.contains(key) ? std::optional(object.at(key).get<double>()) : std::nullopt;
}

/// What a summary needs of a row that has been printed.
Json outcome_of(const Row& row) {
  Json outcome = {{"failure", row.failure}};
  put(outcome, "us", row.microseconds);
  put(outcome, "cublaslt_us", row.cublaslt_microseconds);
  for (const Trial& trial : row.trials) {
    Json& entry = outcome["trials"][trial.plan.config()] = {{"failure", trial.failure}};
    put(entry, "us", trial.microseconds);
  }
  return outcome;
}

void restore(Row& row, const Json& outcome) {
  if (outcome.is_null()) return;
  row.failure = outcome.value("failure", row.failure);
  row.microseconds = number(outcome, "us");
  row.cublaslt_microseconds = number(outcome, "cublaslt_us");
  const Json trials = outcome.value("trials", Json::object());
  for (Trial& trial : row.trials) {
    const Json entry = trials.value(trial.plan.config(), Json::object());
    trial.failure = entry.value("failure", trial.failure);
    trial.microseconds = number(entry, "us");
  }
}

}  // namespace

Journal::Journal(int file, double patience_seconds)
    : file_(file), patience_seconds_(patience_seconds), state_{{"steps", Json::array()}, {"done", 0}} {
  save();
}

int Journal::supervise(const std::function<int(Journal&)>& work, double patience_seconds) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), &std::fclose);
  if (!file) fail_on_file("create", "a temporary file");
  Journal journal(fileno(file.get()), patience_seconds);
  for (int restarts = 0; restarts <= kMaxRestarts; ++restarts) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);  // Whoever stops the command means to free the GPU.
      return work(journal);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) fail_on_file("start", "a process to measure in");
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal == SIGPIPE || !journal.settle(signal)) {
      if (signal == 0) return WEXITSTATUS(status);
      fail(ErrorCode::driver_failed, "the process that measures was ended by a signal: {}",
           strsignal(signal));
    }
  }
  fail(ErrorCode::driver_failed, "{} kernels faulted or hung, so the rest was not measured; the last: {}",
       kMaxRestarts + 1, journal.state_.value("last_cause", ""));
}

bool Journal::settle(int signal) {
  std::string text(static_cast<std::size_t>(lseek(file_, 0, SEEK_END)), ' ');
  if (pread(file_, text.data(), text.size(), 0) < 0) fail_on_file("read", "a temporary file");
  state_ = Json::parse(text);
  if (!state_.contains("suspect") || (signal == 0 && !state_.contains("cause"))) return false;
  const std::string cause = state_.value(
      "cause", signal == SIGALRM ? "it hung" : fmt::format("it ended the process: {}", strsignal(signal)));
  const std::string suspect = state_["suspect"];
  Json& outcome = state_["steps"][state_["done"].get<std::size_t>()];
  (suspect.empty() ? outcome : outcome["trials"][suspect])["failure"] = cause;
  state_["last_cause"] = cause;
  state_.erase("suspect");
  state_.erase("cause");
  save();
  return true;
}

void Journal::save() {
  const std::string text = state_.dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto size = static_cast<ssize_t>(text.size());
  if (pwrite(file_, text.data(), text.size(), 0) != size || ftruncate(file_, size) != 0)
    fail_on_file("write", "a temporary file");
}

void Journal::step(const std::function<void()>& action) {
  if (next_++ < state_["done"]) return;
  action();
  std::fflush(stdout);
  state_["done"] = next_;
  save();
}

void Journal::step(Row& row, const std::function<void()>& action) {
  const std::size_t index = next_;
  restore(row, state_["steps"][index]);
  step([&] {
    action();
    alarm(0);
    state_.erase("suspect");
    state_["steps"][index] = outcome_of(row);
  });
}

void Journal::watch(const Row& row, const Trial* trial) {
  double microseconds = 0;
  for (const Trial& each : row.trials) {
    if (trial == nullptr || trial == &each) microseconds += each.plan.predicted_microseconds();
  }
  state_["suspect"] = trial == nullptr ? "" : trial->plan.config();
  save();
  // Timing takes longer than a check, since it builds graphs and may load cuBLASLt's kernels.
  constexpr double kTimingPatience = 6;
  const double patience = patience_seconds_ * (trial == nullptr ? kTimingPatience : 1);
  alarm(static_cast<unsigned>(std::ceil(patience + kSlack * microseconds / 1e6)));
}

void Journal::abandon(const std::string& cause) {
  state_.emplace("suspect", "");
  state_["cause"] = cause;
  save();
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace jitgemm::bench
