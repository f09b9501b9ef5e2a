// The kernels and launches of one layer.
#pragma once

#include "ops/moe/call.hpp"

namespace jitgemm::ops::moe {

/// Every plan of a problem that is not empty is one of these.
class MoePlan : public Plan {
 public:
  using Plan::bind;

  /// The steps of a call that poses this plan's problem. It allocates nothing.
  void bind(const Call& call, const Scratch& scratch, Steps& steps) const;
};

}  // namespace jitgemm::ops::moe
