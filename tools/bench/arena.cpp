#include "bench/arena.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "bench/elements.hpp"

namespace jitgemm::bench {
namespace {

constexpr std::size_t kMaxSets = 1024;
constexpr std::size_t kOperandAlignment = 1024;
/// Pools are cut only at multiples of this many values, which keeps the copies aligned.
constexpr std::size_t kGrain = 16;
/// A prime, so that a matrix has no equal rows within that distance.
constexpr std::size_t kPoolGrains = 65521;
constexpr std::size_t kGrainsBetweenOperands = 9001;
/// Integers are scaled to use their range: four standard deviations reach 128.
constexpr double kIntegerScale = 32;

std::size_t spacing(const Operand& operand) {
  return (operand.bytes / kOperandAlignment + 1) * kOperandAlignment;
}

}  // namespace

Arena::Pool::Pool(const Gpu& gpu, DType dtype) : values(kPoolGrains * kGrain), memory(gpu) {
  std::mt19937_64 random(static_cast<std::uint64_t>(dtype));
  std::normal_distribution<double> normal(0, is_integer(dtype) ? kIntegerScale : 1);
  const double limit = largest_finite(dtype);
  const std::size_t size = size_of(dtype);
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::uint32_t bits = encode(dtype, std::clamp(normal(random), -limit, limit));
    std::memcpy(&bytes[index * size], &bits, size);
    values[index] = static_cast<float>(decode(dtype, bits));
  }
  memory.reserve(bytes.size());
  JITGEMM_CUDA(gpu.driver(), cuMemcpyHtoD, memory.address(), bytes.data(), bytes.size());
  gpu.synchronize();  // The upload may still be under way, and the GPU's stream does not wait for it.
}

const Arena::Pool& Arena::pool(DType dtype) { return pools_.try_emplace(dtype, gpu_, dtype).first->second; }

Rotation Arena::fill(const std::vector<Operand>& operands, std::size_t total_bytes) {
  std::size_t set_bytes = 0;
  std::size_t live_bytes = 0;
  for (const Operand& operand : operands) {
    set_bytes += spacing(operand);
    live_bytes += operand.bytes;
  }
  const std::size_t sets = std::min(total_bytes / std::max<std::size_t>(live_bytes, 1) + 1, kMaxSets);
  memory_.reserve(sets * set_bytes);

  Rotation rotation{std::vector<Pointers>(sets), {}};
  CUdeviceptr region = memory_.address();
  for (const Operand& operand : operands) {
    for (std::size_t set = 0; set < sets; ++set) {
      rotation.sets[set].push_back(pointer_to(region + set * spacing(operand)));
    }
    const std::size_t region_bytes = sets * spacing(operand);
    Contents contents;
    if (!operand.is_output) {
      const Pool& source = pool(operand.dtype);
      contents = {source.values, rotation.contents.size() * kGrainsBetweenOperands % kPoolGrains * kGrain};
      std::size_t from = contents.start * size_of(operand.dtype);
      for (std::size_t done = 0; done < region_bytes; from = 0) {
        const std::size_t bytes = std::min(source.memory.bytes() - from, region_bytes - done);
        JITGEMM_CUDA(gpu_.driver(), cuMemcpyDtoDAsync, region + done, source.memory.address() + from, bytes,
                     gpu_.stream());
        done += bytes;
      }
    }
    rotation.contents.push_back(contents);
    region += region_bytes;
  }
  gpu_.synchronize();
  return rotation;
}

}  // namespace jitgemm::bench
