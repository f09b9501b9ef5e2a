// What a test needs in order to use real files, variables and processes without leaving a trace.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include <jitgemm/error.hpp>
#include <jitgemm/settings.hpp>

namespace jitgemm::sandbox {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// An empty folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "jitgemm-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
    path_ = name;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    for (const auto& item : fs::recursive_directory_iterator(path_, ignored)) {
      if (!item.is_symlink()) fs::permissions(item, fs::perms::owner_all, fs::perm_options::add, ignored);
    }
    fs::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// The names, without their folders, of the files anywhere below `folder`, in order.
inline std::vector<std::string> file_names(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& item : fs::recursive_directory_iterator(folder, ignored)) {
    if (!item.is_directory()) names.push_back(item.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

/// Sets a variable, or unsets it if `value` is null, for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ~Variable() { set(old_ ? old_->c_str() : nullptr); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  void set(const char* value) { value == nullptr ? unsetenv(name_) : setenv(name_, value, 1); }

  const char* name_;
  std::optional<std::string> old_;
};

/// What the running test has recorded.
inline const ::testing::TestResult& test_result() {
  return *::testing::UnitTest::GetInstance()->current_test_info()->result();
}

/// Whether anything that it recorded after its first `parts` is a failure.
inline bool has_failed_since(int parts) {
  for (int i = parts; i < test_result().total_part_count(); ++i) {
    if (test_result().GetTestPartResult(i).failed()) return true;
  }
  return false;
}

/// A forked process that runs `work` and exits with its result. A failed expectation or an exception in it
/// gives another status, and so does a hang.
class Child {
 public:
  explicit Child(const std::function<int()>& work) : id_((std::fflush(nullptr), fork())) {
    if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (id_ > 0) return;
    constexpr unsigned kSecondsBeforeGivingUp = 120;
    alarm(kSecondsBeforeGivingUp);
    const int inherited = test_result().total_part_count();
    int status = kFailed;
    try {
      status = work();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(has_failed_since(inherited) ? kFailed : status);
  }
  ~Child() {
    if (id_ <= 0) return;
    send(SIGKILL);
    wait();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void send(int signal) const {
    if (id_ > 0) kill(id_, signal);
  }

  /// The exit status, or minus the signal that ended it. Call it once.
  int wait() {
    int status = 0;
    waitpid(std::exchange(id_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

 private:
  static constexpr int kFailed = 99;
  pid_t id_;
};

/// Runs `work` and gives an exit status. GoogleTest prints no failure of a death test's process, so this
/// does.
inline int status_of(const std::function<void()>& work) {
  EXPECT_NO_THROW(work());
  for (int i = 0; i < test_result().total_part_count(); ++i) std::cerr << test_result().GetTestPartResult(i);
  return test_result().Failed() ? 1 : 0;
}

/// In a new process, which runs the test again from its start up to this call. So nothing has initialised
/// CUDA there, unless the test has.
inline void in_fresh_process(const std::function<void()>& work) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(status_of(work)), ::testing::ExitedWithCode(0), "");
}

/// A semaphore that works across a fork.
class Tokens {
 public:
  Tokens() { EXPECT_EQ(pipe(ends_.data()), 0); }
  ~Tokens() { std::ranges::for_each(ends_, close); }
  Tokens(const Tokens&) = delete;
  Tokens& operator=(const Tokens&) = delete;

  void give(std::size_t count = 1) const {
    EXPECT_EQ(write(ends_[1], std::string(count, '.').data(), count), static_cast<ssize_t>(count));
  }
  void take() const {
    char token = 0;
    EXPECT_EQ(read(ends_[0], &token, 1), 1);
  }

 private:
  std::array<int, 2> ends_ = {};
};

/// The message of the Error that `work` throws, which must have this code.
inline std::string error_of(ErrorCode code, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

/// A fixture whose settings name a cache that does not exist yet, and collect the warnings.
class WithCache : public ::testing::Test {
 protected:
  WithCache() {
    settings.cache_dir = scratch / "cache";
    settings.log_callback = [this](LogLevel, std::string_view message) {
      const std::scoped_lock lock(mutex_);
      warnings.emplace_back(message);
    };
  }

  ScratchFolder scratch;
  Settings settings;
  std::vector<std::string> warnings;

 private:
  std::mutex mutex_;
};

}  // namespace jitgemm::sandbox
