// Random calls of gemm(), grouped_gemm() and dual_gemm(), taken through their JSON form and through the
// buffers that it describes.
#include <set>

#include "base/math.hpp"
#include "ops/gemm/slots.hpp"
#include "problems/fixture.hpp"

namespace jitgemm::testing {
namespace {

class RandomCalls {
 public:
  Problem next(std::string_view operation) {
    buffers_ = 0;
    m_ = size(), n_ = size(), k_ = size();
    batch_ = dice_.one_of({1, 1, 1, 0, 3});
    a_type_ = b_type_ =
        dice_.one_of({DType::bf16, DType::f16, DType::f32, DType::i8, DType::e4m3, DType::e5m2});
    if (ops::is_fp8(a_type_)) b_type_ = dice_.one_of({DType::e4m3, DType::e5m2});
    a_block_ = block(), b_block_ = block();
    block_type_ = scale_type();
    if (operation == "grouped_gemm") return problem(grouped(), options());
    a_count_ = dice_.one_of({batch_, 1}), b_count_ = dice_.one_of({batch_, 1}), out_count_ = batch_;
    b_has_groups_ = out_has_groups_ = false;
    return operation == "gemm" ? problem(single<Gemm>(), options()) : problem(dual(), options());
  }

 private:
  bool coin() { return dice_.one_in(2); }
  int size() { return dice_.one_of({0, 1, 1, 1, 2, 7, 8, 16, 16, 33, 144}); }
  int block() { return size_of(a_type_) == 1 ? dice_.one_of({0, 1, 16, 128}) : 0; }
  DType real() { return dice_.one_of({DType::bf16, DType::f16, DType::f32}); }
  DType scale_type() { return dice_.one_in(4) ? DType::e8m0 : real(); }
  Activation activation() { return static_cast<Activation>(dice_.between(0, 5)); }

  Output matrix(DType dtype, int count, int rows, int columns, bool has_axis = false) {
    const bool transposed = coin();
    if (transposed) std::swap(rows, columns);
    const int step = dice_.one_of({1, 1, 1, 2});
    const int pitch = dice_.one_of({columns * step, columns * step + 1, 320});
    Output view{
        address(0, (++buffers_ << 24U) + dice_.one_of({0, 0, 4})), dtype, {rows, columns}, {pitch, step}};
    if (count != 1 || has_axis)
      view = {view.data, dtype, {count, rows, columns}, {rows * pitch + dice_.one_of({0, 1}), pitch, step}};
    return transposed ? view.transposed() : view;
  }

  Output like_out(DType dtype, int columns) {
    return matrix(dtype, out_count_, m_, columns, out_has_groups_);
  }
  Input vector() { return coin() ? matrix(real(), 1, m_, 1) : matrix(real(), 1, 1, n_); }

  Branch branch() {
    Branch branch{.b = matrix(b_type_, b_count_, k_, n_, b_has_groups_)};
    if (b_block_ != 0) {
      branch.b_scale = {matrix(block_type_, b_count_, ceil_div(k_, 128), ceil_div(n_, b_block_)),
                        {128, b_block_}};
    } else if (coin()) {
      branch.b_scale = {matrix(scale_type(), 1, 1, n_)};
    }
    if (coin()) branch.alpha = 2;
    if (coin()) branch.c = like_out(real(), n_);
    if (coin()) branch.bias = vector();
    return branch;
  }

  CustomEpilogue custom() {
    if (!dice_.one_in(3)) return {};
    CustomEpilogue custom{.code = dice_.one_of({"acc", " // \"é\"\n\treturn acc;\n"})};
    for (const char* name : {"x", "bias"}) {
      if (coin())
        custom.inputs.push_back({name, coin() ? vector() : like_out(coin() ? real() : DType::i32, n_)});
    }
    if (coin()) custom.scalars = {{"s", 1}, {"t", 2}};
    if (coin()) custom.outputs = {{"Y", like_out(real(), n_)}};
    return custom;
  }

  template <class Operation>
  Operation without_products() {
    Operation call{.a = matrix(a_type_, a_count_, m_, k_),
                   .out = like_out(coin() ? real() : DType::e4m3, n_)};
    if (a_block_ != 0) {
      call.a_scale = {matrix(scale_type(), a_count_, ceil_div(m_, a_block_), ceil_div(k_, 128)),
                      {a_block_, 128}};
    } else if (coin()) {
      call.a_scale = {matrix(scale_type(), 1, m_, 1)};
    }
    if (call.out.dtype == DType::e4m3 && coin())
      call.out_scale = {
          like_out(dice_.one_of({DType::f32, DType::e8m0}), ceil_div(n_, 128)), {1, 128}, coin()};
    return call;
  }

  template <class Operation>
  Operation single() {
    auto call = without_products<Operation>();
    const Branch only = branch();
    call.b = only.b;
    call.b_scale = only.b_scale;
    call.epilogue = {only.alpha, only.beta, only.c, only.bias, activation(), custom()};
    return call;
  }

  GroupedGemm grouped() {
    const auto grouping = static_cast<Grouping>(dice_.between(0, 3));
    if (grouping == Grouping::ids) batch_ = std::max(batch_, 1);
    b_has_groups_ = grouping != Grouping::depth;
    out_has_groups_ = grouping == Grouping::counts || grouping == Grouping::depth;
    a_count_ = grouping == Grouping::counts ? batch_ : 1;
    b_count_ = b_has_groups_ ? batch_ : 1;
    out_count_ = out_has_groups_ ? batch_ : 1;
    auto call = single<GroupedGemm>();
    call.grouping = grouping;
    call.groups = {address(1), DType::i32, {grouping == Grouping::ids ? m_ : batch_}};
    call.alignment = dice_.one_of({0, 128, 256});
    call.expected_rows = dice_.one_of({0, 5, 1000});
    return call;
  }

  DualGemm dual() {
    auto call = without_products<DualGemm>();
    for (Branch* half : {&call.gate, &call.up}) {
      *half = branch();
      if (coin()) half->out = like_out(real(), n_);
    }
    call.custom = custom();
    if (call.custom.code.empty()) call.activation = activation();
    if (call.activation == Activation::silu && call.custom.code.empty() && coin()) call.clamp = Clamp{};
    call.round_products = coin();
    return call;
  }

  Options options() {
    Options options{.max_sms = dice_.one_of({0, 7}),
                    .batch_invariant = coin(),
                    .math = dice_.one_of({Math::exact, Math::tf32, Math::tf32x3}),
                    .constant_weights = coin(),
                    .dependent_launch = coin(),
                    .config = dice_.one_of({"", "mma-64x64x1"}),
                    .engine = dice_.one_of({Engine::automatic, Engine::wgmma, Engine::mma, Engine::simt}),
                    .fast_accumulation = coin()};
    if (coin()) options.specialize = Sizes{coin(), coin(), coin()};
    return options;
  }

  Dice dice_{5};
  std::int64_t buffers_ = 0;
  int m_ = 0, n_ = 0, k_ = 0, batch_ = 0;
  int a_count_ = 0, b_count_ = 0, out_count_ = 0;
  /// Whether b and out keep their leading axis even for one group.
  bool b_has_groups_ = false, out_has_groups_ = false;
  int a_block_ = 0, b_block_ = 0;
  DType a_type_{}, b_type_{}, block_type_{};
};

class RoundTrip : public ::testing::TestWithParam<const char*> {};

TEST_P(RoundTrip, EveryProblemOfACallSurvivesIt) {
  RandomCalls calls;
  std::vector<ProblemKey> keys_unmet = problem_keys(GetParam());
  for (int trial = 0; trial < 5000; ++trial) {
    const Problem posed = calls.next(GetParam());
    const std::string json = posed.to_json();
    const Problem read = Problem::parse(json);
    ASSERT_TRUE(definition(read) == definition(posed)) << json << " became " << read.to_json();
    std::erase_if(keys_unmet,
                  [&](const ProblemKey& key) { return json.find('"' + key.name + "\":") != json.npos; });
    if (trial % 100 == 0) {
      ASSERT_EQ(ProblemSet(posed).to_json(), json);
    }
  }
  for (const ProblemKey& key : keys_unmet) ADD_FAILURE() << "no problem had the key " << key.name;
}

TEST_P(RoundTrip, BareBuffersGoToTheSlotsThatTheyAreNamedFor) {
  RandomCalls calls;
  for (int trial = 0; trial < 1000; ++trial) {
    const GemmProblem posed = definition(calls.next(GetParam()));
    const std::vector<Operand> operands = ops::gemm::operands(posed);
    std::vector<void*> buffers(operands.size());
    for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i] = address(i);
    const ops::gemm::Call call = ops::gemm::call_on(posed, buffers);
    const auto operand_at = [&](const void* data) {
      return operands.at(std::ranges::find(buffers, data) - buffers.begin());
    };

    std::set<const void*> used;
    for (const ops::gemm::Slot slot : ops::gemm::Slots(posed)) {
      const void* data = view_of(call, slot).data;
      used.insert(data);
      ASSERT_EQ(operand_at(data).name, operand_name(posed, slot));
      ASSERT_EQ(operand_at(data).dtype, form_of(posed, slot).dtype);
    }
    if (posed.is_grouped) {
      used.insert(call.groups.data);
      ASSERT_EQ(operand_at(call.groups.data).name, "groups");
    }
    ASSERT_EQ(used.size(), buffers.size());
    const auto [first, second, third, fourth] = call.batch_sizes;
    ASSERT_EQ(first * second * third * fourth, posed.batch);
  }
}

INSTANTIATE_TEST_SUITE_P(Operations, RoundTrip, ::testing::Values("gemm", "grouped_gemm", "dual_gemm"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace jitgemm::testing
