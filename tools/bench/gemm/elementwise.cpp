#include "bench/gemm/elementwise.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include <fmt/core.h>

#include <jitgemm/runtime.hpp>
#include <jitgemm/target.hpp>

#include "base/math.hpp"
#include "jit/recipe.hpp"
#include "ops/gemm/custom_body.hpp"

namespace jitgemm::bench {
namespace {

constexpr unsigned kThreads = 256;
constexpr std::size_t kMaxMatrices = 16;

// The source below declares these three again.
struct Matrix {
  void* data;
  std::int64_t pitch;
};

struct PassParams {
  std::uint32_t vectors, vectors_per_row;
  std::array<Matrix, kMaxMatrices> matrices;
};

struct ProbeParams {
  const void* arguments;
  void* results;
  std::int32_t row, column, batch;
};

constexpr const char* kSource = R"(#include "epilogue/activations.cuh"
#include "ptx/global.cuh"
#include "ptx/thread.cuh"
#include "tile/convert.cuh"

namespace jitgemm::kernels::bench {{

constexpr int kVector = {vector}, kArguments = {arguments}, kResults = {results};

struct Matrix {{ void* data; std::int64_t pitch; }};
struct PassParams {{ std::uint32_t vectors, vectors_per_row; Matrix matrices[{matrices}]; }};
struct ProbeParams {{ const float* arguments; float* results; int row, column, batch; }};

JITGEMM_DEVICE float code(int row, int column, int batch{parameters}) {body}
/// The arguments and then the results of a few neighbouring elements.
using Values = float[kArguments + kResults][kVector];

JITGEMM_DEVICE void apply(Values& values, int lane, int row, int column, int batch) {{
  values[kArguments][lane] = code(row, column, batch{actuals});
}}

template <class T>
using Chunk = Packet<T, sizeof(T) == 4 ? kVector / 2 : kVector>;

template <class T, bool kPerRow>
JITGEMM_DEVICE void load(float (&values)[kVector], const Matrix& matrix, int row, int column) {{
  const T* line = static_cast<const T*>(matrix.data) + row * matrix.pitch;
  if constexpr (kPerRow) {{
    const float value = widen(ptx::load_global(line));
#pragma unroll
    for (int lane = 0; lane < kVector; ++lane) values[lane] = value;
  }} else {{
    constexpr int kCount = sizeof(Chunk<T>) / sizeof(T);
#pragma unroll
    for (int first = 0; first < kVector; first += kCount) {{
      const auto chunk = ptx::load_global(reinterpret_cast<const Chunk<T>*>(line + column + first));
#pragma unroll
      for (int lane = 0; lane < kCount; ++lane) values[first + lane] = widen(chunk.values[lane]);
    }}
  }}
}}

template <class T>
JITGEMM_DEVICE void store(const float (&values)[kVector], const Matrix& matrix, int row, int column) {{
  constexpr int kCount = sizeof(Chunk<T>) / sizeof(T);
  using Pairs = Packet<Packet<T, 2>, kCount / 2>;
#pragma unroll
  for (int first = 0; first < kVector; first += kCount) {{
    Pairs pairs;
#pragma unroll
    for (int lane = 0; lane < kCount; lane += 2)
      pairs.values[lane / 2] = narrow<T>(values[first + lane], values[first + lane + 1]);
    T* line = static_cast<T*>(matrix.data) + row * matrix.pitch;
    ptx::store_global(reinterpret_cast<Pairs*>(line + column + first), pairs);
  }}
}}

extern "C" __global__ void jitgemm_bench_pass(const __grid_constant__ PassParams params) {{
  const std::uint32_t index = ptx::block_index() * {threads} + ptx::thread_index();
  if (index >= params.vectors) return;
  const int row = index / params.vectors_per_row;
  const int column = index % params.vectors_per_row * kVector;
  Values values = {{}};
{loads}#pragma unroll
  for (int lane = 0; lane < kVector; ++lane) apply(values, lane, row, column + lane, 0);
{stores}}}

extern "C" __global__ void jitgemm_bench_probe(const __grid_constant__ ProbeParams params) {{
  const std::uint32_t index = ptx::thread_index();
  Values values = {{}};
  for (int i = 0; i < kArguments; ++i) values[i][0] = ptx::load_global(params.arguments + index * kArguments + i);
  apply(values, 0, params.row, params.column, params.batch);
  for (int i = 0; i < kResults; ++i) ptx::store_global(params.results + index * kResults + i, values[kArguments + i][0]);
}}

}}  // namespace jitgemm::kernels::bench
)";

/// Null for a type that the pass does not handle.
const char* type_of(DType dtype) {
  if (dtype == DType::bf16) return "Bf16";
  if (dtype == DType::f16) return "F16";
  return dtype == DType::f32 ? "float" : nullptr;
}

std::int64_t pitch_of(const Operand& operand) { return offset_of(operand, {0, 1, 0}); }
std::int64_t step_of(const Operand& operand) { return offset_of(operand, {0, 0, 1}); }

std::vector<std::size_t> operands_of(const ElementCode& code) {
  std::vector<std::size_t> operands = code.inputs;
  operands.push_back(Product::kOut);
  operands.insert(operands.end(), code.outputs.begin(), code.outputs.end());
  return operands;
}

std::string source_of(const Product& product, const ElementCode& code) {
  std::vector<Operand> all(product.is_dual() ? 2 : 1, product.operands[Product::kOut]);
  for (Operand& operand : all) operand.is_output = false;
  all.back().name = "up";
  all.front().name = product.is_dual() ? "gate" : "acc";
  const std::size_t arguments = all.size() + code.inputs.size();
  for (const std::size_t index : operands_of(code)) all.push_back(product.operands[index]);

  std::string parameters;
  std::string actuals;
  std::string loads;
  std::string stores;
  const bool passes = Elementwise::can_pass_over(product, code);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const Operand& operand = all[index];
    if (index != arguments) {
      parameters += fmt::format(", float{} {}", operand.is_output ? "&" : "", operand.name);
      actuals += fmt::format(", values[{}][lane]", index);
    }
    if (!passes) continue;
    const std::string access = fmt::format("(values[{0}], params.matrices[{0}], row, column);\n", index);
    if (operand.is_output) {
      stores += fmt::format("  store<{}>{}", type_of(operand.dtype), access);
    } else {
      loads += fmt::format("  load<{}, {}>{}", type_of(operand.dtype), step_of(operand) == 0, access);
    }
  }
  for (const std::string& scalar : code.scalars) {
    parameters += ", float " + scalar;
    actuals += ", 1.0F";
  }
  return fmt::format(fmt::runtime(kSource), fmt::arg("vector", Elementwise::kVector),
                     fmt::arg("threads", kThreads), fmt::arg("matrices", kMaxMatrices),
                     fmt::arg("arguments", arguments), fmt::arg("results", all.size() - arguments),
                     fmt::arg("parameters", parameters), fmt::arg("body", ops::gemm::custom_body(code.text)),
                     fmt::arg("actuals", actuals), fmt::arg("loads", loads), fmt::arg("stores", stores));
}

/// Each source is compiled once, and stays loaded.
CUlibrary library_of(const Gpu& gpu, const std::string& source) {
  static std::map<std::string, CUlibrary> libraries;
  CUlibrary& library = libraries[source];
  if (library != nullptr) return library;
  Runtime runtime(gpu.settings());
  const std::string architecture = Target::current(&runtime).architecture();
  const Program program{"jitgemm_bench", source, {}};
  const cuda::Compiled cubin =
      jit::Recipe(program, architecture, false)
          .compile(cuda::Nvrtc::open(gpu.settings(), architecture), cuda::Product::cubin);
  JITGEMM_CUDA(gpu.driver(), cuLibraryLoadData, &library, cubin.bytes.data(), nullptr, nullptr, 0, nullptr,
               nullptr, 0);
  return library;
}

void launch(const Gpu& gpu, CUkernel kernel, unsigned blocks, unsigned threads, void* params) {
  const CUlaunchConfig config{.gridDimX = blocks,
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = threads,
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = 0,
                              .hStream = gpu.stream(),
                              .attrs = nullptr,
                              .numAttrs = 0};
  JITGEMM_CUDA(gpu.driver(), cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel), &params,
               nullptr);
}

}  // namespace

Elementwise::Elementwise(const Gpu& gpu, const Product& product, const ElementCode& code)
    : gpu_(gpu),
      product_(product),
      operands_(operands_of(code)),
      results_(1 + code.outputs.size()),
      cases_(gpu) {
  CUlibrary library = library_of(gpu, source_of(product, code));
  JITGEMM_CUDA(gpu.driver(), cuLibraryGetKernel, &pass_, library, "jitgemm_bench_pass");
  JITGEMM_CUDA(gpu.driver(), cuLibraryGetKernel, &probe_, library, "jitgemm_bench_probe");
  cases_.reserve(kThreads * kMaxMatrices * sizeof(float));
}

bool Elementwise::can_pass_over(const Product& product, const ElementCode& code) {
  const auto moves_in_vectors = [&](std::size_t index) {
    const Operand& operand = product.operands[index];
    return type_of(operand.dtype) != nullptr &&
           (step_of(operand) == 0 || (step_of(operand) == 1 && pitch_of(operand) % kVector == 0));
  };
  return product.batch == 1 && product.n % kVector == 0 &&
         product.m * product.n / kVector <= std::numeric_limits<std::int32_t>::max() &&
         std::ranges::all_of(operands_of(code), moves_in_vectors);
}

void Elementwise::pass(void* products, const Pointers& pointers) const {
  const std::int64_t count = product_.is_dual() ? 2 : 1;
  const auto bytes = product_.n * static_cast<std::int64_t>(size_of(product_.operands[Product::kOut].dtype));
  PassParams params{static_cast<std::uint32_t>(product_.m * product_.n / kVector),
                    static_cast<std::uint32_t>(product_.n / kVector),
                    {}};
  std::size_t next = 0;
  for (std::int64_t half = 0; half < count; ++half)
    params.matrices.at(next++) = {static_cast<std::byte*>(products) + half * bytes, count * product_.n};
  for (const std::size_t index : operands_)
    params.matrices.at(next++) = {pointers[index], pitch_of(product_.operands[index])};
  launch(gpu_, pass_, ceil_div(params.vectors, kThreads), kThreads, &params);
}

std::vector<float> Elementwise::evaluate(Place place, const std::vector<std::vector<float>>& cases) const {
  std::vector<float> values;
  for (const std::vector<float>& arguments : cases)
    values.insert(values.end(), arguments.begin(), arguments.end());
  gpu_.upload(cases_.address(), std::as_bytes(std::span(values)));
  const CUdeviceptr results = cases_.address() + values.size() * sizeof(float);
  ProbeParams params{pointer_to(cases_.address()), pointer_to(results), static_cast<std::int32_t>(place.row),
                     static_cast<std::int32_t>(place.column), static_cast<std::int32_t>(place.matrix)};
  launch(gpu_, probe_, 1, static_cast<unsigned>(cases.size()), &params);
  gpu_.synchronize();
  values.resize(cases.size() * results_);
  JITGEMM_CUDA(gpu_.driver(), cuMemcpyDtoH, values.data(), results, values.size() * sizeof(float));
  return values;
}

}  // namespace jitgemm::bench
