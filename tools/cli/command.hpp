// A subcommand as plain data. Only main.cpp knows the parser, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace jitgemm::cli {

/// Exit statuses. A thrown Error gives kBadInput if its code is invalid_argument, and else kFailed.
inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

struct Flag {
  /// "--jobs" for an option, or "KEY" for a positional argument.
  std::string name = {};
  std::string help = {};
  /// What the help calls an option's value, such as "N". An option with none is a switch.
  std::string value = {};
  /// An option may be given many times; a positional argument takes all the words that are left.
  bool repeats = false;
  bool required = false;
  /// A switch that may also be given a value, as in --flag=false.
  bool negatable = false;
  /// If there are any, the value must be one of them.
  std::vector<std::string> choices = {};
  /// The heading under which the help lists it.
  std::string group = "Options";
};

/// What the user typed, by Flag::name.
class Arguments {
 public:
  void set(const std::string& name, std::vector<std::string> values) { values_[name] = std::move(values); }

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  /// Refuses anything but a whole number from `least` to 2^31 - 1.
  [[nodiscard]] std::optional<int> integer(const std::string& name, int least = 1) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Command {
  std::string name = {};
  std::string help = {};
  std::vector<Flag> flags = {};
  /// Returns the exit status. Results go to stdout, progress and warnings to stderr.
  std::function<int(const Arguments&)> run = {};
  /// In place of `run`.
  std::vector<Command> subcommands = {};
};

/// Every subcommand, in the order of the help.
std::vector<Command> commands();

}  // namespace jitgemm::cli
