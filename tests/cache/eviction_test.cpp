#include <list>

#include <jitgemm/cache.hpp>

#include "cache/file_lock.hpp"
#include "cache/store_fixture.hpp"

namespace jitgemm::sandbox {
namespace {

class EvictionTest : public StoreTest {
 protected:
  static void age(const fs::path& path, int hours) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }

  /// Entry 0 is the oldest.
  void fill(int count) {
    for (int number = 0; number < count; ++number) {
      had_to_make(open(), number);
      age(path_of(number), count - number);
    }
  }

  [[nodiscard]] std::vector<int> survivors() const {
    std::vector<int> numbers;
    for (int number = 0; number < 20; ++number) {
      if (fs::exists(path_of(number))) numbers.push_back(number);
    }
    return numbers;
  }

  const std::uint64_t entry_bytes = cache::encode(numbered_entry(0)).size();
};

TEST_F(EvictionTest, TheLeastRecentlyUsedGoFirst) {
  settings.cache_max_size = 5 * entry_bytes;
  fill(5);
  EXPECT_THAT(survivors(), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_FALSE(had_to_make(open(), 0));
  EXPECT_TRUE(had_to_make(open(), 5));
  EXPECT_THAT(survivors(), ElementsAre(0, 3, 4, 5));
  EXPECT_FALSE(fs::exists(path_of(1).parent_path()));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(EvictionTest, WritersMeetTheCapWhileAnotherProcessReads) {
  settings.cache_max_size = 5'000'000;
  constexpr int kEntries = 200;
  constexpr int kWriters = 4;
  Child reader([&] {
    int hits = 0;
    cache::Store store = open();
    for (bool last_pass = false; !last_pass;) {
      last_pass = fs::exists(scratch / "done");
      for (int number = 0; number < kEntries; ++number) {
        const auto entry = store.find(numbered_entry(number).address.key, any_variant);
        EXPECT_TRUE(!entry || entry == numbered_entry(number));
        hits += entry ? 1 : 0;
      }
    }
    EXPECT_THAT(warnings, IsEmpty());
    return hits > 0 ? 0 : 1;
  });
  std::list<Child> writers;
  for (int first = 0; first < kWriters; ++first) {
    writers.emplace_back([&] {
      cache::Store store = open();
      for (int number = first; number < kEntries; number += kWriters) EXPECT_TRUE(had_to_make(store, number));
      EXPECT_THAT(warnings, ::testing::Each(HasSubstr("JITGEMM_CACHE_MAX_SIZE")));
      return 0;
    });
  }
  for (Child& writer : writers) EXPECT_EQ(writer.wait(), 0);
  write_file_atomically(scratch / "done", "");
  EXPECT_EQ(reader.wait(), 0);
  EXPECT_LE(Cache(settings).usage().bytes, settings.cache_max_size);
  EXPECT_GE(Cache(settings).usage().bytes, settings.cache_max_size * 8 / 10);
}

TEST_F(EvictionTest, ACapTooSmallForTheRunWarnsOnce) {
  settings.cache_max_size = entry_bytes - 1;
  cache::Store store = open();
  for (int number = 0; number < 3; ++number) EXPECT_TRUE(had_to_make(store, number));
  EXPECT_THAT(survivors(), IsEmpty());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("JITGEMM_CACHE_MAX_SIZE")));
}

TEST_F(EvictionTest, ACapOfZeroIsNoCap) {
  settings.cache_max_size = 0;
  fill(3);
  EXPECT_EQ(Cache(settings).prune().entries, 0);
  EXPECT_THAT(survivors(), ElementsAre(0, 1, 2));
}

TEST_F(EvictionTest, AnUnsoundLedgerIsRecounted) {
  fill(2);
  int count = 2;
  for (const char* text : {"", "12", "twelve\n", "18446744073709551615\n"}) {
    write_file_atomically(folder().ledger(), text);
    had_to_make(open(), count++);
    EXPECT_EQ(read_file(folder().ledger()), std::to_string(entry_bytes * count) + "\n");
  }
}

TEST_F(EvictionTest, PruneRemovesDamageLitterAndExcessButNoWorkInProgress) {
  fill(5);
  fs::resize_file(path_of(4), 10);
  const fs::path abandoned = path_of(2) += ".0123456789abcdef.tmp";
  const fs::path in_progress = path_of(3) += ".0123456789abcdef.tmp";
  const fs::path orphan = folder().lock(hash("orphan"));
  for (const fs::path& path : {abandoned, in_progress, orphan}) write_file_atomically(path, "");
  age(abandoned, 2);
  const cache::FileLock held(folder().lock(hash("held")), {});

  settings.cache_max_size = 3 * entry_bytes;
  const CacheUsage removed = Cache(settings).prune();
  EXPECT_EQ(removed.entries, 2);
  EXPECT_EQ(removed.bytes, entry_bytes + 10);
  EXPECT_THAT(survivors(), ElementsAre(1, 2, 3));
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_TRUE(fs::exists(in_progress));
  EXPECT_THAT(file_names(folder().locks()), ElementsAre(hash("held").hex() + ".lock"));
}

TEST_F(EvictionTest, ClearRemovesOnlyTheWritableCachesOwnFiles) {
  fill(1);
  const fs::path in_layer = path_of(0);
  const std::string layer = std::exchange(settings.cache_dir, scratch / "top");
  fill(3);
  settings.cache_path = {layer};
  const fs::path root = folder().root();
  const fs::path beside = path_of(1).parent_path();
  const std::vector<fs::path> others = {
      root / "7.entry",          root / "tuning/table.json", root / "v2/ab/7.entry", root / "v1/notes.tmp",
      root / "v1/ab/cd/7.entry", root / "v1/locks/my.lock",  beside / "my.entry",    beside / "007.entry",
      beside / "7.entry.tmp",    beside / "9.entry/inside"};
  for (const fs::path& path : others) write_file_atomically(path, "precious");

  EXPECT_EQ(Cache(settings).clear().entries, 3);
  EXPECT_THAT(survivors(), IsEmpty());
  EXPECT_TRUE(fs::exists(in_layer));
  for (const fs::path& path : others) EXPECT_EQ(read_file(path), "precious") << path;
}

TEST_F(EvictionTest, UpkeepOfAMissingCacheCreatesNothing) {
  Cache cache(settings);
  EXPECT_EQ(cache.prune().entries + cache.clear().entries + cache.usage().entries + cache.entries().size(),
            0);
  EXPECT_FALSE(fs::exists(settings.cache_dir));
}

TEST_F(EvictionTest, ListingReportsDamageAndCountsAsNoUse) {
  fill(3);
  fs::resize_file(path_of(1), 100);
  age(path_of(1), 2);
  const auto last_used = fs::last_write_time(path_of(0));
  const std::vector<CacheEntry> entries = Cache(settings).entries();
  ASSERT_EQ(entries.size(), 3);
  EXPECT_EQ(entries[0].path, path_of(2));
  EXPECT_EQ(entries[0].source, "text");
  EXPECT_EQ(entries[1].damage, "its checksum is wrong");
  EXPECT_TRUE(fs::last_write_time(path_of(0)) == last_used);
  EXPECT_EQ(Cache(settings).entries(entries[2].key.substr(0, 7)).at(0).path, path_of(0));
}

}  // namespace
}  // namespace jitgemm::sandbox
