// Turns the command line into one Command's Arguments, and its outcome into an exit status.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <jitgemm/runtime.hpp>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "command.hpp"

namespace jitgemm::cli {
namespace {

bool is_positional(const Flag& flag) { return !flag.name.starts_with('-'); }

void declare(CLI::App& app, const Flag& flag) {
  const bool positional = is_positional(flag);
  CLI::Option* option = nullptr;
  if (!positional && flag.value.empty()) {
    option = app.add_flag(flag.name, flag.help);
  } else {
    option = app.add_option(flag.name, CLI::callback_t{}, flag.help)->type_name(flag.value);
    if (flag.repeats) option->take_all();
    if (flag.repeats && positional) option->expected(1, -1)->allow_extra_args();
  }
  if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
  option->group(flag.group);
}

void declare(CLI::App& app, const Command& command) {
  app.allow_extras();  // The parser's own refusal would not say what is valid.
  app.require_subcommand(0, 1);
  for (const Flag& flag : command.flags) declare(app, flag);
  for (const Command& subcommand : command.subcommands)
    declare(*app.add_subcommand(subcommand.name, subcommand.help), subcommand);
}

[[noreturn]] void refuse_word(const Command& command, const std::string& word) {
  const bool is_flag = word.starts_with('-');
  if (!is_flag && command.subcommands.empty()) refuse("'{}' is a word too many for {}", word, command.name);
  std::vector<std::string_view> valid;
  if (is_flag) {
    for (const Flag& flag : command.flags) {
      if (!is_positional(flag)) valid.push_back(flag.name);
    }
    valid.emplace_back("--help");
  } else {
    for (const Command& subcommand : command.subcommands) valid.push_back(subcommand.name);
  }
  refuse("{} has no {} '{}'. {}", command.name, is_flag ? "flag" : "command", word, suggest(word, valid));
}

void check_value(const Flag& flag, const std::string& value) {
  if (is_positional(flag)) return;
  if (value.starts_with("--"))
    refuse("{} needs a value ({}), but {} follows it", flag.name, flag.help, value);
  if (flag.value.empty() && !flag.negatable && value != "true") {
    refuse("{} takes no value, but was given '{}'; leave it out to turn it off", flag.name, value);
  }
}

Arguments arguments_of(const CLI::App& app, const Command& command, std::vector<std::string> verbatim) {
  Arguments arguments;
  for (const Flag& flag : command.flags) {
    std::vector<std::string> values = app.get_option(flag.name)->results();
    for (const std::string& value : values) check_value(flag, value);
    while (is_positional(flag) && !verbatim.empty() && (flag.repeats || values.empty())) {
      values.push_back(verbatim.front());
      verbatim.erase(verbatim.begin());
    }
    if (flag.required && values.empty()) refuse("{} needs {} ({})", command.name, flag.name, flag.help);
    if (!values.empty()) arguments.set(flag.name, values);
  }
  if (!verbatim.empty()) refuse_word(command, verbatim.front());
  return arguments;
}

/// `verbatim` holds the words after "--". The parser never sees them, since it would split one like "[a,b]".
int dispatch(const CLI::App& app, const Command& command, const std::vector<std::string>& verbatim) {
  if (const auto unknown = app.remaining(); !unknown.empty()) refuse_word(command, unknown.front());
  if (command.run) return command.run(arguments_of(app, command, verbatim));
  for (const Command& subcommand : command.subcommands) {
    const CLI::App& chosen = *app.get_subcommand(subcommand.name);
    if (chosen.parsed()) return dispatch(chosen, subcommand, verbatim);
  }
  const CLI::App* parent = app.get_parent();
  std::fputs(app.help(parent == nullptr ? "" : parent->get_name()).c_str(), stderr);
  return kBadInput;
}

int run(int argc, char** argv) {
  const Command root = {.name = "jitgemm",
                        .help = "Generates, inspects, caches and times GEMM kernels.",
                        .subcommands = commands()};
  CLI::App app(root.help, root.name);
  app.set_version_flag("--version", std::string(version()));
  declare(app, root);
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }
  const int status = dispatch(app, root, {dashes == end ? end : dashes + 1, end});
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error(ErrorCode::io_failed, "the results could not be written to standard output");
  }
  return status;
}

}  // namespace
}  // namespace jitgemm::cli

int main(int argc, char** argv) {
  using namespace jitgemm;
  try {
    return cli::run(argc, argv);
  } catch (const std::exception& exception) {
    std::fprintf(stderr, "jitgemm: %s\n", exception.what());
    const auto* error = dynamic_cast<const Error*>(&exception);
    return error != nullptr && error->code() == ErrorCode::invalid_argument ? cli::kBadInput : cli::kFailed;
  }
}
