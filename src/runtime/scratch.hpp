// The workspace and the counters of one call.
#pragma once

#include <jitgemm/options.hpp>

#include "ops/steps.hpp"
#include "runtime/site.hpp"

namespace jitgemm::runtime {

/// The most counters that one call may ask for.
inline constexpr std::size_t kMaxCounters = std::size_t{1} << 15;

/// What a caller's workspace must hold, with room to align it.
std::size_t workspace_bytes_for(const ops::ScratchSize& size);

struct ScratchSlot;

/// Holds scratch memory while a call queues its launches. The memory stays theirs until they have run.
///
/// Counters always come from the library, since they must start at zero. So does the workspace if the caller
/// gives none: from a stream-ordered pool, or in a capture from plain memory that the graph keeps alive. (A
/// graph with allocation nodes could be neither cloned nor instantiated twice.)
class ScratchLease {
 public:
  /// Refuses a workspace that is too small.
  ScratchLease(const Site& site, const ops::ScratchSize& size, const Workspace& given);
  ~ScratchLease() { release(); }
  ScratchLease(const ScratchLease&) = delete;
  ScratchLease& operator=(const ScratchLease&) = delete;

  [[nodiscard]] const ops::Scratch& scratch() const { return scratch_; }

 private:
  void borrow(std::size_t workspace_bytes, bool needs_counters);
  void release() noexcept;

  const Site& site_;
  ops::Scratch scratch_;
  CUdeviceptr pooled_ = 0;
  ScratchSlot* stream_slot_ = nullptr;
};

}  // namespace jitgemm::runtime
