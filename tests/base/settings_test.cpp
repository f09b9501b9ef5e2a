#include "base/cache_directory.hpp"
#include "base/log.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::sandbox {
namespace {

Settings with(const char* name, const char* value) {
  const Variable variable(name, value);
  return Settings::from_environment();
}

void expect_refusal(const char* name, const std::string& value) {
  EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { with(name, value.c_str()); }),
              AllOf(HasSubstr(name), HasSubstr("'" + value + "'")));
}

TEST(Settings, ReadsSwitchesAsPeopleWriteThem) {
  for (const char* on : {"1", "true", "ON", "Yes", " 1\r"}) {
    EXPECT_TRUE(with("JITGEMM_CACHE_ONLY", on).cache_only) << on;
    EXPECT_TRUE(with("JITGEMM_LINEINFO", on).lineinfo) << on;
  }
  for (const char* off : {"", "0", "False", "off", "NO"})
    EXPECT_FALSE(with("JITGEMM_CACHE_ONLY", off).cache_only);
  expect_refusal("JITGEMM_CACHE_ONLY", "ture");
}

TEST(Settings, ReadsSizesAsPeopleWriteThem) {
  const std::vector<std::pair<const char*, std::uint64_t>> cases = {
      {"0", 0},           {"123", 123},          {"123B", 123},        {"5MB", 5'000'000}, {"5 MiB", 5 << 20},
      {"5g", 5000000000}, {"1.5Gi", 3ULL << 29}, {"2TiB", 2ULL << 40}, {"1e6", 1'000'000}, {"", 1 << 30}};
  for (const auto& [text, bytes] : cases)
    EXPECT_EQ(with("JITGEMM_CACHE_MAX_SIZE", text).cache_max_size, bytes) << text;
}

TEST(Settings, RefusesWhatIsNotASize) {
  for (const char* text : {"big", "MB", "-1", "5XB", "5MM", "1,5G", "nan", "inf", "1e30", "0.1", "0x10"}) {
    expect_refusal("JITGEMM_CACHE_MAX_SIZE", text);
  }
}

TEST(Settings, ReadsLogLevels) {
  EXPECT_EQ(with("JITGEMM_LOG", nullptr).log, LogLevel::warning);
  EXPECT_EQ(with("JITGEMM_LOG", "0").log, LogLevel::off);
  EXPECT_EQ(with("JITGEMM_LOG", "1").log, LogLevel::info);
  EXPECT_EQ(with("JITGEMM_LOG", "DEBUG").log, LogLevel::debug);
  expect_refusal("JITGEMM_LOG", "loud");
}

TEST(Settings, ReadsPaths) {
  const Variable home("HOME", "/home/ada");
  EXPECT_EQ(with("JITGEMM_CACHE_DIR", "~/my kernels\r").cache_dir, "/home/ada/my kernels");
  EXPECT_EQ(with("JITGEMM_RECORD", "~met.jsonl").record, "~met.jsonl");
  EXPECT_EQ(with("JITGEMM_NVRTC", "/a").nvrtc, "/a");
  EXPECT_EQ(with("JITGEMM_DRIVER", "/b").driver, "/b");
  EXPECT_THAT(with("JITGEMM_CACHE_PATH", ":/a::~/b:").cache_path, ElementsAre("/a", "/home/ada/b"));
}

TEST(CacheDirectory, IsTheSettingElseXdgElseHomeElseNothing) {
  const Variable home("HOME", "/home/ada");
  const Variable xdg("XDG_CACHE_HOME", "/var/cache");
  EXPECT_EQ(cache_directory({.cache_dir = "here"}), fs::current_path() / "here");
  EXPECT_EQ(cache_directory({}), "/var/cache/jitgemm");
  const Variable relative_xdg("XDG_CACHE_HOME", "relative");
  EXPECT_EQ(cache_directory({}), "/home/ada/.cache/jitgemm");
  const Variable no_home("HOME", nullptr);
  EXPECT_EQ(cache_directory({}), "");
}

TEST(Log, PassesOnWhatItsLevelShows) {
  std::vector<std::string> messages;
  const Log log({.log = LogLevel::info, .log_callback = [&](LogLevel level, std::string_view message) {
                   messages.push_back(fmt::format("{}: {}", name_of(level), message));
                 }});
  log.warning("{} {}", 1, "a");
  log.info("b");
  log.debug("c");
  EXPECT_THAT(messages, ElementsAre("warning: 1 a", "info: b"));
}

TEST(Log, WritesOnlyWarningsToStderrByDefault) {
  ::testing::internal::CaptureStderr();
  Log({}).info("quiet");
  Log({.log = LogLevel::off}).warning("quiet");
  Log({}).warning("loud");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), fmt::format("jitgemm[{}]: warning: loud\n", getpid()));
}

}  // namespace
}  // namespace jitgemm::sandbox
