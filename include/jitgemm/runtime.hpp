#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <jitgemm/export.hpp>
#include <jitgemm/settings.hpp>

namespace jitgemm {

namespace runtime {
class State;
}

/// The library's version, as "major.minor.patch".
[[nodiscard]] JITGEMM_API std::string_view version();

/// Where a runtime's kernels came from. Each kernel counts once, however often it runs.
struct Statistics {
  std::uint64_t compiles = 0;
  std::uint64_t disk_hits = 0;
};

/// Settings, and the plans, kernels and scratch memory that calls have made under them. Most programs use
/// only the global one. Constructing one opens neither the driver nor NVRTC.
class JITGEMM_API Runtime {
 public:
  explicit Runtime(Settings settings = Settings::from_environment());

  /// Made from the environment on first use, and never destroyed.
  [[nodiscard]] static Runtime& global();

  [[nodiscard]] const Settings& settings() const;
  [[nodiscard]] Statistics statistics() const;

 private:
  friend struct detail::Access;

  std::shared_ptr<runtime::State> state_;
};

}  // namespace jitgemm
