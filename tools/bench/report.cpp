#include "bench/report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "bench/operation.hpp"

namespace jitgemm::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kColumns = "{:<44} {:>9} {:>9} {:>9} {:>9} {:>6} {:>9}  {}\n";

std::string cell(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

/// In trillions a second, or nothing if the operation has none of what is counted.
std::optional<double> rate(const Row& row, double Work::*counted) {
  if (!row.microseconds) return std::nullopt;
  const double count = operation_of(row.problem)->work().*counted;
  return count > 0 ? std::optional(count / *row.microseconds / 1e6) : std::nullopt;
}

/// TFLOP/s, unless the operation only moves data.
std::string rate_cell(const Row& row) {
  if (const std::optional<double> teraflops = rate(row, &Work::flops)) return cell(teraflops, 1);
  return cell(rate(row, &Work::bytes), 2) + " TB/s";
}

/// The first plan's time over the fastest candidate's.
std::optional<double> default_over_best(const Row& row) {
  const Trial* best = row.fastest();
  if (best == nullptr || !row.trials.front().microseconds) return std::nullopt;
  return row.trials.front().microseconds.value_or(0) / best->microseconds.value_or(0);
}

double geometric_mean(const std::vector<double>& values) {
  double logarithms = 0;
  for (const double value : values) logarithms += std::log(value);
  return std::exp(logarithms / static_cast<double>(values.size()));
}

void put(Json& object, const char* key, std::optional<double> value) {
  constexpr double kScale = 1e4;  // Four decimals are more than any of these figures can claim.
  if (value) object[key] = std::round(*value * kScale) / kScale;
}

void put(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Json json_of(const Trial& trial) {
  Json object = {{"config", trial.plan.config()}};
  put(object, "predicted_us", trial.plan.predicted_microseconds());
  put(object, "error", trial.error);
  return object;
}

}  // namespace

std::string label_of(const Row& row) {
  if (!row.name.empty()) return row.name;
  try {
    return operation_of(row.problem)->label();
  } catch (const Error&) {
    return row.problem.to_json();  // No memory could hold its operands, as the row's failure says.
  }
}

std::string candidate_lines(const Row& row) {
  const Trial* best = row.fastest();
  std::string lines;
  for (const Trial& trial : row.trials) {
    if (!trial.microseconds && (trial.failure.empty() || trial.failure == row.failure)) continue;
    lines += fmt::format("    {:<40} predicted {:>9.2f}", trial.plan.config(),
                         trial.plan.predicted_microseconds());
    if (trial.microseconds) {
      lines += fmt::format("  measured {:>9.2f}  {:>+6.1f}%{}\n", *trial.microseconds,
                           100 * (*trial.microseconds / best->microseconds.value_or(0) - 1),
                           &trial == row.trials.data() ? "  default" : "");
    } else {
      lines += fmt::format("  FAILED: {}\n", trial.failure);
    }
  }
  return lines;
}

std::optional<double> Report::ratio(const Row& row) const {
  const std::optional<double> peer = row.peer_microseconds(recorded_times_hold_);
  if (!peer || !row.microseconds) return std::nullopt;
  return *peer / *row.microseconds;
}

std::optional<Score> Report::score(std::span<const Row> rows) const {
  Score score;
  std::vector<double> ratios;
  for (const Row& row : rows) {
    const std::optional<double> value = ratio(row);
    if (!value) continue;
    if (ratios.empty() || *value < score.worst) score = {.worst = *value, .worst_row = &row};
    ratios.push_back(*value);
  }
  if (ratios.empty()) return std::nullopt;
  score.mean = geometric_mean(ratios);
  score.rows = ratios.size();
  return score;
}

std::string Report::heading(const std::string& file) const {
  return fmt::format("{}{}{}; times in us; ratio = peer / jitgemm; peer = {}\n", file,
                     file.empty() ? "" : " on ", gpu_,
                     recorded_times_hold_ ? "the best recorded, else cuBLASLt" : "cuBLASLt") +
         fmt::format(kColumns, "problem", "jitgemm", "TFLOP/s", "cuBLASLt", "peer", "ratio", "predicted",
                     "config");
}

std::string Report::table_row(const Row& row) const {
  if (!row.failure.empty())
    return fmt::format("{:<44} FAILED: {}\n{}", label_of(row), row.failure, candidate_lines(row));
  const Plan& plan = row.trials.front().plan;
  std::string lines =
      fmt::format(kColumns, label_of(row), cell(row.microseconds, 2), rate_cell(row),
                  cell(row.cublaslt_microseconds, 2), cell(row.peer_microseconds(recorded_times_hold_), 2),
                  cell(ratio(row), 3), cell(plan.predicted_microseconds(), 2), plan.config());
  if (!row.caveat.empty()) lines += fmt::format("    {}\n", row.caveat);
  if (!row.cublaslt_failure.empty())
    lines += fmt::format("    cuBLASLt did not run: {}\n", row.cublaslt_failure);
  if (row.cublaslt_error > 1)
    lines += fmt::format("    cuBLASLt's error is {:.3g} times the bound\n", row.cublaslt_error.value_or(0));
  return lines + candidate_lines(row);
}

std::string Report::summary(std::span<const Row> rows) const {
  std::string lines;
  if (const std::optional<Score> total = score(rows)) {
    lines += fmt::format("score {:.3f} over {} of {} rows; worst {:.3f} at {}\n", total->mean, total->rows,
                         rows.size(), total->worst, label_of(*total->worst_row));
  }
  std::vector<double> losses;
  for (const Row& row : rows) {
    if (const std::optional<double> loss = default_over_best(row)) losses.push_back(*loss);
  }
  if (!losses.empty()) {
    lines +=
        fmt::format("the default is {:.1f}% slower than the best candidate on average, and at most {:.1f}%\n",
                    100 * (geometric_mean(losses) - 1), 100 * (std::ranges::max(losses) - 1));
  }
  if (const auto failures = std::ranges::count_if(rows, &Row::has_failure); failures > 0) {
    lines += fmt::format("{} of {} rows FAILED\n", failures, rows.size());
  }
  return lines;
}

std::string Report::json(const std::string& file, const Row& row, const std::string& kept) const {
  Json object = {{"problem", Json::parse(row.problem.to_json())}, {"gpu", gpu_}};
  put(object, "file", file);
  put(object, "name", row.name);
  put(object, "failure", row.failure);
  put(object, "caveat", row.caveat);
  if (!row.trials.empty()) object.update(json_of(row.trials.front()));
  put(object, "us", row.microseconds);
  put(object, "tflops", rate(row, &Work::flops));
  put(object, "tbps", rate(row, &Work::bytes));
  put(object, "cublaslt_us", row.cublaslt_microseconds);
  put(object, "cublaslt_error", row.cublaslt_error);
  put(object, "cublaslt_failure", row.cublaslt_failure);
  put(object, "peer_us", row.peer_microseconds(recorded_times_hold_));
  put(object, "ratio", ratio(row));
  put(object, "default_over_best", default_over_best(row));
  put(object, "kept", kept);
  if (row.trials.size() > 1 || row.fastest() != nullptr) {
    for (const Trial& trial : row.trials) {
      Json& candidate = object["candidates"].emplace_back(json_of(trial));
      put(candidate, "us", trial.microseconds);
      put(candidate, "failure", trial.failure);
    }
  }
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace jitgemm::bench
