// NVRTC has no standard headers, so this folder holds the few parts that kernels use. Its `std` is nested in
// the kernels' namespace, where it hides the real one and collides with nothing.
#pragma once

namespace jitgemm::kernels::std {

// The same types as in <cstdint> on 64-bit Linux, so that host code can share the parameter structs.
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
using size_t = decltype(sizeof(0));

}  // namespace jitgemm::kernels::std
