// A store that holds a tile's last strips in registers, until the next tile's main loop is under way.
//
// A large tile leaves room for few staging buffers. All SMs store at about the same time, so it is long until
// one is free again, and where consumers share their tiles the tensor cores would stand idle meanwhile.
#pragma once

#include "epilogue/store.cuh"

namespace jitgemm::kernels {

/// `Store` is an OutputStore that writes `Values` with the copy engine. Each tile has `kFewestStages` or
/// more.
template <class Store, class Values, int kHeld, int kFewestStages>
class HoldingStore : Store {
 public:
  JITGEMM_DEVICE HoldingStore(const GemmParams& params, ptx::SharedAddress buffers)
      : Store(params, buffers) {}

  template <class Results>
  JITGEMM_DEVICE void store(Results& results, const Place& place) {
    // In a deeper tile before_stage() has written them, and each further copy lengthens the compile.
    if constexpr (kFewestStages <= kStagesUntilFree) write_held();
    Store::template store_all_but<kHeld>(results, place);
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held_[i] = Store::round_strip(results, kFirstHeld + i);
    place_ = place;
  }

  /// `stage` counts from the tile's first.
  JITGEMM_DEVICE void before_stage(std::uint32_t stage) {
    if (stage == kStagesUntilFree) write_held();
  }

  JITGEMM_DEVICE void drain() {
    write_held();
    Store::drain();
  }

 private:
  static constexpr int kStagesUntilFree = 3;
  static constexpr int kFirstHeld = Values::kRowBlocks * Store::template kRowStrips<Values> - kHeld;

  JITGEMM_DEVICE void write_held() {
    if (place_.live_rows <= 0) return;
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      Store::write(held_[i], Store::template place_of<Values>(place_, kFirstHeld + i));
    place_.live_rows = 0;
  }

  typename Store::Strip held_[kHeld] = {};
  Place place_{};
};

}  // namespace jitgemm::kernels
