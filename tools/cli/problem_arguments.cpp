#include "problem_arguments.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/spelling.hpp"

namespace jitgemm::cli {
namespace {

constexpr const char* kProblems = "PROBLEMS";
constexpr std::array kOperations = {"gemm",  "grouped_gemm",    "dual_gemm",  "quantize",  "fused_moe",
                                    "route", "permute_weights", "mla_decode", "mla_append"};

/// A key of one operation or more.
struct ProblemFlag {
  std::string key;
  Flag flag;
};

/// Each is listed under the first operation that has it, with what it means to any other.
std::vector<ProblemFlag> problem_flags() {
  std::vector<ProblemFlag> all;
  for (const std::string operation : kOperations) {
    for (const ProblemKey& key : problem_keys(operation)) {
      if (const auto known = std::ranges::find(all, key.name, &ProblemFlag::key); known != all.end()) {
        if (known->flag.help.find(key.help) == std::string::npos)
          known->flag.help += fmt::format("\n{}: {}", operation, key.help);
        continue;
      }
      std::string name = "--" + key.name;
      std::ranges::replace(name, '_', '-');
      all.push_back({key.name,
                     {.name = name,
                      .help = key.help,
                      .value = key.is_switch ? "" : "VALUE",
                      .negatable = key.is_switch,
                      .group = "Flags of " + operation}});
    }
  }
  return all;
}

bool names_operation(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.all(kProblems);
  return !words.empty() && std::ranges::count(kOperations, folded(words.front())) > 0;
}

ProblemSet entry_from_flags(const Arguments& arguments, const std::string& operation) {
  nlohmann::json entry = {{"op", operation}};
  for (const auto& [key, flag] : problem_flags()) {
    if (const auto value = arguments.text(flag.name)) entry[key] = *value;
  }
  return ProblemSet::parse(entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::vector<ProblemSet> entries_of_file(const std::string& path) {
  try {
    return read_problem_file(path);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io_failed) throw;
    refuse("{}; give a problem file, or an operation ({}) and its flags", error.what(),
           fmt::join(kOperations, ", "));
  }
}

}  // namespace

std::vector<Flag> with_problem_flags(std::vector<Flag> flags) {
  flags.push_back(
      {.name = kProblems,
       .help = fmt::format("An operation ({}) and its flags, or problem files", fmt::join(kOperations, ", ")),
       .repeats = true});
  std::ranges::transform(problem_flags(), std::back_inserter(flags), &ProblemFlag::flag);
  return flags;
}

bool has_problems(const Arguments& arguments) {
  if (names_operation(arguments)) return true;
  for (const auto& [key, flag] : problem_flags()) {
    if (arguments.has(flag.name)) {
      refuse("{} describes a problem, so it needs an operation ({}) in place of any file", flag.name,
             fmt::join(kOperations, ", "));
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
          words[1], words[0]);
    return {{"", {entry_from_flags(arguments, words[0])}}};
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
