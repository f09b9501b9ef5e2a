// Checks and times rows on one GPU.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "bench/arena.hpp"
#include "bench/gpu.hpp"
#include "bench/operation.hpp"
#include "bench/row.hpp"

namespace jitgemm::bench {

inline constexpr Effort kFullEffort = {1000, 7};
inline constexpr Effort kQuickEffort = {1000, 3};

struct Method {
  std::size_t rotation_bytes = Arena::kRotationBytes;
  /// For the contest between the first plan and cuBLASLt.
  std::optional<Effort> headline = kFullEffort;
  /// For the contest between a row's plans.
  std::optional<Effort> candidates = {};
  /// For picking the best of cuBLASLt's suggestions.
  Effort selection = {400, 3};
};

class Bench {
 public:
  /// `blas` may be null.
  Bench(const Gpu& gpu, const Blas* blas, const Method& method)
      : gpu_(gpu), blas_(blas), method_(method), arena_(gpu), workspace_(gpu) {}

  /// Told of each plan before it first runs, and then with null when all have been checked.
  using Watcher = std::function<void(const Trial*)>;

  /// Fills in the row's figures, or its failure.
  void measure(
      Row& row, const Watcher& watcher = [](const Trial*) {});

 private:
  /// The best of the peer's variants. Its call is empty if there is none.
  struct Rival {
    Call call;
    std::optional<double> error;
    std::string failure;
  };

  /// What consecutive rows share if they differ only in their pinned config.
  struct Setting {
    std::string problem;
    Rotation rotation;
    Reference reference;
    std::optional<Rival> rival = {};
  };

  Setting& set_up(const Operation& operation);
  [[nodiscard]] Rival choose_rival(const Operation& operation, const Rotation& rotation) const;
  void run_contests(Row& row, const Watcher& watcher);

  const Gpu& gpu_;
  const Blas* blas_;
  Method method_;
  Arena arena_;
  Buffer workspace_;
  std::optional<Setting> setting_;
};

/// Whether this is the GPU on which the times in problem files were recorded.
[[nodiscard]] bool is_h100_sxm(const std::string& name, const Target& target);

}  // namespace jitgemm::bench
