// The types that tensor cores multiply, as a value that a template can pass to the library.
#pragma once

#include "params/types.cuh"

namespace jitgemm::emulator::model {

enum class ElementType : unsigned char { bf16, f16, tf32, s8, e4m3, e5m2 };

constexpr ElementType type_of(kernels::Bf16 /*unused*/) { return ElementType::bf16; }
constexpr ElementType type_of(kernels::F16 /*unused*/) { return ElementType::f16; }
constexpr ElementType type_of(kernels::Tf32 /*unused*/) { return ElementType::tf32; }
constexpr ElementType type_of(signed char /*unused*/) { return ElementType::s8; }
constexpr ElementType type_of(kernels::E4m3 /*unused*/) { return ElementType::e4m3; }
constexpr ElementType type_of(kernels::E5m2 /*unused*/) { return ElementType::e5m2; }

constexpr bool is_fp8(ElementType type) { return type == ElementType::e4m3 || type == ElementType::e5m2; }

/// Those of one instruction's operands.
struct ElementTypes {
  ElementType left, right;

  bool operator==(const ElementTypes&) const = default;
};

template <class Left, class Right>
constexpr ElementTypes types_of() {
  constexpr ElementTypes kTypes{type_of(Left{}), type_of(Right{})};
  static_assert(kTypes.left == kTypes.right || (is_fp8(kTypes.left) && is_fp8(kTypes.right)),
                "tensor cores mix only the two fp8 types");
  return kTypes;
}

}  // namespace jitgemm::emulator::model
