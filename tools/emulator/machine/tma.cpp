// Models of ptx/tma.cuh.
#include "ptx/tma.cuh"

#include <algorithm>
#include <cstring>
#include <memory>

#include "machine/formats.hpp"
#include "machine/memory.hpp"
#include "machine/synchronization.hpp"
#include "machine/tensor_map.hpp"
#include "ptx/cluster.cuh"

namespace jitgemm::emulator {
namespace {

constexpr unsigned kBoxAlignment = 128;

/// The part of one row of a box that lies inside the tensor.
struct Run {
  std::byte* global;
  unsigned box_offset;
  unsigned bytes;
};

TensorMap decode(const kernels::CUtensorMap& opaque, model::BoxOrigin origin = {}) {
  TensorMap map{};
  std::memcpy(&map, &opaque, sizeof map);
  if (map.magic != TensorMap::kMagic) fault("uses a tensor map that cuTensorMapEncodeTiled did not make");
  if (origin.inner * map.element_bytes % kChunkBytes != 0) {
    fault("starts a box at inner coordinate {}, which is not a multiple of 16 bytes", origin.inner);
  }
  return map;
}

unsigned box_offset(const Thread& thread, unsigned address) {
  const unsigned offset = local_offset(thread, address);
  if (offset % kBoxAlignment != 0) {
    fault("puts a box at shared offset {}, which is misaligned: it must be a multiple of {}",
          offset - kSharedStart, kBoxAlignment);
  }
  return offset;
}

/// Clips a box to a tensor whose rows are taken to have `tensor_row_bytes`. Coordinates are signed.
std::vector<Run> clip(const TensorMap& map, model::BoxOrigin origin, std::uint64_t tensor_row_bytes) {
  const auto coordinate = [](unsigned value) { return std::int64_t{static_cast<std::int32_t>(value)}; };
  const std::int64_t start = coordinate(origin.inner) * map.element_bytes;
  const std::int64_t first = std::max<std::int64_t>(start, 0);
  const std::int64_t end = std::min(start + map.row_bytes(), static_cast<std::int64_t>(tensor_row_bytes));
  std::vector<Run> runs;
  for (unsigned row = 0; first < end && row < map.box[1] * map.box[2]; ++row) {
    const auto outer = static_cast<std::uint64_t>(coordinate(origin.outer) + row % map.box[1]);
    const auto matrix = static_cast<std::uint64_t>(coordinate(origin.matrix) + row / map.box[1]);
    if (outer >= map.sizes[1] || matrix >= map.sizes[2]) continue;
    const Run run{map.base + outer * map.stride_bytes[0] + matrix * map.stride_bytes[1] + first,
                  static_cast<unsigned>(first - start) + row * map.row_bytes(),
                  static_cast<unsigned>(end - first)};
    check_allocated(run.global, run.bytes);
    runs.push_back(run);
  }
  return runs;
}

/// The box as it will lie in shared memory, but for the swizzle.
std::vector<std::byte> read_box(const TensorMap& map, model::BoxOrigin origin) {
  std::vector<std::byte> box(map.box_bytes());
  for (const Run& run : clip(map, origin, map.sizes[0] * map.element_bytes)) {
    std::memcpy(&box[run.box_offset], run.global, run.bytes);
  }
  for (std::size_t i = 0; map.rounds_to_tf32 && i < box.size(); i += sizeof(float)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &box[i], sizeof bits);
    bits = is_nan(bits) ? ~kSignBit & kTf32Mask : shift_to_nearest(bits, 13) << 13U;
    std::memcpy(&box[i], &bits, sizeof bits);
  }
  return box;
}

void start_load(const Thread& thread, unsigned destination, const kernels::CUtensorMap& opaque,
                model::BoxOrigin origin, unsigned barrier_address, unsigned ranks) {
  const TensorMap map = decode(opaque, origin);
  const unsigned offset = box_offset(thread, destination);
  const unsigned barrier_offset = local_offset(thread, barrier_address);
  const unsigned bytes = map.box_bytes();
  const auto box = std::make_shared<const std::vector<std::byte>>(read_box(map, origin));
  for (; ranks != 0; ranks &= ranks - 1) {
    Block& block = block_at(model::in_block(destination, std::countr_zero(ranks)).value);
    block.shared.start_load(offset, bytes, map.swizzle, block.shared.claimant(thread.call));
    Mbarrier& barrier = mbarrier_at(block, barrier_offset);
    ++block.loads_in_flight;
    const auto land = [&block, &barrier, box, offset, bytes, swizzle = map.swizzle] {
      for (unsigned i = 0; i < bytes; i += kChunkBytes) {
        std::memcpy(block.shared.at(swizzled(offset + i, swizzle), kChunkBytes), &(*box)[i], kChunkBytes);
      }
      block.shared.finish_load(offset, bytes);
      --block.loads_in_flight;
      complete_bytes(barrier, bytes);
    };
    cluster().start({land, &barrier.waiting});
  }
}

}  // namespace

void model::prefetch_tensor_map(const kernels::CUtensorMap& map, Place place) {
  enter(__func__, place);
  decode(map);
}

void model::tma_prefetch(const kernels::CUtensorMap& map, BoxOrigin origin, Place place) {
  enter(__func__, place);
  read_box(decode(map, origin), origin);
}

void model::tma_load(SharedAddress destination, const kernels::CUtensorMap& map, BoxOrigin origin,
                     SharedAddress barrier, Eviction /*eviction*/, Place place) {
  const Thread& thread = enter(__func__, place);
  start_load(thread, destination, map, origin, barrier, 1U << thread.block->rank);
}

void model::tma_load_multicast(SharedAddress destination, const kernels::CUtensorMap& map, BoxOrigin origin,
                               SharedAddress barrier, unsigned short ranks, Eviction /*eviction*/,
                               Place place) {
  start_load(enter(__func__, place), destination, map, origin, barrier, ranks);
}

void model::tma_store(const kernels::CUtensorMap& map, BoxOrigin origin, SharedAddress source,
                      Eviction /*eviction*/, Place place) {
  Thread& thread = enter(__func__, place);
  check_previous_kernel_ended();
  const TensorMap tensor = decode(map, origin);
  if (static_cast<std::int32_t>(origin.inner | origin.outer | origin.matrix) < 0) {
    fault("stores a box at a negative coordinate");
  }
  SharedMemory& shared = thread.block->shared;
  const unsigned offset = box_offset(thread, source);
  const SharedMemory::Claimant claimant = shared.claimant(thread.call);
  for (unsigned i = 0; i < tensor.box_bytes(); i += kChunkBytes)
    shared.start_read(offset + i, tensor.swizzle, claimant);

  // The hardware stores whole chunks, even past the end of a row.
  const std::uint64_t row_chunks = (tensor.sizes[0] * tensor.element_bytes + kChunkBytes - 1) / kChunkBytes;
  ++thread.stores.started;
  thread.stores_in_flight.emplace_back(
      [&shared, tensor, offset, runs = clip(tensor, origin, row_chunks * kChunkBytes)] {
        for (const Run& run : runs) {
          for (unsigned i = 0; i < run.bytes; i += kChunkBytes) {
            std::memcpy(run.global + i,
                        shared.at(swizzled(offset + run.box_offset + i, tensor.swizzle), kChunkBytes),
                        kChunkBytes);
          }
        }
        for (unsigned i = 0; i < tensor.box_bytes(); i += kChunkBytes) shared.finish_read(offset + i);
      });
}

void model::tma_store_commit() { cluster().thread().stores.commit(); }

void model::untyped::tma_store_wait(unsigned pending, Place place) {
  Thread& thread = enter(__func__, place);
  const std::uint64_t covered = thread.stores.covered_by_wait(pending);
  if (covered > thread.stores.retired) cluster().stall();
  for (; thread.stores.retired < covered; ++thread.stores.retired) {
    thread.stores_in_flight.front()();
    thread.stores_in_flight.erase(thread.stores_in_flight.begin());
  }
}

}  // namespace jitgemm::emulator
