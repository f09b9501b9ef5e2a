// An operation's plan, joined to its kernels.
#pragma once

#include <memory>
#include <vector>

#include "ops/operation.hpp"
#include "runtime/handles.hpp"
#include "runtime/kernel.hpp"
#include "runtime/scratch.hpp"

namespace jitgemm::runtime {

/// Refuses a site whose device cannot load kernels compiled for `target`.
void refuse_other_architecture(const Site& site, const Target& target);

class Plan {
 public:
  /// Queues the steps that `bind(scratch, steps)` gives. Whatever can be refused is, before the first launch.
  template <class Bind>
  void run(const Site& site, const Workspace& workspace, Bind bind) const {
    for (const auto& kernel : kernels) {
      if (!kernel->is_loaded_on(site.device)) [[unlikely]]
        load(site);
    }
    const ScratchLease lease(site, operation->scratch_size(), workspace);
    ops::Steps steps;
    bind(lease.scratch(), steps);
    launch(site, steps);
  }

  void compile() const;
  /// Refuses a device that is not of the plan's architecture.
  void load(const Site& site) const;

  std::shared_ptr<Services> services;
  jitgemm::Problem problem;
  Target target;
  std::unique_ptr<ops::Plan> operation;
  std::vector<std::shared_ptr<Kernel>> kernels;

 private:
  [[nodiscard]] Cure cure() const;
  void launch(const Site& site, ops::Steps& steps) const;
};

}  // namespace jitgemm::runtime
