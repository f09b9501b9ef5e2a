#include "nvrtc/host_compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <regex.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "jit/embedded_headers.hpp"
#include "nvrtc/scratch_folder.hpp"

namespace jitgemm::emulator {
namespace {

/// The file that this library was loaded from, before the program can change its working directory. Images
/// link to it, and the loader then binds them to the copy that is already in the process.
const std::string kOwnFile = [] {
  Dl_info info{};
  dladdr(&kOwnFile, &info);
  std::error_code ignored;
  return std::filesystem::absolute(info.dli_fname, ignored).string();
}();

/// Puts a model::Entry ahead of each `extern "C"` kernel, in the kernel's namespace and on its line.
std::string with_entries(const std::string& source) {
  regex_t pattern;
  regcomp(&pattern,
          "__global__[[:space:]]+void[[:space:]]+(__launch_bounds__[[:space:]]*\\(([^{;]*)\\)[[:space:]]*)?"
          "([[:alpha:]][[:alnum:]_]*)[[:space:]]*\\(([^()]*)\\)",
          REG_EXTENDED);
  std::string result;
  const char* rest = source.c_str();
  for (std::array<regmatch_t, 5> match{}; regexec(&pattern, rest, match.size(), match.data(), 0) == 0;
       rest += match[0].rm_eo) {
    const auto text = [&](const regmatch_t& part) {
      return part.rm_so < 0 ? std::string_view() : std::string_view(rest + part.rm_so, rest + part.rm_eo);
    };
    std::string entry = fmt::format(
        "void {1}({3}); extern \"C\" JITGEMM_MODEL const ::jitgemm::emulator::model::Entry {0}{1} = "
        "::jitgemm::emulator::model::entry<{1}>({2}); extern \"C\" ",
        kEntryPrefix, text(match[3]), text(match[2]), text(match[4]));
    std::ranges::replace(entry, '\n', ' ');
    result.append(rest, rest + match[0].rm_so).append(entry).append(text(match[0]));
  }
  regfree(&pattern);
  return result + rest;
}

/// Runs a command to its end, with all that it prints going to `log`.
void run_command(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(),
                            "the emulator needs a C++ compiler, and cannot run " + words[0]);
  }
  int status = 0;
  while (waitpid(child, &status, 0) == -1 && errno == EINTR) {
  }
  if (WIFSIGNALED(status))
    throw std::runtime_error(fmt::format("{} was ended by signal {}", words[0], WTERMSIG(status)));
}

}  // namespace

Compiled compile_for_host(const Header& source, const std::vector<Header>& headers, int capability,
                          bool specific) {
  const ScratchFolder folder;
  // The directive makes messages and fault reports name each file as kernels include it.
  const auto named = [](std::string_view name, std::string_view text) {
    return fmt::format("#line 1 \"{}\"\n{}", name, text);
  };
  for (const Header& header : headers) {
    if (!header.name.starts_with("ptx/")) folder.write(header.name, named(header.name, header.text));
  }
  for (const auto& [name, text] : jit::embedded_headers()) folder.write(name, named(name, text));
  folder.write("main.cpp", "#include \"cuda_math.cuh\"\n#include \"model.cuh\"\n" +
                               named(source.name, with_entries(source.text)));

  run_command({access(JITGEMM_HOST_COMPILER, X_OK) == 0 ? JITGEMM_HOST_COMPILER : "c++",
               "-std=c++20",
               "-O0",
               "-pipe",
               "-Werror=return-type",  // As under NVRTC, for a custom epilogue.
               "-Wno-psabi",
               "-ffp-contract=off",
               "-fno-strict-aliasing",
               "-fno-exceptions",
               "-fno-rtti",
               "-fasynchronous-unwind-tables",  // A fault unwinds through the kernel.
               "-fvisibility=hidden",
               "-fPIC",
               "-shared",
               "-s",
               "-nostdinc",
               "-nostdlib",
               fmt::format("-DJITGEMM_CAPABILITY={}", capability),
               fmt::format("-DJITGEMM_ARCHITECTURE_SPECIFIC={:d}", specific),
               "-I",
               folder.path(),
               folder.path("main.cpp"),
               kOwnFile,
               "-o",
               folder.path("image")},
              folder.path("log"));
  return {folder.read("image"), folder.read("log")};
}

}  // namespace jitgemm::emulator
