// From sets of problems to the kernels that calls would use for them. It compiles nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <jitgemm/prewarm.hpp>

#include "runtime/state.hpp"

namespace jitgemm::runtime {

struct Resolution {
  struct Need {
    std::shared_ptr<Kernel> kernel;
    std::size_t set;  ///< The first that needs it.
  };

  std::vector<Need> needs;  ///< Each kernel once.
  /// The sets with a problem that no kernel serves on the target.
  std::vector<PrewarmFailure> unsupported;
  std::size_t workspace_bytes = 0;
};

Resolution resolve(State& state, const std::vector<ProblemSet>& sets, const Target& target);

}  // namespace jitgemm::runtime
