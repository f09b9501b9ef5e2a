// Running the CUDA toolkit's programs on files that exist only for the purpose.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace jitgemm::tools {

/// Runs a program from PATH, with this process's streams. Returns its exit status, which is 128 + N after
/// signal N, or nothing if there is no such program.
[[nodiscard]] std::optional<int> run_program(std::vector<std::string> words);

/// A private folder that goes, with all that it holds, when this does.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace jitgemm::tools
