#include "ops/json/problem_set.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.hpp"
#include "ops/json/entries.hpp"

namespace jitgemm::ops {
namespace {

// A run-time size decides the family by being 0 or 1, which can only be a range's first two values, and by
// its remainder modulo 16.
constexpr std::int64_t kFirstSamples = 2;
constexpr std::int64_t kLastSamples = 16;

}  // namespace

ProblemSet::ProblemSet(Fields fields, std::vector<Axis> axes, Labels labels)
    : fields_(std::move(fields)), axes_(std::move(axes)), labels_(std::move(labels)) {
  for (const Axis& axis : axes_) fields_.set(axis.key, std::ranges::max(axis.ranges, {}, &Range::last).last);
  try {
    fields_.form().read(fields_);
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
  for (const auto& [timed, microseconds] : labels_.reference_us) {
    times.push_back(fmt::format("{}: {}", json_string(timed), microseconds));
  }
  if (!times.empty()) more += fmt::format(R"(, "reference_us": {{{}}})", fmt::join(times, ", "));
  return fields.to_json(more);
}

bool ProblemSet::samples(Walk walk, const Axis& axis) const {
  return walk == Walk::every_family && !fields_.form().is_specialized(fields_, axis.key);
}

std::size_t ProblemSet::count(Walk walk) const {
  constexpr std::int64_t kTooMany = kMaxProblems + 1;
  std::int64_t product = 1;
  for (const Axis& axis : axes_) {
    const std::int64_t most = samples(walk, axis) ? kFirstSamples + kLastSamples : kTooMany;
    std::int64_t sum = 0;
    for (const Range& range : axis.ranges) sum += std::min(range.count(), most);
    product = std::min(product * std::min(sum, kTooMany), kTooMany);
  }
  return static_cast<std::size_t>(product);
}

void ProblemSet::for_each(Walk walk, const Visitor& visit) const {
  try {
    if (count(walk) > kMaxProblems) {
      refuse("these sizes make over a million problems, which is the limit; narrow the ranges{}",
             walk == Walk::every_family ? R"(, or leave their sizes out of "specialize")" : "");
    }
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
      descend(walk, depth + 1, sampled || sampling, fields, visit);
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
  return form.read(fields)->to_json() == form.read(single.fields_)->to_json();
}

std::vector<ProblemSet> ProblemSet::widened(std::int64_t max_tokens) const {
  const JsonForm& form = fields_.form();
  std::vector<Axis> axes = axes_;
  std::vector<Range>& tokens = std::ranges::find(axes, form.tokens, &Axis::key)->ranges;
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
