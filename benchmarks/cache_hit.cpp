// Times opening a cache and reading one cubin from it, in caches of 50 and of 50,000 entries.
//
//     ninja -C build cache_hit && build/bin/cache_hit
//
// The files are in the page cache, as they are when the ranks of a job start together. It needs 2 GB in
// $TMPDIR.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "base/files.hpp"
#include "cache/folder.hpp"
#include "cuda/version.hpp"
#include "jit/compiler.hpp"
#include "jit/embedded_headers.hpp"
#include "jit/recipe.hpp"

namespace {

using namespace jitgemm;
namespace fs = std::filesystem;

constexpr const char* kArchitecture = "sm_90a";
constexpr std::size_t kCubinBytes = 24'000;
constexpr int kSamples = 2000;

/// Includes every kernel header, so that its key costs more than any real kernel's. It is never compiled.
Program program(int number) {
  Program result{fmt::format("kernel_{}", number), {}, {}};
  for (const jit::HeaderView& header : jit::embedded_headers()) {
    result.source += fmt::format("#include \"{}\"\n", header.name);
  }
  return result;
}

struct Trial {
  int entries;
  Settings settings;
  std::vector<double> microseconds;
};

Trial fill(const fs::path& root, int entries) {
  const cache::Folder folder(root / std::to_string(entries));
  for (int number = 0; number < entries; ++number) {
    const cache::Address address = {jit::Recipe(program(number), kArchitecture, false).key(),
                                    cuda::kOldestVersion};
    write_file_atomically(folder.entry(address), cache::encode({address, std::string(kCubinBytes, 'x'), {}}));
  }
  return {entries, {.cache_dir = folder.root(), .cache_only = true}, {}};
}

void sample(Trial& trial, int number) {
  const Program wanted = program(number % trial.entries);
  const auto start = std::chrono::steady_clock::now();
  jit::Compiler(trial.settings).cubin(wanted, kArchitecture);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  trial.microseconds.push_back(time.count());
}

}  // namespace

int main() {
  std::string root = fs::temp_directory_path() / "jitgemm-cache-hit-XXXXXX";
  if (mkdtemp(root.data()) == nullptr) fail_on_file("create", root);
  std::vector<Trial> trials = {fill(root, 50), fill(root, 50'000)};

  // The two alternate, so that other load on the machine falls on both.
  for (int number = 0; number < kSamples; ++number) {
    for (Trial& trial : trials) sample(trial, number);
  }
  fmt::print("{:>7}  {:>9}  {:>9}  {:>9}\n", "entries", "10% (us)", "median", "90%");
  for (Trial& trial : trials) {
    std::vector<double>& times = trial.microseconds;
    std::ranges::sort(times);
    fmt::print("{:>7}  {:>9.0f}  {:>9.0f}  {:>9.0f}\n", trial.entries, times[kSamples / 10],
               times[kSamples / 2], times[kSamples * 9 / 10]);
  }
  fs::remove_all(root);
}
