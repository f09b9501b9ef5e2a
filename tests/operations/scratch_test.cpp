// Graphs and streams, and the scratch memory that calls on them get.
#include "runtime/scratch.hpp"

#include <future>

#include "operations/contract.hpp"

namespace jitgemm::testing {
namespace {

/// Replays twice, since the second time needs the counters as the first left them.
void expect_replays(const Graph& graph, const Stream& stream,
                    std::initializer_list<const GemmTrial*> trials) {
  for (int replay = 0; replay < 2; ++replay) {
    for (const GemmTrial* trial : trials) trial->out().poison();
    graph.launch(stream);
    for (const GemmTrial* trial : trials) EXPECT_TRUE(trial->verify());
  }
}

using Capture = WithColdCache;

TEST_F(Capture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  for (const bool on_disk : {false, true}) {
    Runtime runtime(settings);
    const Stream stream;
    const GemmTrial plain(with_runtime({}, runtime), Data::normal);
    const GemmTrial split(with_runtime(case_with_scratch(), runtime), Data::normal);
    const Graph graph(stream, [&] {
      plain.run({stream.get()});
      split.run({stream.get()});
    });
    const auto [compiles, disk_hits] = runtime.statistics();
    EXPECT_EQ(std::pair(compiles, disk_hits), on_disk ? std::pair(0UL, 3UL) : std::pair(3UL, 0UL));
    EXPECT_TRUE(shares_tiles(split));
    EXPECT_TRUE(std::isnan(plain.out().read().front())) << "capturing ran the kernel";

    expect_replays(graph, stream, {&plain, &split});
    const std::vector<double> replayed = split.out().read();
    split.out().poison();
    split.run();
    EXPECT_EQ(split.out().read(), replayed);
  }
}

TEST_F(Capture, SurvivesAMissOnAnotherThread) {
  Runtime runtime(settings);
  const Stream capturing;
  const Stream other;
  const GemmTrial captured({}, Data::integers);
  const GemmTrial eager(with_runtime(case_with_scratch(), runtime), Data::integers);
  const Graph graph(capturing, [&] {
    captured.run({capturing.get()});
    std::async(std::launch::async, [&] { eager.run({other.get()}); }).get();
    captured.run({capturing.get()});
  });
  EXPECT_EQ(runtime.statistics().compiles, 2U);
  EXPECT_TRUE(eager.verify());
  expect_replays(graph, capturing, {&captured});
}

TEST(Scratch, OfAGraphOutlivesLargerCallsAndIsNobodyElses) {
  const Stream stream;
  const GemmTrial small(case_with_scratch(), Data::integers);
  const Graph graph(stream, [&] { small.run({stream.get()}); });

  GemmCase larger = case_with_scratch(2);
  larger.m = 150;
  const GemmTrial large(larger, Data::integers);
  large.run({stream.get()});
  {
    const Graph dropped(stream, [&] { large.run({stream.get()}); });
  }
  EXPECT_TRUE(large.verify());

  expect_no_write_to_freed_memory([&] { expect_replays(graph, stream, {&small}); });
}

class TwoStreams : public ::testing::Test {
 protected:
  void run_both() const {
    for (int round = 0; round < (on_emulator() ? 2 : 100); ++round) {
      left.run({first.get()});
      right.run({second.get()});
    }
  }

  /// Where a call on the stream would now find its counters and its workspace.
  static std::pair<void*, void*> scratch_on(CUstream stream) {
    const runtime::Site site(driver(), stream, {});
    const runtime::ScratchLease lease(site, {.workspace_bytes = 4096, .counters = 1}, {});
    return {lease.scratch().counters, lease.scratch().workspace};
  }

  const Stream first, second;
  const GemmTrial left{case_with_scratch(1), Data::integers}, right{case_with_scratch(2), Data::integers};
};

TEST_F(TwoStreams, RunAtOnce) {
  run_both();
  EXPECT_TRUE(left.verify());
  EXPECT_TRUE(right.verify());
}

TEST_F(TwoStreams, RunAtOnceAsBranchesOfOneCapture) {
  const Graph graph(first, [&] {
    second.wait_for(first);
    run_both();
    // Whether the branches really overlap is up to the GPU, but what they are given is not.
    const auto of_first = scratch_on(first.get());
    const auto of_second = scratch_on(second.get());
    EXPECT_NE(of_first.first, of_second.first);
    EXPECT_NE(of_first.second, of_second.second);
    EXPECT_EQ(scratch_on(first.get()), of_first);
    first.wait_for(second);
  });
  expect_replays(graph, first, {&left, &right});
}

TEST_F(TwoStreams, NeverGetWhatALiveGraphHolds) {
  std::pair<void*, void*> held;
  const Graph graph(first, [&] {
    held = scratch_on(first.get());
    left.run({first.get()});
  });
  EXPECT_NE(scratch_on(first.get()).first, held.first);
  const Graph another(first, [&] {
    EXPECT_NE(scratch_on(first.get()).first, held.first);
    right.run({first.get()});
  });
}

TEST_F(TwoStreams, GiveEachThreadItsOwnWorkspaceInACapture) {
  // One thread's copy of its operands could otherwise land between the two launches of the other's call.
  const Graph graph(first, [&] {
    const void* own = scratch_on(first.get()).second;
    EXPECT_NE(std::async(std::launch::async, scratch_on, first.get()).get().second, own);
    left.run({first.get()});
  });
}

TEST(CallersWorkspace, MayHoldGarbageAndLieAnywhere) {
  const GemmTrial trial(case_with_scratch(), Data::normal);
  const auto bytes = static_cast<std::int64_t>(plan_of(trial).workspace_bytes());
  for (const int offset : {0, 1, 255}) {
    const Tensor workspace(DType::i8, {bytes}, {.offset = offset});
    trial.out().poison();
    trial.run({.workspace = {workspace.view().data, static_cast<std::size_t>(bytes)}});
    EXPECT_TRUE(trial.verify());
    EXPECT_TRUE(workspace.guards_are_intact());
    EXPECT_LT(std::ranges::count(workspace.read(), -1), bytes) << "the workspace was not used";
  }
}

TEST(CallersWorkspace, MayComeFromAnAllocatorThatIsAskedOnlyIfThereIsNeed) {
  const GemmTrial trial(case_with_scratch(), Data::normal);
  const std::size_t bytes = plan_of(trial).workspace_bytes();
  const Tensor memory(DType::i8, {bytes});
  std::vector<std::size_t> requests;
  const Launch launch{.workspace = {.allocate = [&](std::size_t asked) {
                        requests.push_back(asked);
                        return memory.view().data;
                      }}};
  GemmTrial({.m = 8, .n = 8, .k = 8}, Data::integers).run(launch);
  trial.run(launch);
  EXPECT_TRUE(trial.verify());
  EXPECT_EQ(requests, std::vector{bytes});
  EXPECT_LT(std::ranges::count(memory.read(), -1), bytes) << "the workspace was not used";

  const Launch failing{.workspace = {.allocate = [](std::size_t) { return nullptr; }}};
  EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { trial.run(failing); }),
              HasSubstr("gave no memory"));
}

TEST(CallersWorkspace, IsRefusedWithTheSizeNeededIfItIsShort) {
  const GemmTrial trial(case_with_scratch(), Data::integers);
  const std::size_t bytes = plan_of(trial).workspace_bytes();
  const DeviceBuffer buffer(bytes);
  for (const Workspace& workspace : {Workspace{buffer.data(), bytes - 1}, {buffer.data(), 0}}) {
    EXPECT_THAT(error_of(ErrorCode::invalid_argument, [&] { trial.run({.workspace = workspace}); }),
                HasSubstr("needs " + std::to_string(bytes)));
  }
  EXPECT_THAT(error_of(ErrorCode::invalid_argument,
                       [&] {
                         trial.run({.workspace = {nullptr, bytes}});
                       }),
              HasSubstr("workspace"));
  EXPECT_TRUE(std::isnan(trial.out().read().front()));
}

}  // namespace
}  // namespace jitgemm::testing
