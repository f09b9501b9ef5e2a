// The types that tensor cores multiply, as a value that a template can pass to the library.
#pragma once

#include "params/types.cuh"

namespace jitgemm::emulator::model {

enum class ElementType : unsigned char { bf16, f16, tf32, s8 };

constexpr ElementType type_of(kernels::Bf16 /*unused*/) { return ElementType::bf16; }
constexpr ElementType type_of(kernels::F16 /*unused*/) { return ElementType::f16; }
constexpr ElementType type_of(kernels::Tf32 /*unused*/) { return ElementType::tf32; }
constexpr ElementType type_of(signed char /*unused*/) { return ElementType::s8; }

}  // namespace jitgemm::emulator::model
