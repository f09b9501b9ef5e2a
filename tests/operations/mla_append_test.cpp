// What mla_append() writes, byte for byte.
#include "operations/contract.hpp"
#include "support/mla_case.hpp"

namespace jitgemm::testing {
namespace {

struct AppendCase {
  DType dtype = DType::bf16;
  CacheFormat format = CacheFormat::plain;
  int kv_heads = 1, latent = 512, rope = 64, page = 16;
  bool has_scale_on_device = false;
  Storage storage = kRows;
  Options options = {};
  bool is_captured = false;
};

constexpr int kPages = 3, kDeadByte = -1;
constexpr float kCacheScale = 0.3F;

/// What the cache must hold for these features. Bytes are signed.
std::vector<double> stored_key(const AppendCase& spec, std::vector<double> features) {
  if (spec.format == CacheFormat::plain) return features;
  std::vector<double> bytes;
  if (spec.format == CacheFormat::packed) {
    for (const std::byte byte : pack_key(features, spec.latent))
      bytes.push_back(static_cast<std::int8_t>(byte));
  } else {
    for (const double value : features)
      bytes.push_back(
          static_cast<std::int8_t>(encode(DType::e4m3, static_cast<float>(value) * (1 / kCacheScale))));
  }
  return bytes;
}

::testing::AssertionResult appends_rightly(AppendCase spec) {
  const std::vector slots{2 * spec.page, -1, 0, kPages * spec.page, spec.page * 2 - 1, 2147483647};
  const auto tokens = std::ssize(slots);
  Tensor latent(spec.dtype, {tokens, spec.kv_heads, spec.latent}, spec.storage);
  Tensor rope(spec.dtype, {tokens, spec.kv_heads, std::max(spec.rope, 1)}, spec.storage);
  Tensor slot_tensor(DType::i32, {tokens}, spec.storage);
  slot_tensor.fill([next = slots.begin()]() mutable { return *next++; });
  // Blocks range from zeros, through values below the least scale, to ones that e4m3 cannot hold.
  std::mt19937 random(spec.latent);
  const auto draw = [&, index = 0]() mutable {
    constexpr std::array kDeviations{1.0, 0.0, 1e-3, 300.0, 7.0};
    return kDeviations.at(index++ / 128 % kDeviations.size()) * std::normal_distribution<double>()(random);
  };
  const std::vector<double> latents = latent.fill(draw);
  const std::vector<double> ropes = rope.fill(draw);

  const bool is_plain = spec.format == CacheFormat::plain;
  const auto width = std::ssize(stored_key(spec, std::vector<double>(spec.latent + spec.rope)));
  Tensor cache(is_plain ? spec.dtype : DType::i8, {kPages, spec.page, spec.kv_heads, width}, spec.storage);
  std::vector<double> expected = cache.fill([] { return kDeadByte; });
  for (std::int64_t key = 0; key < tokens * spec.kv_heads; ++key) {
    const std::int64_t slot = slots[key / spec.kv_heads];
    if (slot < 0 || slot >= std::int64_t{kPages} * spec.page) continue;
    std::vector<double> features;
    std::copy_n(latents.begin() + key * spec.latent, spec.latent, std::back_inserter(features));
    std::copy_n(ropes.begin() + key * spec.rope, spec.rope, std::back_inserter(features));
    std::ranges::copy(stored_key(spec, features),
                      expected.begin() + (slot * spec.kv_heads + key % spec.kv_heads) * width);
  }

  MlaAppend operation{.latent = latent.view(), .slots = slot_tensor.view(), .cache = cache.view()};
  if (spec.rope > 0) operation.rope = rope.view();
  if (!is_plain) operation.cache.dtype = DType::e4m3;
  Tensor scale(DType::f32, {1});
  scale.fill([] { return kCacheScale; });
  if (spec.format == CacheFormat::e4m3) {
    operation.cache_scale = spec.has_scale_on_device
                                ? Scalar::on_device(static_cast<const float*>(scale.view().data))
                                : kCacheScale;
  }
  if (spec.options.runtime == nullptr) spec.options.runtime = &shared_runtime();
  const Stream stream;
  const auto append = [&] { mla_append(operation, {stream.get()}, spec.options); };
  spec.is_captured ? Graph(stream, append).launch(stream) : append();

  const std::vector<double> written = cache.read();
  if (const auto [got, right] = std::ranges::mismatch(written, expected); got != written.end())
    return ::testing::AssertionFailure()
           << "element " << got - written.begin() << " is " << *got << ", not " << *right;
  if (!cache.guards_are_intact())
    return ::testing::AssertionFailure() << "something outside the cache was written";
  return ::testing::AssertionSuccess();
}

class MlaAppendTo : public ::testing::TestWithParam<CacheFormat> {};

TEST_P(MlaAppendTo, WritesItsSlotsAndNoOthers) {
  EXPECT_TRUE(appends_rightly({.format = GetParam()}));
  EXPECT_TRUE(appends_rightly({.dtype = DType::f16,
                               .format = GetParam(),
                               .page = 1,
                               .has_scale_on_device = true,
                               .options = {.max_sms = 1}}));
}

TEST_P(MlaAppendTo, TakesOtherShapesAndStrides) {
  EXPECT_TRUE(
      appends_rightly({.format = GetParam(), .kv_heads = 3, .latent = 256, .rope = 48, .storage = kStrided}));
  EXPECT_TRUE(
      appends_rightly({.format = GetParam(), .latent = 128, .rope = 0, .page = 5, .storage = kReversed}));
}

constexpr std::array kFormatNames{"plain", "e4m3", "packed"};
INSTANTIATE_TEST_SUITE_P(, MlaAppendTo,
                         ::testing::Values(CacheFormat::plain, CacheFormat::e4m3, CacheFormat::packed),
                         [](const auto& test) {
                           return kFormatNames.at(static_cast<std::size_t>(test.param));
                         });

using MlaAppendCapture = WithColdCache;

TEST_F(MlaAppendCapture, TakesAFirstCallWithAColdCacheAndThenWithOneOnDisk) {
  for (const bool on_disk : {false, true}) {
    Runtime runtime(settings);
    EXPECT_TRUE(appends_rightly({.options = {.runtime = &runtime}, .is_captured = true}));
    EXPECT_EQ(runtime.statistics().compiles == 0, on_disk);
  }
}

}  // namespace
}  // namespace jitgemm::testing
