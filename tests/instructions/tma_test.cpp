// The copy engine.
#include <cstring>

#include "instructions/fixture.hpp"

namespace jitgemm::testing {
namespace {

// In each kernel, the arguments are the box's three coordinates and its bytes.
Program program() {
  return rig_program("tma_instructions", R"(
JITGEMM_DEVICE ptx::SharedAddress make_barrier(const Params& p) {
  const ptx::SharedAddress barrier = ptx::shared_base() + 16384;
  if (ptx::thread_index() == 0) {
    ptx::mbarrier_init(barrier, 1);
    ptx::mbarrier_init_fence();
    ptx::mbarrier_arrive_and_expect(barrier, p.arguments[3]);
  }
  ptx::cluster_arrive();
  ptx::cluster_wait();
  return barrier;
}

JITGEMM_DEVICE void show_box(const Params& p, ptx::SharedAddress barrier) {
  const unsigned words = p.arguments[3] / 4;
  ptx::mbarrier_wait(barrier, 0);
  for (unsigned i = ptx::thread_index(); i < words; i += 32) {
    ptx::store_global(p.out + ptx::block_index() * words + i, ptx::load_shared<unsigned>(ptx::shared_base() + i * 4));
  }
}

extern "C" __global__ void load(const __grid_constant__ Params p) {
  const ptx::BoxOrigin origin{p.arguments[0], p.arguments[1], p.arguments[2]};
  const ptx::SharedAddress barrier = make_barrier(p);
  if (ptx::elect_one()) {
    const unsigned block = ptx::block_index();
    ptx::prefetch_tensor_map(p.in_map);
    ptx::tma_prefetch(p.in_map, origin);
    ptx::tma_prefetch(p.out, 16);
    ptx::tma_load(ptx::shared_base(), p.in_map, origin, barrier,
                  block == 0 ? ptx::Eviction::normal : ptx::Eviction::first);
  }
  show_box(p, barrier);
}

// Of 4 blocks, ranks 1 and 3 each load 8 rows for both. Ranks 0 and 2 get nothing.
extern "C" __global__ void multicast(const __grid_constant__ Params p) {
  const unsigned rank = ptx::block_index();
  const ptx::SharedAddress barrier = make_barrier(p);
  if (rank % 2 == 1) {
    if (ptx::elect_one()) {
      ptx::tma_load_multicast(ptx::shared_base() + rank / 2 * p.arguments[3] / 2, p.in_map, {0, rank / 2 * 8, 0}, barrier,
                              0b1010, ptx::Eviction::normal);
    }
    show_box(p, barrier);
  }
  ptx::cluster_arrive();
  ptx::cluster_wait();
}

// Stores the image in p.in to matrices 0 to 3, plus the matrix's number, through two buffers in rotation.
extern "C" __global__ void store(const __grid_constant__ Params p) {
  const bool storer = ptx::thread_index() == 0;
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const ptx::SharedAddress buffer = ptx::shared_base() + matrix % 2 * 8192;
    if (storer) ptx::tma_store_wait<1>();
    ptx::sync_warp();
    for (unsigned i = ptx::thread_index(); i < p.arguments[3] / 4; i += 32) {
      ptx::store_shared(buffer + i * 4, ptx::load_global(p.in + i) + matrix);
    }
    ptx::fence_for_async_proxy();
    ptx::sync_warp();
    if (storer) {
      ptx::tma_store(p.out_map, {p.arguments[0], p.arguments[1], matrix}, buffer);
      ptx::tma_store_commit();
    }
  }
  if (storer) ptx::tma_store_wait<0>();
}
)");
}

using Tma = Instructions<program>;

struct Swizzle {
  CUtensorMapSwizzle mode;
  unsigned row_words;

  /// Where a word of a box lies. The 16-byte chunks of each 128 bytes trade places, by their line's number.
  [[nodiscard]] unsigned place(unsigned row, unsigned column) const {
    const unsigned word = row * row_words + column;
    const unsigned line = word / 32;
    const unsigned chunk = word % 32 / 4;
    return line * 32 + (chunk ^ line % (row_words / 4)) * 4 + word % 4;
  }
};

constexpr std::array<Swizzle, 4> kSwizzles{{{CU_TENSOR_MAP_SWIZZLE_NONE, 4},
                                            {CU_TENSOR_MAP_SWIZZLE_32B, 8},
                                            {CU_TENSOR_MAP_SWIZZLE_64B, 16},
                                            {CU_TENSOR_MAP_SWIZZLE_128B, 32}}};

Words counting(unsigned count) {
  return words_from(count, [](unsigned i) { return i + 1; });
}

TEST(RealCompiler, TakesTheTmaInstructions) { expect_real_compile(program()); }

TEST_F(Tma, LoadsSwizzleTheirBoxUnderEveryEvictionPolicy) {
  for (const Swizzle& swizzle : kSwizzles) {
    const unsigned words = 16 * swizzle.row_words;
    Words expected(std::size_t{2} * words);
    for (unsigned i = 0; i < expected.size(); ++i) {
      const unsigned row = i % words / swizzle.row_words;
      const unsigned column = i % swizzle.row_words;
      expected[i / words * words + swizzle.place(row, column)] = 1 + 40 * 20 + (3 + row) * 40 + 4 + column;
    }
    EXPECT_EQ(run({.kernel = "load",
                   .blocks = 2,
                   .arguments = {4, 3, 1, words * 4},
                   .in = counting(2 * 20 * 40),
                   .out = Words(expected.size(), kUntouched),
                   .in_map = RigMap{.sizes = {40, 20, 2},
                                    .stride_bytes = {160, 3200},
                                    .box = {swizzle.row_words, 16, 1},
                                    .swizzle = swizzle.mode}}),
              expected)
        << "rows of " << swizzle.row_words << " words";
  }
}

TEST_F(Tma, LoadsFillWithZerosFromTheFirstElementOutside) {
  for (const auto& [type, bytes] : {std::pair{CU_TENSOR_MAP_DATA_TYPE_UINT8, 1U},
                                    {CU_TENSOR_MAP_DATA_TYPE_UINT16, 2U},
                                    {CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2U},
                                    {CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2U},
                                    {CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4U}}) {
    // The tensor has 2 rows of 3 elements. The box starts a row above it.
    const auto load = [&, element = type, size = bytes](unsigned matrix) {
      return run(
          {.kernel = "load",
           .arguments = {0, ~0U, matrix, 64},
           .in = Words(64, 0x11111111),
           .out = Words(16, kUntouched),
           .in_map = RigMap{
               .type = element, .sizes = {3, 2, 1}, .stride_bytes = {32, 64}, .box = {16 / size, 4, 1}}});
    };
    Words expected(16, 0);
    std::memset(&expected[4], 0x11, std::size_t{3} * bytes);
    std::memset(&expected[8], 0x11, std::size_t{3} * bytes);
    EXPECT_EQ(load(0), expected) << "type " << type;
    EXPECT_EQ(load(1), Words(16, 0)) << "type " << type;
  }
}

TEST_F(Tma, MatricesMayInterleaveTheirRows) {
  EXPECT_EQ(run({.kernel = "load",
                 .arguments = {0, 0, 1, 32},
                 .in = counting(24),
                 .out = Words(8, kUntouched),
                 .in_map = RigMap{.sizes = {4, 2, 3}, .stride_bytes = {48, 16}, .box = {4, 2, 1}}}),
            (Words{5, 6, 7, 8, 17, 18, 19, 20}));
}

TEST_F(Tma, Tf32LoadsRoundToNearest) {
  Words loaded = run({.kernel = "load",
                      .arguments = {0, 0, 0, 16},
                      .in = {0x3F800FFF, 0x3F801001, 0xBFFFFFFF, 0x7F800000},
                      .out = Words(4, kUntouched),
                      .in_map = RigMap{.type = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
                                       .sizes = {4, 1, 1},
                                       .stride_bytes = {16, 16},
                                       .box = {4, 1, 1}}});
  for (std::uint32_t& word : loaded) word &= 0xFFFFE000;  // Tensor cores ignore the rest.
  EXPECT_EQ(loaded, (Words{0x3F800000, 0x3F802000, 0xC0000000, 0x7F800000}));
}

TEST_F(Tma, MulticastLandsAndCountsInEachNamedBlock) {
  EXPECT_EQ(run({.kernel = "multicast",
                 .blocks = 4,
                 .cluster_size = 4,
                 .arguments = {0, 0, 0, 256},
                 .in = counting(64),
                 .out = Words(256, kUntouched),
                 .in_map = RigMap{.sizes = {4, 16, 1}, .stride_bytes = {16, 256}, .box = {4, 8, 1}}}),
            words_from(256, [](unsigned i) { return i / 64 % 2 == 1 ? i % 64 + 1 : kUntouched; }));
}

TEST_F(Tma, StoresUnswizzleAndDropWhatIsOutside) {
  for (const Swizzle& swizzle : kSwizzles) {
    // The tensor is 3 matrices of 14 rows of 24 words, in room for 4 of 20 of 40. The box starts at row 2,
    // word 12.
    const Words image = words_from(16 * swizzle.row_words, [](unsigned i) { return i * 10; });
    const Words expected = words_from(4 * 20 * 40, [&](unsigned i) {
      const unsigned matrix = i / 800;
      const unsigned row = i / 40 % 20 - 2;
      const unsigned column = i % 40 - 12;
      const bool inside = matrix < 3 && row < 12 && column < 12 && column < swizzle.row_words;
      return inside ? image[swizzle.place(row, column)] + matrix : kUntouched;
    });
    EXPECT_EQ(run({.kernel = "store",
                   .arguments = {12, 2, 0, 64 * swizzle.row_words},
                   .in = image,
                   .out = Words(expected.size(), kUntouched),
                   .out_map = RigMap{.sizes = {24, 14, 3},
                                     .stride_bytes = {160, 3200},
                                     .box = {swizzle.row_words, 16, 1},
                                     .swizzle = swizzle.mode}}),
              expected)
        << "rows of " << swizzle.row_words << " words";
  }
}

TEST_F(Tma, StoresClipRowsOnlyToSixteenBytes) {
  EXPECT_EQ(run({.kernel = "store",
                 .arguments = {0, 0, 0, 32},
                 .in = counting(8),
                 .out = Words(8, kUntouched),
                 .out_map = RigMap{.sizes = {3, 1, 1}, .stride_bytes = {32, 32}, .box = {8, 1, 1}}}),
            (Words{1, 2, 3, 4, kUntouched, kUntouched, kUntouched, kUntouched}));
}

}  // namespace
}  // namespace jitgemm::testing
