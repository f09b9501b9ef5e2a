// A disk that fails, or refuses, never fails a call.
#include <sys/stat.h>

#include <cstring>
#include <set>

#include "cache/store_fixture.hpp"

namespace jitgemm::sandbox {
namespace {

/// Makes every step of one kind fail, for as long as it lives.
class Fault {
 public:
  Fault(FileStep step, int error) {
    failing = step;
    code = error;
    file_faults = [](FileStep current, const fs::path&) { return current == failing ? code : 0; };
  }
  ~Fault() { file_faults = nullptr; }
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;

 private:
  static inline FileStep failing;
  static inline int code;
};

TEST_F(StoreTest, AFailedWriteWarnsOnceAndPublishesNothing) {
  had_to_make(open(), 0);
  const std::vector<std::string> before = file_names(settings.cache_dir);
  for (const FileStep step :
       {FileStep::make_directory, FileStep::create, FileStep::write, FileStep::close, FileStep::rename}) {
    for (const int error : {ENOSPC, EDQUOT, EBUSY, EROFS}) {
      warnings.clear();
      const Fault fault(step, error);
      cache::Store store = open();
      EXPECT_TRUE(had_to_make(store, 1));
      EXPECT_TRUE(had_to_make(store, 2));
      EXPECT_FALSE(had_to_make(store, 0));
      EXPECT_THAT(warnings, ElementsAre(HasSubstr(std::strerror(error))));
      EXPECT_EQ(file_names(settings.cache_dir), before);
    }
  }
}

TEST_F(StoreTest, AFolderThatIsPrunedAsSoonAsItIsMadeIsMadeAgain) {
  // Each of the entry's two folders goes once, just before something is put into it.
  static std::set<FileStep> to_spoil;
  to_spoil = {FileStep::make_directory, FileStep::create};
  file_faults = [](FileStep step, const fs::path& path) {
    const std::string key = numbered_entry(0).address.key.hex();
    const fs::path folder = path.parent_path();
    const bool is_entrys = folder.filename() == key || folder.filename() == key.substr(0, 2);
    if (is_entrys && to_spoil.contains(step) && fs::remove(folder)) to_spoil.erase(step);
    return 0;
  };
  EXPECT_TRUE(had_to_make(open(), 0));
  file_faults = nullptr;
  EXPECT_THAT(to_spoil, IsEmpty());
  EXPECT_FALSE(had_to_make(open(), 0));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, AFailedReadIsAMiss) {
  had_to_make(open(), 1);
  for (const FileStep step : {FileStep::list, FileStep::read}) {
    warnings.clear();
    const Fault fault(step, ESTALE);
    EXPECT_TRUE(had_to_make(open(), 1));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(std::strerror(ESTALE))));
  }
  EXPECT_FALSE(had_to_make(open(), 1));
}

TEST_F(StoreTest, WorksWithoutLocks) {
  const Fault fault(FileStep::lock, ENOLCK);
  EXPECT_TRUE(had_to_make(open(), 1));
  EXPECT_FALSE(had_to_make(open(), 1));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(file_names(folder().locks()), IsEmpty());
}

TEST_F(StoreTest, NeedsNoSightOfWhatItHasJustWritten) {
  for (const FileStep step : {FileStep::list, FileStep::read}) {
    const Fault fault(step, ENOENT);
    EXPECT_TRUE(had_to_make(open(), 1));
  }
  EXPECT_FALSE(had_to_make(open(), 1));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, DoesNotWaitOnAPipeInPlaceOfAnEntry) {
  fs::create_directories(path_of(1).parent_path());
  ASSERT_EQ(mkfifo(path_of(1).c_str(), 0600), 0);
  EXPECT_TRUE(had_to_make(open(), 1));
  EXPECT_FALSE(had_to_make(open(), 1));
}

class UnwritableTest : public StoreTest {
 protected:
  /// Checks, as a user whom modes bind, that misses are served with one warning and that `cached` entries
  /// hit.
  void expect_memory_only(const std::string& reason, int cached = 0) {
    fs::permissions(scratch.path(), fs::perms::others_exec, fs::perm_options::add);
    constexpr int kCannotSwitchUser = 77;
    Child child([&] {
      constexpr uid_t kNobody = 65534;
      if (geteuid() == 0 && (setgid(kNobody) != 0 || setuid(kNobody) != 0)) return kCannotSwitchUser;
      cache::Store store = open();
      for (int number = 0; number < cached; ++number) EXPECT_FALSE(had_to_make(store, number));
      EXPECT_THAT(warnings, IsEmpty());
      EXPECT_TRUE(had_to_make(store, cached));
      EXPECT_TRUE(had_to_make(store, cached + 1));
      EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(reason), HasSubstr("JITGEMM_CACHE_DIR"))));
      return 0;
    });
    const int status = child.wait();
    if (status == kCannotSwitchUser) GTEST_SKIP() << "root cannot become another user here";
    EXPECT_EQ(status, 0);
  }

  static void make_read_only(const fs::path& root) {
    const auto readable = static_cast<fs::perms>(0555);
    for (const auto& item : fs::recursive_directory_iterator(root)) fs::permissions(item, readable);
    fs::permissions(root, readable);
  }

 private:
  Variable no_xdg_{"XDG_CACHE_HOME", nullptr};
};

TEST_F(UnwritableTest, WithNoHome) {
  const Variable home("HOME", nullptr);
  settings.cache_dir.clear();
  expect_memory_only("HOME and XDG_CACHE_HOME are unset");
}

TEST_F(UnwritableTest, WithAReadOnlyHome) {
  fs::create_directory(scratch / "home");
  make_read_only(scratch / "home");
  const Variable home("HOME", (scratch / "home").c_str());
  settings.cache_dir.clear();
  expect_memory_only(std::strerror(EACCES));
}

TEST_F(UnwritableTest, WithAFileInPlaceOfTheFolder) {
  write_file_atomically(settings.cache_dir, "precious");
  expect_memory_only(std::strerror(ENOTDIR));
  EXPECT_EQ(read_file(settings.cache_dir), "precious");
}

TEST_F(UnwritableTest, WithAWarmCacheOfAnotherUser) {
  for (int number = 0; number < 2; ++number) had_to_make(open(), number);
  make_read_only(settings.cache_dir);
  expect_memory_only(std::strerror(EACCES), 2);
}

}  // namespace
}  // namespace jitgemm::sandbox
