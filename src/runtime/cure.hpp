#pragma once

#include <string>

#include <jitgemm/target.hpp>

#include "ops/operation.hpp"

namespace jitgemm::runtime {

/// The shell command that puts the kernels of the problem's plan with that config into the cache.
std::string prewarm_command(const ops::Problem& problem, const Target& target, const std::string& config);

}  // namespace jitgemm::runtime
