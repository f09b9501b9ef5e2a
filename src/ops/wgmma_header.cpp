#include "ops/wgmma_header.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <fmt/core.h>

#include "base/error.hpp"

namespace jitgemm::ops {
namespace {

struct Instruction {
  std::string_view type, element, sum, sum_type, constraint;
  int depth;
  bool scales, transposes;  // Which immediates follow the predicate.
};

constexpr std::array kInstructions{
    Instruction{"bf16", "Bf16", "float", "f32", "f", 16, true, true},
    Instruction{"f16", "F16", "float", "f32", "f", 16, true, true},
    Instruction{"tf32", "Tf32", "float", "f32", "f", 8, true, false},
    Instruction{"s8", "std::int8_t", "std::int32_t", "s32", "r", 32, false, false},
    Instruction{"e4m3", "E4m3", "float", "f32", "f", 32, true, false},
    Instruction{"e5m2", "E5m2", "float", "f32", "f", 32, true, false},
};

constexpr std::string_view kFunction = R"(  template <{flags}bool kTransposeRight>
  JITGEMM_DEVICE static void start({sum} (&d)[{count}], {left_parameter} left, std::uint64_t right, bool accumulate) {{
    asm volatile(
        "{{ .reg .pred p; setp.ne.u32 p, %{predicate}, 0;"
        " wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{sum_type}.{left_type}.{right_type} {{"
        "{registers}"
        "}}, {left}, %{right}, p{immediates}; }}"
        : {operands}
        : "l"(right), "r"(int{{accumulate}}), "n"(int{{kTransposeRight}}), {left_operands});
  }}
)";

const Instruction& instruction_for(std::string_view type) {
  const auto* found = std::ranges::find(kInstructions, type, &Instruction::type);
  if (found == kInstructions.end()) fail(ErrorCode::unsupported, "wgmma has no type {}", type);
  return *found;
}

std::string function_of(const WgmmaShape& shape, bool from_registers) {
  const Instruction& instruction = instruction_for(shape.left_type);
  constexpr int kRegistersPerLine = 16;
  constexpr int kOperandsPerLine = 8;
  const int count = shape.columns / 2;
  std::string registers;
  std::string operands;
  for (int i = 0; i < count; ++i) {
    if (i > 0) {
      registers += i % kRegistersPerLine == 0 ? ",\"\n        \"" : ", ";
      operands += i % kOperandsPerLine == 0 ? ",\n          " : ", ";
    }
    registers += fmt::format("%{}", i);
    operands += fmt::format("\"+{}\"(d[{}])", instruction.constraint, i);
  }
  std::string immediates = instruction.scales ? ", 1, 1" : "";
  const int first_left = count + 3;
  if (instruction.transposes && !from_registers) immediates += fmt::format(", %{}", first_left + 1);
  if (instruction.transposes) immediates += fmt::format(", %{}", count + 2);
  const std::string left = from_registers ? fmt::format("{{%{}, %{}, %{}, %{}}}", first_left, first_left + 1,
                                                        first_left + 2, first_left + 3)
                                          : fmt::format("%{}", first_left);
  const char* left_operands =
      from_registers ? R"("r"(left.values[0]), "r"(left.values[1]), "r"(left.values[2]), "r"(left.values[3]))"
                     : R"("l"(left), "n"(int{kTransposeLeft}))";

  return fmt::format(
      fmt::runtime(kFunction), fmt::arg("flags", from_registers ? "" : "bool kTransposeLeft, "),
      fmt::arg("left_parameter", from_registers ? "Words<4>" : "std::uint64_t"),
      fmt::arg("columns", shape.columns), fmt::arg("sum", instruction.sum), fmt::arg("count", count),
      fmt::arg("depth", instruction.depth), fmt::arg("sum_type", instruction.sum_type),
      fmt::arg("left_type", shape.left_type), fmt::arg("right_type", shape.right_type),
      fmt::arg("registers", registers), fmt::arg("operands", operands), fmt::arg("left", left),
      fmt::arg("left_operands", left_operands), fmt::arg("right", count), fmt::arg("predicate", count + 1),
      fmt::arg("immediates", immediates));
}

std::string specialization(const WgmmaShape& shape) {
  return fmt::format("\ntemplate <>\nstruct Wgmma<{}, {}, {}> {{\n{}{}}};\n",
                     instruction_for(shape.left_type).element, instruction_for(shape.right_type).element,
                     shape.columns, function_of(shape, false),
                     shape.takes_registers ? function_of(shape, true) : "");
}

}  // namespace

Header wgmma_header(std::span<const WgmmaShape> shapes) {
  std::string text = "// Generated: the wgmma instructions of one kernel.\n#pragma once\n\n";
  text += "namespace jitgemm::kernels::ptx {\n";
  for (const WgmmaShape& shape : shapes) text += specialization(shape);
  text += "\n}  // namespace jitgemm::kernels::ptx\n";
  return {"ptx/wgmma_instructions.cuh", std::move(text)};
}

}  // namespace jitgemm::ops
