#include "support/process.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"

namespace jitgemm::tools {

std::optional<int> run_program(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  std::fflush(stdout);
  pid_t child = 0;
  errno = posix_spawnp(&child, arguments.front(), nullptr, nullptr, arguments.data(), environ);
  if (errno == ENOENT) return std::nullopt;
  int status = 0;
  if (errno != 0 || waitpid(child, &status, 0) != child) fail_on_file("run", words.front());
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "jitgemm-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_on_file("create", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace jitgemm::tools
