// From the keys of a problem file to a problem.
#include "ops/gemm/json.hpp"

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/gemm/json_keys.hpp"
#include "ops/gemm/matrix.hpp"
#include "ops/gemm/rules.hpp"

namespace jitgemm::ops::gemm {
namespace {

constexpr auto kGemmKeys = joined(kBatchKeys, kOperandKeys, kCustomKeys, kOptionKeys);
constexpr auto kGroupedGemmKeys = joined(kGroupKeys, kOperandKeys, kCustomKeys, kOptionKeys);
constexpr auto kDualGemmKeys = joined(kBatchKeys, kOperandKeys, kDualKeys, kCustomKeys, kOptionKeys);

void refuse_without(const Fields& fields, std::string_view detail, std::string_view operand) {
  if (fields.has(detail) && !fields.has(operand)) {
    refuse(R"("{0}" is given without "{1}"; set "{1}" to true, or remove "{0}")", detail, operand);
  }
}

Sizes specialization(const Fields& fields) {
  const int bits = fields.get("specialize", default_specialization(fields));
  return {.m = (bits & kBitM) != 0, .n = (bits & kBitN) != 0, .k = (bits & kBitK) != 0};
}

/// The size that a grouped problem's groups divide among them.
std::string_view grouped_size(const Fields& fields) {
  return fields.get("mode", Grouping::ids) == Grouping::depth ? "k" : "m";
}

DType type_of(const Fields& fields, std::string_view key, DType usual) {
  return fields.get(key, kUsualDType) == kUsualDType ? usual : fields.get<DType>(key);
}

void read_matrices(const Fields& fields, GemmProblem& problem) {
  const bool is_dual = &fields.form() == &kDualJsonForm;
  const DType dtype = fields.get("dtype", DType::bf16);
  const int both = fields.get("layout", layouts(kN, kT));
  problem.a = {dtype, static_cast<Layout>(both / kLayoutRadix)};
  const Form b{fields.get("b_dtype", dtype), static_cast<Layout>(both % kLayoutRadix)};
  problem.products[0].b = b;
  if (is_dual) problem.products[1].b = {b.dtype, fields.get("up_b_layout", b.layout)};
  DType out = is_real(dtype) ? dtype : DType::bf16;
  if (dtype == DType::i8 && !is_dual) out = DType::i32;
  problem.out = {fields.get("out", out), fields.get("out_layout", kN)};

  for (const Slot slot : kOverOutput) {
    const std::string_view key = operand_name(problem, slot);
    const std::string layout = key_of(problem, slot, "layout");
    refuse_without(fields, layout, key);
    refuse_without(fields, key_of(problem, slot, "aligned"), key);
    const Form usual = default_form(problem, slot.role);
    if (fields.has(key))
      form_of(problem, slot) = {type_of(fields, key, usual.dtype), fields.get(layout, usual.layout)};
  }
}

void read_scales(const Fields& fields, GemmProblem& problem) {
  const Scaling scaling = fields.get("scaling", Scaling::none);
  const bool in_blocks = scaling == Scaling::blocks;
  const auto read = [&](std::string_view key, std::int64_t block, Layout vector, DType usual) -> Form {
    const DType dtype = type_of(fields, key, usual);
    if (block != 0) return {.dtype = dtype, .layout = Layout::blocks, .block = checked_block(key, block)};
    return fields.has(key) || scaling != Scaling::none ? Form{dtype, vector} : Form{};
  };
  const int b_block = fields.get("b_block", in_blocks ? kernels::kScaleBlock : 0);
  problem.a_scale = read("a_scale", fields.get("a_block", in_blocks ? 1 : 0), Layout::per_row, DType::f32);
  const Form& gate = problem.products[0].b_scale = read("b_scale", b_block, Layout::per_column, DType::f32);
  if (problem.is_dual()) {
    problem.products[1].b_scale =
        read("up_b_scale", b_block, Layout::per_column, b_block != 0 ? gate.dtype : DType::f32);
  }
  refuse_without(fields, "power_of_two", "out_scale");
  if (!fields.has("out_scale")) return;
  problem.out_scale = {
      .dtype = type_of(fields, "out_scale", DType::f32), .layout = Layout::blocks, .block = 1};
  problem.power_of_two = fields.get("power_of_two", false);
}

/// The room that groups of exactly the expected size take. Masked ones have room to spare, as in engines.
std::int64_t room_for_groups(const GemmProblem& problem) {
  const std::int64_t rows = problem.expected_rows;
  constexpr std::int64_t kUsualCapacity = 2048;
  if (problem.grouping == Grouping::counts) return std::max(rows, kUsualCapacity);
  return problem.batch *
         round_up(rows, problem.alignment != 0 ? problem.alignment : usual_alignment(problem));
}

void read_groups(const Fields& fields, GemmProblem& problem) {
  problem.is_grouped = true;
  problem.grouping = fields.get("mode", Grouping::ids);
  problem.batch = fields.get("groups", 0);
  problem.alignment = fields.get("alignment", 0);
  problem.expected_rows = fields.get("rows", 0);
  const std::string_view divided = grouped_size(fields);
  const std::string_view whole = divided == "m" ? "k" : "m";
  if (!fields.has(whole)) refuse(R"("{}" is missing; grouped_gemm needs it in this mode)", whole);
  if (fields.has(divided)) return;
  if (!fields.has("rows")) refuse(R"("{}" and "rows" are missing; grouped_gemm needs one of them)", divided);
  const std::int64_t room = room_for_groups(problem);
  if (room > kMaxSize) {
    refuse(R"({} groups of {} rows make "{}" larger than the limit of {})", problem.batch,
           problem.expected_rows, divided, kMaxSize);
  }
  (problem.groups_depth() ? problem.k : problem.m) = static_cast<std::int32_t>(room);
}

/// The problem on packed, aligned buffers, not yet checked.
GemmProblem read_packed(const Fields& fields) {
  GemmProblem problem;
  problem.m = fields.get("m", 0);
  problem.n = fields.get("n", 0);
  problem.k = fields.get("k", 0);
  problem.batch = fields.get("batch", 1);
  problem.a_batch = fields.get("a_batch", problem.batch);
  problem.b_batch = fields.get("b_batch", problem.batch);
  read_matrices(fields, problem);
  read_scales(fields, problem);
  if (&fields.form() == &kGroupedJsonForm) read_groups(fields, problem);
  read_custom(fields, problem, false);

  problem.products[0].has_alpha = fields.get("alpha", false);
  problem.products[1].has_alpha = fields.get("up_alpha", false);
  problem.activation = fields.get("activation", default_activation(problem));
  problem.clamps = fields.get("clamp", false);
  problem.rounds_products = fields.get("round_products", false);
  problem.math = fields.get("math", problem.math);
  problem.specialize = specialization(fields);
  read_product_options(fields, problem);
  assume_packed(problem);
  return problem;
}

std::shared_ptr<const Problem> read(const Fields& fields) {
  GemmProblem problem = read_packed(fields);
  for (const Slot slot : Slots(problem)) {
    Form& form = form_of(problem, slot);
    if (!slot.is_custom()) form.aligned = fields.get(key_of(problem, slot, "aligned"), form.aligned);
  }
  read_custom(fields, problem, true);
  check_and_normalize(problem);
  return make_problem(problem);
}

bool needs_every_value(const Fields& fields, std::string_view size) {
  // These two reach a kernel only through a size that is worked out from them.
  if ((size == "groups" || size == "rows") && !fields.has(grouped_size(fields))) size = grouped_size(fields);
  const Sizes sizes = specialization(fields);
  return (size == "m" && sizes.m) || (size == "n" && sizes.n) || (size == "k" && sizes.k);
}

std::vector<std::string_view> token_dependent_flags(const Fields& fields) {
  const auto with_tokens = [&](int tokens) {
    Fields changed = fields;
    changed.set(grouped_size(fields), tokens);
    return read_packed(changed);
  };
  const GemmProblem one = with_tokens(1);
  const GemmProblem odd = with_tokens(17);
  const GemmProblem round = with_tokens(16);
  std::vector<std::string_view> flags;
  for (const Slot slot : Slots(round)) {
    const Form& form = form_of(round, slot);
    if (!slot.is_custom() && (form_of(one, slot) != form || form_of(odd, slot) != form))
      flags.push_back(fields.form().find(key_of(round, slot, "aligned"))->name);
  }
  return flags;
}

constexpr JsonForm form_with(std::string_view name, std::span<const Key> keys) {
  return {.name = name,
          .keys = keys,
          .tokens = "m",
          .read = read,
          .needs_every_value = needs_every_value,
          .token_dependent_flags = token_dependent_flags,
          .tokens_of = grouped_size};
}

}  // namespace

constexpr JsonForm kJsonForm = form_with("gemm", kGemmKeys);
constexpr JsonForm kGroupedJsonForm = form_with("grouped_gemm", kGroupedGemmKeys);
constexpr JsonForm kDualJsonForm = form_with("dual_gemm", kDualGemmKeys);

}  // namespace jitgemm::ops::gemm
