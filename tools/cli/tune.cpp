// jitgemm tune: times the cost model's best candidates, and keeps each problem's winner.
#include <cstdio>

#include <fmt/core.h>

#include <jitgemm/runtime.hpp>
#include <jitgemm/tuning.hpp>

#include "bench/report.hpp"
#include "measuring.hpp"

namespace jitgemm::cli {
namespace {

constexpr int kDefaultCandidates = 8;
/// Times repeat only this closely, so a smaller lead does not unseat the present choice.
constexpr double kLeastLead = 1.01;

/// The plan to keep, unless the problem already gets its kernel.
std::optional<Plan> winner_of(const bench::Row& row) {
  const bench::Trial* best = row.fastest();
  if (best == nullptr) return std::nullopt;
  const std::optional<double> first = row.trials.front().microseconds;
  if (first && *first <= kLeastLead * best->microseconds.value_or(0)) best = row.trials.data();
  if (best->plan.config() == plan(row.problem).config()) return std::nullopt;
  return bench::plan_as_given(row, *best);
}

int measure(const Arguments& arguments, const std::vector<Suite>& all, bench::Journal& journal) {
  const int candidates = arguments.integer("--candidates").value_or(kDefaultCandidates);
  const bool json = arguments.has("--json");
  std::FILE* table = json ? stderr : stdout;

  const bench::Gpu gpu(Runtime::global().settings());
  gpu.refuse_emulator();
  bench::Bench bench(gpu, nullptr, {.headline = std::nullopt, .candidates = bench::kFullEffort});
  const bench::Report report(gpu.name(), false);
  auto rows = prepare_rows(all, candidates);

  int status = kDone;
  std::string path;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const bool succeeded = measure_rows(gpu, bench, journal, rows[index], [&](const bench::Row& row) {
      const std::optional<Plan> winner = winner_of(row);
      if (winner) path = keep_winner(*winner);
      const std::string kept = winner ? winner->config() : "";
      fmt::print(table, "{}: {}\n", bench::label_of(row), kept.empty() ? "no change" : "kept " + kept);
      if (!row.failure.empty()) fmt::print(table, "    FAILED: {}\n", row.failure);
      fmt::print(table, "{}", bench::candidate_lines(row));
      if (json) fmt::print("{}", report.json(all[index].path, row, kept));
    });
    if (!succeeded) status = kFailed;
  }
  if (!path.empty()) fmt::print(table, "The winners are in {}\n", path);
  return status;
}

int run(const Arguments& arguments) {
  const std::vector<Suite> all = suites(arguments);
  return bench::Journal::supervise([&](bench::Journal& journal) { return measure(arguments, all, journal); });
}

}  // namespace

Command tune_command() {
  return {.name = "tune",
          .help = "Check and time each problem's candidates on this GPU, and keep the winners",
          .flags = with_problem_flags({{.name = "--candidates",
                                        .help = "How many of the cost model's best to try (default 8)",
                                        .value = "N"},
                                       json_rows_flag()}),
          .run = run};
}

}  // namespace jitgemm::cli
