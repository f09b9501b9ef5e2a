// jitgemm bench: checks each problem's result, then times it beside cuBLASLt.
#include <cstdio>
#include <memory>

#include <fmt/core.h>

#include <jitgemm/runtime.hpp>

#include "bench/gemm/cublaslt.hpp"
#include "bench/report.hpp"
#include "measuring.hpp"

namespace jitgemm::cli {
namespace {

std::unique_ptr<bench::CublasLt> open_peer(const bench::Gpu& gpu) {
  try {
    return std::make_unique<bench::CublasLt>(gpu);
  } catch (const Error& error) {
    fmt::print(stderr, "jitgemm: going on without cuBLASLt: {}\n", error.what());
    return nullptr;
  }
}

int measure(const Arguments& arguments, const std::vector<Suite>& all, bench::Journal& journal) {
  const int candidates = arguments.integer("--candidates").value_or(0);
  const bool json = arguments.has("--json");
  std::FILE* table = json ? stderr : stdout;

  const bench::Gpu gpu(Runtime::global().settings());
  gpu.refuse_emulator();
  auto rows = prepare_rows(all, candidates);
  const auto peer = arguments.has("--no-cublaslt") ? nullptr : open_peer(gpu);
  bench::Method method;
  if (candidates > 0) method.candidates = bench::kQuickEffort;
  bench::Bench bench(gpu, peer.get(), method);
  const bench::Report report(gpu.name(), bench::is_h100_sxm(gpu.name(), Target::current()));

  int status = kDone;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const std::string& file = all[index].path;
    journal.step([&] { fmt::print(table, "{}{}", index == 0 ? "" : "\n", report.heading(file)); });
    const bool succeeded = measure_rows(gpu, bench, journal, rows[index], [&](const bench::Row& row) {
      fmt::print(table, "{}", report.table_row(row));
      if (json) fmt::print("{}", report.json(file, row));
    });
    if (!succeeded) status = kFailed;
    journal.step([&] { fmt::print(table, "{}", report.summary(rows[index])); });
  }
  return status;
}

int run(const Arguments& arguments) {
  const std::vector<Suite> all = suites(arguments);
  return bench::Journal::supervise([&](bench::Journal& journal) { return measure(arguments, all, journal); });
}

}  // namespace

Command bench_command() {
  return {.name = "bench",
          .help = "Check each problem's result, then time it beside cuBLASLt",
          .flags = with_problem_flags({{.name = "--candidates",
                                        .help = "Also check and time the cost model's N best kernels",
                                        .value = "N"},
                                       {.name = "--no-cublaslt", .help = "Leave cuBLASLt out"},
                                       json_rows_flag()}),
          .run = run};
}

}  // namespace jitgemm::cli
