#include "runtime/tuning_table.hpp"

#include <algorithm>
#include <system_error>

#include "base/cache_directory.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "ops/json/reader.hpp"

namespace jitgemm::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".json";
constexpr std::uint64_t kMaxEntryBytes = 65536;

fs::path folder_of(const fs::path& cache, const Target& target) {
  return cache / "tuning" / "v1" / fmt::format("{}-{}", target.architecture(), target.sms());
}

std::string key_of(const ops::Problem& problem) { return problem.pinned("")->to_json(); }

std::shared_ptr<const ops::Problem> read_winner(std::string_view text, const Target& target) {
  const ops::ProblemSet set = ops::read_problem_set(text);
  if (set.count(ops::ProblemSet::Walk::every_value) != 1 || !set.fields().has("config")) {
    refuse(R"(it must hold one problem with a "config")");
  }
  std::shared_ptr<const ops::Problem> winner = set.largest();
  // Another release may have written a config that this one cannot plan.
  static_cast<void>(winner->menu(target)->choose(*winner));
  return winner;
}

}  // namespace

TuningTable::TuningTable(const Settings& settings)
    : caches_{cache_directory(settings)}, cache_is_named_(!settings.cache_dir.empty()), log_(settings) {
  std::error_code ignored;
  for (const std::string& layer : settings.cache_path) caches_.push_back(fs::absolute(layer, ignored));
}

std::shared_ptr<const TuningTable::Winners> TuningTable::winners(const Target& target) {
  return by_target_.get(target.to_string(), [&] {
    auto all = std::make_shared<Winners>();
    for (const fs::path& cache : caches_) {
      // The cache gives the one warning about a folder that is unusable as a whole.
      std::error_code ignored;
      const fs::path folder = folder_of(cache, target);
      if (!cache.empty() && fs::exists(folder, ignored)) read_layer(folder, target, *all);
    }
    return all;
  });
}

void TuningTable::read_layer(const fs::path& folder, const Target& target, Winners& winners) const {
  std::vector<std::string> names;
  try {
    names = list_directory(folder);
  } catch (const Error& error) {
    log_.warning("ignoring a tuning table: {}", error.what());
  }
  std::ranges::sort(names);

  std::vector<std::string> faults;
  for (const std::string& name : names) {
    if (!name.ends_with(kExtension)) continue;
    try {
      if (const auto text = read_file(folder / name, kMaxEntryBytes)) {
        const auto winner = read_winner(*text, target);
        winners.emplace(key_of(*winner), winner);
      }
    } catch (const Error& error) {
      faults.push_back(fmt::format("{}: {}", (folder / name).string(), error.what()));
    }
  }
  if (!faults.empty()) {
    log_.warning("ignoring {} of the tuning table's entries; remove them, or run `jitgemm tune` again. {}",
                 faults.size(), faults.front());
  }
}

std::shared_ptr<const ops::Problem> TuningTable::find(const ops::Problem& problem, const Target& target) {
  const std::shared_ptr<const Winners> all = winners(target);
  if (all->empty()) return nullptr;
  const auto found = all->find(problem.to_json());
  return found == all->end() ? nullptr : found->second;
}

fs::path TuningTable::keep(const ops::Problem& problem, const Target& target,
                           const std::string& config) const {
  create_cache_directory(caches_.front(), cache_is_named_);
  // With a file for each problem, writers need no lock and never undo each other's work.
  fs::path folder = folder_of(caches_.front(), target);
  write_file_atomically(folder / hash(key_of(problem)).hex().append(kExtension),
                        problem.pinned(config)->to_json() + "\n");
  return folder;
}

}  // namespace jitgemm::runtime
