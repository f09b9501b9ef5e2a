#include "runtime/scratch.hpp"

#include <atomic>
#include <bit>
#include <limits>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "base/math.hpp"

namespace jitgemm::runtime {

/// Whose work a slot serves. Handles alone would not do: they are reused, and one can stand for many streams.
struct SlotOwner {
  /// Its id. The driver gives none for a stream that is capturing, but within one capture the handle serves.
  unsigned long long stream = 0;
  cuuint64_t capture = 0;  ///< 0 outside a capture.
  /// Threads that share a stream may interleave the launches of their calls.
  std::thread::id thread = std::this_thread::get_id();
  bool operator==(const SlotOwner&) const = default;
};

/// Plain device memory: counters, which are zero between calls, and then a workspace. Calls of one owner run
/// in order, so they share a slot. It passes to another owner only when all of that work has finished.
struct ScratchSlot {
  CUdeviceptr memory = 0;
  std::size_t workspace_bytes = 0;
  CUevent last_use = nullptr;
  SlotOwner owner;
  std::atomic<int> holders = 0;  ///< Calls that are queueing work, and graphs that exist.
};

namespace {

constexpr std::size_t kCounterBytes = kMaxCounters * sizeof(unsigned);

/// The library's memory in one context. It is kept for reuse. The slots go when the context does.
class ContextMemory {
 public:
  static ContextMemory& of(const Site& site) {
    static auto& mutex = *new std::mutex;  // Calls may come from the destructors of other static objects.
    static auto& contexts = *new std::map<std::pair<const cuda::Driver*, unsigned long long>, ContextMemory>;
    unsigned long long id = 0;
    JITGEMM_CUDA(site.driver, cuCtxGetId, site.context, &id);
    const ForkSafeLock lock(mutex);
    return contexts.try_emplace({&site.driver, id}, site).first->second;
  }

  explicit ContextMemory(const Site& site) : driver_(site.driver) {
    if (attribute_of(driver_, site.device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return;
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, site.device};
    JITGEMM_CUDA(driver_, cuMemPoolCreate, &pool, &properties);
    // By default a pool gives its memory back at each synchronisation, which costs the next call 100 us.
    cuuint64_t keep = std::numeric_limits<cuuint64_t>::max();
    JITGEMM_CUDA(driver_, cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
  }

  /// A slot of `owner` with that much workspace, and with one more holder.
  ScratchSlot& hold(const SlotOwner& owner, std::size_t workspace_bytes) {
    const ForkSafeLock lock(mutex_);
    ScratchSlot* found = find(workspace_bytes, [&](const ScratchSlot& slot) { return slot.owner == owner; });
    if (found == nullptr) {
      found = find(workspace_bytes, [&](const ScratchSlot& slot) {
        return slot.holders == 0 && driver_.cuEventQuery(slot.last_use) == CUDA_SUCCESS;
      });
    }
    if (found == nullptr) found = &allocate(workspace_bytes);
    found->owner = owner;
    ++found->holders;
    return *found;
  }

  CUmemoryPool pool = nullptr;  ///< Some virtual GPUs have none.

 private:
  /// The smallest slot that is large enough and passes the test.
  template <class Test>
  ScratchSlot* find(std::size_t workspace_bytes, Test test) {
    ScratchSlot* best = nullptr;
    for (ScratchSlot& slot : slots_) {
      const bool is_better = best == nullptr || slot.workspace_bytes < best->workspace_bytes;
      if (slot.workspace_bytes >= workspace_bytes && is_better && test(slot)) best = &slot;
    }
    return best;
  }

  ScratchSlot& allocate(std::size_t workspace_bytes) {
    // Freeing would synchronise, so sizes go up in steps, which bounds what growing calls leave behind.
    const std::size_t size =
        round_up(workspace_bytes, std::max<std::size_t>(std::bit_floor(workspace_bytes) / 2, 1));
    if (side_stream_ == nullptr) JITGEMM_CUDA(driver_, cuStreamCreate, &side_stream_, CU_STREAM_NON_BLOCKING);
    CUdeviceptr memory = 0;
    CUevent event = nullptr;
    JITGEMM_CUDA(driver_, cuMemAlloc, &memory, kCounterBytes + size);
    // The caller's stream may be capturing, and a memset node would slow every replay.
    JITGEMM_CUDA(driver_, cuMemsetD8Async, memory, 0, kCounterBytes, side_stream_);
    JITGEMM_CUDA(driver_, cuStreamSynchronize, side_stream_);
    JITGEMM_CUDA(driver_, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    ScratchSlot& slot = slots_.emplace_back();
    slot.memory = memory;
    slot.workspace_bytes = size;
    slot.last_use = event;
    return slot;
  }

  const cuda::Driver& driver_;
  std::mutex mutex_;
  std::list<ScratchSlot> slots_;
  CUstream side_stream_ = nullptr;
};

/// Hands one hold on the slot to the graph, which drops it once it and its executables are gone.
void give_to_graph(const cuda::Driver& driver, ScratchSlot& slot, CUgraph graph) {
  const CUhostFn drop = [](void* held) { --static_cast<ScratchSlot*>(held)->holders; };
  CUuserObject object = nullptr;
  JITGEMM_CUDA(driver, cuUserObjectCreate, &object, &slot, drop, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  JITGEMM_CUDA(driver, cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

template <class T>
T* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Null if the caller leaves it to the library.
void* callers_memory(const Workspace& given, std::size_t bytes) {
  if (given.data == nullptr && given.bytes == 0) {
    if (!given.allocate) return nullptr;
    void* const memory = given.allocate(bytes);
    if (memory == nullptr) refuse("the workspace's allocator gave no memory when asked for {} bytes", bytes);
    return memory;
  }
  if (given.data == nullptr || given.bytes < bytes) {
    refuse("the workspace at {} has {} bytes, but this call needs {}; give that many, or no workspace at all",
           given.data, given.bytes, bytes);
  }
  return given.data;
}

}  // namespace

std::size_t workspace_bytes_for(const ops::ScratchSize& size) {
  return size.workspace_bytes == 0 ? 0 : size.workspace_bytes + ops::kWorkspaceAlignment;
}

ScratchLease::ScratchLease(const Site& site, const ops::ScratchSize& size, const Workspace& given)
    : site_(site) {
  std::size_t own_bytes = size.workspace_bytes;
  if (void* const memory = own_bytes > 0 ? callers_memory(given, workspace_bytes_for(size)) : nullptr) {
    scratch_.workspace =
        pointer_to<std::byte>(round_up(reinterpret_cast<CUdeviceptr>(memory), ops::kWorkspaceAlignment));
    own_bytes = 0;
  }
  if (size.counters > kMaxCounters) {
    fail(ErrorCode::unsupported, "the kernel needs {} counters, but there are {}", size.counters,
         kMaxCounters);
  }
  if (own_bytes == 0 && size.counters == 0) return;
  try {
    borrow(own_bytes, size.counters > 0);
  } catch (...) {
    release();
    throw;
  }
}

void ScratchLease::borrow(std::size_t workspace_bytes, bool needs_counters) {
  const cuda::Driver& driver = site_.driver;
  const RelaxedCapture relaxed(driver);
  ContextMemory& memory = ContextMemory::of(site_);
  SlotOwner owner;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  JITGEMM_CUDA(driver, cuStreamGetCaptureInfo, site_.stream, &status, &owner.capture, &graph, nullptr,
               nullptr);
  const bool capturing = status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (!capturing) owner.capture = 0;

  // Driver 580 often deadlocks when a thread ends soon after its per-thread stream has used a pool.
  const bool has_pool = memory.pool != nullptr && site_.stream != CU_STREAM_PER_THREAD;
  if (workspace_bytes > 0 && !capturing && has_pool) {
    JITGEMM_CUDA(driver, cuMemAllocFromPoolAsync, &pooled_, workspace_bytes, memory.pool, site_.stream);
    scratch_.workspace = pointer_to<std::byte>(pooled_);
    workspace_bytes = 0;
  }
  if (workspace_bytes == 0 && !needs_counters) return;

  if (capturing) {
    owner.stream = reinterpret_cast<std::uintptr_t>(site_.stream);
  } else {
    JITGEMM_CUDA(driver, cuStreamGetId, site_.stream, &owner.stream);
  }
  ScratchSlot& slot = memory.hold(owner, workspace_bytes);
  scratch_.counters = pointer_to<unsigned>(slot.memory);
  if (workspace_bytes > 0) scratch_.workspace = pointer_to<std::byte>(slot.memory + kCounterBytes);
  if (capturing) {
    give_to_graph(driver, slot, graph);
  } else {
    stream_slot_ = &slot;
  }
}

void ScratchLease::release() noexcept {
  const cuda::Driver& driver = site_.driver;
  if (pooled_ != 0) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;  // Another thread may be capturing.
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    driver.cuMemFreeAsync(pooled_, site_.stream);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
  }
  // Without the event nobody could tell when the work has ended, so the slot then stays held.
  if (stream_slot_ != nullptr && driver.cuEventRecord(stream_slot_->last_use, site_.stream) == CUDA_SUCCESS) {
    --stream_slot_->holders;
  }
}

}  // namespace jitgemm::runtime
