// wgmma: its descriptors, its types and the places of its sums.
#include <bit>
#include <cstring>
#include <random>

#include "instructions/elements.hpp"
#include "instructions/fixture.hpp"
#include "ops/wgmma_header.hpp"

namespace jitgemm::testing {
namespace {

constexpr unsigned kRightOffset = 8192;
constexpr unsigned kImageBytes = 24576;

// p.in is an image of shared memory. The arguments are, for each operand, the two halves of its descriptor
// and what each step adds to it, and then the number of steps.
Program program() {
  constexpr std::array<ops::WgmmaShape, 9> kShapes{{{"bf16", "bf16", 128, true},
                                                    {"bf16", "bf16", 8},
                                                    {"f16", "f16", 128},
                                                    {"tf32", "tf32", 128},
                                                    {"s8", "s8", 128},
                                                    {"e4m3", "e4m3", 128},
                                                    {"e5m2", "e5m2", 40},
                                                    {"e4m3", "e5m2", 8},
                                                    {"e5m2", "e4m3", 8}}};
  return rig_program("wgmma_instructions", R"(
template <class Left, class Sum, int kColumns, bool kTransposeLeft, bool kTransposeRight, class Right = Left,
          bool kLeftInRegisters = false>
JITGEMM_DEVICE void multiply(const Params& p) {
  const unsigned thread = ptx::thread_index();
  for (unsigned i = thread; i < 24576 / 4; i += 128) ptx::store_shared(ptx::shared_base() + i * 4, ptx::load_global(p.in + i));
  ptx::fence_for_async_proxy();
  ptx::sync_block();

  const unsigned* a = p.arguments;
  const unsigned base = (ptx::shared_base() & 0x3FFFF) >> 4;
  Sum sums[kColumns / 2];
#pragma unroll
  for (Sum& sum : sums) sum = 1000;  // The first step must overwrite it.
#pragma unroll
  for (Sum& sum : sums) ptx::pin_register(sum);
#pragma unroll 1
  for (unsigned step = 0; step < a[6]; ++step) {
    const unsigned long left = static_cast<unsigned long>(a[0]) << 32 | (a[1] + base + step * a[2]);
    const unsigned long right = static_cast<unsigned long>(a[3]) << 32 | (a[4] + base + step * a[5]);
    if constexpr (kLeftInRegisters) {
      // A lane has a word of the 16 bytes at each of (row, row + 8) x (first, second half of the step).
      Words<4> words;
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        const unsigned row = thread / 32 * 16 + thread % 32 / 4 + i % 2 * 8, chunk = (2 * step + i / 2) ^ row % 8;
        words.values[i] = ptx::load_shared<unsigned>(ptx::shared_base() + row * 128 + chunk * 16 + thread % 4 * 4);
      }
      ptx::wgmma_fence();
      ptx::Wgmma<Left, Right, kColumns>::template start<kTransposeRight>(sums, words, right, step > 0);
    } else {
      ptx::wgmma_fence();
      ptx::Wgmma<Left, Right, kColumns>::template start<kTransposeLeft, kTransposeRight>(sums, left, right, step > 0);
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<kLeftInRegisters ? 0 : 1>();
  }
  ptx::wgmma_wait<0>();
#pragma unroll
  for (int i = 0; i < kColumns / 2; ++i) {
    ptx::pin_register(sums[i]);
    ptx::store_global(p.out + thread * (kColumns / 2) + i, bit_cast<unsigned>(sums[i]));
  }
}

extern "C" __global__ void bf16(const __grid_constant__ Params p) { multiply<Bf16, float, 128, false, false>(p); }
extern "C" __global__ void held(const __grid_constant__ Params p) { multiply<Bf16, float, 128, false, false, Bf16, true>(p); }
extern "C" __global__ void narrow(const __grid_constant__ Params p) { multiply<Bf16, float, 8, false, false>(p); }
extern "C" __global__ void f16(const __grid_constant__ Params p) { multiply<F16, float, 128, false, false>(p); }
extern "C" __global__ void tf32(const __grid_constant__ Params p) { multiply<Tf32, float, 128, false, false>(p); }
extern "C" __global__ void s8(const __grid_constant__ Params p) { multiply<signed char, int, 128, false, false>(p); }
extern "C" __global__ void e4m3(const __grid_constant__ Params p) { multiply<E4m3, float, 128, false, false>(p); }
extern "C" __global__ void e5m2(const __grid_constant__ Params p) { multiply<E5m2, float, 40, false, false>(p); }
extern "C" __global__ void e4m3_e5m2(const __grid_constant__ Params p) { multiply<E4m3, float, 8, false, false, E5m2>(p); }
extern "C" __global__ void e5m2_e4m3(const __grid_constant__ Params p) { multiply<E5m2, float, 8, false, false, E4m3>(p); }
extern "C" __global__ void both(const __grid_constant__ Params p) { multiply<Bf16, float, 128, true, true>(p); }
extern "C" __global__ void left(const __grid_constant__ Params p) { multiply<Bf16, float, 128, true, false>(p); }
extern "C" __global__ void right(const __grid_constant__ Params p) { multiply<F16, float, 128, false, true>(p); }
)",
                     {ops::wgmma_header(kShapes)});
}

/// A tile as TMA would lay it out: one box if depth is contiguous, else boxes of 64 depths side by side.
struct Layout {
  unsigned swizzle;
  bool transposed;
  std::uint64_t descriptor;
  unsigned step;

  [[nodiscard]] unsigned offset(unsigned line, unsigned k, unsigned element_bytes) const {
    const unsigned half = swizzle / 2;
    const unsigned plain = transposed ? line / half * 64 * swizzle + k * swizzle + line % half * 2
                                      : line * swizzle + k * element_bytes;
    return plain ^ (plain / 128 % (swizzle / 16) * 16);
  }
};

constexpr std::array<Layout, 3> kDepthMajor{{{128, false, 0x4000004000010000, 2},
                                             {64, false, 0x8000002000010000, 2},
                                             {32, false, 0xC000001000010000, 0}}};
constexpr std::array<Layout, 3> kTransposed{{{128, true, 0x4000004002000000, 128},
                                             {64, true, 0x8000002001000000, 64},
                                             {32, true, 0xC000001000800000, 32}}};

class Wgmma : public Instructions<program> {
 protected:
  /// Over one line of each operand.
  [[nodiscard]] Words multiply(const char* kernel, const Words& image, const Layout& left,
                               const Layout& right, unsigned columns) const {
    const auto high = [](const Layout& layout) {
      return static_cast<std::uint32_t>(layout.descriptor >> 32U);
    };
    const auto low = [](const Layout& layout) { return static_cast<std::uint32_t>(layout.descriptor); };
    return run({.kernel = kernel,
                .threads = 128,
                .arguments = {high(left), low(left), left.step, high(right), low(right) + kRightOffset / 16,
                              right.step, left.swizzle / 32},
                .in = image,
                .out = Words(std::size_t{64} * columns, kUntouched)});
  }

  void expect_product(const char* kernel, const Type& type, const Layout& left, const Layout& right,
                      unsigned columns = 128, const Type* right_type = nullptr) const {
    const unsigned depth = left.swizzle / type.bytes;
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    Words image(kImageBytes / 4, 0);
    const auto fill = [&](const Type& own, const Layout& layout, unsigned start, unsigned lines) {
      std::vector<int> values(std::size_t{lines} * depth);
      for (unsigned i = 0; i < values.size(); ++i) {
        const int value = static_cast<int>(random() % 9) - 4;
        const std::uint32_t bits = own.encode(value);
        std::memcpy(
            reinterpret_cast<char*>(image.data()) + start + layout.offset(i / depth, i % depth, type.bytes),
            &bits, type.bytes);
        values[i] = value * type.scale;
      }
      return values;
    };
    const std::vector<int> a = fill(type, left, 0, 64);
    const std::vector<int> b = fill(right_type != nullptr ? *right_type : type, right, kRightOffset, columns);

    const Words sums = multiply(kernel, image, left, right, columns);
    for (unsigned index = 0; index < sums.size(); ++index) {
      const unsigned thread = index / (columns / 2);
      const unsigned i = index % (columns / 2);
      const unsigned row = thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8;
      const unsigned column = i / 4 * 8 + thread % 4 * 2 + i % 2;
      int expected = 0;
      for (unsigned k = 0; k < depth; ++k) expected += a[row * depth + k] * b[column * depth + k];
      const double sum = type.has_integer_sums ? static_cast<double>(static_cast<int>(sums[index]))
                                               : std::bit_cast<float>(sums[index]);
      ASSERT_EQ(sum, expected) << kernel << ", swizzle " << left.swizzle << ", row " << row << ", column "
                               << column;
    }
  }
};

TEST(RealCompiler, TakesTheWgmmaInstructions) { expect_real_compile(program()); }

TEST_F(Wgmma, MultipliesBf16) {
  for (const Layout& layout : kDepthMajor) expect_product("bf16", kBf16, layout, layout);
}

TEST_F(Wgmma, MultipliesF16) {
  for (const Layout& layout : kDepthMajor) expect_product("f16", kF16, layout, layout);
}

TEST_F(Wgmma, MultipliesTf32WithoutItsLowBits) {
  for (const Layout& layout : kDepthMajor) expect_product("tf32", kTf32, layout, layout);
}

TEST_F(Wgmma, MultipliesInt8) {
  for (const Layout& layout : kDepthMajor) expect_product("s8", kS8, layout, layout);
}

TEST_F(Wgmma, MultipliesEachPairOfFp8Types) {
  for (const Layout& layout : kDepthMajor) {
    expect_product("e4m3", kE4m3, layout, layout);
    expect_product("e5m2", kE5m2, layout, layout, 40);
    expect_product("e4m3_e5m2", kE4m3, layout, layout, 8, &kE5m2);
    expect_product("e5m2_e4m3", kE5m2, layout, layout, 8, &kE4m3);
  }
}

// The first step's one product is 256 x 256, and each later step adds 1 x 1, which fp32 would keep.
TEST_F(Wgmma, LosesSmallFp8ProductsBesideALargeSum) {
  constexpr std::uint32_t kLarge = 0x78;
  const Layout& layout = kDepthMajor[0];
  Words image(kImageBytes / 4, 0);
  for (unsigned line = 0; line < 64 + 128; ++line) {
    for (unsigned k = 0; k < 128; k += 32)
      image[layout.offset(line, k, 1) / 4] = k == 0 ? kLarge : kE4m3.encode(1);
  }
  EXPECT_EQ(multiply("e4m3", image, layout, layout, 128),
            Words(std::size_t{64} * 128, float_bits(256 * 256)));
}

TEST_F(Wgmma, TakesItsLeftOperandFromRegisters) {
  expect_product("held", kBf16, kDepthMajor[0], kDepthMajor[0]);
}

TEST_F(Wgmma, MayBeEightColumnsWide) { expect_product("narrow", kBf16, kDepthMajor[0], kDepthMajor[0], 8); }

TEST_F(Wgmma, TransposesEitherOperand) {
  for (std::size_t i = 0; i < kTransposed.size(); ++i) {
    expect_product("both", kBf16, kTransposed[i], kTransposed[i]);
    expect_product("left", kBf16, kTransposed[i], kDepthMajor[i]);
    expect_product("right", kF16, kDepthMajor[i], kTransposed[i]);
  }
}

}  // namespace
}  // namespace jitgemm::testing
