#include "measuring.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include <fmt/core.h>

#include <jitgemm/runtime.hpp>

namespace jitgemm::cli {

std::vector<std::vector<bench::Row>> prepare_rows(const std::vector<Suite>& all, std::size_t candidates) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::vector<bench::Row>> rows;
  rows.reserve(all.size());
  for (const Suite& suite : all)
    rows.push_back(bench::plan_rows(suite.entries, Target::current(), candidates));
  bench::compile_rows(rows);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  const Statistics kernels = Runtime::global().statistics();
  fmt::print(stderr, "{} kernels compiled and {} read from the cache in {:.1f} s\n", kernels.compiles,
             kernels.disk_hits, taken.count());
  return rows;
}

bool measure_rows(const bench::Gpu& gpu, bench::Bench& bench, bench::Journal& journal,
                  std::vector<bench::Row>& rows, const std::function<void(const bench::Row&)>& done) {
  for (bench::Row& row : rows) {
    journal.step(row, [&] {
      if (row.failure.empty()) {
        bench.measure(row, [&](const bench::Trial* trial) { journal.watch(row, trial); });
        if (gpu.is_lost()) journal.abandon(row.failure);
      }
      done(row);
    });
  }
  return std::ranges::none_of(rows, &bench::Row::has_failure);
}

}  // namespace jitgemm::cli
