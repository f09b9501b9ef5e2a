#pragma once

#include <atomic>
#include <utility>

#include <jitgemm/settings.hpp>

#include "base/log.hpp"
#include "cuda/driver.hpp"
#include "jit/compiler.hpp"

namespace jitgemm::runtime {

/// The part of a runtime that its plans and kernels share, since they may outlive it.
class Services {
 public:
  explicit Services(Settings its_settings)
      : settings(std::move(its_settings)), log(settings), compiler(settings) {}

  /// Opens and initialises the driver on first use.
  const cuda::Driver& driver() {
    const cuda::Driver* opened = driver_.load(std::memory_order_acquire);
    if (opened == nullptr)
      driver_.store(opened = &cuda::Driver::open(settings.driver), std::memory_order_release);
    opened->refuse_if_forked();
    return *opened;
  }

  const Settings settings;
  const Log log;
  jit::Compiler compiler;

 private:
  std::atomic<const cuda::Driver*> driver_ = nullptr;
};

}  // namespace jitgemm::runtime
