// jitgemm emulate: runs a program with the emulator as its driver and its NVRTC.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <jitgemm/settings.hpp>
#include <jitgemm/target.hpp>

#include "base/cache_directory.hpp"
#include "base/error.hpp"
#include "command.hpp"
#include "cuda/shared_library.hpp"
#include "emulator_identity.hpp"

namespace jitgemm::cli {
namespace {

namespace fs = std::filesystem;

void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
}

/// It lies beside libjitgemm, so this program's run path finds it, in a build tree or installed.
fs::path find_emulator() {
  const cuda::SharedLibrary library(emulator::kLibraryName);
  if (!library) {
    fail(ErrorCode::unavailable,
         "cannot open {}: {}. Build the target jitgemm_emulator, and keep it beside libjitgemm",
         emulator::kLibraryName, library.error());
  }
  return fs::canonical(library.path());
}

void select_own_cache() {
  const Settings settings = Settings::from_environment();
  const fs::path usual = cache_directory(settings);
  set_variable("JITGEMM_CACHE_PATH", "");
  if (usual.empty() || usual.filename() == emulator::kCacheName) return;
  set_variable("JITGEMM_CACHE_DIR", usual / emulator::kCacheName);
  try {
    // To the program the folder will be a named one, so it would not make the default one private.
    create_cache_directory(usual, !settings.cache_dir.empty());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The program warns of it, and compiles into memory.
  }
}

[[noreturn]] int emulate(const Arguments& arguments) {
  if (const auto target = arguments.text("--target"))
    set_variable("JITGEMM_EMULATOR_TARGET", Target::parse(*target).to_string());
  const fs::path library = find_emulator();
  set_variable("JITGEMM_DRIVER", library);
  set_variable("JITGEMM_NVRTC", library);
  select_own_cache();

  std::vector<std::string> words = arguments.all("COMMAND");
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  execvp(pointers.front(), pointers.data());
  refuse("cannot run '{}': {}. Name a program by its path, or one on PATH", words.front(),
         std::generic_category().message(errno));
}

}  // namespace

Command emulate_command() {
  return {.name = "emulate",
          .help = "Run a program's kernels on the CPU: jitgemm emulate -- COMMAND",
          .flags = {{.name = "--target",
                     .help = "The GPU to pose as, such as h100 or sm_80:2 (default: sm_90a:4)",
                     .value = "T"},
                    {.name = "COMMAND",
                     .help = "The program and its arguments",
                     .repeats = true,
                     .required = true}},
          .run = emulate};
}

}  // namespace jitgemm::cli
