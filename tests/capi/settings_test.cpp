#include "capi/fixture.hpp"
#include "capi/runtime.hpp"
#include "support/sandbox.hpp"

namespace jitgemm::testing {
namespace {

using sandbox::ElementsAre, sandbox::Variable;

Settings settings_of(const jitgemm_settings& given) { return make_runtime(given)->runtime.settings(); }

TEST(CVersion, IsThatOfTheLibrary) { EXPECT_EQ(jitgemm_version(), version()); }

TEST(CSettings, OverrideTheEnvironment) {
  const Variable inherited("JITGEMM_CACHE_PATH", "/inherited");
  const char* const path[] = {"/first", "/second"};
  const std::uint64_t no_limit = 0;
  const Settings settings = settings_of({.size = sizeof(jitgemm_settings),
                                         .cache_dir = "/cache",
                                         .cache_path = path,
                                         .cache_path_count = std::size(path),
                                         .cache_max_size = &no_limit,
                                         .cache_only = true,
                                         .record = "/record",
                                         .nvrtc = "/nvrtc",
                                         .driver = "/driver"});
  EXPECT_EQ(settings.cache_dir, "/cache");
  EXPECT_THAT(settings.cache_path, ElementsAre("/first", "/second"));
  EXPECT_EQ(settings.cache_max_size, 0U);
  EXPECT_TRUE(settings.cache_only);
  EXPECT_EQ(settings.record, "/record");
  EXPECT_EQ(settings.nvrtc, "/nvrtc");
  EXPECT_EQ(settings.driver, "/driver");
  EXPECT_FALSE(settings.lineinfo);
  EXPECT_TRUE(settings_of({.size = sizeof(jitgemm_settings), .lineinfo = true}).lineinfo);
}

TEST(CSettings, KeepTheEnvironmentUnlessTheyIgnoreIt) {
  const Variable path("JITGEMM_CACHE_PATH", "/inherited"), only("JITGEMM_CACHE_ONLY", "1"),
      log("JITGEMM_LOG", "off");
  jitgemm_runtime* made = nullptr;
  ASSERT_TRUE(succeeds(jitgemm_runtime_create(nullptr, &made)));
  const RuntimeHandle from_null(made, jitgemm_runtime_destroy);
  for (const Settings& settings : {settings_of({sizeof(jitgemm_settings)}), from_null->runtime.settings()}) {
    EXPECT_THAT(settings.cache_path, ElementsAre("/inherited"));
    EXPECT_TRUE(settings.cache_only);
    EXPECT_EQ(settings.log, LogLevel::off);
  }

  const Variable bad("JITGEMM_LINEINFO", "perhaps");
  EXPECT_TRUE(fails(jitgemm_runtime_create(nullptr, &made), "JITGEMM_LINEINFO"));
  EXPECT_EQ(made, nullptr);
  const Settings ignoring = settings_of({.size = sizeof(jitgemm_settings), .ignore_environment = true});
  EXPECT_FALSE(ignoring.cache_only);
  EXPECT_EQ(ignoring.cache_max_size, Settings{}.cache_max_size);
}

TEST(CSettings, PassEachLevelBothWays) {
  using Line = std::pair<jitgemm_log_level, std::string>;
  for (const auto& [level, value] : {std::pair{LogLevel::off, JITGEMM_LOG_OFF},
                                     {LogLevel::warning, JITGEMM_LOG_WARNING},
                                     {LogLevel::info, JITGEMM_LOG_INFO},
                                     {LogLevel::debug, JITGEMM_LOG_DEBUG}}) {
    Line heard;
    const auto listen = [](void* context, jitgemm_log_level given, const char* message) {
      *static_cast<Line*>(context) = {given, message};
    };
    const Settings settings = settings_of(
        {.size = sizeof(jitgemm_settings), .log = value, .log_callback = listen, .log_context = &heard});
    EXPECT_EQ(settings.log, level);
    settings.log_callback(level, std::string_view("part of a longer text").substr(0, 4));
    EXPECT_EQ(heard, Line(value, "part"));
  }
}

}  // namespace
}  // namespace jitgemm::testing
