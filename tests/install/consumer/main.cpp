// A user's program, in C++17. It needs no GPU.
#include <array>
#include <cstdio>
#include <string>

#include <jitgemm/jitgemm.hpp>

namespace {

bool plans_a_kernel() {
  const auto problem = jitgemm::Problem::parse(R"({"op": "gemm", "m": 512, "n": 512, "k": 512})");
  const std::string source = jitgemm::plan(problem, jitgemm::Target::parse("h100")).kernels().at(0).source();
  return source.find("extern \"C\"") != std::string::npos;
}

bool catches_mismatched_shapes() {
  using jitgemm::DType;
  static std::array<std::array<float, 1024>, 3> memory;
  try {
    jitgemm::gemm({memory[0].data(), DType::bf16, {8, 24}}, {memory[1].data(), DType::bf16, {40, 8}},
                  {memory[2].data(), DType::bf16, {8, 8}});
  } catch (const jitgemm::Error& error) {
    const std::string message = error.what();
    std::puts(error.what());
    return error.code() == jitgemm::ErrorCode::invalid_argument && message.find("24") != std::string::npos &&
           message.find("40") != std::string::npos;
  }
  return false;
}

}  // namespace

int main() { return plans_a_kernel() && catches_mismatched_shapes() ? 0 : 1; }
