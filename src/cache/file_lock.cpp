#include "cache/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace jitgemm::cache {
namespace {

bool is_file_at(const Descriptor& file, const std::filesystem::path& path) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

FileLock::FileLock(std::filesystem::path path, std::chrono::milliseconds wait) : path_(std::move(path)) {
  // flock has no timeout, so this polls.
  constexpr std::chrono::milliseconds kLongestPause{16};
  const auto deadline = std::chrono::steady_clock::now() + wait;
  for (std::chrono::milliseconds pause{1};; pause = std::min(2 * pause, kLongestPause)) {
    delay_.emplace(kCourtesyOfLongWork);
    outcome_ = attempt();
    if (outcome_ == Outcome::held) return;
    delay_.reset();
    if (outcome_ == Outcome::unsupported || std::chrono::steady_clock::now() >= deadline) return;
    std::this_thread::sleep_for(pause);
  }
}

FileLock::Outcome FileLock::attempt() {
  // NFS grants an exclusive lock only on a file that is open for writing.
  Descriptor file(run_file_step(FileStep::create, path_, [&] {
    return open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
  }));
  if (file.get() < 0) return Outcome::unsupported;
  if (run_file_step(FileStep::lock, path_, [&] { return flock(file.get(), LOCK_EX | LOCK_NB); }) != 0) {
    if (errno == EWOULDBLOCK) return Outcome::busy;
    unlink(path_.c_str());
    return Outcome::unsupported;
  }
  // The last owner may have removed the file after it was opened here, and then it excludes nobody.
  if (!is_file_at(file, path_)) return Outcome::busy;
  file_.emplace(std::move(file));
  return Outcome::held;
}

FileLock::~FileLock() {
  if (file_) unlink(path_.c_str());
}

}  // namespace jitgemm::cache
