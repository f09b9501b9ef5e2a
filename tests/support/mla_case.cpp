#include "support/mla_case.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "base/math.hpp"

namespace jitgemm::testing {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// The same in every case, and none of them a power of two.
constexpr float kScale = 0.05F, kQueryScale = 0.7F, kCacheScale = 1.3F;
constexpr int kScaleBlock = 128, kWildEntry = 2147480000, kListSlots = 300;

int table_width_of(const MlaCase& spec) {
  const int longest = std::ranges::max(spec.lengths);
  return spec.choice >= KeyChoice::lists ? longest : ceil_div(longest, spec.page) + 1;
}

/// Page 0 and the last are dead.
int pages_of(const MlaCase& spec) {
  if (spec.choice >= KeyChoice::lists) return ceil_div(kListSlots, spec.page) + 2;
  int pages = 2;
  for (const int length : spec.lengths) pages += ceil_div(length, spec.page);
  return pages;
}

/// Packed keys are filled in as bytes.
DType filled_type(const MlaCase& spec) {
  return spec.format == CacheFormat::plain  ? spec.dtype
         : spec.format == CacheFormat::e4m3 ? DType::e4m3
                                            : DType::i8;
}

int stored_width(const MlaCase& spec) {
  return spec.latent + spec.rope +
         (spec.format == CacheFormat::packed ? spec.latent / kScaleBlock * 4 + spec.rope : 0);
}

template <class Values>
std::vector<double> fill_from(Tensor& tensor, const Values& values) {
  return tensor.fill([next = values.begin()]() mutable { return static_cast<double>(*next++); });
}

}  // namespace

std::vector<std::byte> pack_key(std::span<double> features, int latent, bool power_of_two) {
  std::vector<std::byte> bytes;
  const auto put = [&](DType dtype, double value) {
    const std::uint32_t bits = encode(dtype, value);
    bytes.resize(bytes.size() + size_of(dtype));
    std::memcpy(&bytes[bytes.size() - size_of(dtype)], &bits, size_of(dtype));
    return decode(dtype, bits);
  };
  std::vector<double> scales;
  for (int first = 0; first < latent; first += kScaleBlock) {
    const std::span<double> block = features.subspan(first, kScaleBlock);
    double largest = 0;
    for (const double value : block) largest = std::max(largest, std::abs(value));
    const double least = std::max(largest / 448, 1e-4);
    const double scale = power_of_two ? std::exp2(std::ceil(std::log2(least))) : static_cast<float>(least);
    for (double& value : block)
      value = round_to(DType::bf16, put(DType::e4m3, value / scale) * round_to(DType::bf16, scale));
    scales.push_back(scale);
  }
  for (const double scale : scales) put(DType::f32, scale);
  for (double& value : features.subspan(latent)) value = put(DType::bf16, value);
  return bytes;
}

MlaTrial::MlaTrial(MlaCase spec)
    : spec_(std::move(spec)),
      random_(spec_.seed),
      batch_(static_cast<int>(spec_.lengths.size())),
      table_width_(table_width_of(spec_)),
      pages_(pages_of(spec_)),
      q_(spec_.dtype, {batch_, spec_.queries, spec_.heads, width()}, spec_.storage),
      cache_(filled_type(spec_), {pages_, spec_.page, spec_.kv_heads, stored_width(spec_)}, spec_.storage),
      table_(DType::i32, has_lists() ? Dims{batch_, spec_.queries, table_width_} : Dims{batch_, table_width_},
             spec_.other_storage),
      lengths_(DType::i32, {batch_}, spec_.other_storage),
      out_(spec_.out.value_or(spec_.dtype == DType::e4m3 ? DType::bf16 : spec_.dtype),
           {batch_, spec_.queries, spec_.heads, spec_.latent}, spec_.storage),
      lse_(DType::f32, {batch_, spec_.heads, spec_.queries}, spec_.other_storage),
      sinks_(DType::f32, {spec_.heads}, spec_.other_storage),
      device_scale_(DType::f32, {1}) {
  if (spec_.options.runtime == nullptr) spec_.options.runtime = &shared_runtime();
  has_lists() ? draw_lists() : draw_pages();
  fill_from(table_, entries_);
  fill_from(lengths_, spec_.lengths);
  draw_queries();
  draw_keys();
  sink_values_ = sinks_.fill([&] { return std::normal_distribution<double>(4, 4)(random_); });
  device_scale_.fill([&] { return spec_.device_scale == DeviceScale::of_cache ? kCacheScale : kQueryScale; });
}

void MlaTrial::draw_pages() {
  std::vector<int> free(pages_ - 2);
  std::iota(free.begin(), free.end(), 1);
  std::ranges::shuffle(free, random_);
  for (const int length : spec_.lengths) {
    for (int entry = 0; entry < table_width_; ++entry) {
      const bool is_used = entry * spec_.page < length;
      entries_.push_back(is_used ? free.back() : entry % 2 == 0 ? -1 : kWildEntry);
      if (is_used) free.pop_back();
    }
  }
  if (spec_.choice == KeyChoice::shared_pages) {
    std::copy_n(entries_.begin(), std::min(spec_.lengths[0], spec_.lengths[1]) / 2 / spec_.page,
                entries_.begin() + table_width_);
  }
}

void MlaTrial::draw_lists() {
  const std::array wild{-1, kWildEntry, pages_ * spec_.page};
  for (int list = 0; list < batch_ * spec_.queries; ++list) {
    for (int entry = 0; entry < table_width_; ++entry) {
      const auto draw = static_cast<int>(random_() % (kListSlots + 30));
      if (entry < spec_.lengths[list / spec_.queries]) {
        entries_.push_back(draw < kListSlots ? spec_.page + draw : wild.at(draw % wild.size()));
      } else {
        entries_.push_back(spec_.choice == KeyChoice::lists ? -1 : 0);
      }
    }
  }
}

/// Rows range from a flat softmax, where every key counts, to one whose largest score keeps leaping.
void MlaTrial::draw_queries() {
  std::normal_distribution<double> normal(0, 1 / (kScale * std::sqrt(width())));
  queries_ = q_.fill([&, index = 0]() mutable {
    constexpr std::array kDeviations{3.0, 0.3, 10.0};
    return kDeviations.at(index++ / width() % kDeviations.size()) * normal(random_);
  });
}

void MlaTrial::draw_keys() {
  std::vector<bool> is_live(static_cast<std::size_t>(pages_) * spec_.page);
  for (int list = 0; list < batch_ * spec_.queries; ++list) {
    for (const int slot : slots_of(list / spec_.queries, list % spec_.queries)) is_live[slot] = true;
  }
  std::normal_distribution<double> normal;
  keys_.assign(is_live.size() * spec_.kv_heads * width(), spec_.dead_is_zero ? 0 : kNan);
  std::vector<std::int8_t> bytes;
  for (std::size_t key = 0; key < is_live.size() * spec_.kv_heads; ++key) {
    const std::span<double> features = std::span(keys_).subspan(key * width(), width());
    const bool lives = is_live[key / spec_.kv_heads];
    // Each block of a packed key gets a scale of its own.
    for (int i = 0; lives && i < width(); ++i)
      features[i] = std::ldexp(normal(random_), 1 - static_cast<int>((key + i / kScaleBlock) % 4));
    if (spec_.has_nan_key && std::cmp_equal(key, slots_of(0, 0).front())) features[5] = kNan;
    if (spec_.format != CacheFormat::packed) continue;
    if (lives) {
      for (const std::byte byte : pack_key(features, spec_.latent, key % 2 == 0))
        bytes.push_back(static_cast<std::int8_t>(byte));
    } else {
      bytes.insert(bytes.end(), stored_width(spec_), spec_.dead_is_zero ? 0 : -1);
    }
  }
  if (spec_.format == CacheFormat::packed) {
    fill_from(cache_, bytes);
  } else {
    keys_ = fill_from(cache_, keys_);
  }
}

std::vector<int> MlaTrial::slots_of(int sequence, int query) const {
  const int hidden = spec_.causal && !has_lists() ? spec_.queries - 1 - query : 0;
  const int first = (has_lists() ? sequence * spec_.queries + query : sequence) * table_width_;
  std::vector<int> slots;
  for (int position = 0; position < spec_.lengths[sequence] - hidden; ++position) {
    const int slot = has_lists()
                         ? entries_[first + position]
                         : entries_[first + position / spec_.page] * spec_.page + position % spec_.page;
    if (slot >= 0 && slot < pages_ * spec_.page) slots.push_back(slot);
  }
  return slots;
}

MlaDecode MlaTrial::operation() const {
  MlaDecode operation{.q = q_.view(),
                      .cache = cache_.view(),
                      .out = out_.view(),
                      .lse = lse_.view(),
                      .scale = kScale,
                      .causal = spec_.causal,
                      .q_scale = kQueryScale,
                      .cache_scale = kCacheScale,
                      .splits = spec_.splits};
  (spec_.device_scale == DeviceScale::of_cache ? operation.cache_scale : operation.q_scale) =
      Scalar::on_device(static_cast<const float*>(device_scale_.view().data));
  if (spec_.format == CacheFormat::packed) operation.cache.dtype = DType::e4m3;
  (has_lists() ? operation.indices : operation.page_table) = table_.view();
  if (spec_.choice != KeyChoice::lists)
    (has_lists() ? operation.index_counts : operation.lengths) = lengths_.view();
  if (spec_.has_sinks) operation.sinks = sinks_.view();
  return operation;
}

Plan MlaTrial::plan() const {
  return jitgemm::plan(problem(operation(), options()), Target::current(options().runtime),
                       options().runtime);
}

void MlaTrial::set_lengths(const std::vector<int>& lengths) {
  spec_.lengths = lengths;
  fill_from(lengths_, lengths);
}

void MlaTrial::poison() const {
  out_.poison();
  lse_.poison();
}

std::vector<double> MlaTrial::results() const {
  std::vector<double> all = out_.read();
  std::ranges::copy(lse_.read(), std::back_inserter(all));
  return all;
}

/// A score's error, which follows from the precision of the tensor cores' sums, is a relative one of its
/// weight. Each weight is then rounded to the queries' type, which loses those far below the largest.
::testing::AssertionResult MlaTrial::verify_row(RowPlace row, const double* out, double lse) const {
  const bool is_narrow = spec_.dtype == DType::e4m3;
  const double summing = is_narrow ? 0x1p-12 : 0x1p-20, lost = is_narrow ? 0x1p-18 : 0x1p-25;
  const auto key_at = [&](int slot) {
    return &keys_[(static_cast<std::size_t>(slot) * spec_.kv_heads +
                   row.head / (spec_.heads / spec_.kv_heads)) *
                  width()];
  };
  const double* const q =
      &queries_[((static_cast<std::size_t>(row.sequence) * spec_.queries + row.query) * spec_.heads +
                 row.head) *
                width()];
  const std::vector<int> slots = slots_of(row.sequence, row.query);
  std::vector<double> scores;
  double largest = -kInfinity;
  double score_error = 0;
  for (const int slot : slots) {
    double score = 0;
    double magnitude = 1;
    for (int i = 0; i < width(); ++i) {
      const double product = q[i] * key_at(slot)[i] * kScale * kQueryScale * kCacheScale;
      score += product;
      magnitude += std::abs(product);
    }
    scores.push_back(score);
    largest = std::max(largest, score);
    score_error = std::max(score_error, magnitude * summing);
  }

  double total = 0;
  std::vector<double> sums(spec_.latent);
  std::vector<double> errors(spec_.latent);
  for (std::size_t key = 0; key < slots.size(); ++key) {
    const double weight = std::exp(scores[key] - largest);
    const double error = weight * (unit_roundoff(spec_.dtype) + 2 * score_error) + lost;
    total += weight;
    for (int i = 0; i < spec_.latent; ++i) {
      sums[i] += weight * key_at(slots[key])[i];
      errors[i] += error * std::abs(key_at(slots[key])[i]);
    }
  }
  const auto failure = [&](const std::string& what, double got, double expected) {
    return ::testing::AssertionFailure()
           << what << " of sequence " << row.sequence << ", query " << row.query << ", head " << row.head
           << " is " << got << ", not " << expected << "\n"
           << plan().describe();
  };
  const double right_lse = largest + std::log(total);
  if (lse != right_lse && !(std::abs(lse - right_lse) <= score_error)) return failure("lse", lse, right_lse);

  const double sink = spec_.has_sinks ? std::exp(sink_values_[row.head] - largest) : 0;
  const double factor = slots.empty() ? 0 : kCacheScale / (total + sink);
  const double subnormal = out_.view().dtype == DType::f16 && !slots.empty() ? 0x1p-25 : 0;
  for (int i = 0; i < spec_.latent; ++i) {
    const double right = sums[i] * factor, error = errors[i] * factor;
    const double bound = error + (std::abs(right) + error) * unit_roundoff(out_.view().dtype) + subnormal;
    if (!(std::abs(out[i] - right) <= bound)) return failure("column " + std::to_string(i), out[i], right);
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult MlaTrial::verify() const {
  const std::vector<double> out = out_.read();
  const std::vector<double> lse = lse_.read();
  for (int index = 0; index < batch_ * spec_.queries * spec_.heads; ++index) {
    const RowPlace row{index / spec_.heads / spec_.queries, index / spec_.heads % spec_.queries,
                       index % spec_.heads};
    auto result = verify_row(row, &out[static_cast<std::size_t>(index) * spec_.latent],
                             lse[(row.sequence * spec_.heads + row.head) * spec_.queries + row.query]);
    if (!result) return result;
  }
  if (!out_.guards_are_intact() || !lse_.guards_are_intact())
    return ::testing::AssertionFailure() << "something outside the outputs was written";
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult is_right(const MlaCase& spec) {
  const MlaTrial trial(spec);
  trial.run();
  return trial.verify();
}

}  // namespace jitgemm::testing
