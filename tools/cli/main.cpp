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

#include <jitgemm/error.hpp>
#include <jitgemm/runtime.hpp>

#include "command.hpp"

namespace jitgemm::cli {
namespace {

struct Invocation {
  /// The words after "--". The parser never sees them, since it would split one like "[a,b]".
  std::vector<std::string> verbatim;
  int status = kDone;
};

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

Arguments arguments_of(const CLI::App& app, const Command& command, std::vector<std::string> verbatim) {
  Arguments arguments;
  for (const Flag& flag : command.flags) {
    std::vector<std::string> values = app.get_option(flag.name)->results();
    while (is_positional(flag) && !verbatim.empty() && (flag.repeats || values.empty())) {
      values.push_back(verbatim.front());
      verbatim.erase(verbatim.begin());
    }
    if (flag.required && values.empty()) throw CLI::RequiredError(flag.name);
    if (!values.empty()) arguments.set(flag.name, values);
  }
  if (!verbatim.empty()) throw CLI::ExtrasError(verbatim);
  return arguments;
}

void declare(CLI::App& parent, const Command& command, Invocation& invocation) {
  CLI::App& app = *parent.add_subcommand(command.name, command.help);
  for (const Flag& flag : command.flags) declare(app, flag);
  for (const Command& subcommand : command.subcommands) declare(app, subcommand, invocation);
  if (command.run) {
    app.callback([&] { invocation.status = command.run(arguments_of(app, command, invocation.verbatim)); });
  } else {
    app.require_subcommand(1);
  }
}

int run(int argc, char** argv) {
  CLI::App app("Generates, inspects, caches and times GEMM kernels.", "jitgemm");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  Invocation invocation;
  if (dashes != end) invocation.verbatim.assign(dashes + 1, end);
  const std::vector<Command> all = commands();
  for (const Command& command : all) declare(app, command, invocation);
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadInput;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error(ErrorCode::io_failed, "the results could not be written to standard output");
  }
  return invocation.status;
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
