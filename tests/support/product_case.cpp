#include "support/product_case.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <variant>

#include "base/math.hpp"
#include "support/product_operands.hpp"

namespace jitgemm::testing {
namespace {

/// What outputs start as. NaN would hide a stray write of the NaN that lies between groups.
constexpr double kUnwritten = 64;

Dims stack_of(std::int64_t matrices, std::int64_t rows, std::int64_t columns) {
  return matrices > 0 ? Dims{matrices, rows, columns} : Dims{rows, columns};
}

KnownTensor known(DType dtype, const Dims& shape, const Storage& storage,
                  const std::function<double()>& next) {
  KnownTensor made{.tensor = std::make_shared<Tensor>(dtype, shape, storage), .values = {}};
  made.values = made.tensor->fill(next);
  const auto size = [&](std::size_t from_end) {
    return from_end <= shape.size() ? shape[shape.size() - from_end] : 1;
  };
  made.matrices = size(3);
  made.rows = size(2);
  made.columns = size(1);
  return made;
}

/// Puts its first values back on the device, or NaN where `is_live` is given and says otherwise.
void restore(const KnownTensor& operand, const std::vector<bool>& is_live = {}) {
  if (!operand) return;
  operand.tensor->fill([&, next = std::size_t{0}]() mutable {
    const std::size_t i = next++;
    return is_live.empty() || is_live[i] ? operand.values[i] : std::numeric_limits<double>::quiet_NaN();
  });
}

class OperandMaker {
 public:
  OperandMaker(const ProductCase& spec, Data data) : spec_(spec), data_(data), random_(spec.seed) {
    const auto is = [&](Grouping grouping) { return spec.groups && spec.groups->grouping == grouping; };
    out_batch_ = is(Grouping::ids) || is(Grouping::offsets) ? 0 : spec.batch;
    a_batch_ = spec.shares_a || is(Grouping::depth) ? 0 : out_batch_;
    b_batch_ = spec.shares_b || is(Grouping::depth) ? 0 : spec.batch;
  }

  ProductOperands make() {
    ProductOperands made;
    made.spec = spec_;
    made.data = data_;
    made.a = values(spec_.dtype, stack_of(a_batch_, spec_.m, spec_.k), spec_.a);
    made.a_scale = scales(spec_.a_scale, a_batch_, spec_.m, false);
    made.out =
        reads_output() ? values(spec_.out, out_shape(spec_.n), spec_.d) : output(spec_.out, spec_.n, spec_.d);
    if (spec_.out_scale) {
      made.out_scale = output(spec_.out_scale->dtype, ceil_div(spec_.n, std::int64_t{kScaleBlock}),
                              spec_.out_scale->storage);
      made.out_scale.block_columns = kScaleBlock;
    }
    if (spec_.groups) made.groups = known(DType::i32, {spec_.groups->values.size()}, kRows, [] { return 0; });
    made.branches = branches();
    if (spec_.terms.c_is_out) made.branches[0].c = made.out;
    if (spec_.custom) add_custom(*spec_.custom, made);
    return made;
  }

 private:
  [[nodiscard]] Dims out_shape(std::int64_t columns) const { return stack_of(out_batch_, spec_.m, columns); }
  [[nodiscard]] Dims per_column(std::int64_t columns) const {
    return spec_.batch > 0 ? Dims{spec_.batch, 1, columns} : Dims{columns};
  }
  [[nodiscard]] bool reads_output() const {
    const auto is_output = [](const auto& input) { return input.shape == CustomCase::Shape::the_output; };
    return spec_.terms.c_is_out || (spec_.custom && std::ranges::any_of(spec_.custom->inputs, is_output));
  }

  int integer(int limit) { return std::uniform_int_distribution(-limit, limit)(random_); }

  KnownTensor values(DType dtype, const Dims& shape, const Storage& storage) {
    return known(dtype, shape, storage,
                 [&] { return data_ == Data::integers ? integer(2) : normal_(random_); });
  }

  [[nodiscard]] KnownTensor output(DType dtype, std::int64_t columns, const Storage& storage) const {
    return known(dtype, out_shape(columns), storage, [] { return kUnwritten; });
  }

  KnownTensor scales(const Scaling& scaling, std::int64_t batch, std::int64_t lines, bool of_b) {
    using Per = Scaling::Per;
    if (scaling.per == Per::nothing) return {};
    const bool has_blocks = scaling.per == Per::block;
    const std::int64_t block_lines = has_blocks ? scaling.block_lines : 1;
    const std::int64_t across = scaling.per == Per::tensor ? 1 : ceil_div(lines, block_lines);
    const std::int64_t along = has_blocks ? ceil_div(spec_.k, std::int64_t{kScaleBlock}) : 1;
    const auto next = [&] {
      return std::exp2(data_ == Data::integers ? integer(2) - 1
                                               : std::uniform_real_distribution(-10.0, 2.0)(random_));
    };
    KnownTensor made =
        known(scaling.dtype, of_b ? stack_of(batch, along, across) : stack_of(batch, across, along),
              scaling.storage, next);
    (of_b ? made.block_columns : made.block_rows) = block_lines;
    (of_b ? made.block_rows : made.block_columns) = kScaleBlock;
    return made;
  }

  KnownBranch branch(const Terms& terms, const Storage& storage, std::int64_t b_columns,
                     std::int64_t columns) {
    const DType added = is_fp8(spec_.out) ? DType::bf16 : spec_.out;
    KnownBranch made;
    made.alpha = terms.alpha;
    made.beta = terms.beta;
    made.b = values(spec_.b_dtype.value_or(spec_.dtype), stack_of(b_batch_, spec_.k, b_columns), storage);
    made.b_scale = scales(spec_.b_scale, b_batch_, b_columns, true);
    if (terms.c) made.c = values(added, out_shape(columns), *terms.c);
    if (terms.c && terms.beta == 0) made.c.tensor->poison();
    if (terms.bias != Along::nothing)
      made.bias = values(added, terms.bias == Along::rows ? out_shape(1) : per_column(columns), kRows);
    if (terms.stored) made.out = output(*terms.stored, columns, spec_.d);
    return made;
  }

  std::vector<KnownBranch> branches() {
    const std::int64_t n = spec_.n;
    if (spec_.dual && spec_.dual->pairing) {
      const bool is_stacked = spec_.dual->pairing == Pairing::stacked;
      KnownBranch gate = branch(spec_.terms, spec_.b, 2 * n, 2 * n);
      gate.column_step = is_stacked ? 1 : 2;
      KnownBranch up = gate;
      up.first_column = is_stacked ? n : 1;
      return {gate, up};
    }
    std::vector made{branch(spec_.terms, spec_.b, n, n)};
    if (spec_.dual)
      made.push_back(branch(spec_.dual->up, spec_.dual->up_b, spec_.dual->up_is_one_column ? 1 : n, n));
    return made;
  }

  void add_custom(const CustomCase& custom, ProductOperands& made) {
    using Shape = CustomCase::Shape;
    for (const auto& [name, shape, dtype, storage] : custom.inputs) {
      made.custom_inputs.push_back(shape == Shape::the_output   ? made.out
                                   : shape == Shape::matrix     ? values(dtype, out_shape(spec_.n), storage)
                                   : shape == Shape::per_row    ? values(dtype, out_shape(1), storage)
                                   : shape == Shape::per_column ? values(dtype, per_column(spec_.n), storage)
                                                                : values(dtype, {1}, storage));
    }
    for (const CustomCase::Operand& extra : custom.outputs)
      made.custom_outputs.push_back(output(extra.dtype, spec_.n, extra.storage));
    for (const CustomCase::Factor& scalar : custom.scalars) {
      made.custom_scalars.push_back(
          scalar.on_device ? known(DType::f32, {1}, kRows, [&] { return scalar.value; }) : KnownTensor{});
    }
  }

  const ProductCase& spec_;
  Data data_;
  std::int64_t a_batch_, b_batch_, out_batch_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
};

Scale scale_of(const KnownTensor& scales, const Scaling& scaling) {
  return {scales.view(),
          scaling.per == Scaling::Per::block ? Dims{scales.block_rows, scales.block_columns} : Dims{}};
}

CustomEpilogue custom_of(const ProductOperands& operands) {
  if (!operands.spec.custom) return {};
  const CustomCase& spec = *operands.spec.custom;
  CustomEpilogue custom{.code = spec.code};
  for (std::size_t i = 0; i < spec.inputs.size(); ++i)
    custom.inputs.push_back({spec.inputs[i].name, operands.custom_inputs[i].view()});
  for (std::size_t i = 0; i < spec.outputs.size(); ++i)
    custom.outputs.push_back({spec.outputs[i].name, operands.custom_outputs[i].view()});
  for (std::size_t i = 0; i < spec.scalars.size(); ++i) {
    const auto* address = static_cast<const float*>(operands.custom_scalars[i].view().data);
    custom.scalars.push_back(
        {spec.scalars[i].name, address != nullptr ? Scalar::on_device(address) : spec.scalars[i].value});
  }
  return custom;
}

std::variant<Gemm, GroupedGemm, DualGemm> operation_of(const ProductOperands& operands) {
  const ProductCase& spec = operands.spec;
  const auto branch_of = [&](const KnownBranch& branch) {
    return Branch{.b = branch.b.view(),
                  .b_scale = scale_of(branch.b_scale, spec.b_scale),
                  .alpha = branch.alpha,
                  .beta = branch.c ? std::optional<Scalar>(branch.beta) : std::nullopt,
                  .c = branch.c.view(),
                  .bias = branch.bias.view(),
                  .out = branch.out.view()};
  };
  const Input a = operands.a.view();
  const Output out = operands.out.view();
  const Branch first = branch_of(operands.branches[0]);
  const Scale a_scale = scale_of(operands.a_scale, spec.a_scale);
  OutputScale out_scale;
  if (spec.out_scale)
    out_scale = {
        operands.out_scale.view(), {1, kScaleBlock}, spec.out_scale->power_of_two, spec.out_scale->floor};

  if (spec.dual) {
    const auto [gate, up] = spec.dual->pairing ? split(first, *spec.dual->pairing)
                                               : Branches{first, branch_of(operands.branches[1])};
    DualGemm dual{a,
                  gate,
                  up,
                  out,
                  spec.activation,
                  spec.dual->clamp,
                  spec.dual->round_products,
                  a_scale,
                  out_scale,
                  custom_of(operands)};
    if (spec.custom) dual.activation = DualGemm{}.activation;
    return dual;
  }
  const Epilogue epilogue{first.alpha, first.beta, first.c, first.bias, spec.activation, custom_of(operands)};
  if (!spec.groups) return Gemm{a, first.b, out, epilogue, a_scale, first.b_scale, out_scale};
  return GroupedGemm{
      a,       first.b,       out,       spec.groups->grouping,  operands.groups.view(),    epilogue,
      a_scale, first.b_scale, out_scale, spec.groups->alignment, spec.groups->expected_rows};
}

/// Makes NaN of whatever in A, B and their scales no computed row needs.
void poison_between_groups(const ProductOperands& operands, Grouping grouping) {
  const std::vector<RowSource> sources = row_sources(operands.spec);
  const auto poison = [&](const KnownTensor& operand, bool of_b) {
    if (!operand) return;
    std::vector<bool> is_live(operand.values.size());
    for (const RowSource& source : sources) {
      if (source.fate != RowSource::Fate::computed || (of_b && source.row > 0)) continue;
      for (std::int64_t step = source.first_step; step < source.end_step; ++step) {
        if (!of_b) is_live[operand.index(source.matrix, source.row, step)] = true;
        for (std::int64_t column = 0; of_b && column < operands.spec.n; ++column)
          is_live[operand.index(source.matrix, step, column)] = true;
      }
    }
    restore(operand, is_live);
  };
  const bool by_depth = grouping == Grouping::depth;
  poison(operands.a, false);
  // An empty part of K still has an epilogue, which applies the scales of whole lines.
  if (!by_depth || operands.spec.a_scale.per == Scaling::Per::block) poison(operands.a_scale, false);
  if (by_depth) poison(operands.branches[0].b, true);
  if (by_depth && operands.spec.b_scale.per == Scaling::Per::block)
    poison(operands.branches[0].b_scale, true);
}

}  // namespace

ProductTrial::ProductTrial(const ProductCase& spec, Data data)
    : operands_(std::make_unique<ProductOperands>(OperandMaker(spec, data).make())) {
  if (spec.options.runtime == nullptr) operands_->spec.options.runtime = &shared_runtime();
  if (spec.groups) regroup(spec.groups->values);
}

ProductTrial::~ProductTrial() = default;

void ProductTrial::regroup(const std::vector<int>& values) {
  ProductOperands& operands = *operands_;
  std::optional<GroupsCase>& groups = operands.spec.groups;
  if (!groups) FAIL() << "the case has no groups";
  groups->values = values;
  operands.groups.tensor->fill([next = values.begin()]() mutable { return *next++; });
  if (groups->poisons) poison_between_groups(operands, groups->grouping);
  restore(operands.out);
  restore(operands.out_scale);
  for (const KnownTensor& extra : operands.custom_outputs) restore(extra);
}

void ProductTrial::run(const Launch& launch) const {
  const Options& options = operands_->spec.options;
  const auto operation = operation_of(*operands_);
  if (const auto* dense = std::get_if<Gemm>(&operation)) gemm(*dense, launch, options);
  if (const auto* grouped = std::get_if<GroupedGemm>(&operation)) grouped_gemm(*grouped, launch, options);
  if (const auto* dual = std::get_if<DualGemm>(&operation)) dual_gemm(*dual, launch, options);
}

Problem ProductTrial::problem() const {
  return std::visit(
      [&](const auto& operation) { return jitgemm::problem(operation, operands_->spec.options); },
      operation_of(*operands_));
}

Plan ProductTrial::plan() const {
  Runtime* runtime = operands_->spec.options.runtime;
  return jitgemm::plan(problem(), Target::current(runtime), runtime);
}

const Tensor& ProductTrial::out() const { return *operands_->out.tensor; }

::testing::AssertionResult ProductTrial::verify() const {
  const std::string difference = first_difference(*operands_);
  if (difference.empty()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << problem().to_json() << " with " << plan().config() << ", on "
         << (operands_->data == Data::integers ? "integers" : "normal data") << ": " << difference;
}

::testing::AssertionResult is_right(const ProductCase& spec) {
  for (const Data data : {Data::integers, Data::normal}) {
    const ProductTrial trial(spec, data);
    try {
      trial.run();
      if (auto result = trial.verify(); !result) return result;
    } catch (const Error& error) {
      return ::testing::AssertionFailure() << trial.problem().to_json() << ": " << error.what();
    }
  }
  return ::testing::AssertionSuccess();
}

ProductCase block_scaled(ProductCase spec) {
  spec.dtype = DType::e4m3;
  spec.a_scale = kLineBlocks;
  spec.b_scale = kSquareBlocks;
  return spec;
}

}  // namespace jitgemm::testing
