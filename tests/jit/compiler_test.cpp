// The real NVRTC, with real threads and processes.
#include <sys/resource.h>

#include <atomic>
#include <latch>
#include <list>
#include <thread>

#include <jitgemm/cache.hpp>

#include "base/files.hpp"
#include "jit/programs.hpp"

namespace jitgemm::sandbox {
namespace {

TEST_F(CompilerTest, CompilesOnceThenReadsMemoryOrDisk) {
  jit::Compiler first(settings);
  EXPECT_FALSE(is_cached());
  const auto made = first.cubin(tiny_program(), kHopper);
  EXPECT_TRUE(made->compiled);
  EXPECT_TRUE(made->image.starts_with("\177ELF"));
  EXPECT_GT(made->registers, 0);
  EXPECT_EQ(made->stack_bytes + made->spill_bytes, 0);
  EXPECT_EQ(first.cubin(tiny_program(), kHopper), made);
  EXPECT_EQ(first.statistics().compiles, 1);
  EXPECT_EQ(first.statistics().disk_hits, 0);

  jit::Compiler second(settings);
  EXPECT_TRUE(is_cached());
  const auto read = second.cubin(tiny_program(), kHopper);
  EXPECT_FALSE(read->compiled);
  EXPECT_TRUE(read->image == made->image);
  EXPECT_EQ(read->log, made->log);
  EXPECT_EQ(read->nvrtc_version, made->nvrtc_version);
  EXPECT_EQ(second.statistics().compiles, 0);
  EXPECT_EQ(second.statistics().disk_hits, 1);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(CompilerTest, KeepsTheSourceAndLogWithTheCubin) {
  const auto made = cubin();
  const CacheEntry entry = Cache(settings).entries().at(0);
  EXPECT_EQ(entry.name, "tiny");
  EXPECT_EQ(entry.architecture, kHopper);
  EXPECT_EQ(entry.source, tiny_program().source);
  EXPECT_EQ(entry.log, made->log);
  EXPECT_EQ(entry.log.find('\0'), std::string::npos);
  EXPECT_EQ(entry.nvrtc_version, made->nvrtc_version);
}

TEST_F(CompilerTest, ReportsStackAndSpills) {
  const auto spilling = cubin({"spill",
                               R"(
extern "C" __global__ void __maxnreg__(24) spill(volatile float* data) {
  float values[48];
#pragma unroll
  for (int i = 0; i < 48; ++i) values[i] = data[i];
#pragma unroll
  for (int i = 0; i < 48; ++i) data[i] = values[47 - i];
})",
                               {}});
  EXPECT_EQ(spilling->registers, 24);
  EXPECT_GT(spilling->stack_bytes, 0);
  EXPECT_GT(spilling->spill_bytes, 0);
}

TEST_F(CompilerTest, LineInformationIsAKernelOfItsOwn) {
  EXPECT_EQ(cubin()->image.find(".debug_line"), std::string::npos);
  settings.lineinfo = true;
  EXPECT_NE(cubin()->image.find(".debug_line"), std::string::npos);
}

TEST_F(CompilerTest, GivesPtxWithoutTouchingTheCache) {
  const std::string ptx = jit::Compiler(settings).ptx(tiny_program(), kHopper);
  EXPECT_THAT(ptx, AllOf(HasSubstr(".target sm_90a"), HasSubstr(".entry tiny")));
  EXPECT_EQ(ptx.find('\0'), std::string::npos);
  EXPECT_FALSE(fs::exists(settings.cache_dir));
}

TEST_F(CompilerTest, AnErrorHoldsTheLogAndCachesNothing) {
  EXPECT_THAT(error_of(ErrorCode::compile_failed,
                       [&] {
                         cubin({"bad", "\nint x = nonsense;", {}});
                       }),
              AllOf(HasSubstr("bad.cu(2)"), HasSubstr("nonsense")));
  EXPECT_THAT(file_names(settings.cache_dir), ElementsAre("CACHEDIR.TAG"));
}

TEST_F(CompilerTest, LeavesTheStackLimitAlone) {
  rlimit before = {};
  rlimit after = {};
  getrlimit(RLIMIT_STACK, &before);
  cubin();
  getrlimit(RLIMIT_STACK, &after);
  EXPECT_EQ(after.rlim_cur, before.rlim_cur);
}

TEST_F(CompilerTest, AWarmCacheNeedsNoNvrtcAndAMissSaysWhatToRun) {
  cubin();
  settings.nvrtc = scratch / "no-such-nvrtc.so";
  EXPECT_FALSE(cubin()->compiled);
  EXPECT_THAT(error_of(ErrorCode::unavailable, [&] { cubin(tiny_program(1)); }), HasSubstr(settings.nvrtc));

  settings.cache_only = true;
  EXPECT_FALSE(cubin()->compiled);
  const auto miss = [&] {
    jit::Compiler(settings).cubin(tiny_program(1), kHopper, [] { return "the cure"; });
  };
  EXPECT_THAT(error_of(ErrorCode::cache_miss, miss),
              AllOf(HasSubstr("tiny"), HasSubstr(settings.cache_dir), HasSubstr("the cure")));
}

TEST_F(CompilerTest, DamageWarnsOnceAndIsRebuilt) {
  cubin(tiny_program(1));
  const std::string other = read_file(Cache(settings).entries().at(0).path).value();
  Cache(settings).clear();
  const std::string image = cubin()->image;
  const std::string path = Cache(settings).entries().at(0).path;
  const std::string sound = read_file(path).value();
  std::string flipped = sound;
  flipped[sound.size() / 2] ^= 1;

  for (const std::string& damaged : {std::string(), sound.substr(0, sound.size() / 2), flipped, other}) {
    write_file_atomically(path, damaged);
    Child child([&] {
      const auto rebuilt = cubin();
      EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("damaged"), HasSubstr(path))));
      return rebuilt->compiled && rebuilt->image == image ? 0 : 1;
    });
    EXPECT_EQ(child.wait(), 0);
    EXPECT_FALSE(cubin()->compiled);
  }
}

TEST_F(CompilerTest, RacingProcessesCompileOnce) {
  constexpr int kProcesses = 16;
  const auto expected = cubin();
  for (int round = 0; round < 20; ++round) {
    settings.cache_dir = scratch / std::to_string(round) / "not" / "there";
    const Tokens start;
    std::list<Child> children;
    for (int i = 0; i < kProcesses; ++i) {
      children.emplace_back([&] {
        start.take();
        const auto result = cubin();
        EXPECT_TRUE(result->image == expected->image);
        EXPECT_THAT(warnings, IsEmpty());
        return result->compiled ? 1 : 0;
      });
    }
    start.give(kProcesses);
    int compiles = 0;
    for (Child& child : children) compiles += std::abs(child.wait());
    ASSERT_EQ(compiles, 1) << "round " << round;
    EXPECT_THAT(file_names(settings.cache_dir),
                ElementsAre(std::to_string(expected->nvrtc_version) + ".entry", "CACHEDIR.TAG", "size"));
  }
}

TEST_F(CompilerTest, RacingThreadsCompileEachKeyOnceEvenWithNoDisk) {
  write_file_atomically(settings.cache_dir, "a file, so that nothing is shared through the disk");
  constexpr int kThreads = 16;
  jit::Compiler compiler(settings);
  std::latch start(kThreads);
  std::vector<std::shared_ptr<const jit::Cubin>> results(kThreads);
  std::list<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      results[i] = compiler.cubin(tiny_program(i % 2 == 0 ? 0 : i), kHopper);
    });
  }
  threads.clear();
  EXPECT_EQ(compiler.statistics().compiles, 1 + kThreads / 2);
  EXPECT_EQ(std::ranges::count(results, results[0]), kThreads / 2);
  EXPECT_EQ(warnings.size(), 1);
}

TEST_F(CompilerTest, AChildForkedDuringACompileCanCompile) {
  jit::Compiler compiler(settings);
  std::atomic<int> current = 0;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) compiler.cubin(tiny_program(++current), kHopper);
  });
  for (int round = 1; round <= 8; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3 * round));
    Child child([&] {
      compiler.cubin(tiny_program(current), kHopper);  // The one that the parent was in the middle of.
      return compiler.cubin(tiny_program(-round), kHopper)->compiled ? 0 : 1;
    });
    ASSERT_EQ(child.wait(), 0);
  }
}

}  // namespace
}  // namespace jitgemm::sandbox
