#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <system_error>

#include "support/process.hpp"

namespace jitgemm::emulator {

/// The host compiler and the loader take files, where CUDA takes memory.
class ScratchFolder {
 public:
  [[nodiscard]] std::string path(std::string_view name = {}) const { return folder_.path() / name; }

  void write(std::string_view name, std::string_view bytes) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream file(path(name), std::ios::binary);
    if (!(file << bytes).flush()) throw std::system_error(errno, std::generic_category(), path(name));
  }

  /// Empty if there is no such file.
  [[nodiscard]] std::string read(std::string_view name) const {
    std::ifstream file(path(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  tools::TemporaryFolder folder_;
};

}  // namespace jitgemm::emulator
