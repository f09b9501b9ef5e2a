// The synchronous tensor-core instructions, and the loads that feed them. The whole warp calls each function.
//
// In the names, m x n x k is one instruction's rows, columns and depth. Unless said otherwise, lane l holds
// the sums of rows l/4 and l/4 + 8 in columns 2(l%4) and 2(l%4) + 1. Of each 8 rows by 16 bytes of an operand
// it holds one word: word l%4 of row l/4.
#pragma once

#include "params/types.cuh"
#include "ptx/shared.cuh"
#include "std/type_traits.cuh"

namespace jitgemm::kernels::ptx {

/// Loads four matrices of 8 rows by 16 bytes, one into each word. Lane l gives the address of row l%8 of
/// matrix l/8. With `kTranspose` each is transposed as 8x8 values of 16 bits. Needs sm_75.
template <bool kTranspose>
JITGEMM_DEVICE Words<4> load_matrices(SharedAddress row_address) {
  Words<4> words;
  auto& w = words.values;
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "r"(row_address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "r"(row_address)
                 : "memory");
  }
  return words;
}

#define JITGEMM_MMA(shape_and_types, sum)                                                                    \
  asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                                                           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

/// 16 x 8 x 32 bytes of Bf16, F16, Tf32 or std::int8_t. Left's words are the upper and the lower rows of the
/// first 16 bytes, and then of the second. Needs sm_80.
///
/// From sm_89 each operand may also be E4m3 or E5m2, whose products are added with fewer bits than fp32 has.
template <class Left, class Right = Left, class Sum>
JITGEMM_DEVICE Packet<Sum, 4> mma_16x8(Packet<Sum, 4> sums, Words<4> left, Words<2> right) {
  auto& d = sums.values;
  const auto& a = left.values;
  const auto& b = right.values;
  if constexpr (std::is_same_v<Left, Bf16>) {
    JITGEMM_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  } else if constexpr (std::is_same_v<Left, F16>) {
    JITGEMM_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else if constexpr (std::is_same_v<Left, Tf32>) {
    JITGEMM_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  } else if constexpr (std::is_same_v<Left, std::int8_t>) {
    JITGEMM_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  } else if constexpr (std::is_same_v<Left, E4m3> && std::is_same_v<Right, E4m3>) {
    JITGEMM_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
  } else if constexpr (std::is_same_v<Left, E4m3>) {
    JITGEMM_MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f");
  } else if constexpr (std::is_same_v<Right, E4m3>) {
    JITGEMM_MMA("m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f");
  } else {
    JITGEMM_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  }
  return sums;
}

#undef JITGEMM_MMA

/// Left's words are the upper and the lower rows. Needs sm_75.
JITGEMM_DEVICE Packet<float, 4> mma_16x8x8_f16(Packet<float, 4> sums, Words<2> left, std::uint32_t right) {
  auto& d = sums.values;
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(left.values[0]), "r"(left.values[1]), "r"(right));
  return sums;
}

/// Needs sm_75.
JITGEMM_DEVICE Packet<std::int32_t, 2> mma_8x8x16_int8(Packet<std::int32_t, 2> sums, std::uint32_t left,
                                                       std::uint32_t right) {
  auto& d = sums.values;
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(d[0]), "+r"(d[1])
      : "r"(left), "r"(right));
  return sums;
}

/// Four products at once, one for each quad pair: the lanes that agree in (l/4)%4. Lane l gives all four
/// values of row l%4 + 4(l/16) of left, and of that column of right. Its sum i is that of row l%2 + (i & 2) +
/// 4(l/16) and column (i & 4) + (l & 2) + i%2. Only sm_70 and sm_75 run it on tensor cores.
JITGEMM_DEVICE Packet<float, 8> mma_8x8x4_f16(Packet<float, 8> sums, Words<2> left, Words<2> right) {
  auto& d = sums.values;
  asm("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, {%10, "
      "%11},"
      " {%0, %1, %2, %3, %4, %5, %6, %7};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
      : "r"(left.values[0]), "r"(left.values[1]), "r"(right.values[0]), "r"(right.values[1]));
  return sums;
}

}  // namespace jitgemm::kernels::ptx
