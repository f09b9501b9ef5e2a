// What the portable kernels multiply with: cp.async, ldmatrix and mma.
#include <random>

#include "instructions/elements.hpp"
#include "instructions/fixture.hpp"

namespace jitgemm::testing {
namespace {

Program program() {
  return rig_program("mma_instructions", R"(
// Lane l makes a copy of 16 bytes of which l % 17 are live, and then one of 4 bytes of which l % 5 are.
extern "C" __global__ void copies(const __grid_constant__ Params p) {
  const unsigned lane = ptx::thread_index();
  const ptx::SharedAddress wide = ptx::shared_base() + lane * 16, narrow = ptx::shared_base() + 512 + lane * 4;
  ptx::async_copy<16>(wide, p.in + lane * 4, lane % 17);
  ptx::async_copy_commit();
  ptx::async_copy<4>(narrow, p.in + 128 + lane, lane % 5);
  ptx::async_copy_commit();
  ptx::async_copy_commit();
  ptx::async_copy_wait<2>();
  ptx::store_global(reinterpret_cast<Words<4>*>(p.out) + lane, ptx::load_shared<Words<4>>(wide));
  ptx::async_copy_wait<1>();
  ptx::store_global(p.out + 128 + lane, ptx::load_shared<unsigned>(narrow));
}

// Lane l gives the row in the slot 31 - l.
extern "C" __global__ void matrices(const __grid_constant__ Params p) {
  const unsigned lane = ptx::thread_index();
  ptx::store_shared(ptx::shared_base() + lane * 16, ptx::load_global(reinterpret_cast<const Words<4>*>(p.in) + lane));
  ptx::sync_warp();
  const ptx::SharedAddress row = ptx::shared_base() + (31 - lane) * 16;
  ptx::store_global(reinterpret_cast<Words<4>*>(p.out) + lane,
                    p.arguments[0] != 0 ? ptx::load_matrices<true>(row) : ptx::load_matrices<false>(row));
}

// Each lane has 8 words of p.in, of which left starts at 0 and right at 4, and 8 words of sums in p.out.
template <class Sum, int kSums, class Multiply>
JITGEMM_DEVICE void accumulate(const Params& p, Multiply multiply) {
  const auto* in = reinterpret_cast<const Words<4>*>(p.in) + ptx::thread_index() * 2;
  Sum* out = reinterpret_cast<Sum*>(p.out) + ptx::thread_index() * 8;
  Packet<Sum, kSums> sums;
#pragma unroll
  for (int i = 0; i < kSums; ++i) sums.values[i] = ptx::load_global(out + i);
  sums = multiply(sums, ptx::load_global(in), ptx::load_global(reinterpret_cast<const Words<2>*>(in + 1)));
#pragma unroll
  for (int i = 0; i < kSums; ++i) ptx::store_global(out + i, sums.values[i]);
}

template <class Left, class Sum, class Right = Left>
JITGEMM_DEVICE void whole(const Params& p) {
  accumulate<Sum, 4>(p, [](Packet<Sum, 4> sums, Words<4> a, Words<2> b) {
    return ptx::mma_16x8<Left, Right>(sums, a, b);
  });
}

extern "C" __global__ void bf16(const __grid_constant__ Params p) { whole<Bf16, float>(p); }
extern "C" __global__ void f16(const __grid_constant__ Params p) { whole<F16, float>(p); }
extern "C" __global__ void tf32(const __grid_constant__ Params p) { whole<Tf32, float>(p); }
extern "C" __global__ void s8(const __grid_constant__ Params p) { whole<signed char, int>(p); }
template <class Left, class Right>
JITGEMM_DEVICE void fp8(const Params& p) {
  if constexpr (ptx::kCapability >= 89) whole<Left, float, Right>(p);
}
extern "C" __global__ void e4m3(const __grid_constant__ Params p) { fp8<E4m3, E4m3>(p); }
extern "C" __global__ void e5m2(const __grid_constant__ Params p) { fp8<E5m2, E5m2>(p); }
extern "C" __global__ void e4m3_e5m2(const __grid_constant__ Params p) { fp8<E4m3, E5m2>(p); }
extern "C" __global__ void e5m2_e4m3(const __grid_constant__ Params p) { fp8<E5m2, E4m3>(p); }
extern "C" __global__ void turing_f16(const __grid_constant__ Params p) {
  accumulate<float, 4>(p, [](Packet<float, 4> sums, Words<4> a, Words<2> b) {
    return ptx::mma_16x8x8_f16(sums, {{a.values[0], a.values[1]}}, b.values[0]);
  });
}
extern "C" __global__ void turing_s8(const __grid_constant__ Params p) {
  accumulate<int, 2>(p, [](Packet<int, 2> sums, Words<4> a, Words<2> b) {
    return ptx::mma_8x8x16_int8(sums, a.values[0], b.values[0]);
  });
}
extern "C" __global__ void volta_f16(const __grid_constant__ Params p) {
  accumulate<float, 8>(p, [](Packet<float, 8> sums, Words<4> a, Words<2> b) {
    return ptx::mma_8x8x4_f16(sums, {{a.values[0], a.values[1]}}, b);
  });
}
)");
}

struct Position {
  unsigned row, column;
};

/// Where a lane's element `i` lies in its matrix, as the PTX manual gives it. Right's rows are the depth.
using Map = Position (*)(unsigned lane, unsigned i);

struct Shape {
  unsigned depth;
  unsigned left_count, right_count, sum_count;  ///< Of each lane.
  Map left, right;
  Map sum = [](unsigned lane, unsigned i) {
    return Position{lane / 4 + (i >= 2 ? 8 : 0), lane % 4 * 2 + i % 2};
  };
};

constexpr Map kLeft16 = [](unsigned lane, unsigned i) {
  return Position{lane / 4 + (i % 4 >= 2 ? 8 : 0), lane % 4 * 2 + i % 2 + (i >= 4 ? 8 : 0)};
};
constexpr Map kRight16 = [](unsigned lane, unsigned i) {
  return Position{lane % 4 * 2 + i % 2 + (i >= 2 ? 8 : 0), lane / 4};
};
constexpr Map kLeft32 = [](unsigned lane, unsigned i) {
  return Position{lane / 4 + i % 2 * 8, lane % 4 + (i >= 2 ? 4 : 0)};
};
constexpr Map kRight32 = [](unsigned lane, unsigned i) { return Position{lane % 4 + i * 4, lane / 4}; };
constexpr Map kLeft8 = [](unsigned lane, unsigned i) {
  return Position{lane / 4 + (i % 8 >= 4 ? 8 : 0), lane % 4 * 4 + i % 4 + (i >= 8 ? 16 : 0)};
};
constexpr Map kRight8 = [](unsigned lane, unsigned i) {
  return Position{lane % 4 * 4 + i % 4 + (i >= 4 ? 16 : 0), lane / 4};
};

/// The four products of m8n8k4 are blocks on the diagonal of one of 32 x 32. This is where a lane's quad
/// starts.
constexpr unsigned block_of(unsigned lane) { return lane / 4 % 4 * 8; }
constexpr unsigned quad_of(unsigned lane) { return block_of(lane) + (lane >= 16 ? 4 : 0); }
constexpr Shape kVolta{4,
                       4,
                       4,
                       8,
                       [](unsigned lane, unsigned i) {
                         return Position{quad_of(lane) + lane % 4, i};
                       },
                       [](unsigned lane, unsigned i) {
                         return Position{i, quad_of(lane) + lane % 4};
                       },
                       [](unsigned lane, unsigned i) {
                         return Position{quad_of(lane) + (lane & 1U) + (i & 2U),
                                         block_of(lane) + (i & 4U) + (lane & 2U) + (i & 1U)};
                       }};

class Mma : public Instructions<program, 80, 999> {
 protected:
  void expect_product(const char* kernel, const Type& type, const Shape& shape,
                      const Type* right_type = nullptr) const {
    using Matrix = std::array<std::array<int, 32>, 32>;
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    Words in(256, 0);
    const auto fill = [&](const Type& own, unsigned first_word, unsigned count, Map map) {
      Matrix matrix{};
      for (unsigned index = 0; index < 32 * count; ++index) {
        const int value = static_cast<int>(random() % 9) - 4;
        const auto [row, column] = map(index / count, index % count);
        const unsigned byte = index % count * type.bytes;
        matrix[row][column] = value * type.scale;
        in[index / count * 8 + first_word + byte / 4] |= (own.encode(value) & (~0U >> (32 - 8 * type.bytes)))
                                                         << (byte % 4 * 8);
      }
      return matrix;
    };
    const Matrix a = fill(type, 0, shape.left_count, shape.left);
    const Matrix b = fill(right_type != nullptr ? *right_type : type, 4, shape.right_count, shape.right);

    // Each sum starts as its own index.
    const auto sums = [&](unsigned depth) {
      return words_from(256, [&](unsigned index) {
        if (index % 8 >= shape.sum_count) return kUntouched;
        const auto [row, column] = shape.sum(index / 8, index % 8);
        int sum = static_cast<int>(index);
        for (unsigned k = 0; k < depth; ++k) sum += a[row][k] * b[k][column];
        return type.has_integer_sums ? static_cast<std::uint32_t>(sum) : float_bits(sum);
      });
    };
    EXPECT_EQ(run({.kernel = kernel, .in = in, .out = sums(0)}), sums(shape.depth)) << kernel;
  }
};

TEST(RealCompiler, TakesTheMmaInstructions) {
  expect_real_compile(program());
  expect_real_compile(program(), "sm_80");
  expect_real_compile(program(), "sm_89");
}

TEST_F(Mma, AsyncCopiesFillWithZerosAndLandByGroup) {
  const Words in = words_from(160, [](unsigned i) { return 0x80808080 + i; });
  EXPECT_EQ(run({.kernel = "copies", .in = in, .out = Words(160, kUntouched)}),
            words_from(160, [&](unsigned i) {
              const int live = i < 128 ? static_cast<int>(i / 4 % 17) - static_cast<int>(i % 4 * 4)
                                       : static_cast<int>((i - 128) % 5);
              return live <= 0 ? 0 : live >= 4 ? in[i] : in[i] & ((1U << (8 * live)) - 1);
            }));
}

TEST_F(Mma, LoadMatricesGivesEachLaneTwoNeighbours) {
  const Words in = words_from(128, [](unsigned i) { return (2 * i + 1) << 16U | 2 * i; });
  const auto at = [](unsigned matrix, unsigned row, unsigned column) {
    return (31 - matrix * 8 - row) * 8 + column;
  };
  for (const bool transposed : {false, true}) {
    EXPECT_EQ(run({.kernel = "matrices", .arguments = {transposed}, .in = in, .out = Words(128, kUntouched)}),
              words_from(128, [&](unsigned i) {
                const unsigned line = i / 16;
                const unsigned first = i / 4 % 4 * 2;
                return transposed ? at(i % 4, first + 1, line) << 16U | at(i % 4, first, line)
                                  : at(i % 4, line, first + 1) << 16U | at(i % 4, line, first);
              }));
  }
}

TEST_F(Mma, MultipliesEachTypeAtSixteenByEight) {
  expect_product("bf16", kBf16, {16, 8, 4, 4, kLeft16, kRight16});
  expect_product("f16", kF16, {16, 8, 4, 4, kLeft16, kRight16});
  expect_product("tf32", kTf32, {8, 4, 2, 4, kLeft32, kRight32});
  expect_product("s8", kS8, {32, 16, 8, 4, kLeft8, kRight8});
}

TEST_F(Mma, MultipliesEachPairOfFp8Types) {
  if (rig.capability() < 89) GTEST_SKIP() << "fp8 needs sm_89";
  const Shape shape{32, 16, 8, 4, kLeft8, kRight8};
  expect_product("e4m3", kE4m3, shape);
  expect_product("e5m2", kE5m2, shape);
  expect_product("e4m3_e5m2", kE4m3, shape, &kE5m2);
  expect_product("e5m2_e4m3", kE5m2, shape, &kE4m3);
}

TEST_F(Mma, MultipliesInTuringsShapes) {
  expect_product("turing_f16", kF16, {8, 4, 2, 4, kLeft16, kRight16});
  expect_product("turing_s8", kS8, {16, 4, 4, 2, kLeft8, kRight8});
}

TEST_F(Mma, MultipliesInVoltasQuadPairs) { expect_product("volta_f16", kF16, kVolta); }

}  // namespace
}  // namespace jitgemm::testing
