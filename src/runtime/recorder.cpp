#include "runtime/recorder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "base/spelling.hpp"
#include "cache/file_lock.hpp"

namespace jitgemm::runtime {

Recorder::Recorder(const Settings& settings) : log_(settings) {
  std::error_code ignored;
  if (!settings.record.empty()) path_ = std::filesystem::absolute(settings.record, ignored);
}

void Recorder::record(const ops::Problem& problem) {
  if (path_.empty()) return;
  const std::string line = problem.to_json();
  std::string failure;
  {
    const ForkSafeLock lock(mutex_);
    try {
      if (!lines_.contains(hash(line))) append(line);
    } catch (const Error& error) {
      if (!std::exchange(has_warned_, true)) failure = error.what();
    }
  }
  if (!failure.empty())
    log_.warning("the record of problems (JITGEMM_RECORD) will be incomplete: {}", failure);
}

void Recorder::append(const std::string& line) {
  make_directories(path_.parent_path());
  // Without the lock a line may be repeated, which does no harm.
  const cache::FileLock lock(path_.string() + ".lock", std::chrono::seconds(1));
  const Descriptor file(run_file_step(FileStep::create, path_, [&] {
    return open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, DEFFILEMODE);
  }));
  struct stat status = {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) fail_on_file("open", path_);

  const bool at_line_start = catch_up(file, static_cast<std::uint64_t>(status.st_size));
  if (lines_.contains(hash(line))) return;
  const std::string text = (at_line_start ? "" : "\n") + line + "\n";
  const ssize_t written =
      run_file_step(FileStep::write, path_, [&] { return write(file.get(), text.data(), text.size()); });
  if (written < 0) fail_on_file("write", path_);
  if (written < std::ssize(text)) {
    // Half a line would make the whole file unreadable.
    const bool undone =
        lock.outcome() == cache::FileLock::Outcome::held && ftruncate(file.get(), status.st_size) == 0;
    fail(ErrorCode::io_failed, "there is no room in {}{}", path_.string(),
         undone ? "" : "; delete its half line");
  }
  lines_.insert(hash(line));
}

bool Recorder::catch_up(const Descriptor& file, std::uint64_t size) {
  if (size < bytes_read_) bytes_read_ = 0;
  if (size == bytes_read_) return true;
  std::string added(size - bytes_read_, '\0');
  const ssize_t count = run_file_step(FileStep::read, path_, [&] {
    return pread(file.get(), added.data(), added.size(), static_cast<off_t>(bytes_read_));
  });
  if (count < 0) fail_on_file("read", path_);

  std::string_view rest(added.data(), static_cast<std::size_t>(count));
  for (std::size_t end = rest.find('\n'); end != rest.npos; end = rest.find('\n')) {
    lines_.insert(hash(trimmed(rest.substr(0, end))));
    bytes_read_ += end + 1;
    rest.remove_prefix(end + 1);
  }
  lines_.insert(hash(trimmed(rest)));
  return rest.empty();
}

}  // namespace jitgemm::runtime
