// The seeds of random tests, which are cut into shards so that they can run side by side.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/environment.hpp"
#include "support/backend.hpp"

namespace jitgemm::testing {

struct Seeds {
  int shards;
  /// How many each shard has, unless JITGEMM_TEST_CASES says.
  int emulated, on_gpu;

  [[nodiscard]] std::vector<int> of_shard(int shard) const {
    const std::string asked = environment("JITGEMM_TEST_CASES");
    std::vector<int> seeds(!asked.empty() ? std::stoi(asked) : on_emulator() ? emulated : on_gpu);
    for (int next = shard; int& seed : seeds) seed = std::exchange(next, next + shards);
    return seeds;
  }
};

}  // namespace jitgemm::testing
