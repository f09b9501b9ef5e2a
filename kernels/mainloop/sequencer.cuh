// The order in which a warp of the portable skeleton issues one stage's memory operations and
// multiplications.
//
// Both orders here do the same work: they multiply this stage, piece by piece, refill the stage before it,
// and write one strip of the previous tile if the store has kept any back.
#pragma once

#include "params/memory_operations.cuh"
#include "params/types.cuh"
#include "std/algorithm.cuh"
#include "std/utility.cuh"

namespace jitgemm::kernels {

/// Each matrix instruction of a stage is a slot. The slots take these masks in turn, over and over.
template <int... kMasks>
struct Sequence {
  static constexpr int kLength = sizeof...(kMasks);

  /// How many of the slots before `slot` name the operation.
  JITGEMM_DEVICE static constexpr int named_before(int operation, int slot) {
    int count = 0, position = 0;
    ((count += (kMasks & operation) != 0 ? (slot - position + kLength - 1) / kLength : 0, ++position), ...);
    return count;
  }
};

/// The multiplier's own: it says when each part of the loads is due.
template <class Config, class Engine, class Feeder, class Store>
class OwnOrder {
 public:
  JITGEMM_DEVICE OwnOrder(const Feeder& feeder, Store& store) : feeder_(feeder), store_(store) {}

  template <int kPiece, int kPieces, class Piece>
  JITGEMM_DEVICE void multiply(Piece& piece, const Engine& engine) {
    constexpr int kParts = Engine::kLoadParts;
    engine.multiply(piece, [&](int part) {
      if constexpr (kPiece == 0) {
        feeder_.template load_part<kParts>(part);
        if constexpr (Config::kDefersStores)
          store_.write_passes(part * Store::kPasses / kParts, (part + 1) * Store::kPasses / kParts);
      }
    });
  }

 private:
  const Feeder& feeder_;
  Store& store_;
};

/// The order of Config::Order, which is a Sequence. The units of an operation are spread evenly over the
/// slots that name it, and go out just before their instructions. If no slot does, they go where OwnOrder has
/// them. The instructions keep their order, so no sequence changes a result.
template <class Config, class Engine, class Feeder, class Store>
class Sequencer {
 public:
  JITGEMM_DEVICE Sequencer(const Feeder& feeder, Store& store) : feeder_(feeder), store_(store) {}

  template <int kPiece, int kPieces, class Piece>
  JITGEMM_DEVICE void multiply(Piece& piece, const Engine& engine) {
    read<0, Engine::kLeftReads, 0, Engine::kRightReads>(engine, 0);
    if constexpr (kPiece == 0) feeder_.load_scales();
    run<kPiece * kPieceSlots, kPieces * kPieceSlots>(piece, engine, std::make_index_sequence<kPieceSlots>{});
    if constexpr (kPiece == kPieces - 1) feeder_.commit();
  }

 private:
  static constexpr int kStepSlots = Engine::kInstructions;
  static constexpr int kPieceSlots = Engine::kSteps * kStepSlots;

  /// Units of one operation, which must all go out in the slots from `first` to `end`. Left to themselves
  /// they do so in `own_parts`, at the starts of that many steps.
  struct Work {
    int operation, units, first, end, own_parts;

    [[nodiscard]] JITGEMM_DEVICE constexpr int named_before(int slot) const {
      return Config::Order::named_before(operation, slot) - Config::Order::named_before(operation, first);
    }

    [[nodiscard]] JITGEMM_DEVICE constexpr int issued_before(int slot) const {
      if (const int named = named_before(end); named > 0)
        return (units * named_before(slot) + named - 1) / named;
      return units * std::min((slot - first + kStepSlots - 1) / kStepSlots, own_parts) / own_parts;
    }
  };

  JITGEMM_DEVICE static constexpr int of_side(bool is_left, int of_a, int of_b) {
    return is_left != Config::kSwapped ? of_a : of_b;
  }

  template <int kFirst, int kSlots, class Piece, std::size_t... kIndices>
  JITGEMM_DEVICE void run(Piece& piece, const Engine& engine, std::index_sequence<kIndices...> /*indices*/) {
    (run_slot<kFirst + static_cast<int>(kIndices), kSlots>(piece, engine), ...);
  }

  template <int kSlot, int kSlots, class Piece>
  JITGEMM_DEVICE void run_slot(Piece& piece, const Engine& engine) {
    constexpr int kStep = kSlot % kPieceSlots / kStepSlots, kInstruction = kSlot % kStepSlots;
    if constexpr (kStep + 1 < Engine::kSteps) {
      // The next step's operands must arrive within this one.
      constexpr int kFirst = kSlot - kInstruction, kEnd = kFirst + kStepSlots;
      constexpr Work kLeft{of_side(true, kSharedLoadA, kSharedLoadB), Engine::kLeftReads, kFirst, kEnd, 1};
      constexpr Work kRight{of_side(false, kSharedLoadA, kSharedLoadB), Engine::kRightReads, kFirst, kEnd, 1};
      read<kLeft.issued_before(kSlot), kLeft.issued_before(kSlot + 1), kRight.issued_before(kSlot),
           kRight.issued_before(kSlot + 1)>(engine, kStep + 1);
    }
    feed<true, kSlot, kSlots>(left_chunks_);
    feed<false, kSlot, kSlots>(right_chunks_);
    if constexpr (Config::kDefersStores) {
      constexpr Work kWrites{kGlobalStoreOut, Store::kPasses, 0, kSlots, Engine::kLoadParts};
      constexpr int kFirst = kWrites.issued_before(kSlot), kEnd = kWrites.issued_before(kSlot + 1);
      if constexpr (kFirst < kEnd) store_.write_passes(kFirst, kEnd);
    }
    engine.issue(piece, operands_[kStep % 2], kStep, kInstruction);
  }

  template <int kLeftFirst, int kLeftEnd, int kRightFirst, int kRightEnd>
  JITGEMM_DEVICE void read(const Engine& engine, int step) {
    if constexpr (kLeftFirst < kLeftEnd) engine.read_left(operands_[step % 2], step, kLeftFirst, kLeftEnd);
    if constexpr (kRightFirst < kRightEnd)
      engine.read_right(operands_[step % 2], step, kRightFirst, kRightEnd);
  }

  /// An asynchronous copy is its own store. Any other chunk waits in registers for its store's slot, and a
  /// store whose slot comes too soon follows its load at once.
  template <bool kLeft, int kSlot, int kSlots>
  JITGEMM_DEVICE void feed(Words<4>* chunks) {
    constexpr bool kCopies = Feeder::is_asynchronous(kLeft);
    constexpr Work kLoads{of_side(kLeft, kGlobalLoadA, kGlobalLoadB), Feeder::passes(kLeft), 0, kSlots,
                          kCopies ? Engine::kLoadParts : 1};
    constexpr int kLoaded = kLoads.issued_before(kSlot), kLoadsEnd = kLoads.issued_before(kSlot + 1);
    if constexpr (kLoaded < kLoadsEnd) feeder_.template load_passes<kLeft>(kLoaded, kLoadsEnd, chunks);
    if constexpr (!kCopies) {
      constexpr Work kStores{of_side(kLeft, kSharedStoreA, kSharedStoreB), kLoads.units, 0, kSlots, 1};
      constexpr int kStored = std::min(kStores.issued_before(kSlot), kLoaded);
      constexpr int kStoresEnd = std::min(kStores.issued_before(kSlot + 1), kLoadsEnd);
      if constexpr (kStored < kStoresEnd) feeder_.template store_passes<kLeft>(kStored, kStoresEnd, chunks);
    }
  }

  const Feeder& feeder_;
  Store& store_;
  typename Engine::Operands operands_[2];  ///< Of the even steps, and of the odd ones.
  Words<4> left_chunks_[Feeder::passes(true)], right_chunks_[Feeder::passes(false)];
};

}  // namespace jitgemm::kernels
