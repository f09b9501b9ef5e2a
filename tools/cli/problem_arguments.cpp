#include "problem_arguments.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/spelling.hpp"

namespace jitgemm::cli {
namespace {

constexpr const char* kProblems = "PROBLEMS";
constexpr const char* kOperation = "gemm";

std::string flag_of(const ProblemKey& key) {
  std::string flag = "--" + key.name;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

bool names_operation(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.all(kProblems);
  return !words.empty() && folded(words.front()) == kOperation;
}

ProblemSet entry_from_flags(const Arguments& arguments) {
  nlohmann::json entry = {{"op", kOperation}};
  for (const ProblemKey& key : problem_keys(kOperation)) {
    if (const auto value = arguments.text(flag_of(key))) entry[key.name] = *value;
  }
  return ProblemSet::parse(entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::vector<ProblemSet> entries_of_file(const std::string& path) {
  try {
    return read_problem_file(path);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io_failed) throw;
    refuse("{}; give a problem file, or '{}' and its flags", error.what(), kOperation);
  }
}

}  // namespace

std::vector<Flag> with_problem_flags(std::vector<Flag> flags) {
  flags.push_back({.name = kProblems, .help = "'gemm' and its flags, or problem files", .repeats = true});
  for (const ProblemKey& key : problem_keys(kOperation)) {
    flags.push_back({.name = flag_of(key),
                     .help = key.help,
                     .value = key.is_switch ? "" : "VALUE",
                     .negatable = key.is_switch,
                     .group = "Flags of gemm"});
  }
  return flags;
}

bool has_problems(const Arguments& arguments) {
  if (names_operation(arguments)) return true;
  for (const ProblemKey& key : problem_keys(kOperation)) {
    if (arguments.has(flag_of(key))) {
      refuse("{} describes a problem, so it needs '{}' in place of any file", flag_of(key), kOperation);
    }
  }
  return arguments.has(kProblems);
}

std::vector<Suite> suites(const Arguments& arguments) {
  if (!has_problems(arguments)) {
    refuse("no problem was given; name a problem file, or write 'gemm --m 4096 --n 4096 --k 4096'");
  }
  const std::vector<std::string> words = arguments.all(kProblems);
  if (names_operation(arguments)) {
    if (words.size() > 1)
      refuse(
          "'{}' follows '{}', which takes only flags. A flag takes one value, and a switch none; turn a "
          "switch off with --flag=false",
          words[1], kOperation);
    return {{"", {entry_from_flags(arguments)}}};
  }
  std::vector<Suite> files;
  files.reserve(words.size());
  for (const std::string& path : words) files.push_back({path, entries_of_file(path)});
  return files;
}

Problem single_problem(const Arguments& arguments) {
  std::vector<Problem> problems;
  for (const Suite& suite : suites(arguments)) {
    for (const ProblemSet& entry : suite.entries) {
      std::ranges::move(entry.problems(), std::back_inserter(problems));
      if (problems.size() > 1) {
        refuse(
            "this command takes one problem, but got several; give one entry, with one number for each size");
      }
    }
  }
  if (problems.empty()) refuse("this command takes one problem, but its files hold none");
  return problems.front();
}

Flag target_flag(bool repeats) {
  return {.name = "--target",
          .help = "A GPU, such as h100, a100 or sm_90a:132; the default is the one present",
          .value = "GPU",
          .repeats = repeats};
}

std::vector<Target> targets(const Arguments& arguments) {
  std::vector<Target> named;
  for (const std::string& name : arguments.all("--target")) {
    // Two names, such as h100 and h200, can be one target.
    if (const Target target = Target::parse(name); std::ranges::count(named, target) == 0)
      named.push_back(target);
  }
  if (!named.empty()) return named;
  try {
    return {Target::current()};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    fail(error.code(), "{}\nTo work without a GPU, name one: --target h100", error.what());
  }
}

}  // namespace jitgemm::cli
