// Allocations, pools, copies and fills.
#include <cstring>

#include "driver/state.hpp"

namespace jitgemm::emulator {
namespace {

CUdeviceptr allocate(std::size_t bytes, int device, CUcontext owner) {
  const std::uintptr_t start =
      state().memory.allocate(bytes, device, reinterpret_cast<std::uintptr_t>(owner));
  if (start == 0) refuse(CUDA_ERROR_OUT_OF_MEMORY, "the emulator cannot allocate {} bytes", bytes);
  return start;
}

void* checked_range(CUdeviceptr start, std::size_t bytes) {
  if (state().memory.find(start, bytes) == nullptr) {
    refuse(CUDA_ERROR_INVALID_VALUE, "out of bounds: {}", state().memory.locate(start, bytes));
  }
  return reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
}

void refuse_memory_node(CUstream stream) {
  if (stream_at(stream).capture)
    refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of a graph's memory nodes");
}

template <class T>
void give(void* destination, T value) {
  std::memcpy(destination, &value, sizeof value);
}

}  // namespace

void api::cuMemAlloc(CUdeviceptr* start, size_t bytes) {
  refuse_if_unsafe_in_capture();
  if (bytes == 0) refuse(CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
  *start = allocate(bytes, state().contexts.at(current_context()).device, current_context());
}

void api::cuMemFree(CUdeviceptr start) {
  refuse_if_unsafe_in_capture();
  if (start != 0 && !state().memory.release(start))
    refuse(CUDA_ERROR_INVALID_VALUE, "no allocation starts at {:#x}", start);
}

void api::cuMemGetInfo(size_t* free, size_t* total) {
  *total = std::size_t{1} << 40;  // Only the host limits it.
  *free = *total - state().memory.allocated_bytes();
}

void api::cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  refuse_if_unsafe_in_capture();
  if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    refuse(CUDA_ERROR_INVALID_VALUE, "a pool must be of pinned memory on a device");
  }
  *pool = state().pools.add(checked_device(properties->location.id));
}

void api::cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute /*attribute*/, void* /*value*/) {
  refuse_if_unsafe_in_capture();
  state().pools.at(pool);
}

void api::cuMemAllocFromPoolAsync(CUdeviceptr* start, size_t bytes, CUmemoryPool pool, CUstream stream) {
  refuse_memory_node(stream);
  refuse_if_unsafe_in_capture();
  *start = bytes == 0 ? 0 : allocate(bytes, state().pools.at(pool), nullptr);
}

void api::cuMemFreeAsync(CUdeviceptr start, CUstream stream) {
  refuse_memory_node(stream);
  api::cuMemFree(start);
}

void api::cuMemcpyHtoD(CUdeviceptr destination, const void* source, size_t bytes) {
  if (bytes > 0)
    enqueue(CU_STREAM_LEGACY, [=] { std::memcpy(checked_range(destination, bytes), source, bytes); });
}

void api::cuMemcpyDtoH(void* destination, CUdeviceptr source, size_t bytes) {
  if (bytes > 0)
    enqueue(CU_STREAM_LEGACY, [=] { std::memcpy(destination, checked_range(source, bytes), bytes); });
}

// A graph checks its ranges at each replay, since they may have been freed by then.

void api::cuMemcpyDtoDAsync(CUdeviceptr destination, CUdeviceptr source, size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  enqueue(stream,
          [=] { std::memmove(checked_range(destination, bytes), checked_range(source, bytes), bytes); });
}

void api::cuMemsetD8Async(CUdeviceptr destination, unsigned char value, size_t bytes, CUstream stream) {
  if (bytes > 0) enqueue(stream, [=] { std::memset(checked_range(destination, bytes), value, bytes); });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUDA's.
void api::cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                 CUdeviceptr address) {
  const Allocation* found = state().memory.find(address, 1);
  const Allocation allocation = found != nullptr ? *found : Allocation{.device = CU_DEVICE_INVALID};
  for (unsigned i = 0; i < count; ++i) {
    switch (attributes[i]) {
      case CU_POINTER_ATTRIBUTE_CONTEXT: give(values[i], allocation.context); break;
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        give(values[i], found != nullptr ? unsigned{CU_MEMORYTYPE_DEVICE} : 0U);
        break;
      case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: give(values[i], found != nullptr ? address : 0); break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: give(values[i], 0U); break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: give(values[i], allocation.device); break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: give(values[i], allocation.start); break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: give(values[i], allocation.bytes); break;
      default:
        refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no model of pointer attribute {}",
               static_cast<int>(attributes[i]));
    }
  }
}

}  // namespace jitgemm::emulator
