// Recording the problems of a run, and prewarming the record.
#include <cstring>
#include <deque>
#include <thread>

#include "prewarm/fixture.hpp"
#include "support/backend.hpp"
#include "support/device.hpp"

namespace jitgemm::sandbox {
namespace {

class Record : public PrewarmTest {
 protected:
  Record() { settings.record = scratch / "runs" / "met.jsonl"; }

  static Problem with_rows(int m) { return Problem::parse(small(fmt::format(R"("m": {})", m))); }

  void meet(Runtime& runtime, int first, int last) const {
    for (int m = first; m <= last; ++m) static_cast<void>(plan(with_rows(m), h100, &runtime));
  }

  [[nodiscard]] std::multiset<std::string> recorded() const {
    std::multiset<std::string> lines;
    for (const ProblemSet& set : read_problem_file(settings.record)) lines.insert(set.to_json());
    return lines;
  }

  static std::multiset<std::string> each_once(int first, int last) {
    std::multiset<std::string> lines;
    for (int m = first; m <= last; ++m) lines.insert(with_rows(m).to_json());
    return lines;
  }
};

TEST_F(Record, ThreadsAndProcessesWriteEachProblemOnce) {
  const Tokens start;
  std::deque<Child> children;
  for (int child = 0; child < 4; ++child) {
    children.emplace_back([&] {
      Runtime runtime(settings);
      start.take();
      const std::jthread other([&] { meet(runtime, 20, 60); });
      meet(runtime, 0, 40);
      return 0;
    });
  }
  start.give(children.size());
  for (Child& child : children) EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(recorded(), each_once(1, 60));
  EXPECT_THAT(file_names(scratch / "runs"), ElementsAre("met.jsonl"));
}

TEST_F(Record, AddsToAFileThatWasEditedByHand) {
  write_file_atomically(settings.record, with_rows(1).to_json() + "\r\n# No line end follows.");
  Runtime runtime(settings);
  meet(runtime, 1, 3);
  EXPECT_EQ(recorded(), each_once(1, 3));
}

TEST_F(Record, PrewarmingAddsNothing) {
  Runtime runtime(settings);
  prewarm({with_rows(8)}, h100, {.runtime = &runtime, .check_only = true});
  EXPECT_FALSE(fs::exists(settings.record));
}

TEST_F(Record, AFailureWarnsOnce) {
  fs::create_directories(settings.record);
  Runtime runtime(settings);
  meet(runtime, 1, 3);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(settings.record)));
}

/// A layer with a bias whose inputs are all 1.
class BiasedLayer {
 public:
  static constexpr int kN = 64;
  static constexpr int kK = 64;
  static constexpr int kMaxRows = 300;

  BiasedLayer() {
    constexpr std::uint16_t kOneInBf16 = 0x3F80;
    in_.upload(std::vector(kElements, kOneInBf16).data(), in_.size());
  }

  /// With an alpha of its own, an earlier call's result cannot pass for this one's. An alpha of 1 would pose
  /// another problem.
  void run(Runtime& runtime, int m) const {
    gemm({.a = {in_.data(), DType::bf16, {m, kK}},
          .b = {in_.data(), DType::bf16, {kK, kN}},
          .out = {out_.data(), DType::f32, {m, kN}},
          .epilogue = {.alpha = 2 * m, .bias = {in_.data(), DType::bf16, {kN}}}},
         {}, {.runtime = &runtime, .max_sms = 2, .batch_invariant = true});
    std::vector<float> out(static_cast<std::size_t>(m) * kN);
    const std::vector<std::byte> bytes = out_.download(out.size() * sizeof(float));
    std::memcpy(out.data(), bytes.data(), bytes.size());
    EXPECT_EQ(std::ranges::count(out, static_cast<float>(2 * m * kK + 1)), std::ssize(out)) << "at M = " << m;
  }

 private:
  static constexpr std::size_t kElements = std::size_t{kMaxRows} * std::max(kN, kK);

  testing::DeviceBuffer in_{kElements * sizeof(std::uint16_t)};
  testing::DeviceBuffer out_{kElements * sizeof(float)};
};

TEST_F(Record, AWidenedRecordServesUnseenTokenCountsWithoutCompiling) {
  const Settings backend = testing::backend_settings();
  settings.driver = backend.driver;
  settings.nvrtc = backend.nvrtc;
  const BiasedLayer layer;
  Runtime trial(settings);
  layer.run(trial, 5);

  shell(fmt::format("JITGEMM_DRIVER='{}' JITGEMM_NVRTC='{}' jitgemm prewarm runs/met.jsonl --max-tokens {}",
                    backend.driver, backend.nvrtc, BiasedLayer::kMaxRows));
  settings.cache_only = true;
  Runtime serving(settings);
  for (const int m : {1, 2, 17, 64, 129, BiasedLayer::kMaxRows}) layer.run(serving, m);
  EXPECT_EQ(serving.statistics().compiles, 0U);
  EXPECT_GT(serving.statistics().disk_hits, 1U) << "these sizes must reach a kernel that the trial did not";
}

}  // namespace
}  // namespace jitgemm::sandbox
