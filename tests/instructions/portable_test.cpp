// Threads, barriers, ordinary memory and arithmetic: what every target from sm_80 has.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "instructions/fixture.hpp"

namespace jitgemm::testing {
namespace {

Program program() {
  return rig_program("portable_instructions", R"(
extern "C" __global__ void identity(const __grid_constant__ Params p) {
  const Words<4> words{{ptx::thread_index(), ptx::block_index(), ptx::block_count(), ptx::kCapability}};
  ptx::store_global(reinterpret_cast<Words<4>*>(p.out) + ptx::block_index() * 64 + ptx::thread_index(), words);
}

extern "C" __global__ void shuffle(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  ptx::store_global(p.out + thread, ptx::shuffle(thread * 10, (thread * 7 + 3) % 32));
}

extern "C" __global__ void reduce_max(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  ptx::store_global(p.out + thread, ptx::reduce_max(ptx::load_global(p.in + thread)));
}

extern "C" __global__ void transpose(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  ptx::store_global(p.out + thread, ptx::transpose_matrix(ptx::peek_global(p.in + thread)));
}

// Each thread reads what thread ^ arguments[1] wrote, after the barrier that arguments[0] picks.
extern "C" __global__ void exchange(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  if (thread >= 128) return;
  ptx::store_shared(ptx::shared_base() + thread * 4, thread + 100);
  if (p.arguments[0] == 0) ptx::sync_warp();
  if (p.arguments[0] == 1) ptx::sync_block();
  if (p.arguments[0] == 2) ptx::barrier_sync(1 + thread / 64, 64);
  if (p.arguments[0] == 3) {
    if (thread < 64) return ptx::barrier_arrive(15, 128);
    ptx::barrier_sync(15, 128);
  }
  ptx::store_global(p.out + thread, ptx::load_shared<unsigned>(ptx::shared_base() + (thread ^ p.arguments[1]) * 4));
}

template <class T>
JITGEMM_DEVICE void copy_through_shared(const Params& p, unsigned offset) {
  const T value = ptx::load_global(reinterpret_cast<const T*>(p.in) + offset / sizeof(T), p.arguments[0] != 0);
  ptx::store_shared(ptx::shared_base() + offset, value);
  const T again = ptx::load_shared<T>(ptx::shared_base() + offset);
  if constexpr (sizeof(T) == 1) {
    ptx::store_global(reinterpret_cast<unsigned short*>(p.out), static_cast<unsigned short>(again), p.arguments[1] != 0);
  } else {
    ptx::store_global(reinterpret_cast<T*>(p.out) + offset / sizeof(T), again, p.arguments[1] != 0);
  }
}

extern "C" __global__ void every_width(const __grid_constant__ Params p) {
  copy_through_shared<unsigned char>(p, 1);
  copy_through_shared<unsigned short>(p, 2);
  copy_through_shared<unsigned>(p, 4);
  copy_through_shared<Words<2>>(p, 8);
  copy_through_shared<Words<4>>(p, 16);
  ptx::store_global(p.out + 8, ptx::shared_base() % 1024);
}

// The first arguments[0] threads each count toward one of three words.
extern "C" __global__ void tally(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  if (thread < 3) ptx::store_shared(ptx::shared_base() + thread * 4, 1000U);
  ptx::sync_block();
  if (thread < p.arguments[0]) ptx::increment_shared(ptx::shared_base() + thread % 3 * 4);
  ptx::sync_block();
  if (thread < 3) ptx::store_global(p.out + thread, ptx::load_shared<unsigned>(ptx::shared_base() + thread * 4));
}

extern "C" __global__ void last_use(const __grid_constant__ Params p) {
  const unsigned thread = ptx::thread_index();
  ptx::prefetch_global(thread == 0 ? p.in : nullptr, thread == 0);
  ptx::store_global(reinterpret_cast<Words<4>*>(p.out) + thread,
                    ptx::load_global_last_use(reinterpret_cast<const Words<4>*>(p.in) + thread, thread == 0));
}

// Every thread adds 1 to each element of out: 16 bytes of each type, as a whole, by the pair and singly.
template <class T, int kCount>
JITGEMM_DEVICE void add_ones(unsigned* words, T one) {
  Packet<T, kCount> ones;
  for (T& value : ones.values) value = one;
  for (unsigned i = 0; i < 16 / sizeof(ones); ++i) accumulate(reinterpret_cast<decltype(ones)*>(words) + i, ones, true);
}

template <class T>
JITGEMM_DEVICE void add_in_every_width(unsigned* words, T one) {
  add_ones<T, 16 / sizeof(T)>(words, one);
  add_ones<T, 2>(words, one);
  add_ones<T, 1>(words, one);
}

extern "C" __global__ void atomics(const __grid_constant__ Params p) {
  add_in_every_width(p.out, 1.0F);
  add_in_every_width(p.out + 4, F16{0x3C00});
  add_in_every_width(p.out + 8, Bf16{0x3F80});
}

// out holds a counter, the total, what the counter then reads, a gap, and 4 words for each block.
extern "C" __global__ void last_block_sums(const __grid_constant__ Params p) {
  auto* slots = reinterpret_cast<Words<4>*>(p.out) + 1;
  const unsigned block = ptx::block_index(), last = ptx::block_count() - 1;
  ptx::store_global(slots + block, Words<4>{{block, 0, 0, 100}});
  if (ptx::increment_counter(p.out, last) != last) return;
  unsigned total = ptx::load_global(p.out + 1);
  for (unsigned i = 0; i <= last; ++i) {
    const Words<4> slot = ptx::load_from_other_block(slots + i);
    total += slot.values[0] + slot.values[3];
  }
  ptx::store_global(p.out + 1, total);
  ptx::store_global(p.out + 2, ptx::read_counter(p.out) + ptx::read_counter(p.out + 3));
}

extern "C" __global__ void chain(const __grid_constant__ Params p) {
  ptx::allow_next_kernel();
  ptx::wait_for_previous_kernel();
  ptx::store_global(p.out, ptx::load_global(p.out) + 1);
}

extern "C" __global__ void math(const __grid_constant__ Params p) {
  const unsigned bits = ptx::load_global(p.in + ptx::thread_index());
  const float x = bit_cast<float>(bits), y = bit_cast<float>(p.arguments[1]), z = bit_cast<float>(p.arguments[2]);
  unsigned result = 0;
  switch (p.arguments[0]) {
    case 0: result = bit_cast<unsigned>(ptx::to_float(F16{static_cast<unsigned short>(bits)})); break;
    case 1: result = ptx::to_f16(x).bits; break;
    case 2: result = bit_cast<unsigned>(ptx::to_pair<F16>(x, y)); break;
    case 3: result = bit_cast<unsigned>(ptx::to_pair<Bf16>(x, y)); break;
    case 4: result = ptx::to_tf32(x).bits >> 13 << 13; break;
    case 5: result = bit_cast<unsigned>(ptx::multiply_add(x, y, z)); break;
    case 6: result = bit_cast<unsigned>(ptx::multiply(x, y) + z); break;
    case 7: result = bit_cast<unsigned>(ptx::fast_exp2(x)); break;
    case 8: result = bit_cast<unsigned>(ptx::fast_reciprocal(x)); break;
    case 9: result = ptx::bits_of(x); break;
    case 10: result = ptx::max_of_halves(bits, p.arguments[1]); break;
    case 11: result = bit_cast<unsigned>(ptx::fast_log2(x)); break;
    case 12: result = bit_cast<unsigned>(ptx::larger(x, y)); break;
    case 13: result = ptx::multiply_bf16_pairs(bits, p.arguments[1]); break;
    case 14: result = ptx::permute_bytes(p.arguments[1], p.arguments[2], bits); break;
  }
  ptx::store_global(p.out + ptx::thread_index(), result);
}
)");
}

enum Function : std::uint8_t {
  kToFloat,
  kToF16,
  kF16Pair,
  kBf16Pair,
  kToTf32,
  kMultiplyAdd,
  kMultiply,
  kExp2,
  kReciprocal,
  kBitsOf,
  kMaxOfHalves,
  kLog2,
  kLarger,
  kMultiplyBf16Pairs,
  kPermuteBytes
};

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Words bits(const std::vector<float>& values) {
  return words_from(values.size(), [&](unsigned i) { return std::bit_cast<std::uint32_t>(values[i]); });
}

class Portable : public Instructions<program, 80, 999> {
 protected:
  [[nodiscard]] Words apply(Function function, const Words& x, float y = 0, float z = 0) const {
    return run({.kernel = "math",
                .threads = static_cast<unsigned>(x.size()),
                .arguments = {function, bits({y})[0], bits({z})[0]},
                .in = x,
                .out = x});
  }

  void expect_within_ulps(Function function, const std::vector<float>& x, const std::vector<float>& expected,
                          double ulps) const {
    const Words results = apply(function, bits(x));
    for (std::size_t i = 0; i < x.size(); ++i)
      EXPECT_NEAR(results[i], bits(expected)[i], ulps) << "at " << x[i];
  }

  void expect_exchange(unsigned barrier, unsigned distance, unsigned threads = 128,
                       unsigned first_reader = 0) const {
    EXPECT_EQ(
        run({.kernel = "exchange",
             .threads = threads,
             .arguments = {barrier, distance},
             .out = Words(128, kUntouched)}),
        words_from(128, [&](unsigned i) { return i < first_reader ? kUntouched : (i ^ distance) + 100; }));
  }

  [[nodiscard]] Words copy(bool load, bool store) const {
    const Words in{0x03828100, 4, 8, 12, 16, 20, 24, 28};
    return run({.kernel = "every_width",
                .threads = 1,
                .arguments = {load, store},
                .in = load ? in : Words{},
                .out = Words(9, kUntouched)});
  }
};

TEST(RealCompiler, TakesThePortableInstructions) {
  expect_real_compile(program());
  expect_real_compile(program(), "sm_80");
}

TEST_F(Portable, ThreadsKnowWhoTheyAre) {
  const auto capability = static_cast<unsigned>(rig.capability());
  EXPECT_EQ(run({.kernel = "identity", .blocks = 3, .threads = 64, .out = Words(768, kUntouched)}),
            words_from(768, [&](unsigned i) {
              return std::array{i / 4 % 64, i / 256, 3U, capability}[i % 4];
            }));
}

TEST_F(Portable, ShuffleReadsALaneOfTheSameWarp) {
  EXPECT_EQ(run({.kernel = "shuffle", .threads = 64, .out = Words(64, kUntouched)}),
            words_from(64, [](unsigned i) { return (i / 32 * 32 + (i * 7 + 3) % 32) * 10; }));
}

TEST_F(Portable, ReduceMaxGivesEachWarpItsLargestUnsignedValue) {
  Words in = words_from(64, [](unsigned i) { return i * 7 % 32; });
  in[45] = 0x80000001;
  EXPECT_EQ(run({.kernel = "reduce_max", .threads = 64, .in = in, .out = Words(64, kUntouched)}),
            words_from(64, [](unsigned i) { return i < 32 ? 31 : 0x80000001; }));
}

TEST_F(Portable, AWarpTransposesAMatrixThatItPeeksAt) {
  // An element is 8 times its row, plus its column.
  const auto pair = [](unsigned first, unsigned step) { return first | (first + step) << 16U; };
  EXPECT_EQ(run({.kernel = "transpose",
                 .threads = 32,
                 .in = words_from(32, [&](unsigned i) { return pair(2 * i, 1); }),
                 .out = Words(32, kUntouched)}),
            words_from(32, [&](unsigned i) { return pair(i % 4 * 16 + i / 4, 8); }));
}

TEST_F(Portable, SyncWarpOrdersAWarp) { expect_exchange(0, 21); }
TEST_F(Portable, SyncBlockOrdersABlock) { expect_exchange(1, 97); }
TEST_F(Portable, SyncBlockDoesNotWaitForWarpsThatEnd) { expect_exchange(1, 97, 192); }
TEST_F(Portable, NamedBarriersOrderSomeWarps) { expect_exchange(2, 33); }
TEST_F(Portable, BarrierArriveSignalsWithoutWaiting) { expect_exchange(3, 64, 128, 64); }

TEST_F(Portable, LoadsAndStoresHaveEveryWidth) {
  EXPECT_EQ(copy(true, true), (Words{0x03820081, 4, 8, 12, 16, 20, 24, 28, 0}));
}

TEST_F(Portable, ADeadLoadGivesZeroAndIgnoresItsAddress) { EXPECT_EQ(copy(false, true), Words(9, 0)); }

TEST_F(Portable, ALoadForTheLastUseReadsLikeAnyOther) {
  EXPECT_EQ(run({.kernel = "last_use", .threads = 2, .in = {1, 2, 3, 4}, .out = Words(8, kUntouched)}),
            (Words{1, 2, 3, 4, 0, 0, 0, 0}));
}

TEST_F(Portable, AtomicAdditionsAllCount) {
  // 64 threads add 3 each.
  constexpr std::array kSums{0x43400000U, 0x5A005A00U, 0x43404340U};
  EXPECT_EQ(run({.kernel = "atomics", .blocks = 2, .threads = 32, .out = Words(12, 0)}),
            words_from(12, [&](unsigned i) { return kSums.at(i / 4); }));
}

TEST_F(Portable, EveryIncrementOfSharedMemoryCounts) {
  EXPECT_EQ(run({.kernel = "tally", .threads = 128, .arguments = {100}, .out = Words(3, kUntouched)}),
            (Words{1034, 1033, 1033}));
}

TEST_F(Portable, ADeadStoreWritesNothing) {
  EXPECT_EQ(copy(true, false), words_from(9, [](unsigned i) { return i < 8 ? kUntouched : 0; }));
}

TEST_F(Portable, ACounterFindsTheLastBlockAndResetsItself) {
  Words out(4 + 4 * 10, 0);
  out[3] = 7;
  out = run({.kernel = "last_block_sums", .blocks = 10, .threads = 1, .times = 2, .out = out});
  EXPECT_EQ(Words(out.begin(), out.begin() + 3), (Words{0, 2 * (45 + 1000), 7}));
}

TEST_F(Portable, OverlappingLaunchesWaitForEachOther) {
  EXPECT_EQ(run({.kernel = "chain",
                 .threads = 1,
                 .overlaps_previous = rig.capability() >= 90,
                 .times = 50,
                 .out = {0}}),
            Words{50});
}

TEST_F(Portable, F16WidensExactly) {
  EXPECT_EQ(apply(kToFloat, {0x3C00, 0xC100, 0x7BFF, 0x0400, 0x0001, 0x83FF, 0x8000, 0xFC00}),
            bits({1, -2.5F, 65504, 0x1p-14F, 0x1p-24F, -0x3FFp-24F, -0.0F, -kInfinity}));
  EXPECT_TRUE(std::isnan(std::bit_cast<float>(apply(kToFloat, {0x7C01})[0])));
}

TEST_F(Portable, F16RoundsToNearestEven) {
  const Words x = bits({1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1p-11F + 0x1p-23F, 65519, 65520, -1e10F, 0x1p-25F,
                        0x3p-25F, 0x7FFp-25F, -0.0F, kNan});
  const Words expected{0x3C00, 0x3C02, 0x3C01, 0x7BFF, 0x7C00, 0xFC00, 0, 2, 0x0400, 0x8000, 0x7FFF};
  EXPECT_EQ(apply(kToF16, x), expected);
  EXPECT_EQ(apply(kF16Pair, x, -2.5F),
            words_from(x.size(), [&](unsigned i) { return 0xC1000000 | expected[i]; }));
}

TEST_F(Portable, Bf16RoundsToNearestEven) {
  EXPECT_EQ(apply(kBf16Pair, {0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x00018000, 0x7F800001}, -2.5F),
            (Words{0xC0203F80, 0xC0203F82, 0xC0203F81, 0xC0207F80, 0xC0200002, 0xC0207FFF}));
}

TEST_F(Portable, Tf32RoundsTiesAwayFromZero) {
  EXPECT_EQ(apply(kToTf32, {0x3F800FFF, 0x3F801000, 0xBF801000, 0x3FFFF000, 0x7F800000}),
            (Words{0x3F800000, 0x3F802000, 0xBF802000, 0x40000000, 0x7F800000}));
}

TEST_F(Portable, BitsOfChangesNoBit) {
  const Words patterns{0x80000000, 0x00000001, 0x3F800000, 0x7FC01234};
  EXPECT_EQ(apply(kBitsOf, patterns), patterns);
}

TEST_F(Portable, HalvesAreComparedApartAndUnsigned) {
  EXPECT_EQ(apply(kMaxOfHalves, {0, 0x00012001, 0xFFFF0001, 0x40018000}, std::bit_cast<float>(0x40002000)),
            (Words{0x40002000, 0x40002001, 0xFFFF2000, 0x40018000}));
}

TEST_F(Portable, LargerIgnoresNan) {
  EXPECT_EQ(apply(kLarger, bits({-kInfinity, 3, kNan}), 2), bits({2, 3, 2}));
}

// The low halves are multiplied by 2^120, and the high ones by 1.5.
TEST_F(Portable, Bf16PairsKeepSubnormalsAndSignsAndRoundToEven) {
  EXPECT_EQ(apply(kMultiplyBf16Pairs, {0x3F810010, 0x3F838000}, std::bit_cast<float>(0x3FC07B80)),
            (Words{0x3FC23B00, 0x3FC48000}));
}

TEST_F(Portable, PermutingPicksBytesOrTheirSigns) {
  EXPECT_EQ(apply(kPermuteBytes, {0x6420, 0x0157, 0x9180}, std::bit_cast<float>(0x44332281),
                  std::bit_cast<float>(0x08776655)),
            (Words{0x77553381, 0x81226608, 0x0022FF81}));
}

TEST_F(Portable, OnlyMultiplyAddFuses) {
  constexpr float kX = 1 + 0x1p-13F;  // Its square has a 2^-26, which a float has no room for.
  EXPECT_EQ(apply(kMultiplyAdd, bits({kX}), kX, -1), bits({0x1p-12F + 0x1p-26F}));
  EXPECT_EQ(apply(kMultiply, bits({kX}), kX, -1), bits({0x1p-12F}));
}

TEST_F(Portable, ApproximateFunctionsKeepTheirBounds) {
  expect_within_ulps(kExp2, {0, 0.5F, -3.25F, 100}, {1, std::numbers::sqrt2_v<float>, 0.105112052F, 0x1p100F},
                     2);
  expect_within_ulps(kLog2, {8, 10, 0.1F, 0x1p100F}, {3, 3.32192809F, -3.32192809F, 100}, 2);
  expect_within_ulps(kReciprocal, {1, 3, -7, 1e20F}, {1, 0.333333333F, -0.142857143F, 1e-20F}, 1);
}

TEST_F(Portable, ApproximateFunctionsFlushSubnormals) {
  EXPECT_EQ(apply(kExp2, bits({-130, -kInfinity, 200})), bits({0, 0, kInfinity}));
  EXPECT_EQ(apply(kLog2, bits({0, 0x1p-127F})), bits({-kInfinity, -kInfinity}));
  EXPECT_EQ(apply(kReciprocal, bits({0x1p127F, kInfinity, -0x1p-127F})), bits({0, 0, -kInfinity}));
}

}  // namespace
}  // namespace jitgemm::testing
