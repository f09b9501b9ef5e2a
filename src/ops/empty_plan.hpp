#pragma once

#include "ops/operation.hpp"

namespace jitgemm::ops {

/// The plan of any operation that has nothing to do.
class EmptyPlan final : public Plan {
 public:
  [[nodiscard]] std::string config() const override { return {}; }
  [[nodiscard]] double predicted_microseconds() const override { return 0; }
  [[nodiscard]] std::string describe() const override {
    return "The output is empty, so nothing is launched.\n";
  }
  [[nodiscard]] std::vector<KernelSpec> kernels() const override { return {}; }
  [[nodiscard]] ScratchSize scratch_size() const override { return {}; }
  void bind(std::span<void* const> /*operands*/, const Scratch& /*scratch*/,
            Steps& /*steps*/) const override {}
};

}  // namespace jitgemm::ops
