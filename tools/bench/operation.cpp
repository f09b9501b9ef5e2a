#include "bench/operation.hpp"

#include <algorithm>

#include "bench/gemm/operation.hpp"
#include "bench/mla/operation.hpp"
#include "bench/moe/operation.hpp"
#include "bench/quantize/operation.hpp"

namespace jitgemm::bench {

std::unique_ptr<const Operation> operation_of(const Problem& problem) {
  const std::string name = keys_of(problem).at("op");
  if (name == "quantize") return quantize_operation(problem);
  if (name == "fused_moe") return moe_operation(problem);
  if (name == "mla_decode") return mla_operation(problem);
  if (name == "route" || name == "permute_weights" || name == "mla_append")
    throw Error(ErrorCode::unsupported, name + " has one kernel, which bench and tune do not measure");
  return gemm_operation(problem);
}

double bytes_of(const Operand& operand) {
  auto bytes = static_cast<double>(size_of(operand.dtype));
  for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) {
    if (operand.strides[axis] != 0) bytes *= static_cast<double>(operand.shape[axis]);
  }
  return bytes;
}

Keys keys_of(const Problem& problem) { return Keys::parse(problem.to_json()); }

std::string label_with(std::string start, Keys keys, const std::vector<std::string>& shown) {
  keys.erase("op");
  keys.erase("config");
  for (const std::string& key : shown) keys.erase(key);
  for (const auto& [key, value] : keys.items()) {
    start.append(" ").append(key).append("=").append(value.is_string() ? value.get<std::string>()
                                                                       : value.dump());
  }
  std::ranges::replace(start, '\n', ' ');
  return start;
}

}  // namespace jitgemm::bench
