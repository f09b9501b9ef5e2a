#include "ops/single_kernel.hpp"

#include "base/error.hpp"
#include "ops/checks.hpp"
#include "ops/views.hpp"
#include "params/view.cuh"

namespace jitgemm::ops {

LaunchChoices LaunchChoices::of(const Options& options) {
  check_config(options.config);
  check_max_sms(options.max_sms);
  return {options.max_sms, options.dependent_launch ? 1 : 0};
}

LaunchChoices LaunchChoices::of(const Fields& fields) {
  check_config(fields.text("config"));
  return {fields.get("max_sms", 0), fields.get("dependent_launch", 1)};
}

void LaunchChoices::write_to(Fields& fields) const {
  fields.set_unless("max_sms", max_sms, 0);
  fields.set_unless("dependent_launch", dependent_launch, 1);
}

void LaunchChoices::check_config(std::string_view config) {
  if (!config.empty() && config != kConfig)
    refuse(R"(the config "{}" is not one of this operation, which has only "{}"; leave it out)", config,
           kConfig);
}

Operand packed_operand(std::string name, DType dtype, const Dims& shape, bool is_output) {
  Operand operand{std::move(name), dtype, shape, packed_strides(shape), size_of(dtype), is_output};
  for (const std::int64_t size : shape) operand.bytes *= static_cast<std::size_t>(size);
  return operand;
}

std::vector<Output> views_on(const std::vector<Operand>& operands, std::span<void* const> buffers) {
  if (buffers.size() != operands.size())
    refuse("{} buffers were given, but the problem has {} operands", buffers.size(), operands.size());
  std::vector<Output> views;
  for (const Operand& operand : operands) {
    void* buffer = buffers[views.size()];
    if (reinterpret_cast<std::uintptr_t>(buffer) % kernels::kChunkBytes != 0)
      refuse("the buffer for {} is at {}, but must start on a multiple of 16", operand.name, buffer);
    views.push_back({buffer, operand.dtype, operand.shape, operand.strides});
  }
  return views;
}

}  // namespace jitgemm::ops
