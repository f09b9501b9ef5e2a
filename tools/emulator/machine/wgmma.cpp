// Models of ptx/wgmma.cuh. An instruction claims its operands when it starts, and is computed, once for the
// whole warpgroup, only when a wait covers it.
#include <cstring>

#include "machine/formats.hpp"
#include "machine/synchronization.hpp"

namespace jitgemm::emulator {
namespace {

constexpr unsigned kRows = 64;
constexpr unsigned kMostColumns = 256;
constexpr unsigned kDepthBytes = 32;

/// A kernel with few live rows lets the left operand run on into whatever follows it, and drops those sums.
/// So only this many rows are checked for races; the rest read poison if they lose one.
constexpr unsigned kCheckedLeftRows = 8;

/// A matrix in shared memory, as a descriptor gives it. A line is a row of the left operand or a column of
/// the right one.
struct Operand {
  Operand(std::uint64_t descriptor, bool is_transposed)
      : start(field(descriptor, 0)),
        leading(field(descriptor, 16)),
        stride(field(descriptor, 32)),
        swizzle(descriptor >> 62U == 0 ? kChunkBytes : 256U >> (descriptor >> 62U)),
        transposed(is_transposed) {
    constexpr std::uint64_t kModelledBits = 0xC0003FFF3FFF3FFF;
    if ((descriptor & ~kModelledBits) != 0) {
      fault("uses the descriptor {:#018x}, which has a base offset or reserved bits. Was the address masked?",
            descriptor);
    }
  }

  static unsigned field(std::uint64_t descriptor, unsigned first_bit) {
    return static_cast<unsigned>((descriptor >> first_bit) & 0x3FFFU) * kChunkBytes;
  }

  /// Calls visit(offset, line, part) for each chunk. One holds half of a line's depth, numbered `part`, or,
  /// if transposed, 8 lines at the depth `part`.
  template <class Visit>
  void for_each_chunk(unsigned lines, const Visit& visit) const {
    const bool plain = swizzle == kChunkBytes;
    if (transposed) {
      const unsigned lines_per_box = swizzle / 2;
      for (unsigned line = 0; line < lines; line += 8) {
        const unsigned first =
            start + line / lines_per_box * (plain ? stride : leading) + line % lines_per_box * 2;
        for (unsigned k = 0; k < kDepthBytes / 2; ++k) {
          visit(swizzled(first + k / 8 * (plain ? leading : stride) + k % 8 * swizzle, swizzle), line, k);
        }
      }
    } else {
      for (unsigned line = 0; line < lines; ++line) {
        const unsigned first = start + line / 8 * stride + line % 8 * swizzle;
        visit(swizzled(first, swizzle), line, 0);
        visit(swizzled(first + (plain ? leading : kChunkBytes), swizzle), line, 1);
      }
    }
  }

  unsigned start, leading, stride, swizzle;
  bool transposed;
};

/// Calls store(line, k, value) for each element.
template <class Element, class Store>
void read_operand(SharedMemory& shared, const Operand& operand, unsigned lines, const Store& store) {
  constexpr unsigned kPerChunk = kChunkBytes / sizeof(Element);
  operand.for_each_chunk(lines, [&](unsigned offset, unsigned line, unsigned part) {
    std::array<Element, kPerChunk> chunk;
    std::memcpy(chunk.data(), shared.at(offset, kChunkBytes), kChunkBytes);
    if (operand.transposed) {
      for (unsigned i = 0; i < kPerChunk; ++i) store(line + i, part, value_of(chunk[i]));
    } else {
      for (unsigned i = 0; i < kPerChunk; ++i) store(line, part * kPerChunk + i, value_of(chunk[i]));
    }
  });
}

/// The same for a left operand in the threads' registers.
template <class Element, class Store>
void read_registers(const std::vector<kernels::Words<4>>& words, const Store& store) {
  constexpr unsigned kPerWord = 4 / sizeof(Element);
  for (unsigned thread = 0; thread < kWarpgroupSize; ++thread) {
    const auto elements = std::bit_cast<std::array<Element, std::size_t{4} * kPerWord>>(words[thread]);
    for (unsigned i = 0; i < elements.size(); ++i) {
      const unsigned word = i / kPerWord;
      store(thread / kWarpSize * 16 + word % 2 * 8 + thread % kWarpSize / 4,
            (word / 2 * 4 + thread % 4) * kPerWord + i % kPerWord, value_of(elements[i]));
    }
  }
}

/// Four consecutive sums of a thread: two columns of one row, then the same two of the row 8 further down.
using Quad [[gnu::vector_size(16)]] = float;
using IntegerQuad [[gnu::vector_size(16)]] = std::uint32_t;
using SignedQuad [[gnu::vector_size(16)]] = std::int32_t;

/// Every product is exact in float, and so is the sum of one instruction's integer products.
template <class Left, class Right>
void multiply(SharedMemory& shared, const WgmmaInFlight& wgmma) {
  constexpr unsigned kDepth = kDepthBytes / sizeof(Left);
  constexpr bool kIntegers = std::is_integral_v<Left>;
  const model::WgmmaOperands& operands = wgmma.operands;

  // Both operands are laid out as quads, so that the inner loop is whole vectors and no sum is ever moved.
  std::array<std::array<Quad, kDepth>, kRows / 2> left;
  std::array<std::array<Quad, kDepth>, kMostColumns / 2> right;
  const auto store_left = [&](unsigned row, unsigned k, float value) {
    Quad& quad = left[row / 16 * 8 + row % 8][k];
    quad[row / 8 % 2 * 2] = quad[row / 8 % 2 * 2 + 1] = value;
  };
  if (operands.left_in_registers) {
    read_registers<Left>(wgmma.left, store_left);
  } else {
    read_operand<Left>(shared, {operands.left, operands.transpose_left}, kRows, store_left);
  }
  read_operand<Right>(shared, {operands.right, operands.transpose_right}, operands.columns,
                      [&](unsigned column, unsigned k, float value) {
                        Quad& quad = right[column / 2][k];
                        quad[column % 2] = quad[column % 2 + 2] = value;
                      });

  for (unsigned thread = 0; thread < kWarpgroupSize; ++thread) {
    const auto& rows = left[thread / 4];
    auto* sums = static_cast<std::byte*>(wgmma.sums[thread]);
    for (unsigned pair = thread % 4; pair < operands.columns / 2; pair += 4, sums += sizeof(Quad)) {
      Quad even{};
      Quad odd{};
      for (unsigned k = 0; k < kDepth; k += 2) {
        even += rows[k] * right[pair][k];
        odd += rows[k + 1] * right[pair][k + 1];
      }
      std::conditional_t<kIntegers, IntegerQuad, Quad> total{};
      if (operands.accumulate) std::memcpy(&total, sums, sizeof total);
      if constexpr (kIntegers) {
        total += __builtin_convertvector(__builtin_convertvector(even + odd, SignedQuad), IntegerQuad);
      } else if constexpr (sizeof(Left) == 1) {
        total = std::bit_cast<Quad>(std::bit_cast<IntegerQuad>(total + (even + odd)) & kFp8SumMask);
      } else {
        total += even + odd;
      }
      std::memcpy(sums, &total, sizeof total);
    }
  }
}

void finish(SharedMemory& shared, const WgmmaInFlight& wgmma) {
  with_elements(wgmma.operands.types, [&]<class Left, class Right>(Left /*unused*/, Right /*unused*/) {
    multiply<Left, Right>(shared, wgmma);
  });
  for (const unsigned offset : wgmma.claimed) shared.finish_read(offset);
}

WgmmaInFlight start(const Thread& thread, const model::WgmmaOperands& operands) {
  SharedMemory& shared = thread.block->shared;
  const SharedMemory::Claimant claimant = shared.claimant(thread.call);
  WgmmaInFlight wgmma{operands, {}, {}, {}};
  wgmma.claimed.reserve(std::size_t{2} * (kCheckedLeftRows + operands.columns));
  const auto claim = [&](const Operand& operand, unsigned lines, unsigned checked_lines) {
    operand.for_each_chunk(lines, [&](unsigned offset, unsigned line, unsigned /*part*/) {
      shared.at(offset, kChunkBytes);
      if (line >= checked_lines) return;
      shared.start_read(offset, operand.swizzle, claimant);
      wgmma.claimed.push_back(offset);
    });
  };
  if (operands.left_in_registers) {
    wgmma.left.resize(kWarpgroupSize);
  } else {
    claim({operands.left, operands.transpose_left}, kRows, kCheckedLeftRows);
  }
  claim({operands.right, operands.transpose_right}, operands.columns, operands.columns);
  return wgmma;
}

}  // namespace

void model::untyped::wgmma(void* sums, const WgmmaOperands& operands, kernels::Words<4> left, Place place) {
  Thread& thread = enter(__func__, place);
  if (!thread.fenced_wgmma) fault("starts its first wgmma without a wgmma_fence()");
  std::deque<WgmmaInFlight>& in_flight = thread.block->warpgroup_of(thread).wgmmas;
  const std::uint64_t position = thread.wgmmas.started++ - thread.wgmmas.retired;
  if (position == in_flight.size()) in_flight.push_back(start(thread, operands));
  if (in_flight[position].operands != operands) fault("gives other operands than the rest of its warpgroup");
  in_flight[position].sums[thread.index % kWarpgroupSize] = sums;
  if (operands.left_in_registers) in_flight[position].left[thread.index % kWarpgroupSize] = left;
}

void model::wgmma_fence() { cluster().thread().fenced_wgmma = true; }
void model::wgmma_commit() { cluster().thread().wgmmas.commit(); }

void model::untyped::wgmma_wait(unsigned pending, Place place) {
  Thread& thread = enter(__func__, place);
  Warpgroup& warpgroup = thread.block->warpgroup_of(thread);
  const std::uint64_t covered = thread.wgmmas.covered_by_wait(pending);
  together(warpgroup, thread, [&] {
    require_whole(warpgroup, kWarpgroupSize);
    for (const Thread* other : warpgroup.waiting) {
      if (other->wgmmas.started != thread.wgmmas.started) {
        fault("has started {} wgmmas, but thread {} of its warpgroup has started {}", thread.wgmmas.started,
              other->index, other->wgmmas.started);
      }
    }
    cluster().stall();
    for (std::uint64_t i = thread.wgmmas.retired; i < covered; ++i) {
      finish(thread.block->shared, warpgroup.wgmmas.front());
      warpgroup.wgmmas.pop_front();
    }
  });
  thread.wgmmas.retired = covered;
}

}  // namespace jitgemm::emulator
