// jitgemm_latency [PROBLEM]: what the host pays for a cold compile, a hit on disk and a warm call.
// PROBLEM is a JSON object, as in a problem file.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include <jitgemm/jitgemm.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "bench/arena.hpp"
#include "bench/gemm/product.hpp"
#include "bench/timing.hpp"
#include "ops/steps.hpp"
#include "support/process.hpp"

namespace {
std::atomic<std::size_t> allocations = 0;
}  // namespace

void* operator new(std::size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (void* memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace jitgemm::bench {
namespace {

constexpr const char* kDefaultProblem = R"({"op": "gemm", "m": 2048, "n": 2048, "k": 512})";
constexpr int kRepeats = 5;
/// A burst is short, so that the launch queue never fills and the host never waits for the GPU.
constexpr int kBurstCalls = 32;
constexpr int kBursts = 301;

template <class Work>
double milliseconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

Settings settings_with_cache(const std::filesystem::path& cache) {
  Settings settings = Settings::from_environment();
  settings.cache_dir = cache;
  settings.cache_path.clear();
  return settings;
}

/// Prints the first time apart, since it includes what a process does only once.
template <class Measure>
void report_repeats(const char* subject, const Measure& measure) {
  const double first = measure();
  std::vector<double> later(kRepeats);
  for (double& time : later) time = measure();
  fmt::print("{:<22} {:9.2f} ms  (the first in this process: {:.2f})\n", subject, median(later), first);
}

void report_compile(const Problem& problem, const Target& target) {
  report_repeats("cold compile", [&] {
    const tools::TemporaryFolder cache;
    Runtime runtime(settings_with_cache(cache.path()));
    return milliseconds_of([&] { plan(problem, target, &runtime).compile(); });
  });

  const tools::TemporaryFolder folder;
  const std::filesystem::path source = folder.path() / "kernel.cu";
  double total = 0;
  for (const Kernel& kernel : plan(problem, target).kernels()) {
    write_file_atomically(source, kernel.standalone_source());
    std::optional<int> status;
    total += milliseconds_of([&] {
      status = tools::run_program({"nvcc", "-std=c++20", "-arch=" + target.architecture(), "-cubin", source,
                                   "-o", folder.path() / "kernel.cubin"});
    });
    if (status != 0) return fmt::print("{:<22} {}\n", "nvcc", status ? "failed" : "is not on PATH");
  }
  fmt::print("{:<22} {:9.2f} ms\n", "nvcc, same source", total);
}

void report_disk_hit(const Problem& problem, const Target& target) {
  const tools::TemporaryFolder cache;
  Settings settings = settings_with_cache(cache.path());
  Runtime filler(settings);
  plan(problem, target, &filler).compile();
  settings.cache_only = true;
  report_repeats("disk hit, until loaded", [&] {
    Runtime runtime(settings);
    return milliseconds_of([&] { plan(problem, target, &runtime).load(); });
  });
}

/// A launch that the library made. Repeating it is the bare cost of the same kernel, parameters and
/// attributes.
struct BareLaunch {
  CUfunction kernel;
  CUlaunchConfig config;
  std::vector<CUlaunchAttribute> attributes;
  alignas(ops::Step) std::array<std::byte, ops::Step::kMaxParameterBytes> parameters;
};

template <class Work>
std::vector<BareLaunch> launches_of(const cuda::Driver& driver, const Work& work) {
  static std::vector<BareLaunch> seen;
  auto& entry = const_cast<cuda::Driver&>(driver).cuLaunchKernelEx;
  const auto real = entry;
  entry = [](const CUlaunchConfig* config, CUfunction kernel, void** parameters, void** /*extra*/) {
    seen.push_back({kernel, *config, {config->attrs, config->attrs + config->numAttrs}, {}});
    std::memcpy(seen.back().parameters.data(), parameters[0], ops::Step::kMaxParameterBytes);
    return CUDA_SUCCESS;
  };
  work();
  entry = real;
  for (BareLaunch& launch : seen) launch.config.attrs = launch.attributes.data();
  return std::exchange(seen, {});
}

Gemm call_on(const Product& product, const Pointers& pointers) {
  const auto input = [&](const char* name) {
    const auto index = product.find(name);
    if (!index) return Input{};
    const Operand& operand = product.operands[*index];
    return Input{pointers[*index], operand.dtype, operand.shape, operand.strides};
  };
  const Operand& out = product.operands[Product::kOut];
  return {.a = input("a"),
          .b = input("b"),
          .out = {pointers[Product::kOut], out.dtype, out.shape, out.strides},
          .epilogue = {.c = input("c"), .bias = input("bias"), .activation = product.activation},
          .a_scale = {input("a_scale")},
          .b_scale = {input("b_scale")}};
}

void report_warm_call(const Problem& given, const Gpu& gpu) {
  const Product product(given);
  Arena arena(gpu);
  const Gemm operation = call_on(product, arena.fill(data_of(product)).sets.front());
  const Options options{.math = product.math};
  if (const std::string posed = problem(operation, options).to_json(); posed != given.to_json()) {
    refuse("a warm call is timed with default options, which would make the problem {}; give that one",
           posed);
  }
  Buffer workspace(gpu);
  workspace.reserve(plan(given).workspace_bytes());
  const Launch launch{gpu.stream(), {pointer_to(workspace.address()), workspace.bytes()}};
  const auto call = [&] { gemm(operation, launch, options); };
  call();
  std::vector<BareLaunch> launches = launches_of(gpu.driver(), call);
  if (launches.empty()) refuse("the problem is empty, so there is nothing to time");
  const auto bare = [&] {
    for (BareLaunch& step : launches) {
      void* parameter = step.parameters.data();
      JITGEMM_CUDA(gpu.driver(), cuLaunchKernelEx, &step.config, step.kernel, &parameter, nullptr);
    }
  };

  const auto burst = [&](const auto& work, std::vector<double>& microseconds, std::size_t& allocated) {
    gpu.synchronize();
    const std::size_t before = allocations;
    const double taken = milliseconds_of([&] {
      for (int index = 0; index < kBurstCalls; ++index) work();
    });
    allocated += allocations - before;
    microseconds.push_back(1000 * taken / kBurstCalls);
  };
  std::vector<double> call_times, bare_times;
  std::size_t call_allocations = 0, bare_allocations = 0;
  for (int index = 0; index < kBursts; ++index) {
    burst(call, call_times, call_allocations);
    burst(bare, bare_times, bare_allocations);
  }
  gpu.synchronize();
  fmt::print("{:<22} {:9.2f} us  ({} allocations in {} calls)\n", "warm gemm()", median(call_times),
             call_allocations, kBursts * kBurstCalls);
  fmt::print("{:<22} {:9.2f} us  ({} allocations; launches a call: {})\n", "bare cuLaunchKernelEx",
             median(bare_times), bare_allocations, launches.size());
  fmt::print("{:<22} {:9.2f} us\n", "the library's share", median(call_times) - median(bare_times));
}

void report(const Problem& problem) {
  const Gpu gpu(Runtime::global().settings());
  gpu.refuse_emulator();
  const Target target = Target::current();
  fmt::print("{} on {}; medians\n", problem.to_json(), gpu.name());
  report_compile(problem, target);
  report_disk_hit(problem, target);
  report_warm_call(problem, gpu);
}

}  // namespace
}  // namespace jitgemm::bench

int main(int argc, char** argv) {
  using namespace jitgemm;
  try {
    if (argc > 2) refuse("usage: jitgemm_latency ['{}']", bench::kDefaultProblem);
    bench::report(Problem::parse(argc > 1 ? argv[1] : bench::kDefaultProblem));
    return 0;
  } catch (const std::exception& exception) {
    fmt::print(stderr, "jitgemm_latency: {}\n", exception.what());
    return 1;
  }
}
