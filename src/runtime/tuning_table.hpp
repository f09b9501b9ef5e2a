// The measured winners, kept beside the cache. docs/problems.md specifies the format.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <jitgemm/settings.hpp>
#include <jitgemm/target.hpp>

#include "base/log.hpp"
#include "base/once_per_key.hpp"
#include "ops/operation.hpp"

namespace jitgemm::runtime {

/// Thread-safe. A target's winners are read once, when they are first needed, and never fail a call.
class TuningTable {
 public:
  /// Each problem pinned to its winning config, by the JSON of the problem that is not pinned.
  using Winners = std::map<std::string, std::shared_ptr<const ops::Problem>>;

  explicit TuningTable(const Settings& settings);

  /// Those whose configs are legal on the target.
  std::shared_ptr<const Winners> winners(const Target& target);
  /// The problem pinned to its winner, or null if it has none.
  std::shared_ptr<const ops::Problem> find(const ops::Problem& problem, const Target& target);

  /// Writes one winner, and returns the folder that holds the target's.
  std::filesystem::path keep(const ops::Problem& problem, const Target& target,
                             const std::string& config) const;

 private:
  void read_layer(const std::filesystem::path& folder, const Target& target, Winners& winners) const;

  std::vector<std::filesystem::path> caches_;  ///< The writable one first, which is empty if there is none.
  bool cache_is_named_;
  Log log_;
  OncePerKey<std::string, std::shared_ptr<const Winners>> by_target_;
};

}  // namespace jitgemm::runtime
