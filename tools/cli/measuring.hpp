// What bench and tune share.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "bench/bench.hpp"
#include "bench/journal.hpp"
#include "problem_arguments.hpp"

namespace jitgemm::cli {

inline Flag json_rows_flag() {
  return {.name = "--json", .help = "Print a JSON object for each problem, and move the table to stderr"};
}

/// The rows of each suite, planned for the GPU that is present and compiled.
std::vector<std::vector<bench::Row>> prepare_rows(const std::vector<Suite>& all, std::size_t candidates);

/// Measures each row and hands it to `done`, unless an earlier process has. Returns whether all succeeded.
bool measure_rows(const bench::Gpu& gpu, bench::Bench& bench, bench::Journal& journal,
                  std::vector<bench::Row>& rows, const std::function<void(const bench::Row&)>& done);

}  // namespace jitgemm::cli
