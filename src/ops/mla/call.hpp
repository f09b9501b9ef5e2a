// The arguments of an mla_decode() call, checked, and the problem that they pose.
#pragma once

#include <jitgemm/mla.hpp>

#include "ops/mla/problem.hpp"

namespace jitgemm::ops::mla {

struct Call {
  MlaProblem problem;
  /// All but the tensor map, the schedule and the workspace.
  kernels::MlaParams params;
};

/// Refuses arguments that break a rule. It allocates nothing, since every warm call runs it.
Call analyze(const MlaDecode& operation, const Options& options);

}  // namespace jitgemm::ops::mla
