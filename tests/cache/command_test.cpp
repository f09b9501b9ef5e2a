// `jitgemm cache`, run as a user runs it.
#include <nlohmann/json.hpp>

#include <jitgemm/cache.hpp>

#include "jit/programs.hpp"
#include "support/command.hpp"

namespace jitgemm::sandbox {
namespace {

class CacheCommandTest : public CompilerTest {
 protected:
  void SetUp() override {
    for (int number = 0; number < 2; ++number) {
      cubin(tiny_program(number));
      entries = Cache(settings).entries();
      fs::last_write_time(entries[0].path, fs::file_time_type::clock::now() - std::chrono::hours(5 - number));
    }
  }

  /// What the command printed, errors included.
  std::string run(std::vector<std::string> words, int expected_status = 0) {
    words.insert(words.begin(), {"env", "-i", "JITGEMM_CACHE_DIR=" + settings.cache_dir,
                                 testing::built_program("jitgemm"), "cache"});
    const testing::Outcome outcome = testing::run_and_capture(words);
    EXPECT_EQ(outcome.status, expected_status);
    return outcome.output + outcome.errors;
  }

  nlohmann::json json(std::vector<std::string> words, int expected_status = 0) {
    words.emplace_back("--json");
    return nlohmann::json::parse(run(words, expected_status));
  }

  std::vector<CacheEntry> entries;  // Of programs 1 and 0.
};

TEST_F(CacheCommandTest, ReportsWhatIsThere) {
  EXPECT_EQ(run({"dir"}), settings.cache_dir + "\n");
  EXPECT_THAT(run({"list"}),
              AllOf(HasSubstr(entries[1].key.substr(0, 12)), HasSubstr("sm_90a"), HasSubstr("tiny")));
  EXPECT_EQ(json({"list"})["entries"][1]["key"], entries[1].key);
  EXPECT_THAT(run({"stats"}), HasSubstr("entries    2\n"));
  EXPECT_EQ(json({"stats"})["bytes"], entries[0].bytes + entries[1].bytes);
}

TEST_F(CacheCommandTest, ShowsOneKeyByItsFirstDigitsInEitherCase) {
  std::string prefix = entries[0].key.substr(0, 12);
  std::ranges::transform(prefix, prefix.begin(), [](unsigned char c) { return std::toupper(c); });
  EXPECT_THAT(run({"show", prefix}), AllOf(HasSubstr(tiny_program(1).source), HasSubstr("registers")));
  EXPECT_EQ(json({"show", entries[1].key})["entries"][0]["source"], tiny_program(0).source);
  EXPECT_THAT(run({"show", "../x"}, 2), HasSubstr("'../x'"));
  EXPECT_THAT(run({"show", ""}, 2), HasSubstr("KEY"));
}

TEST_F(CacheCommandTest, VerifyFindsDamageAndPruneRemovesIt) {
  EXPECT_EQ(run({"verify"}), "checked 2 entries: 0 damaged\n");
  fs::resize_file(entries[0].path, 1000);
  EXPECT_THAT(run({"verify"}, 1), HasSubstr(entries[0].path + ": its checksum is wrong"));
  EXPECT_EQ(json({"verify"}, 1)["damaged"][0]["key"], entries[0].key);
  EXPECT_EQ(json({"prune"})["removed"], 1);
  EXPECT_EQ(json({"verify"})["checked"], 1);
}

TEST_F(CacheCommandTest, PruneTakesACapAndClearTakesTheRest) {
  EXPECT_THAT(run({"prune", "--max-size", "lots"}, 2), HasSubstr("--max-size is 'lots'"));
  EXPECT_THAT(run({"prune", "--max-size", std::to_string(entries[0].bytes)}), HasSubstr("removed 1 entry"));
  EXPECT_TRUE(is_cached(tiny_program(1)));
  EXPECT_EQ(json({"clear"})["removed"], 1);
  EXPECT_THAT(file_names(settings.cache_dir), ElementsAre("CACHEDIR.TAG"));
}

}  // namespace
}  // namespace jitgemm::sandbox
