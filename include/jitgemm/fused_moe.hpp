// A whole mixture-of-experts layer: from tokens and their routing to the weighted sum of the experts'
// outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <jitgemm/dual_gemm.hpp>
#include <jitgemm/export.hpp>
#include <jitgemm/options.hpp>
#include <jitgemm/problem.hpp>
#include <jitgemm/scale.hpp>
#include <jitgemm/tensor.hpp>

namespace jitgemm {

/// How each expert's matrix lies in memory. The permuted orders are Composable Kernel's: 16 or 32 rows lie
/// together, and take turns with 16 bytes each.
enum class WeightOrder : std::uint8_t { plain, permuted_16, permuted_32 };

/// One linear layer of every expert.
struct ExpertWeights {
  /// [experts, N, K] with K contiguous: bf16 or f16 like the tokens, or e4m3, e5m2 or i8.
  Input values = {};
  /// For 8-bit values, which need it: [experts, 1, 1], [experts, N, 1], or blocks of {128, 128}.
  Scale scale = {};
  /// [experts, N].
  Input bias = {};
  /// [experts, K]. With 8-bit values, it multiplies the layer's input before that is quantised.
  Input smooth = {};
  /// Permuted values keep their shape, and each expert's are packed.
  WeightOrder order = WeightOrder::plain;
};

/// What the rows of the first layer's weights are.
enum class Gating : std::uint8_t {
  stacked,      ///< The gate's I rows, and then the up's: y = activation(gate) * up.
  interleaved,  ///< The gate's in the even rows, and the up's in the odd ones.
  gate_only,    ///< I rows: y = activation(gate).
};

enum class MoeActivation : std::uint8_t {
  silu,
  gelu,
  gelu_tanh,
  relu2,           ///< The square of relu. Only with Gating::gate_only.
  clamped_swiglu,  ///< As Clamp describes. This one and the next need an up.
  step_swiglu,     ///< min(silu(gate), limit) * up, with up held within the limit on both sides.
};

/// How the outputs of a token's experts are added up.
enum class Combine : std::uint8_t {
  ordered,     ///< In fp32 and in slot order, so that every run gives the same bits.
  atomic,      ///< By atomic additions to the output, each of which rounds to its type.
  atomic_f32,  ///< By atomic additions in fp32, rounded once at the end.
};

/// The memory operations of a main loop, as the bits of a mask.
namespace memory_operation {
inline constexpr std::uint8_t kSharedLoadA = 1, kSharedLoadB = 2;
inline constexpr std::uint8_t kGlobalLoadA = 4, kGlobalLoadB = 8;
inline constexpr std::uint8_t kSharedStoreA = 16, kSharedStoreB = 32;
inline constexpr std::uint8_t kGlobalStoreOut = 64;
}  // namespace memory_operation

/// The order in which the two products do their work. It changes their speed, and not what they compute.
struct Schedule {
  /// Whether a tile's epilogue runs beside the next tile's main loop. The default leaves it to the planner.
  std::optional<bool> interleave = {};
  /// For each matrix instruction of the portable main loop in turn, the memory operations that go out beside
  /// it. Its 16 masks or fewer repeat. If it is empty the library's own order holds.
  std::vector<std::uint8_t> sequence = {};
};

/// out[t] = the sum over j of weights[t, j] * w2[e] @ activation(w1[e] @ x[t]), where e is ids[t, j].
/// With 8-bit weights the input of each layer is quantised to their type: in blocks of {1, 128} under block
/// scales, and otherwise row by row.
struct FusedMoe {
  /// [tokens, H] with H contiguous: bf16 or f16, or already quantised to the type of 8-bit weights.
  Input x = {};
  /// For a quantised x, which needs it. f32, in blocks of {1, 128} if the weights have blocks, and otherwise
  /// [tokens, 1] or one for all.
  Scale x_scale = {};
  /// [experts, 2I, H], or [experts, I, H] with Gating::gate_only.
  ExpertWeights w1 = {};
  /// [experts, H, I], of the same type as w1.
  ExpertWeights w2 = {};
  /// i32 [tokens, top k]. A slot whose id is out of range, such as -1, adds nothing.
  Input ids = {};
  /// f32 [tokens, top k].
  Input weights = {};
  /// Like x, which it may be. If x is quantised, it is bf16 or f16.
  Output out = {};
  Gating gating = Gating::stacked;
  MoeActivation activation = MoeActivation::silu;
  /// Only for clamped_swiglu, and its limit for step_swiglu. The default is Clamp's. New values cause no
  /// compile.
  std::optional<Clamp> clamp = {};
  /// i32, packed, with an entry for each id: the expert's place in w1 and w2, or -1 if it is not here.
  Input expert_map = {};
  /// The router's weight multiplies what goes into the activation, bias included, and not the expert's
  /// output.
  bool weight_on_input = false;
  Combine combine = Combine::ordered;
  Schedule schedule = {};
};

/// Queues the layer on `launch.stream`. Throws Error, with nothing queued, if the arguments break a rule.
JITGEMM_API void fused_moe(const FusedMoe& operation, const Launch& launch = {}, const Options& options = {});

/// The problem that this call poses. It checks the arguments, reads no device memory and needs no GPU.
[[nodiscard]] JITGEMM_API Problem problem(const FusedMoe& operation, const Options& options = {});

}  // namespace jitgemm
