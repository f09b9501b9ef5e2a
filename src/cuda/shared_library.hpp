#pragma once

#include <filesystem>
#include <string>

namespace jitgemm::cuda {

/// A library opened with dlopen, or the reason why it could not be. It is never closed: neither the driver
/// nor NVRTC takes well to being unloaded.
class SharedLibrary {
 public:
  /// `name` is a path, or a file name for the loader to search for.
  explicit SharedLibrary(const std::string& name);

  /// The path of the library of this name that the process has already loaded, or an empty one.
  [[nodiscard]] static std::filesystem::path find_loaded(const std::string& name);

  explicit operator bool() const { return handle_ != nullptr; }
  /// The loader's reason, if opening failed.
  [[nodiscard]] const std::string& error() const { return error_; }
  /// The file that was opened.
  [[nodiscard]] std::filesystem::path path() const;

  /// Null if the library has no such function.
  template <class Pointer>
  [[nodiscard]] Pointer function(const char* name) const {
    return reinterpret_cast<Pointer>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_;
  std::string error_;
};

}  // namespace jitgemm::cuda
