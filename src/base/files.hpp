// The file operations that the caches stand on. Each throws ErrorCode::io_failed, with the path and the
// system's reason.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jitgemm {

/// The bytes of a regular file of at most `limit` bytes, or nothing if there is no such path.
[[nodiscard]] std::optional<std::string> read_file(const std::filesystem::path& path,
                                                   std::uint64_t limit = std::uint64_t{1} << 28U);

/// Replaces the file in one step, so that readers see the old bytes or the new, and a failure leaves nothing
/// behind. Missing folders are made, and modes follow the umask.
void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

/// The name of the file that write_file_atomically() was making with this temporary, if it is one.
[[nodiscard]] std::optional<std::string_view> target_of_temporary(std::string_view name);

/// The names in a folder, in no order. A folder that does not exist has none.
[[nodiscard]] std::vector<std::string> list_directory(const std::filesystem::path& path);

/// Makes the folder and any missing parents, with `mode` less the umask.
void make_directories(const std::filesystem::path& path,
                      std::filesystem::perms mode = std::filesystem::perms::all);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

enum class FileStep : std::uint8_t { list, read, make_directory, create, write, close, rename, lock };

/// Lets tests stand in for a failing disk. It is asked before each step, and returns an errno or 0.
using FileFaults = int (*)(FileStep step, const std::filesystem::path& path);
inline constinit std::atomic<FileFaults> file_faults{nullptr};

/// Runs a system call that returns -1 and sets errno on failure, again if a signal interrupts it.
template <class Call>
auto run_file_step(FileStep step, const std::filesystem::path& path, const Call& call) -> decltype(call()) {
  const FileFaults faults = file_faults;
  if (const int fault = faults == nullptr ? 0 : faults(step, path); fault != 0) {
    errno = fault;
    return -1;
  }
  auto result = call();
  while (result == -1 && errno == EINTR) result = call();
  return result;
}

/// Throws "cannot <verb> <path>: <errno's reason>".
[[noreturn]] void fail_on_file(std::string_view verb, const std::filesystem::path& path);

}  // namespace jitgemm
