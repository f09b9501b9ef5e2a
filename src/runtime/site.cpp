#include "runtime/site.hpp"

#include <array>

#include "base/error.hpp"

namespace jitgemm::runtime {
namespace {

constexpr int kAnyDevice = -1;

struct Owner {
  CUcontext context = nullptr;  ///< Memory from a pool or mapped by hand has none.
  int device = kAnyDevice;      ///< Pinned and managed memory serves any.
  std::string_view name;
};

Owner owner_of(const cuda::Driver& driver, const NamedPointer& operand) {
  Owner owner{.name = operand.name};
  unsigned memory_type = 0;
  unsigned is_managed = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, attributes.size()> values{&owner.context, &owner.device, &memory_type, &is_managed};
  JITGEMM_CUDA(driver, cuPointerGetAttributes, attributes.size(), attributes.data(), values.data(),
               reinterpret_cast<CUdeviceptr>(operand.pointer));
  if (memory_type == CU_MEMORYTYPE_DEVICE && is_managed == 0) return owner;
  // Only where the GPU shares the host's page tables is ordinary memory a sensible operand.
  if (memory_type == 0 &&
      attribute_of(driver, 0, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) == 0) {
    refuse("{} is at {}, which is not device memory; copy it to the GPU first", operand.name,
           operand.pointer);
  }
  return {};
}

/// The device pointers that one thread has lately had checked. Engines pass the same ones over and over, and
/// asking the driver about each would be a quarter of a warm call's cost.
class CheckedPointers {
 public:
  [[nodiscard]] bool contain(const void* pointer) const { return pointers_[place_of(pointer)] == pointer; }
  void add(const void* pointer) { pointers_[place_of(pointer)] = pointer; }

 private:
  static constexpr std::size_t kPlaces = 1021;  // A prime, since pointers share their low bits.
  static std::size_t place_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer) % kPlaces;
  }

  std::array<const void*, kPlaces> pointers_{};
};

/// The first operand decides, so the driver is always asked about that one. It is asked about all of them if
/// there are several devices, since a freed address may come back on another.
Owner common_owner(const cuda::Driver& driver, std::span<const NamedPointer> pointers) {
  thread_local CheckedPointers checked;
  int devices = 0;
  JITGEMM_CUDA(driver, cuDeviceGetCount, &devices);
  Owner common;
  for (const NamedPointer& operand : pointers) {
    if (operand.pointer == nullptr) continue;
    if (devices == 1 && common.device != kAnyDevice && checked.contain(operand.pointer)) continue;
    const Owner owner = owner_of(driver, operand);
    if (owner.device != kAnyDevice) checked.add(operand.pointer);
    if (common.device == kAnyDevice) {
      common = owner;
    } else if (owner.device != kAnyDevice && owner.device != common.device) {
      refuse("{} is on device {} and {} is on device {}; all operands must be on one", common.name,
             common.device, owner.name, owner.device);
    }
  }
  return common;
}

bool is_default(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUdevice current_device(const cuda::Driver& driver) {
  CUdevice device = 0;
  JITGEMM_CUDA(driver, cuCtxGetDevice, &device);
  return device;
}

}  // namespace

Site::Site(const cuda::Driver& its_driver, CUstream its_stream, std::span<const NamedPointer> pointers)
    : driver(its_driver), stream(its_stream) {
  const Owner owner = common_owner(driver, pointers);
  CUcontext current = nullptr;
  JITGEMM_CUDA(driver, cuCtxGetCurrent, &current);
  if (!is_default(stream)) {
    JITGEMM_CUDA(driver, cuStreamGetCtx, stream, &context);
  } else if (owner.context != nullptr) {
    context = owner.context;
  } else if (current != nullptr && (owner.device == kAnyDevice || owner.device == current_device(driver))) {
    context = current;
  } else {
    // Never released: the work outlives this call, and the CUDA runtime keeps the same context alive anyway.
    JITGEMM_CUDA(driver, cuDevicePrimaryCtxRetain, &context, std::max(owner.device, 0));
  }
  if (context != current) JITGEMM_CUDA(driver, cuCtxPushCurrent, context);
  pushed_ = context != current;

  device = owner.device;
  if (context == owner.context) return;
  const CUresult result = driver.cuCtxGetDevice(&device);
  if (result == CUDA_SUCCESS && (owner.device == kAnyDevice || owner.device == device)) return;
  if (pushed_) driver.cuCtxPopCurrent(&current);  // A constructor that throws gets no destructor.
  driver.check(result, "cuCtxGetDevice");
  refuse("{} is on device {}, but the stream belongs to device {}; use a stream of the operands' device",
         owner.name, owner.device, device);
}

Site::~Site() {
  if (pushed_) driver.cuCtxPopCurrent(&context);
}

int attribute_of(const cuda::Driver& driver, CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  JITGEMM_CUDA(driver, cuDeviceGetAttribute, &value, attribute, device);
  return value;
}

Target target_of(const cuda::Driver& driver, CUdevice device) {
  return {10 * attribute_of(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute_of(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          attribute_of(driver, device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
}

}  // namespace jitgemm::runtime
