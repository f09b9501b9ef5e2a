// jitgemm doctor: whether this machine can compile, cache and run kernels, and what to do if not.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <tuple>

#include <nlohmann/json.hpp>

#include <jitgemm/cache.hpp>
#include <jitgemm/plan.hpp>
#include <jitgemm/runtime.hpp>

#include "base/error.hpp"
#include "bench/gpu.hpp"
#include "command.hpp"
#include "cuda/nvrtc.hpp"
#include "cuda/version.hpp"

namespace jitgemm::cli {
namespace {

struct Finding {
  std::string subject;
  bool ok;
  /// For a fault, the library's own message, which says what to do.
  std::string detail;
};

std::string examine_cache(const Settings& settings) {
  namespace fs = std::filesystem;
  const Cache cache(settings);
  const fs::path directory = cache.directory();
  if (!settings.cache_only) {
    constexpr const char* kCure =
        "so each process compiles its kernels anew. Set JITGEMM_CACHE_DIR to a writable folder";
    if (directory.empty()) fail(ErrorCode::io_failed, "there is no home folder, {}", kCure);
    fs::path existing = directory;
    std::error_code ignored;
    while (!fs::exists(existing, ignored) && existing.has_relative_path()) existing = existing.parent_path();
    if (!fs::is_directory(existing, ignored) || access(existing.c_str(), W_OK | X_OK) != 0) {
      fail(ErrorCode::io_failed, "{} is not a writable folder, {}", existing.string(), kCure);
    }
  }
  const CacheUsage usage = cache.usage();
  std::string detail = fmt::format("{}: {} entries, {:.1f} MiB", directory.string(), usage.entries,
                                   static_cast<double>(usage.bytes) / (1U << 20U));
  for (const std::string& layer : settings.cache_path) {
    if (access(layer.c_str(), R_OK | X_OK) != 0) {
      fail(ErrorCode::io_failed,
           "JITGEMM_CACHE_PATH lists {}, which is not a readable folder. Mount it, or take it off the list",
           layer);
    }
    detail += fmt::format("; also reads {}", layer);
  }
  return detail;
}

/// Compiles a real kernel, since an NVRTC can load and still lack its companion library.
std::string examine_nvrtc(const Settings& settings, const Target& target) {
  if (settings.cache_only) return "not needed, since JITGEMM_CACHE_ONLY is set";
  const cuda::Nvrtc& nvrtc = cuda::Nvrtc::open(settings, target.architecture());
  const Problem problem = Problem::parse(R"({"op": "gemm", "m": 256, "n": 256, "k": 256, "dtype": "f16"})");
  for (const Kernel& kernel : plan(problem, target).kernels()) std::ignore = kernel.ptx();
  return fmt::format("{} at {} compiles for {}", cuda::version_text(nvrtc.version), nvrtc.path,
                     target.architecture());
}

class Examination {
 public:
  Examination() {
    Settings settings;
    if (!examine("settings", [&] {
          settings = Settings::from_environment();
          return fmt::format("understood by jitgemm {}", version());
        })) {
      return;
    }
    const cuda::Driver* driver = nullptr;
    Target target = Target::parse("h100");
    examine("driver", [&] {
      driver = &cuda::Driver::open(settings.driver);
      return fmt::format("CUDA {} at {}", cuda::version_text(driver->version), driver->path);
    });
    examine("gpu", [&] {
      if (driver == nullptr) {
        fail(ErrorCode::unavailable,
             "none is in reach. source, explain and prewarm work without one, given --target; "
             "`jitgemm emulate -- COMMAND` runs kernels on the CPU");
      }
      target = Target::current();
      const std::string name = bench::device_name(*driver);
      emulated = bench::is_emulator(name);
      return fmt::format("{}, target {}{}", name, target.to_string(),
                         emulated ? ". THE EMULATOR IS IN USE: kernels run on the CPU" : "");
    });
    examine("nvrtc", [&] { return examine_nvrtc(settings, target); });
    examine("cache", [&] { return examine_cache(settings); });
  }

  std::vector<Finding> findings;
  bool emulated = false;

 private:
  bool examine(const char* subject, const std::function<std::string()>& check) {
    try {
      findings.push_back({subject, true, check()});
    } catch (const Error& error) {
      findings.push_back({subject, false, error.what()});
    }
    return findings.back().ok;
  }
};

int run(const Arguments& arguments) {
  const Examination examination;
  const bool ok = std::ranges::all_of(examination.findings, &Finding::ok);
  if (arguments.has("--json")) {
    nlohmann::ordered_json report = {{"ok", ok}, {"version", version()}, {"emulator", examination.emulated}};
    for (const Finding& finding : examination.findings) {
      report["checks"][finding.subject] = {{"ok", finding.ok}, {"detail", finding.detail}};
    }
    fmt::print("{}\n", report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  } else {
    for (const Finding& finding : examination.findings) {
      fmt::print("{:<6} {:<9} {}\n", finding.ok ? "ok" : "FAULT", finding.subject, finding.detail);
    }
  }
  return ok ? kDone : kFailed;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .help = "Check the driver, the GPU, NVRTC and the cache",
          .flags = {{.name = "--json", .help = "Print one JSON object"}},
          .run = run};
}

}  // namespace jitgemm::cli
