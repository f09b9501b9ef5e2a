#include "ops/gemm/json.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "ops/gemm/problem.hpp"

namespace jitgemm::ops::gemm {
namespace {

/// The layouts of A and B as one number.
constexpr int kLayoutRadix = 8;
constexpr int layouts(Layout a, Layout b) { return static_cast<int>(a) * kLayoutRadix + static_cast<int>(b); }

constexpr Layout kN = Layout::row_major;
constexpr Layout kT = Layout::column_major;
constexpr Layout kS = Layout::strided;

enum SizeBit : std::uint8_t { kBitM = 1, kBitN = 2, kBitK = 4 };

// clang-format off
constexpr auto kInputLayouts = std::to_array<Choice>({
    {"nn", layouts(kN, kN)}, {"nt", layouts(kN, kT)}, {"ns", layouts(kN, kS)},
    {"tn", layouts(kT, kN)}, {"tt", layouts(kT, kT)}, {"ts", layouts(kT, kS)},
    {"sn", layouts(kS, kN)}, {"st", layouts(kS, kT)}, {"ss", layouts(kS, kS)}});
constexpr auto kMatrixLayouts = std::to_array<Choice>({
    {"row", kN}, {"column", kT}, {"strided", kS}, {"row_major", kN}, {"column_major", kT}});
constexpr auto kBiasLayouts = std::to_array<Choice>({
    {"per_column", Layout::per_column}, {"per_row", Layout::per_row}});
constexpr auto kActivations = std::to_array<Choice>({
    {"none", Activation::none}, {"relu", Activation::relu}, {"relu6", Activation::relu6},
    {"gelu", Activation::gelu}, {"gelu_tanh", Activation::gelu_tanh}, {"silu", Activation::silu}});
constexpr auto kMaths = std::to_array<Choice>({
    {"exact", Math::exact}, {"tf32", Math::tf32}, {"tf32x3", Math::tf32x3}});
constexpr auto kEngines = std::to_array<Choice>({
    {"auto", Engine::automatic}, {"wgmma", Engine::wgmma}, {"mma", Engine::mma}, {"simt", Engine::simt}});
constexpr auto kSizeLetters = std::to_array<Choice>({{"m", kBitM}, {"n", kBitN}, {"k", kBitK}});

constexpr auto kKeys = std::to_array<Key>({
    {"batch", Kind::optional_size, "the number of products (default 1)"},
    {"m", Kind::size, "the rows of A and of the output"},
    {"n", Kind::size, "the columns of B and of the output"},
    {"k", Kind::size, "the length of each sum"},
    {"a_batch", Kind::count, "the distinct matrices of A, if products share them (default: batch)"},
    {"b_batch", Kind::count, "the distinct matrices of B, if products share them (default: batch)"},
    {"dtype", Kind::dtype, "the type of A and B: bf16 (default), f16, f32 or i8"},
    {"out", Kind::dtype, "the type of the output (default: dtype, or i32 for i8)"},
    {"layout", Kind::choice, "a letter for A and one for B: n, t or s for strided (default nt)", kInputLayouts},
    {"out_layout", Kind::choice, "row (default), column or strided", kMatrixLayouts},
    {"c", Kind::operand, "adds beta * C: its type, or true for the output's"},
    {"c_layout", Kind::choice, "row, column or strided (default: out_layout)", kMatrixLayouts},
    {"bias", Kind::operand, "adds a bias: its type, or true for the output's"},
    {"bias_layout", Kind::choice, "per_column (default) or per_row", kBiasLayouts},
    {"a_scale", Kind::operand, "scales each row of A: the factors' type, or true for f32"},
    {"b_scale", Kind::operand, "scales each column of B: the factors' type, or true for f32"},
    {"a_aligned", Kind::flag, "whether A's lines are 16-byte aligned (default: as if packed)"},
    {"b_aligned", Kind::flag, "whether B's lines are 16-byte aligned (default: as if packed)"},
    {"out_aligned", Kind::flag, "whether the output's lines are 16-byte aligned (default: as if packed)"},
    {"c_aligned", Kind::flag, "whether C's lines are 16-byte aligned (default: as if packed)"},
    {"alpha", Kind::flag, "scales the product by an alpha other than 1, or by one on the device"},
    {"activation", Kind::choice, "none (default), relu, relu6, gelu, gelu_tanh or silu", kActivations},
    {"math", Kind::choice, "how f32 is multiplied: exact (default), tf32 or tf32x3", kMaths},
    {"engine", Kind::choice, "the instructions that multiply: auto (default), wgmma, mma or simt", kEngines},
    {"specialize", Kind::letters, "the sizes compiled in: any of mnk, or none (default nk; none with batch)",
     kSizeLetters},
    {"max_sms", Kind::count, "uses at most this many SMs (default 0: all)"},
    {"batch_invariant", Kind::flag, "makes a row's bits independent of the other rows"},
    {"constant_weights", Kind::flag, "promises that no kernel still running writes B"},
    {"dependent_launch", Kind::flag, "overlaps set-up with the kernel before (default true)"},
    {"config", Kind::text, "pins a kernel: a string that `jitgemm explain` prints"}});

template <class SomeProblem>
auto alignments_of(SomeProblem& problem) {
  return std::array{std::pair{"a_aligned", &problem.a}, std::pair{"b_aligned", &problem.products[0].b},
                    std::pair{"out_aligned", &problem.out}, std::pair{"c_aligned", &problem.products[0].c}};
}

/// Keys that describe an optional operand, each with that operand.
constexpr auto kDetails = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"c_layout", "c"}, {"c_aligned", "c"}, {"bias_layout", "bias"}});
// clang-format on

int default_specialization(const Fields& fields) { return fields.has("batch") ? 0 : kBitN | kBitK; }

Sizes specialization(const Fields& fields) {
  const int bits = fields.get("specialize", default_specialization(fields));
  return {.m = (bits & kBitM) != 0, .n = (bits & kBitN) != 0, .k = (bits & kBitK) != 0};
}

Form read_operand(const Fields& fields, std::string_view key, DType usual, Layout layout) {
  if (!fields.has(key)) return {};
  return {fields.get<std::int64_t>(key) == kUsualDType ? usual : fields.get<DType>(key), layout};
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

  const DType dtype = fields.get("dtype", DType::bf16);
  const DType out = fields.get("out", dtype == DType::i8 ? DType::i32 : dtype);
  const int both = fields.get("layout", layouts(kN, kT));
  problem.a = {dtype, static_cast<Layout>(both / kLayoutRadix)};
  problem.products[0].b = {dtype, static_cast<Layout>(both % kLayoutRadix)};
  problem.out = {out, fields.get("out_layout", kN)};
  problem.products[0].c = read_operand(fields, "c", out, fields.get("c_layout", problem.out.layout));
  problem.products[0].bias = read_operand(fields, "bias", out, fields.get("bias_layout", Layout::per_column));
  problem.a_scale = read_operand(fields, "a_scale", DType::f32, Layout::per_row);
  problem.products[0].b_scale = read_operand(fields, "b_scale", DType::f32, Layout::per_column);

  problem.activation = fields.get("activation", problem.activation);
  problem.math = fields.get("math", problem.math);
  problem.engine = fields.get("engine", problem.engine);
  problem.specialize = specialization(fields);
  problem.products[0].has_alpha = fields.get("alpha", problem.products[0].has_alpha);
  problem.max_sms = fields.get("max_sms", problem.max_sms);
  problem.batch_invariant = fields.get("batch_invariant", problem.batch_invariant);
  problem.constant_weights = fields.get("constant_weights", problem.constant_weights);
  problem.dependent_launch = fields.get("dependent_launch", problem.dependent_launch);
  problem.pin(fields.text("config"));
  assume_packed(problem);
  return problem;
}

std::shared_ptr<const Problem> read(const Fields& fields) {
  for (const auto& [detail, operand] : kDetails) {
    if (fields.has(detail) && !fields.has(operand)) {
      refuse(R"("{0}" is given without "{1}"; set "{1}" to true, or remove "{0}")", detail, operand);
    }
  }
  GemmProblem problem = read_packed(fields);
  for (const auto& [key, form] : alignments_of(problem)) form->aligned = fields.get(key, form->aligned);
  check_and_normalize(problem);
  return make_problem(problem);
}

bool is_specialized(const Fields& fields, std::string_view size) {
  const Sizes sizes = specialization(fields);
  return (size == "m" && sizes.m) || (size == "n" && sizes.n) || (size == "k" && sizes.k);
}

std::vector<std::string_view> token_dependent_flags(const Fields& fields) {
  const auto with_rows = [&](int m) {
    Fields changed = fields;
    changed.set("m", m);
    return read_packed(changed);
  };
  const GemmProblem one = with_rows(1);
  const GemmProblem odd = with_rows(17);
  const GemmProblem round = with_rows(16);
  std::vector<std::string_view> flags;
  for (std::size_t i = 0; const auto& [key, form] : alignments_of(round)) {
    if (*alignments_of(one)[i].second != *form || *alignments_of(odd)[i].second != *form)
      flags.push_back(key);
    ++i;
  }
  return flags;
}

}  // namespace

constexpr JsonForm kJsonForm = {.name = "gemm",
                                .keys = kKeys,
                                .tokens = "m",
                                .read = read,
                                .is_specialized = is_specialized,
                                .token_dependent_flags = token_dependent_flags};

std::string to_json(const GemmProblem& problem) {
  Fields fields(kJsonForm);
  fields.set_unless("batch", problem.batch, 1);
  fields.set("m", problem.m);
  fields.set("n", problem.n);
  fields.set("k", problem.k);
  fields.set_unless("a_batch", problem.a_batch, problem.batch);
  fields.set_unless("b_batch", problem.b_batch, problem.batch);

  fields.set("dtype", problem.a.dtype);
  fields.set("out", problem.out.dtype);
  fields.set("layout", layouts(problem.a.layout, problem.products[0].b.layout));
  fields.set_unless("out_layout", problem.out.layout, kN);
  if (problem.products[0].c.present()) {
    fields.set("c", problem.products[0].c.dtype);
    fields.set_unless("c_layout", problem.products[0].c.layout, problem.out.layout);
  }
  if (problem.products[0].bias.present()) {
    fields.set("bias", problem.products[0].bias.dtype);
    fields.set_unless("bias_layout", problem.products[0].bias.layout, Layout::per_column);
  }
  if (problem.a_scale.present()) fields.set("a_scale", problem.a_scale.dtype);
  if (problem.products[0].b_scale.present()) fields.set("b_scale", problem.products[0].b_scale.dtype);

  GemmProblem packed = problem;
  assume_packed(packed);
  check_and_normalize(packed);
  for (std::size_t i = 0; const auto& [key, form] : alignments_of(problem)) {
    if (*form != *alignments_of(packed)[i++].second) fields.set(key, form->aligned);
  }

  const GemmProblem usual;
  const auto [m, n, k] = problem.specialize;
  fields.set_unless("alpha", problem.products[0].has_alpha, usual.products[0].has_alpha);
  fields.set_unless("activation", problem.activation, usual.activation);
  fields.set_unless("math", problem.math, usual.math);
  fields.set_unless("engine", problem.engine, usual.engine);
  fields.set_unless("specialize", (m ? kBitM : 0) | (n ? kBitN : 0) | (k ? kBitK : 0),
                    default_specialization(fields));
  fields.set_unless("max_sms", problem.max_sms, usual.max_sms);
  fields.set_unless("batch_invariant", problem.batch_invariant, usual.batch_invariant);
  fields.set_unless("constant_weights", problem.constant_weights, usual.constant_weights);
  fields.set_unless("dependent_launch", problem.dependent_launch, usual.dependent_launch);
  if (!problem.pinned_config().empty()) fields.set_text("config", problem.pinned_config());
  return fields.to_json();
}

}  // namespace jitgemm::ops::gemm
