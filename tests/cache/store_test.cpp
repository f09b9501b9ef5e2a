#include <sys/stat.h>

#include <thread>

#include "cache/file_lock.hpp"
#include "cache/store_fixture.hpp"

namespace jitgemm::sandbox {
namespace {

TEST_F(StoreTest, OpeningAndMissingWriteNothing) {
  EXPECT_FALSE(open().find(hash("absent"), any_variant));
  EXPECT_FALSE(fs::exists(settings.cache_dir));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, StillHitsAfterAMove) {
  EXPECT_TRUE(had_to_make(open(), 1));
  fs::rename(settings.cache_dir, scratch / "moved");
  settings.cache_dir = scratch / "moved";
  EXPECT_FALSE(had_to_make(open(), 1));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, AHitListsOnlyItsOwnFolderAndAWriteNoOthers) {
  for (int number = 0; number < 5; ++number) had_to_make(open(), number);
  static std::vector<fs::path> listed;
  listed.clear();
  file_faults = [](FileStep step, const fs::path& path) {
    if (step == FileStep::list) listed.push_back(path);
    return 0;
  };
  EXPECT_FALSE(had_to_make(open(), 3));
  EXPECT_THAT(listed, ElementsAre(path_of(3).parent_path()));
  listed.clear();
  EXPECT_TRUE(had_to_make(open(), 9));
  EXPECT_THAT(listed, ::testing::Each(::testing::AnyOf(path_of(9).parent_path(), folder().root())));
  file_faults = nullptr;
}

TEST_F(StoreTest, FindsTheHighestWantedVariant) {
  for (const std::uint32_t variant : {9U, 100U, 20U}) {
    const cache::Entry entry = numbered_entry(1, variant);
    write_file_atomically(folder().entry(entry.address), cache::encode(entry));
  }
  const Digest key = numbered_entry(1).address.key;
  EXPECT_EQ(open().find(key, any_variant).value().address.variant, 100);
  EXPECT_EQ(open().find(key, [](std::uint32_t variant) { return variant < 50; }).value().address.variant, 20);
}

TEST_F(StoreTest, ReadsLayersAndNeverChangesThem) {
  had_to_make(open(), 1);
  had_to_make(open(), 2);
  const fs::path sound = path_of(1);
  const fs::path damaged = path_of(2);
  const auto long_ago = fs::last_write_time(sound) - std::chrono::hours(5);
  fs::last_write_time(sound, long_ago);
  fs::resize_file(damaged, 100);
  settings.cache_path = {scratch / "missing", std::exchange(settings.cache_dir, scratch / "top")};

  for (const bool first_run : {true, false}) {
    cache::Store store = open();
    EXPECT_FALSE(had_to_make(store, 1));
    EXPECT_EQ(had_to_make(store, 2), first_run);
  }
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("ignoring the damaged cache entry " + damaged.string())));
  EXPECT_TRUE(fs::last_write_time(sound) == long_ago);
  EXPECT_EQ(fs::file_size(damaged), 100);
}

TEST_F(StoreTest, TheDefaultFolderIsPrivateAndANamedOneFollowsTheUmask) {
  const mode_t old_mask = umask(002);
  const auto mode = [](const fs::path& path) { return static_cast<int>(fs::status(path).permissions()); };
  had_to_make(open(), 1);
  EXPECT_EQ(mode(folder().root()), 0775);
  EXPECT_EQ(mode(path_of(1)), 0664);

  const Variable xdg("XDG_CACHE_HOME", scratch.path().c_str());
  settings.cache_dir.clear();
  had_to_make(open(), 1);
  EXPECT_EQ(mode(scratch / "jitgemm"), 0700);
  umask(old_mask);
}

TEST_F(StoreTest, TagsItsOwnFolderAsACacheButNotOneWithOtherFiles) {
  had_to_make(open(), 1);
  EXPECT_THAT(read_file(folder().root() / "CACHEDIR.TAG").value(),
              ::testing::StartsWith("Signature: 8a477f597d28d172789f06886806bc55"));
  settings.cache_dir = scratch.path();
  had_to_make(open(), 1);
  EXPECT_FALSE(fs::exists(scratch / "CACHEDIR.TAG"));
}

class LockTest : public StoreTest {
 protected:
  /// Another process, which has the lock of entry 1 and never finishes making it.
  Child& start_owner() {
    owner_.emplace([&] {
      open().find_or_make(numbered_entry(1).address.key, any_variant, [&]() -> cache::Entry {
        started_.give();
        while (true) pause();
      });
      return 0;
    });
    started_.take();
    return *owner_;
  }

 private:
  Tokens started_;
  std::optional<Child> owner_;
};

TEST_F(LockTest, DiesWithItsOwner) {
  Child& owner = start_owner();
  owner.send(SIGKILL);
  EXPECT_EQ(owner.wait(), -SIGKILL);
  EXPECT_TRUE(had_to_make(open(std::chrono::milliseconds(0)), 1));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(file_names(folder().locks()), IsEmpty());
}

TEST_F(LockTest, AStoppedOwnerCostsABoundedWaitAndOnlyForItsKey) {
  start_owner().send(SIGSTOP);
  EXPECT_TRUE(had_to_make(open(), 2));
  EXPECT_TRUE(had_to_make(open(std::chrono::milliseconds(50)), 1));
  EXPECT_FALSE(had_to_make(open(), 1));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("another process has held")));
}

TEST_F(LockTest, IsNotInheritedByAForkedChild) {
  const Tokens locked;
  const std::jthread holder([&] {
    const cache::FileLock lock(scratch / "lock", {});
    locked.give();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  });
  locked.take();
  Child child([&] {
    int inherited = 0;
    for (const auto& descriptor : fs::directory_iterator("/proc/self/fd")) {
      if (fs::read_symlink(descriptor).string().starts_with(scratch.path().string())) ++inherited;
    }
    return inherited;
  });
  EXPECT_EQ(child.wait(), 0);
}

}  // namespace
}  // namespace jitgemm::sandbox
