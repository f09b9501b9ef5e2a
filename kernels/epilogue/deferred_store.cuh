// A store that leaves a tile's strips in their buffers, for the next tile's main loop to write.
#pragma once

#include "epilogue/store.cuh"

namespace jitgemm::kernels {

/// `Store` is an OutputStore that writes with threads, and has `kBuffers` for the strips of `Values`. As many
/// strips are kept back as there are buffers, and the rest go out at once.
template <class Store, class Values, int kBuffers>
class DeferredStore : Store {
 public:
  using Store::kPasses;

  JITGEMM_DEVICE DeferredStore(const GemmParams& params, ptx::SharedAddress buffers)
      : Store(params, buffers) {}

  template <class Results>
  JITGEMM_DEVICE void store(Results& results, const Place& place) {
    drain();
    // Backward, so that the strips that stay are the first: a low tile may have no others.
#pragma unroll
    for (int strip = Store::template kRowStrips<Values> * Values::kRowBlocks - 1; strip >= 0; --strip) {
      const Place strip_place = place_of(place, strip);
      if (!strip_place.is_live()) continue;
      const ptx::SharedAddress buffer = buffer_of(strip < kBuffers ? strip : 0);
      ptx::sync_warp();
      Store::stage(Store::round_strip(results, strip), buffer);
      if (strip >= kBuffers) Store::write_with_threads(buffer, strip_place);
    }
    Store::store_remainder(results, place);
    place_ = place;
    next_strip_ = 0;
  }

  /// Writes some of the passes over the next strip, if there is one. The last pass ends the strip.
  JITGEMM_DEVICE void write_passes(int first, int end) {
    if (first == end || next_strip_ == kBuffers) return;
    const Place place = place_of(place_, next_strip_);
    if (place.is_live()) Store::write_with_threads(buffer_of(next_strip_), place, first, end);
    if (end == kPasses) ++next_strip_;
  }

  /// Writes what the main loop has had too few stages for.
  JITGEMM_DEVICE void drain() {
#pragma unroll 1
    while (next_strip_ < kBuffers) write_passes(0, kPasses);
  }

 private:
  JITGEMM_DEVICE static Place place_of(const Place& place, std::uint32_t strip) {
    return Store::template place_of<Values>(place, strip);
  }

  [[nodiscard]] JITGEMM_DEVICE ptx::SharedAddress buffer_of(std::uint32_t strip) const {
    return Store::buffers() + strip * kStagingBytes;
  }

  Place place_{};
  std::uint32_t next_strip_ = kBuffers;
};

}  // namespace jitgemm::kernels
