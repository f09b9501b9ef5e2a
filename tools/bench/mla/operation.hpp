#pragma once

#include "bench/operation.hpp"

namespace jitgemm::bench {

[[nodiscard]] std::unique_ptr<const Operation> mla_operation(const Problem& problem);

}  // namespace jitgemm::bench
