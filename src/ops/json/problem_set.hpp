// One entry of a problem file, and the problems that it stands for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/json/fields.hpp"
#include "ops/json/sizes.hpp"

namespace jitgemm::ops {

class ProblemSet {
 public:
  /// How a range over a size that is not compiled in is walked.
  enum class Walk : std::uint8_t {
    every_value,
    every_family,  ///< A few values, among which is the largest of each family that the range reaches.
  };
  /// `sampled` says that the problem stands for others of its family too.
  using Visitor = std::function<void(const std::shared_ptr<const Problem>& problem, bool sampled)>;

  /// One of a set's sizes.
  struct Axis {
    std::string_view key;
    std::vector<Range> ranges;
  };

  /// What never affects a kernel.
  struct Labels {
    std::string place;  ///< Starts each message about the set.
    std::string name;
    std::map<std::string, double> reference_us;
  };

  /// Throws if the problem with the largest sizes breaks a rule; the others are checked when they are made.
  ProblemSet(Fields fields, std::vector<Axis> axes, Labels labels);

  [[nodiscard]] const Labels& labels() const { return labels_; }
  /// These two have the largest value of each size.
  [[nodiscard]] const Fields& fields() const { return fields_; }
  [[nodiscard]] std::shared_ptr<const Problem> largest() const { return fields_.form().read(fields_); }
  [[nodiscard]] std::string to_json() const;

  /// How many problems for_each() visits, or INT64_MAX if more.
  [[nodiscard]] std::uint64_t count(Walk walk) const;
  /// Throws if for_each() would visit over kMaxProblems in all of these.
  static void refuse_too_many(std::span<const ProblemSet* const> sets, Walk walk);
  /// Throws at once if there are over kMaxProblems. What `visit` throws gets the set's place put before it.
  void for_each(Walk walk, const Visitor& visit) const;

  /// Whether the one problem of `single` is in this set.
  [[nodiscard]] bool contains(const ProblemSet& single) const;

  /// Sets that hold this one's problems, and their like for every number of tokens from 1 to `max_tokens`.
  [[nodiscard]] std::vector<ProblemSet> widened(std::int64_t max_tokens) const;

 private:
  [[nodiscard]] bool samples(Walk walk, const Axis& axis) const;
  void descend(Walk walk, std::size_t depth, bool sampled, Fields& fields, const Visitor& visit) const;

  Fields fields_;
  std::vector<Axis> axes_;
  Labels labels_;
};

}  // namespace jitgemm::ops
