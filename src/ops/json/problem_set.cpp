#include "ops/json/problem_set.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include "base/error.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops {
namespace {

// A run-time size decides the family by being 0 or 1, and by its remainder modulo 16. Those two values can
// only come first in a range, and stand for themselves alone, so that a family of one needs no whole menu.
constexpr std::int64_t kFirstSamples = 2;
constexpr std::int64_t kLastSamples = 16;

}  // namespace

ProblemSet::ProblemSet(Fields fields, std::vector<Axis> axes, Labels labels)
    : fields_(std::move(fields)), axes_(std::move(axes)), labels_(std::move(labels)) {
  for (const Axis& axis : axes_) fields_.set(axis.key, std::ranges::max(axis.ranges, {}, &Range::last).last);
  try {
    static_cast<void>(largest());
  } catch (const Error& error) {
    fail(error.code(), "{}{}", labels_.place, error.what());
  }
}

std::string ProblemSet::to_json() const {
  Fields fields = fields_;
  for (const Axis& axis : axes_) fields.set_text(axis.key, ops::to_json(axis.ranges));

  std::string more;
  if (!labels_.name.empty()) more += R"(, "name": )" + json_string(labels_.name);
  std::vector<std::string> times;
  times.reserve(labels_.reference_us.size());
  for (const auto& [timed, microseconds] : labels_.reference_us) {
    times.push_back(fmt::format("{}: {}", json_string(timed), microseconds));
  }
  if (!times.empty()) more += fmt::format(R"(, "reference_us": {{{}}})", fmt::join(times, ", "));
  return fields.to_json(more);
}

bool ProblemSet::samples(Walk walk, const Axis& axis) const {
  return walk == Walk::every_family && !fields_.form().needs_every_value(fields_, axis.key);
}

std::uint64_t ProblemSet::count(Walk walk) const {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  std::int64_t product = 1;
  for (const Axis& axis : axes_) {
    const std::int64_t most = samples(walk, axis) ? kFirstSamples + kLastSamples : kMost;
    std::int64_t sum = 0;
    for (const Range& range : axis.ranges) sum += std::min(range.count(), most);
    if (__builtin_mul_overflow(product, sum, &product)) return kMost;
  }
  return static_cast<std::uint64_t>(product);
}

void ProblemSet::refuse_too_many(std::span<const ProblemSet* const> sets, Walk walk) {
  std::uint64_t total = 0;
  for (const ProblemSet* set : sets) {
    if (total += set->count(walk); total <= kMaxProblems) continue;
    refuse("{}these sizes make over a million problems{}, which is the limit; narrow the lists and ranges{}",
           set->labels_.place, set == sets.front() ? "" : " with those before them",
           walk == Walk::every_family ? R"(, or leave a range's size out of "specialize")" : "");
  }
}

void ProblemSet::for_each(Walk walk, const Visitor& visit) const {
  refuse_too_many(std::array{this}, walk);
  try {
    Fields fields = fields_;
    descend(walk, 0, false, fields, visit);
  } catch (const Error& error) {
    fail(error.code(), "{}{}", labels_.place, error.what());
  }
}

void ProblemSet::descend(Walk walk, std::size_t depth, bool sampled, Fields& fields,
                         const Visitor& visit) const {
  if (depth == axes_.size()) {
    visit(fields.form().read(fields), sampled);
    return;
  }
  const Axis& axis = axes_[depth];
  for (const Range& range : axis.ranges) {
    const bool sampling = range.count() > 1 && samples(walk, axis);
    for (std::int64_t size = range.first; size <= range.last; ++size) {
      if (sampling && size == range.first + kFirstSamples)
        size = std::max(size, range.last + 1 - kLastSamples);
      fields.set(axis.key, size);
      descend(walk, depth + 1, sampled || (sampling && size >= kFirstSamples), fields, visit);
    }
  }
}

bool ProblemSet::contains(const ProblemSet& single) const {
  const JsonForm& form = fields_.form();
  if (&form != &single.fields_.form()) return false;
  Fields fields = fields_;
  for (const Axis& axis : axes_) {
    const auto size = single.fields_.get<std::int64_t>(axis.key, 1);
    if (std::ranges::none_of(axis.ranges, [&](const Range& range) { return range.contains(size); })) {
      return false;
    }
    fields.set(axis.key, size);
  }
  return form.read(fields)->to_json() == single.largest()->to_json();
}

std::vector<ProblemSet> ProblemSet::widened(std::int64_t max_tokens) const {
  const JsonForm& form = fields_.form();
  std::vector<Axis> axes = axes_;
  const std::string_view key = form.tokens_of != nullptr ? form.tokens_of(fields_) : form.tokens;
  auto axis = std::ranges::find(axes, key, &Axis::key);
  if (axis == axes.end()) axis = axes.insert(axis, {key, {}});
  std::vector<Range>& tokens = axis->ranges;
  std::erase_if(tokens, [&](const Range& range) { return range.last <= max_tokens; });
  tokens.insert(tokens.begin(), Range{1, max_tokens});

  // What such a flag was at one number of tokens says nothing of the next, so both values are kept.
  std::vector<ProblemSet> sets = {{fields_, std::move(axes), {labels_.place, labels_.name, {}}}};
  for (const std::string_view flag : form.token_dependent_flags(fields_)) {
    std::vector<ProblemSet> both;
    for (const ProblemSet& set : sets) {
      for (const bool value : {true, false}) both.emplace_back(set).fields_.set(flag, value);
    }
    sets = std::move(both);
  }
  return sets;
}

}  // namespace jitgemm::ops
