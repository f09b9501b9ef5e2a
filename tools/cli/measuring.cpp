#include "measuring.hpp"

#include <chrono>
#include <cstdio>

#include <jitgemm/runtime.hpp>

#include "base/error.hpp"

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

void measure_rows(const bench::Gpu& gpu, bench::Bench& bench, std::vector<bench::Row>& rows,
                  const std::function<void(const bench::Row&)>& done) {
  for (bench::Row& row : rows) {
    bench.measure(row);
    done(row);
    std::fflush(stdout);
    if (gpu.is_lost()) {
      fail(ErrorCode::driver_failed,
           "after that fault CUDA runs nothing more in this process, so the rest was not measured");
    }
  }
}

}  // namespace jitgemm::cli
