// The keys of the three products' JSON forms, and the defaults on which reading and writing must agree.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "ops/gemm/slots.hpp"
#include "ops/json/fields.hpp"
#include "ops/json/options.hpp"

namespace jitgemm::ops::gemm {

/// The layouts of A and B as one number.
inline constexpr int kLayoutRadix = 8;
constexpr int layouts(Layout a, Layout b) { return static_cast<int>(a) * kLayoutRadix + static_cast<int>(b); }

inline constexpr Layout kN = Layout::row_major;
inline constexpr Layout kT = Layout::column_major;
inline constexpr Layout kS = Layout::strided;

enum SizeBit : std::uint8_t { kBitM = 1, kBitN = 2, kBitK = 4 };

/// Scales on both operands, in a word.
enum class Scaling : std::uint8_t { none, vectors, blocks };

template <std::size_t... kSizes>
constexpr auto joined(const std::array<Key, kSizes>&... parts) {
  std::array<Key, (kSizes + ...)> all{};
  Key* next = all.data();
  ((next = std::ranges::copy(parts, next).out), ...);
  return all;
}

// clang-format off
inline constexpr auto kInputLayouts = std::to_array<Choice>({
    {"nn", layouts(kN, kN)}, {"nt", layouts(kN, kT)}, {"ns", layouts(kN, kS)},
    {"tn", layouts(kT, kN)}, {"tt", layouts(kT, kT)}, {"ts", layouts(kT, kS)},
    {"sn", layouts(kS, kN)}, {"st", layouts(kS, kT)}, {"ss", layouts(kS, kS)}});
inline constexpr auto kLayoutLetters = std::to_array<Choice>({{"n", kN}, {"t", kT}, {"s", kS}});
inline constexpr auto kMatrixLayouts = std::to_array<Choice>({
    {"row", kN}, {"column", kT}, {"strided", kS}, {"row_major", kN}, {"column_major", kT}});
inline constexpr auto kBiasLayouts = std::to_array<Choice>({
    {"per_column", Layout::per_column}, {"per_row", Layout::per_row}});
inline constexpr auto kScalings = std::to_array<Choice>({
    {"none", Scaling::none}, {"row", Scaling::vectors}, {"tensor", Scaling::vectors},
    {"block", Scaling::blocks}});
inline constexpr auto kModes = std::to_array<Choice>({
    {"contiguous", Grouping::ids}, {"offsets", Grouping::offsets}, {"masked", Grouping::counts},
    {"depth", Grouping::depth}, {"ids", Grouping::ids}, {"counts", Grouping::counts}});
inline constexpr auto kActivations = std::to_array<Choice>({
    {"none", Activation::none}, {"relu", Activation::relu}, {"relu6", Activation::relu6},
    {"gelu", Activation::gelu}, {"gelu_tanh", Activation::gelu_tanh}, {"silu", Activation::silu}});
inline constexpr auto kMaths = std::to_array<Choice>({
    {"exact", Math::exact}, {"tf32", Math::tf32}, {"tf32x3", Math::tf32x3}});
inline constexpr auto kEngines = std::to_array<Choice>({
    {"auto", Engine::automatic}, {"wgmma", Engine::wgmma}, {"mma", Engine::mma}, {"simt", Engine::simt}});
inline constexpr auto kSizeLetters = std::to_array<Choice>({{"m", kBitM}, {"n", kBitN}, {"k", kBitK}});

inline constexpr auto kBatchKeys = std::to_array<Key>({
    {"batch", Kind::optional_size, "the number of products (default 1)"},
    {"m", Kind::size, "the rows of A and of the output"},
    {"n", Kind::size, "the columns of B and of the output"},
    {"k", Kind::size, "the length of each sum"},
    {"a_batch", Kind::count, "the distinct matrices of A, if products share them (default: batch)"},
    {"b_batch", Kind::count, "the distinct matrices of B, if products share them (default: batch)"}});

inline constexpr auto kGroupKeys = std::to_array<Key>({
    {"mode", Kind::choice, "how groups are given: contiguous (default), offsets, masked or depth", kModes},
    {"groups", Kind::size, "the number of groups"},
    {"rows", Kind::optional_size, "the rows of a typical group, or its part of K (default: an even share)"},
    {"m", Kind::optional_size, "the rows of all groups; if masked or depth, of each (default: from rows)"},
    {"n", Kind::size, "the columns of B and of the output"},
    {"k", Kind::optional_size, "the length of each sum; if depth, of all together (default: from rows)"},
    {"alignment", Kind::count, "each group starts on a multiple of this (default 128 if contiguous, or for depth with block scales; else 1)"}});

inline constexpr auto kOperandKeys = std::to_array<Key>({
    {"dtype", Kind::dtype, "the type of A and B: bf16 (default), f16, f32, i8, e4m3 or e5m2"},
    {"b_dtype", Kind::dtype, "the type of B, if it is the other fp8 type (default: dtype)"},
    {"out", Kind::dtype, "the type of the output (default: dtype, bf16 for fp8, or i32 for i8)"},
    {"layout", Kind::choice, "a letter for A and one for B: n, t or s for strided (default nt)", kInputLayouts},
    {"out_layout", Kind::choice, "row (default), column or strided", kMatrixLayouts},
    {"c", Kind::operand, "adds beta * C: its type, or true for the output's"},
    {"c_layout", Kind::choice, "row, column or strided (default: out_layout)", kMatrixLayouts},
    {"bias", Kind::operand, "adds a bias: its type, or true for the output's"},
    {"bias_layout", Kind::choice, "per_column (default) or per_row", kBiasLayouts},
    {"scaling", Kind::choice, "scales A and B: tensor, row, or block for 1x128 and 128x128", kScalings},
    {"a_scale", Kind::operand, "scales each row or block of A: the factors' type, or true for f32"},
    {"b_scale", Kind::operand, "scales each column or block of B: the factors' type, or true for f32"},
    {"a_block", Kind::count, "the rows in each block of A's scales: a power of two up to 128"},
    {"b_block", Kind::count, "the columns in each block of B's scales: a power of two up to 128"},
    {"out_scale", Kind::operand, "quantises an fp8 output in 1x128 blocks: f32 (or true) or e8m0 factors"},
    {"power_of_two", Kind::flag, "rounds the factors of out_scale up to powers of two"},
    {"a_aligned", Kind::flag, "whether A's lines are 16-byte aligned (default: as if packed)"},
    {"b_aligned", Kind::flag, "whether B's lines are 16-byte aligned (default: as if packed)"},
    {"out_aligned", Kind::flag, "whether the output's lines are 16-byte aligned (default: as if packed)"},
    {"c_aligned", Kind::flag, "whether C's lines are 16-byte aligned (default: as if packed)"},
    {"alpha", Kind::flag, "scales the product by an alpha other than 1, or by one on the device"},
    {"activation", Kind::choice, "none, relu, relu6, gelu, gelu_tanh or silu (default none; silu if dual)",
     kActivations}});

inline constexpr auto kDualKeys = std::to_array<Key>({
    {"clamp", Kind::flag, "clamps both products, as gpt-oss's SwiGLU does"},
    {"round_products", Kind::flag, "rounds each product before the two are combined"},
    {"gate_out", Kind::operand, "stores the gate's product too: its type, or true for the output's"},
    {"gate_out_layout", Kind::choice, "row, column or strided (default: out_layout)", kMatrixLayouts},
    {"gate_out_aligned", Kind::flag, "as out_aligned, for gate_out"},
    {"up_b_layout", Kind::choice, "the letter for the up product's B: n, t or s (default: the gate's)",
     kLayoutLetters},
    {"up_b_aligned", Kind::flag, "as b_aligned, for the up product"},
    {"up_b_scale", Kind::operand, "as b_scale, for the up product; block scales are the gate's"},
    {"up_c", Kind::operand, "as c, for the up product"},
    {"up_c_layout", Kind::choice, "as c_layout, for the up product", kMatrixLayouts},
    {"up_c_aligned", Kind::flag, "as c_aligned, for the up product"},
    {"up_bias", Kind::operand, "as bias, for the up product"},
    {"up_bias_layout", Kind::choice, "as bias_layout, for the up product", kBiasLayouts},
    {"up_alpha", Kind::flag, "as alpha, for the up product"},
    {"up_out", Kind::operand, "stores the up product too: its type, or true for the output's"},
    {"up_out_layout", Kind::choice, "row, column or strided (default: out_layout)", kMatrixLayouts},
    {"up_out_aligned", Kind::flag, "as out_aligned, for up_out"}});

inline constexpr auto kCustomKeys = std::to_array<Key>({
    {"epilogue", Kind::source, "the CUDA C++ of a custom epilogue, such as 'acc + residual'"},
    {"inputs", Kind::source, "the tensors that the epilogue reads, as name[:type][:layout], with commas between"},
    {"scalars", Kind::source, "the names of the epilogue's scalars, with commas between"},
    {"outputs", Kind::source, "the further matrices that the epilogue writes, in the form of inputs"}});

inline constexpr auto kOptionKeys = std::to_array<Key>({
    {"math", Kind::choice, "how f32 is multiplied: exact (default), tf32 or tf32x3", kMaths},
    kFastAccumulationKey,
    {"engine", Kind::choice, "the instructions that multiply: auto (default), wgmma, mma or simt", kEngines},
    {"specialize", Kind::letters, "the sizes compiled in: any of mnk, or none (default nk; none with batch)",
     kSizeLetters},
    kMaxSmsKey,
    kBatchInvariantKey,
    {"constant_weights", Kind::flag, "promises that no kernel still running writes B"},
    kDependentLaunchKey,
    kConfigKey});
// clang-format on

/// The operands that lie over the output, and that one key adds and another lays out.
inline constexpr auto kOverOutput = std::to_array<Slot>({{Role::c, 0},
                                                         {Role::bias, 0},
                                                         {Role::product_out, 0},
                                                         {Role::c, 1},
                                                         {Role::bias, 1},
                                                         {Role::product_out, 1}});

/// The key for one property of an operand, such as "up_c_layout".
inline std::string key_of(const GemmProblem& problem, Slot slot, std::string_view property) {
  return std::string(operand_name(problem, slot)).append("_").append(property);
}

inline int default_specialization(const Fields& fields) {
  if (fields.get("mode", Grouping::ids) == Grouping::depth) return kBitM | kBitN;
  return fields.has("batch") ? 0 : kBitN | kBitK;
}

inline Activation default_activation(const GemmKey& problem) {
  return problem.is_dual() && problem.custom.text == Digest{} ? Activation::silu : Activation::none;
}

/// The form of an operand that lies over the output, where its keys say nothing.
inline Form default_form(const GemmKey& problem, Role role) {
  return {is_real(problem.out.dtype) ? problem.out.dtype : DType::bf16,
          role == Role::bias ? Layout::per_column : problem.out.layout};
}

/// Reads the keys of kCustomKeys. An operand's alignment is set only if `with_alignment`, and it is stated.
void read_custom(const Fields& fields, GemmProblem& problem, bool with_alignment);
/// `packed` is the same problem on packed buffers.
void write_custom(const GemmProblem& problem, const GemmProblem& packed, Fields& fields);

}  // namespace jitgemm::ops::gemm
