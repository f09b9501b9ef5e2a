// fp8 tensor cores keep about 14 bits of a sum. Carried through the activation, the second rounding to fp8
// and the second product, that doubt would grow to hide real faults. So under fp8 the first product gets
// operands whose sums need fewer bits: weights that are small integers, and tokens that round to such.
#include "support/moe_case.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/math.hpp"
#include "params/view.cuh"
#include "support/permuted.hpp"

namespace jitgemm::testing {
namespace {

using kernels::kScaleBlock;

/// Both fp8 types end at 7 times a power of two, and hold each smaller multiple of it.
constexpr int kLargestToken = 7, kLargestWeight = 3;
/// Less than half the gap between any two fp8 values, even once the token is rounded to its type.
constexpr double kTokenJitter = 0.02;

/// The widest that the reference's intervals may be, as a part of the values, or a case would pass with a
/// wrong result. In 16 bits random cases reach half of it. In 8, a value near a tie may round either way, a
/// whole step.
constexpr double kMostDoubt = 0.05, kMostQuantizedDoubt = 0.1;

bool has_fp8(const MoeCase& spec) { return spec.quantized && is_fp8(*spec.quantized); }

}  // namespace

int MoeCase::expert_of(int id) const {
  if (id < 0 || id >= (expert_map.empty() ? experts : std::ssize(expert_map))) return -1;
  return expert_map.empty() ? id : expert_map[id];
}

MoeTrial::MoeTrial(MoeCase its_case)
    : case_(std::move(its_case)),
      random_(case_.seed),
      ids_(&add(DType::i32, {case_.tokens, case_.topk}, case_.other_storage)),
      weights_(&add(DType::f32, {case_.tokens, case_.topk}, case_.other_storage)),
      out_(&add(case_.dtype, {case_.tokens, case_.hidden}, case_.token_storage)),
      operation_(case_.traits),
      values_{.w1 = {std::int64_t{case_.inter} * (case_.traits.gating == Gating::gate_only ? 1 : 2),
                     case_.hidden},
              .w2 = {case_.hidden, case_.inter}} {
  if (case_.options.runtime == nullptr) case_.options.runtime = &shared_runtime();
  if (case_.has_quantized_x) {
    draw_quantized_tokens();
  } else {
    draw_tokens(case_.in_place ? *out_ : add(case_.dtype, {case_.tokens, case_.hidden}, case_.token_storage));
  }
  // The first layer's spread is kept where activations bend and f16 does not overflow.
  draw_weights(case_.w1, 1.5, operation_.w1, values_.w1);
  draw_weights(case_.w2, 3, operation_.w2, values_.w2);
  draw_vectors(case_.w1, operation_.w1, values_.w1);
  draw_vectors(case_.w2, operation_.w2, values_.w2);
  if (!case_.expert_map.empty()) {
    Tensor& map = add(DType::i32, {case_.expert_map.size()}, {});
    map.fill([next = case_.expert_map.begin()]() mutable { return *next++; });
    operation_.expert_map = map.view();
  }
  operation_.ids = ids_->view();
  operation_.weights = weights_->view();
  operation_.out = out_->view();
  if (has_fp8(case_) && case_.scales == ExpertScales::per_block) {
    const std::string description =
        jitgemm::plan(problem(), Target::current(&shared_runtime()), &shared_runtime()).describe();
    values_.stores_wide_y = description.find("y by its own kernel") != std::string::npos;
  }
  reroute();
}

Tensor& MoeTrial::add(DType dtype, const Dims& shape, const Storage& storage) {
  return *tensors_.emplace_back(std::make_unique<Tensor>(dtype, shape, storage));
}

double MoeTrial::uniform(double least, double most) {
  return least + (most - least) * static_cast<double>(random_()) / std::minstd_rand::modulus;
}

double MoeTrial::spread(double octaves) { return std::exp2(uniform(-octaves, octaves)); }

void MoeTrial::draw_tokens(Tensor& x) {
  const int run = has_fp8(case_) && case_.scales != ExpertScales::per_block ? case_.hidden : kScaleBlock;
  double unit = 0;
  int next = 0;
  values_.x = x.fill([&] {
    const bool starts_run = next++ % case_.hidden % run == 0;
    if (starts_run) unit = spread(1.5) / kLargestToken;
    if (!has_fp8(case_)) return unit * uniform(-kLargestToken, kLargestToken);
    if (starts_run) return unit * kLargestToken;
    return unit * std::trunc(uniform(-kLargestToken, kLargestToken)) *
           (1 + uniform(-kTokenJitter, kTokenJitter));
  });
  operation_.x = x.view();
}

void MoeTrial::draw_quantized_tokens() {
  const bool by_block = case_.scales == ExpertScales::per_block;
  const bool is_shared = case_.scales == ExpertScales::per_expert;
  const std::int64_t blocks = by_block ? ceil_div(case_.hidden, kScaleBlock) : 1;
  const double largest = has_fp8(case_) ? kLargestToken : 127;
  Tensor& scale = add(DType::f32, {is_shared ? 1 : case_.tokens, blocks}, case_.other_storage);
  const std::vector<double> scales = scale.fill([&] { return spread(1.5) / largest; });
  Tensor& x = add(case_.quantized.value_or(case_.dtype), {case_.tokens, case_.hidden}, case_.token_storage);
  values_.x = x.fill([&] { return std::round(uniform(-largest, largest)); });
  for (std::int64_t i = 0; i < x.count(); ++i)
    values_.x[i] *=
        scales[is_shared ? 0 : i / case_.hidden * blocks + (by_block ? i % case_.hidden / kScaleBlock : 0)];
  operation_.x = x.view();
  operation_.x_scale = {scale.view(), by_block ? Dims{1, kScaleBlock} : Dims{}};
}

void MoeTrial::draw_weights(const LayerCase& spec, double octaves, ExpertWeights& views,
                            MoeValues::Layer& layer) {
  const DType dtype = case_.quantized.value_or(case_.dtype);
  const bool is_first = &layer == &values_.w1;
  const double largest = has_fp8(case_) && is_first ? kLargestWeight : 127;
  const bool by_block = case_.scales == ExpertScales::per_block;
  const std::int64_t block_rows = by_block                                ? kScaleBlock
                                  : case_.scales == ExpertScales::per_row ? 1
                                                                          : layer.rows;
  const std::int64_t block_depth = by_block ? kScaleBlock : layer.depth;
  const Dims blocks{case_.experts, ceil_div(layer.rows, block_rows), ceil_div(layer.depth, block_depth)};
  Tensor& scale = add(spec.scale, blocks, case_.other_storage);
  const std::vector<double> scales =
      scale.fill([&] { return 3 * spread(octaves) / largest / std::sqrt(layer.depth); });
  const auto scale_at = [&](std::int64_t row, std::int64_t step) {
    return scales[(row / layer.rows * blocks[1] + row % layer.rows / block_rows) * blocks[2] +
                  step / block_depth];
  };

  // 16-bit weights carry their scales within them.
  std::vector<double> stored;
  for (std::int64_t row = 0; row < case_.experts * layer.rows; ++row) {
    for (std::int64_t first = 0; first < layer.depth; first += block_depth) {
      const double factor = scale_at(row, first);
      for (std::int64_t step = first; step < std::min(first + block_depth, layer.depth); ++step) {
        const double value = uniform(-largest, largest);
        stored.push_back(round_to(dtype, !case_.quantized ? value * factor
                                         : is_first       ? std::round(value)
                                                          : value));
        layer.weights.push_back(stored.back() * (case_.quantized ? factor : 1));
      }
    }
  }
  stored = permuted(stored, layer.depth, dtype, spec.order);
  Tensor& values = add(dtype, {case_.experts, layer.rows, layer.depth},
                       spec.order == WeightOrder::plain ? case_.weight_storage : Storage{});
  values.fill([next = stored.begin()]() mutable { return *next++; });
  views = {.values = values.view(), .order = spec.order};
  if (case_.quantized) views.scale = {scale.view(), by_block ? Dims{kScaleBlock, kScaleBlock} : Dims{}};
}

void MoeTrial::draw_vectors(const LayerCase& spec, ExpertWeights& views, MoeValues::Layer& layer) {
  if (spec.bias) {
    Tensor& bias = add(*spec.bias, {case_.experts, layer.rows}, case_.other_storage);
    layer.bias = bias.fill([&] { return uniform(-1, 1); });
    views.bias = bias.view();
  }
  if (!spec.smooth) return;
  Tensor& smooth = add(*spec.smooth, {case_.experts, layer.depth}, case_.other_storage);
  double unit = 0;
  std::int64_t next = 0;
  layer.smooth = smooth.fill([&] {
    if (!has_fp8(case_) || &layer != &values_.w1) return spread(1.5);
    // Halving keeps fp8 tokens small multiples of one unit, as long as the first stays the largest.
    const bool is_first = next++ % layer.depth == 0;
    if (is_first) unit = spread(1);
    return is_first || uniform(0, 2) < 1 ? unit : unit / 2;
  });
  views.smooth = smooth.view();
}

void MoeTrial::reroute() {
  const auto known = static_cast<int>(case_.expert_map.empty() ? case_.experts : case_.expert_map.size());
  const std::array strays{-1, -1, known, std::numeric_limits<int>::max(), std::numeric_limits<int>::min()};
  values_.ids = ids_->fill([&, slot = std::size_t{0}]() mutable {
    if (!case_.ids.empty()) return case_.ids.at(slot++);
    return slot++ > 0 && uniform(0, 8) < 1 ? strays.at(random_() % strays.size())
                                           : static_cast<int>(uniform(0, known));
  });
  values_.weights = weights_->fill([&, id = values_.ids.begin()]() mutable {
    return case_.expert_of(static_cast<int>(*id++)) < 0 ? NAN : spread(1) * (uniform(0, 4) < 1 ? -0.5 : 0.5);
  });
  expected_ = moe_reference(case_, values_);
}

Plan MoeTrial::plan() const {
  return jitgemm::plan(problem(), Target::current(options().runtime), options().runtime);
}

bool MoeTrial::is_decisive() const {
  double doubt = 0;
  double size = 0;
  for (const auto [low, high] : expected_) {
    doubt += high - low;
    size += std::abs(high + low);
  }
  return doubt <= (case_.quantized ? kMostQuantizedDoubt : kMostDoubt) * size;
}

::testing::AssertionResult MoeTrial::verify() const {
  const std::vector<double> actual = out_->read();
  const auto failure = [&](const std::string& what) {
    return ::testing::AssertionFailure() << what << "\n" << problem().to_json() << "\n" << plan().config();
  };
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto [low, high] = expected_[i];
    if (const bool is_within = low <= actual[i] && actual[i] <= high; !is_within) {
      return failure(fmt::format("out at token {}, column {} is {}, not {} to {}", i / case_.hidden,
                                 i % case_.hidden, actual[i], low, high));
    }
  }
  if (!is_decisive()) return failure("the reference's bounds are too wide to prove much");
  if (!out_->guards_are_intact()) return failure("memory around out was written");
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult is_right(const MoeCase& spec) {
  constexpr std::size_t kGuardBytes = 4096;
  constexpr unsigned char kPoison = 0xFF;
  const MoeTrial trial(spec);
  const std::size_t bytes = trial.plan().workspace_bytes();
  const DeviceBuffer workspace(bytes + 2 * kGuardBytes);
  workspace.fill(kPoison);
  trial.run({.workspace = {workspace.data() + kGuardBytes, bytes}});
  for (const std::size_t offset : {std::size_t{0}, kGuardBytes + bytes}) {
    if (workspace.download(kGuardBytes, offset) != std::vector(kGuardBytes, std::byte{kPoison}))
      return ::testing::AssertionFailure() << "memory around the workspace was written\n"
                                           << trial.problem().to_json();
  }
  return trial.verify();
}

}  // namespace jitgemm::testing
