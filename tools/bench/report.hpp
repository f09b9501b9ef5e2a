// A benchmark's figures as a table and as JSON.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "bench/row.hpp"

namespace jitgemm::bench {

struct Score {
  /// The geometric mean of the peer's time over ours, in the rows that have both.
  double mean = 0;
  double worst = 0;
  const Row* worst_row = nullptr;
  std::size_t rows = 0;
};

class Report {
 public:
  Report(std::string gpu, bool recorded_times_hold)
      : gpu_(std::move(gpu)), recorded_times_hold_(recorded_times_hold) {}

  /// The peer's time over ours.
  [[nodiscard]] std::optional<double> ratio(const Row& row) const;
  [[nodiscard]] std::optional<Score> score(std::span<const Row> rows) const;

  // These three give whole lines.
  [[nodiscard]] std::string heading(const std::string& file) const;
  [[nodiscard]] std::string table_row(const Row& row) const;
  [[nodiscard]] std::string summary(std::span<const Row> rows) const;

  /// One object, on one line. `kept` is the config that tuning has stored for the row, if any.
  [[nodiscard]] std::string json(const std::string& file, const Row& row, const std::string& kept = {}) const;

 private:
  std::string gpu_;
  bool recorded_times_hold_;
};

/// The row's name, or else its problem in a few words.
[[nodiscard]] std::string label_of(const Row& row);

/// A line for each plan of the row, with its predicted and measured time.
[[nodiscard]] std::string candidate_lines(const Row& row);

}  // namespace jitgemm::bench
