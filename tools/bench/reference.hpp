// Sampled elements of an operation's outputs, and what they should be.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/arena.hpp"
#include "bench/gpu.hpp"
#include "bench/timing.hpp"

namespace jitgemm::bench {

/// The elements along K, or along a row, that one block scale covers.
inline constexpr std::int64_t kScaleBlock = 128;

/// `matrix` counts through all the leading axes.
struct Place {
  std::int64_t matrix, row, column;
};

/// In elements. An axis of size 1, or one that the operand lacks, is broadcast.
[[nodiscard]] std::int64_t offset_of(const Operand& operand, Place place);

/// The corners, the edges and the inside of matrices that are not empty, which end just before `end`.
[[nodiscard]] std::vector<Place> places_to_sample(Place end);

/// A value, and how far from it sound arithmetic may land.
struct Estimate {
  double value = 0, error = 0;
};

struct Element {
  std::size_t operand;
  Place place;
};

struct Sample {
  Element element;
  /// Before it is rounded to the element's type. With no error, it must be met bit for bit.
  Estimate estimate;
  /// The factor by which the element is multiplied first, if it is quantised.
  std::optional<Element> scale = {};
};

/// The sample that is furthest from its reference.
struct Deviation {
  /// The error as a multiple of its bound, so a sound result has at most 1. It is infinite for a NaN.
  double ratio = 0;
  /// Which element it is, what it holds and what it should.
  std::string description;

  [[nodiscard]] bool is_within_bound() const { return ratio <= 1; }
};

struct Reference {
  /// Fills the outputs with NaN, runs `call` on `pointers` and compares.
  [[nodiscard]] Deviation check(const Gpu& gpu, const Call& call) const;

  std::vector<Operand> operands;
  Pointers pointers;
  std::vector<Sample> samples = {};
  /// What the samples do not establish, if anything.
  std::string caveat = {};
};

}  // namespace jitgemm::bench
