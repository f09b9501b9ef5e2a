// The public face of the JSON form.
#include <jitgemm/problem_file.hpp>

#include <array>
#include <cerrno>
#include <fstream>
#include <limits>
#include <system_error>

#include "base/error.hpp"
#include "ops/json/entries.hpp"
#include "ops/json/reader.hpp"
#include "runtime/handles.hpp"

namespace jitgemm {
namespace {

using Walk = ops::ProblemSet::Walk;

/// Stops once past the limit, since a pipe has no size to check beforehand and may never end.
std::string read_within_limit(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 16384> block{};
  while (file && text.size() <= ops::kMaxFileBytes) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file && !file.eof()) {
    fail(ErrorCode::io_failed, "cannot read the problem file {}: {}", path,
         std::generic_category().message(errno));
  }
  return text;
}

std::vector<ProblemSet> published(std::vector<ops::ProblemSet> definitions) {
  std::vector<ProblemSet> sets;
  sets.reserve(definitions.size());
  for (ops::ProblemSet& definition : definitions) {
    sets.push_back(handle<ProblemSet>(std::make_shared<const ops::ProblemSet>(std::move(definition))));
  }
  return sets;
}

}  // namespace

Problem Problem::parse(std::string_view json) {
  const ops::ProblemSet set = ops::read_problem_set(json);
  if (set.count(Walk::every_value) != 1) {
    refuse("{} has a list or a range of sizes; give single numbers, or use ProblemSet", ops::excerpt(json));
  }
  return handle<Problem>(set.largest());
}

ProblemSet ProblemSet::parse(std::string_view json) {
  return handle<ProblemSet>(std::make_shared<const ops::ProblemSet>(ops::read_problem_set(json)));
}

ProblemSet::ProblemSet(const Problem& problem) : ProblemSet(parse(problem.to_json())) {}

std::string ProblemSet::to_json() const { return state_->to_json(); }
std::string ProblemSet::name() const { return state_->labels().name; }
std::map<std::string, double> ProblemSet::reference_us() const { return state_->labels().reference_us; }

std::vector<Problem> ProblemSet::problems() const {
  std::vector<Problem> all;
  state_->for_each(Walk::every_value,
                   [&](const auto& problem, bool /*sampled*/) { all.push_back(handle<Problem>(problem)); });
  return all;
}

std::vector<ProblemSet> ProblemSet::widened(std::int64_t max_tokens) const {
  constexpr std::int32_t kLargest = std::numeric_limits<std::int32_t>::max();
  if (max_tokens < 1 || max_tokens > kLargest) {
    refuse("max_tokens is {}; give a number from 1 to {}", max_tokens, kLargest);
  }
  return published(state_->widened(max_tokens));
}

std::vector<ProblemSet> read_problem_file(const std::string& path) {
  return published(ops::read_problem_sets(read_within_limit(path), path));
}

std::vector<ProblemKey> problem_keys(std::string_view operation) {
  std::vector<ProblemKey> keys;
  for (const ops::Key& key : ops::json_form(operation).keys) {
    keys.push_back({std::string(key.name), std::string(key.help), key.kind == ops::Kind::flag});
  }
  return keys;
}

}  // namespace jitgemm
