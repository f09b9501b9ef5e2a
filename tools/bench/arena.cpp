#include "bench/arena.hpp"

#include <algorithm>
#include <cmath>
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
/// About the largest magnitude in a block of normal values, which quantising maps to the type's largest.
constexpr double kDeviationsInRange = 4;

double deviation_of(DType dtype) {
  return size_of(dtype) == 1 ? largest_finite(dtype) / kDeviationsInRange : 1;
}

std::span<const std::int32_t> indices_of(const Data& data, std::size_t set) {
  const std::span all(data.indices);
  const std::size_t length = std::min(data.operand.bytes / sizeof(std::int32_t), all.size());
  return all.subspan(set * length % all.size(), length);
}

}  // namespace

Arena::Pool::Pool(const Gpu& gpu, DType dtype, std::optional<DType> scales, int exponent)
    : values(kPoolGrains * kGrain), memory(gpu) {
  std::mt19937_64 random(static_cast<std::uint64_t>(dtype));
  std::normal_distribution<double> normal;
  // Factors that span two octaves make it plain when the wrong one is used.
  std::uniform_real_distribution<double> octaves(-1, 1);
  const double deviation = deviation_of(scales.value_or(dtype));
  const double limit = largest_finite(scales.value_or(dtype));
  const std::size_t size = size_of(dtype);
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double value = scales ? std::exp2(octaves(random)) / deviation
                                : std::clamp(normal(random) * deviation, -limit, limit);
    const std::uint32_t bits = encode(dtype, std::ldexp(value, exponent));
    std::memcpy(&bytes[index * size], &bits, size);
    values[index] = static_cast<float>(decode(dtype, bits));
  }
  memory.reserve(bytes.size());
  gpu.upload(memory.address(), bytes);
}

Contents Arena::pour(const Data& data, std::size_t number, CUdeviceptr region, std::size_t region_bytes) {
  const DType dtype = data.operand.dtype;
  const Pool& pool =
      pools_.try_emplace({dtype, data.scales, data.exponent}, gpu_, dtype, data.scales, data.exponent)
          .first->second;
  const Contents contents{pool.values, number * kGrainsBetweenOperands % kPoolGrains * kGrain};
  std::size_t from = contents.start * size_of(dtype);
  for (std::size_t done = 0; done < region_bytes; from = 0) {
    const std::size_t bytes = std::min(pool.memory.bytes() - from, region_bytes - done);
    JITGEMM_CUDA(gpu_.driver(), cuMemcpyDtoDAsync, region + done, pool.memory.address() + from, bytes,
                 gpu_.stream());
    done += bytes;
  }
  return contents;
}

void Arena::repeat(std::span<const std::byte> pattern, CUdeviceptr start, std::size_t bytes) const {
  if (pattern.empty()) return;
  gpu_.upload(start, pattern.first(std::min(pattern.size(), bytes)));
  for (std::size_t done = pattern.size(); done < bytes; done *= 2)
    JITGEMM_CUDA(gpu_.driver(), cuMemcpyDtoDAsync, start + done, start, std::min(done, bytes - done),
                 gpu_.stream());
}

Rotation Arena::fill(const std::vector<Data>& operands, std::size_t sets) {
  // Each operand has a region that holds its copies, one for each set, with any follower after each.
  std::vector<std::size_t> spacings(operands.size());
  for (std::size_t index = 0; const Data& data : operands) {
    spacings[data.follows.value_or(index)] +=
        (data.operand.bytes / kOperandAlignment + 1) * kOperandAlignment;
    ++index;
  }
  const auto region_bytes = [&](std::size_t index) {
    return (operands[index].is_shared ? 1 : sets) * spacings[index];
  };
  std::size_t total = 0;
  for (std::size_t index = 0; index < operands.size(); ++index) total += region_bytes(index);
  memory_.reserve(total);

  Rotation rotation{std::vector<Pointers>(sets), {}};
  CUdeviceptr region = memory_.address();
  for (const Data& data : operands) {
    const std::size_t index = rotation.contents.size();
    Contents contents;
    if (data.follows) {
      const std::size_t leader = *data.follows;
      const std::size_t distance = operands[leader].operand.bytes;
      for (Pointers& set : rotation.sets) set.push_back(static_cast<std::byte*>(set[leader]) + distance);
      contents = rotation.contents[leader];
      contents.start += distance / size_of(data.operand.dtype);
    } else {
      for (std::size_t set = 0; set < sets; ++set) {
        const CUdeviceptr address = region + (data.is_shared ? 0 : set * spacings[index]);
        rotation.sets[set].push_back(pointer_to(address));
        if (!data.indices.empty()) gpu_.upload(address, std::as_bytes(indices_of(data, set)));
        repeat(data.pattern, address, data.operand.bytes);
      }
      if (!data.operand.is_output && data.indices.empty() && data.pattern.empty())
        contents = pour(data, index, region, region_bytes(index));
    }
    rotation.contents.push_back(contents);
    region += region_bytes(index);
  }
  gpu_.synchronize();
  return rotation;
}

std::size_t sets_for(double call_bytes, std::size_t total_bytes) {
  return std::min(static_cast<std::size_t>(static_cast<double>(total_bytes) / std::max(call_bytes, 1.0)) + 1,
                  kMaxSets);
}

}  // namespace jitgemm::bench
