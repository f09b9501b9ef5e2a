// Which NVRTC, which driver and which entries are taken, among copies of fake_cuda.cpp that pose as each
// version.
#include "base/files.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvrtc.hpp"
#include "cuda/shared_library.hpp"
#include "jit/programs.hpp"
#include "support/build_directory.hpp"

namespace jitgemm::sandbox {
namespace {

class DiscoveryTest : public CompilerTest {
 protected:
  DiscoveryTest() { settings.driver = scratch / "no-driver.so"; }

  static fs::path built(const char* library) { return testing::build_directory() / "lib" / library; }

  std::string install(const fs::path& place, const std::string& version) {
    const fs::path path = scratch / place;
    write_file_atomically(path.parent_path() / "version", version);
    fs::copy_file(built("libfake_cuda.so"), path, fs::copy_options::skip_existing);
    return path;
  }

  std::string nvrtc(const std::string& version, const fs::path& folder = {}) {
    const fs::path path = install(
        (folder.empty() ? fs::path(version) : folder) / ("libnvrtc.so." + version.substr(0, 2)), version);
    fs::copy_file(built("libfake_builtins.so"), path.parent_path() / ("libnvrtc-builtins.so." + version),
                  fs::copy_options::skip_existing);
    return path;
  }

  std::string driver(const std::string& version, int devices = 1) {
    const std::string pose = version + " " + std::to_string(devices);
    return install(fs::path("driver " + pose) / "libcuda.so.1", pose);
  }

  /// The search's own places, less those of the machine that runs the test.
  std::vector<std::string> places_in_scratch() {
    std::vector<std::string> places = cuda::nvrtc_places();
    std::erase_if(places,
                  [&](const std::string& place) { return !place.starts_with(scratch.path().string()); });
    return places;
  }

  static std::string search(const std::vector<std::string>& places, const std::string& architecture = kHopper,
                            int driver_version = 0) {
    return cuda::Nvrtc::search(places, architecture, driver_version).path;
  }
};

TEST_F(DiscoveryTest, FindsWheelsThenCondaThenTheToolkit) {
  const Variable python("PYTHONPATH", (scratch / "target").c_str());
  const Variable environment("VIRTUAL_ENV", (scratch / "venv").c_str());
  const Variable conda("CONDA_PREFIX", (scratch / "conda").c_str());
  const Variable toolkit("CUDA_HOME", (scratch / "toolkit").c_str());
  for (const auto& [version, folder] : {std::pair{"12.7", "toolkit/lib64"},
                                        {"12.7", "conda/lib"},
                                        {"12.7", "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"},
                                        {"13.1", "target/nvidia/cu13/lib"}}) {
    const std::string path = nvrtc(version, folder);
    EXPECT_EQ(search(places_in_scratch()), path);
  }
}

TEST_F(DiscoveryTest, TakesTheFirstThatListsTheTargetAndSuitsTheDriver) {
  const std::vector<std::string> places = {scratch / "absent.so", nvrtc("13.1"), nvrtc("12.7")};
  EXPECT_EQ(search(places), places[1]);
  EXPECT_EQ(search(places, kHopper, 13000), places[1]);
  EXPECT_EQ(search(places, kHopper, 12040), places[2]);
  EXPECT_EQ(search(places, "sm_70", 13000), places[2]);
}

TEST_F(DiscoveryTest, AFailedSearchSaysWhatIsWrongWithEachPlace) {
  const std::vector<std::string> places = {scratch / "absent.so", built("libfake_builtins.so"), nvrtc("12.1"),
                                           install("alone/libnvrtc.so.12", "12.11"), nvrtc("13.1")};
  EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { search(places, kHopper, 12080); }),
              AllOf(HasSubstr("NVRTC 12.4 or later"), HasSubstr("nvidia-cuda-nvrtc-cu12"),
                    HasSubstr(places[0] + ": cannot open"), HasSubstr(places[1] + ": not NVRTC"),
                    HasSubstr(places[2] + ": version 12.1 is too old"),
                    HasSubstr("alone/libnvrtc-builtins.so.12.11 is missing"),
                    HasSubstr(places[4] + ": the driver, for CUDA 12.8, cannot load")));
  EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { search({places[4]}, "sm_120"); }),
              HasSubstr("has no sm_120"));
  EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { search({places[4]}, "sm_70"); }),
              AllOf(HasSubstr("but before 13"), HasSubstr("nvidia-cuda-nvrtc-cu12")));
}

TEST_F(DiscoveryTest, ANamedNvrtcGetsItsBuiltinsAndTheFlagsOfItsVersion) {
  settings.nvrtc = nvrtc("13.1");
  EXPECT_THAT(cubin(tiny_program(1))->image, HasSubstr("--no-cache"));
  settings.nvrtc = nvrtc("12.7");
  EXPECT_THAT(cubin()->image, AllOf(HasSubstr("-arch=sm_90a"), Not(HasSubstr("--no-cache"))));
  settings.nvrtc = install("alone/libnvrtc.so.12", "12.11");
  EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { cubin(tiny_program(2)); }),
              HasSubstr("alone/libnvrtc-builtins.so.12.11"));
}

TEST_F(DiscoveryTest, EachDriverTakesTheNewestEntryThatItLoads) {
  settings.nvrtc = nvrtc("13.1");
  EXPECT_TRUE(cubin()->compiled);
  settings.nvrtc = nvrtc("12.7");
  EXPECT_TRUE(cubin()->compiled);

  settings.cache_only = true;
  settings.driver = driver("13.0");
  EXPECT_EQ(cubin()->nvrtc_version, 13010);
  settings.driver = driver("12.4");
  EXPECT_EQ(cubin()->nvrtc_version, 12070);
}

TEST_F(DiscoveryTest, AHitDoesNotOpenNvrtc) {
  settings.driver = driver("13.0");
  settings.nvrtc = nvrtc("13.1");
  EXPECT_EQ(Child([&] { return cubin()->compiled ? 0 : 1; }).wait(), 0);
  EXPECT_FALSE(cubin()->compiled);
  EXPECT_EQ(cuda::SharedLibrary::find_loaded(settings.nvrtc), "");
  EXPECT_TRUE(cubin(tiny_program(1))->compiled);
  EXPECT_EQ(cuda::SharedLibrary::find_loaded(settings.nvrtc), settings.nvrtc);
}

TEST_F(DiscoveryTest, AnEntryTooNewForTheDriverIsAMissThatSaysSo) {
  settings.driver = driver("12.8");
  settings.nvrtc = nvrtc("13.1");
  EXPECT_TRUE(cubin()->compiled);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("names NVRTC 13.1")));
  EXPECT_FALSE(cubin()->compiled) << "the named NVRTC would only make the same again";
  EXPECT_TRUE(is_cached());

  settings.cache_only = true;
  EXPECT_FALSE(is_cached());
  EXPECT_THAT(error_of(ErrorCode::cache_miss, [&] { cubin(); }),
              HasSubstr("from NVRTC 13.1, but a driver for CUDA 12.8 cannot load"));
}

TEST_F(DiscoveryTest, EntriesOfUnrelatedToolchainsNeverMixInOneFolder) {
  Settings foreign = settings;
  foreign.nvrtc = nvrtc("99.0");
  foreign.driver = driver("99.0");
  settings.nvrtc.clear();

  jit::Compiler(foreign).cubin(tiny_program(1), kHopper);
  EXPECT_FALSE(is_cached(tiny_program(1))) << "with no driver";
  settings.driver = driver("13.0");
  EXPECT_FALSE(is_cached(tiny_program(1)));

  settings.nvrtc = nvrtc("13.1");
  EXPECT_TRUE(cubin(tiny_program(2))->compiled);
  EXPECT_FALSE(jit::Compiler(foreign).is_cached(tiny_program(2), kHopper));
}

TEST_F(DiscoveryTest, AnUnusableDriverSaysWhy) {
  const auto complaint = [](const std::string& path) {
    return error_of(ErrorCode::unavailable, [&] { cuda::Driver::open(path); });
  };
  EXPECT_EQ(cuda::Driver::installed_version(settings.driver), 0);
  EXPECT_THAT(complaint(settings.driver), AllOf(HasSubstr(settings.driver), HasSubstr("12.4 or later")));
  EXPECT_THAT(complaint(built("libfake_builtins.so")), HasSubstr("not a CUDA driver"));
  EXPECT_THAT(complaint(driver("12.2")), HasSubstr("supports CUDA 12.2, but 12.4 or later"));
  EXPECT_THAT(complaint(driver("13.0", 0)), HasSubstr("offers no GPU"));
}

TEST_F(DiscoveryTest, AChildMayUseTheDriverOnlyIfItsParentDidNot) {
  settings.driver = driver("13.0");
  settings.nvrtc = nvrtc("13.1");
  cubin();
  EXPECT_EQ(Child([&] { return cuda::Driver::open(settings.driver).version / 1000; }).wait(), 13);

  const cuda::Driver& opened = cuda::Driver::open(settings.driver);
  EXPECT_EQ(&cuda::Driver::open(settings.driver), &opened);
  Child child([&] {
    EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { opened.refuse_if_forked(); }), HasSubstr("forked"));
    EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { cuda::Driver::open(settings.driver); }),
                HasSubstr("forked"));
    return 0;
  });
  EXPECT_EQ(child.wait(), 0);
}

TEST_F(CompilerTest, CompilingLeavesTheRealDriverUsableInAChild) {
  const auto can_open_driver = [] {
    try {
      cuda::Driver::open({});
      return 1;
    } catch (const Error& error) {
      // A missing entry point is this library's fault, and must not pass for a machine without a GPU.
      EXPECT_THAT(error.what(), Not(HasSubstr("lacks")));
      return 0;
    }
  };
  const int before = Child(can_open_driver).wait();
  if (before == 0) GTEST_SKIP() << "there is no GPU";
  EXPECT_EQ(before, 1);
  EXPECT_TRUE(cubin()->compiled);
  EXPECT_EQ(Child(can_open_driver).wait(), 1);
}

}  // namespace
}  // namespace jitgemm::sandbox
