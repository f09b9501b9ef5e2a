#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <random>
#include <system_error>

#include "base/error.hpp"

namespace jitgemm {
namespace {

namespace fs = std::filesystem;

// A temporary is named "<target>.<16 hex digits>.tmp". Process ids would collide between hosts and
// containers.
constexpr std::string_view kTemporarySuffix = ".tmp";
constexpr std::size_t kTemporaryDigits = 16;

// Another process may remove a folder, as empty, just after it is made.
constexpr int kAttempts = 4;

bool path_is_missing() { return errno == ENOENT || errno == ENOTDIR; }

fs::path temporary_for(const fs::path& path) {
  std::random_device random;
  return fmt::format("{}.{:08x}{:08x}{}", path.string(), random(), random(), kTemporarySuffix);
}

Descriptor create_new(const fs::path& path) {
  for (int attempt = 1;; ++attempt) {
    Descriptor file(run_file_step(FileStep::create, path, [&] {
      return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    }));
    if (file.get() >= 0) return file;
    if (errno != ENOENT || attempt == kAttempts) fail_on_file("create a file in", path.parent_path());
    make_directories(path.parent_path());
  }
}

void write_and_close(Descriptor file, const fs::path& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        run_file_step(FileStep::write, path, [&] { return write(file.get(), bytes.data(), bytes.size()); });
    if (written < 0) fail_on_file("write", path);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  // A network file system reports a full disk only now.
  if (run_file_step(FileStep::close, path, [&] { return close(file.release()); }) != 0)
    fail_on_file("write", path);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void fail_on_file(std::string_view verb, const fs::path& path) {
  const std::error_code error(errno, std::generic_category());
  fail(ErrorCode::io_failed, "cannot {} {}: {}", verb, path.string(), error.message());
}

std::optional<std::string> read_file(const fs::path& path, std::uint64_t limit) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const Descriptor file(run_file_step(FileStep::read, path,
                                      [&] { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); }));
  if (file.get() < 0 && path_is_missing()) return std::nullopt;
  struct stat status = {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) fail_on_file("read", path);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size > limit) {
    fail(ErrorCode::io_failed, "cannot read {}: it is not a regular file of at most {} bytes", path.string(),
         limit);
  }

  std::string bytes(size, '\0');
  for (std::size_t filled = 0; filled < bytes.size();) {
    const ssize_t count = run_file_step(
        FileStep::read, path, [&] { return read(file.get(), bytes.data() + filled, bytes.size() - filled); });
    if (count < 0) fail_on_file("read", path);
    if (count == 0) bytes.resize(filled);
    filled += static_cast<std::size_t>(count);
  }
  return bytes;
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const fs::path temporary = temporary_for(path);
  Descriptor file = create_new(temporary);
  try {
    write_and_close(std::move(file), path, bytes);
    if (run_file_step(FileStep::rename, path, [&] { return rename(temporary.c_str(), path.c_str()); }) != 0) {
      fail_on_file("replace", path);
    }
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

std::optional<std::string_view> target_of_temporary(std::string_view name) {
  constexpr std::size_t kTail = 1 + kTemporaryDigits + kTemporarySuffix.size();
  if (name.size() <= kTail || !name.ends_with(kTemporarySuffix)) return std::nullopt;
  const std::size_t dot = name.size() - kTail;
  if (name[dot] != '.' || name.find_first_not_of("0123456789abcdef", dot + 1) != dot + 1 + kTemporaryDigits) {
    return std::nullopt;
  }
  return name.substr(0, dot);
}

std::vector<std::string> list_directory(const fs::path& path) {
  std::unique_ptr<DIR, int (*)(DIR*)> directory(nullptr, closedir);
  const int result = run_file_step(FileStep::list, path, [&] {
    directory.reset(opendir(path.c_str()));
    return directory ? 0 : -1;
  });
  if (result != 0 && path_is_missing()) return {};
  if (result != 0) fail_on_file("list", path);

  std::vector<std::string> names;
  while (const dirent* item = readdir(directory.get())) {
    const std::string_view name = item->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

void make_directories(const fs::path& path, fs::perms mode) {
  const auto make = [&] { return mkdir(path.c_str(), static_cast<mode_t>(mode)); };
  for (int attempt = 1; run_file_step(FileStep::make_directory, path, make) != 0 && errno != EEXIST;
       ++attempt) {
    const bool lacks_parent = errno == ENOENT && path.has_relative_path() && path.has_parent_path();
    if (!lacks_parent || attempt == kAttempts) fail_on_file("create the folder", path);
    make_directories(path.parent_path(), mode);
  }
}

}  // namespace jitgemm
