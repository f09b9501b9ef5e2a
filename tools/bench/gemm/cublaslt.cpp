#include "bench/gemm/cublaslt.hpp"

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include <cublasLt.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "bench/gemm/blas_form.hpp"
#include "cuda/shared_library.hpp"

#define JITGEMM_CUBLASLT_FUNCTIONS(X)     \
  X(cublasLtCreate)                       \
  X(cublasLtDestroy)                      \
  X(cublasLtGetStatusName)                \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutDestroy)          \
  X(cublasLtMatrixLayoutSetAttribute)     \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmul)

#define JITGEMM_CUBLASLT(library, name, ...) (library).check((library).name(__VA_ARGS__), #name)

namespace jitgemm::bench {
namespace {

constexpr int kSuggestions = 8;

template <class Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

cuda::SharedLibrary open_cublaslt() {
  namespace fs = std::filesystem;
  const std::string file = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  std::vector<fs::path> places = {file};
  if (const fs::path home = environment("CUDA_HOME"); !home.empty()) places.push_back(home / "lib64" / file);
  places.push_back(fs::path("/usr/local/cuda/lib64") / file);
  std::string reasons;
  for (const fs::path& place : places) {
    cuda::SharedLibrary library(place);
    if (library) return library;
    reasons += "\n  " + library.error();
  }
  fail(ErrorCode::unavailable, "cuBLASLt was not found; put its folder in LD_LIBRARY_PATH. Tried:{}",
       reasons);
}

cudaDataType type_of(DType dtype) {
  switch (dtype) {
    case DType::bf16: return CUDA_R_16BF;
    case DType::f16: return CUDA_R_16F;
    case DType::i8: return CUDA_R_8I;
    case DType::i32: return CUDA_R_32I;
    case DType::e4m3: return CUDA_R_8F_E4M3;
    case DType::e5m2: return CUDA_R_8F_E5M2;
    case DType::e8m0:
    case DType::f32: break;
  }
  return CUDA_R_32F;
}

/// cuBLASLt's GELU is the tanh form.
std::optional<std::uint32_t> epilogue_of(Activation activation, bool bias) {
  if (activation == Activation::none) return bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
  if (activation == Activation::relu) return bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  if (activation == Activation::gelu_tanh) return bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  return std::nullopt;
}

#if CUBLAS_VERSION >= 120900
constexpr bool kHasScaleModes = true;
constexpr std::array kScaleModeAttributes = {CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                                             CUBLASLT_MATMUL_DESC_B_SCALE_MODE};

std::int32_t mode_of(BlasScale::Cover cover) {
  if (cover == BlasScale::Cover::line) return CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
  return cover == BlasScale::Cover::segment ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F
                                            : CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
}
#else
constexpr bool kHasScaleModes = false;
constexpr std::array<cublasLtMatmulDescAttributes_t, 2> kScaleModeAttributes{};

std::int32_t mode_of(BlasScale::Cover /*cover*/) { return 0; }
#endif

/// The largest power of two, up to 256, that the address of every column is a multiple of.
std::uint32_t alignment_of(const BlasMatrix& matrix, const Product& product, const Pointers& pointers) {
  const std::uint64_t size = size_of(product.operands[matrix.operand].dtype);
  const std::uint64_t bits = 256U | reinterpret_cast<std::uintptr_t>(pointers[matrix.operand]) |
                             static_cast<std::uint64_t>(matrix.leading) * size |
                             static_cast<std::uint64_t>(matrix.batch_stride) * size;
  return static_cast<std::uint32_t>(bits & -bits);
}

}  // namespace

struct CublasLt::Library {
  explicit Library(const Gpu& gpu) : stream(gpu.stream()), workspace(gpu) {
    const cuda::SharedLibrary library = open_cublaslt();
#define JITGEMM_BIND(name)                           \
  name = library.function<decltype(&::name)>(#name); \
  if ((name) == nullptr) fail(ErrorCode::unavailable, "{} has no {}", library.path().string(), #name);
    JITGEMM_CUBLASLT_FUNCTIONS(JITGEMM_BIND)
#undef JITGEMM_BIND
    cublasLtHandle_t created = nullptr;
    JITGEMM_CUBLASLT(*this, cublasLtCreate, &created);
    handle = {created, cublasLtDestroy};
    workspace.reserve(kWorkspaceBytes);
  }

  void check(cublasStatus_t status, const char* call) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      fail(ErrorCode::driver_failed, "{} gave {}", call, cublasLtGetStatusName(status));
  }

  // An attribute's value must have exactly the type that cublasLt.h names for it.
  template <class Value>
  void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, Value value) const {
    JITGEMM_CUBLASLT(*this, cublasLtMatrixLayoutSetAttribute, layout, attribute, &value, sizeof(value));
  }
  template <class Value>
  void set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute, Value value) const {
    JITGEMM_CUBLASLT(*this, cublasLtMatmulDescSetAttribute, operation, attribute, &value, sizeof(value));
  }
  template <class Value>
  void set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute,
           Value value) const {
    JITGEMM_CUBLASLT(*this, cublasLtMatmulPreferenceSetAttribute, preference, attribute, &value,
                     sizeof(value));
  }

#define JITGEMM_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  JITGEMM_CUBLASLT_FUNCTIONS(JITGEMM_DECLARE)
#undef JITGEMM_DECLARE
  Shared<cublasLtHandle_t> handle;
  CUstream stream;
  Buffer workspace;
};

namespace {

/// One product's descriptors.
class Matmul {
 public:
  Matmul(std::shared_ptr<const CublasLt::Library> library, const Product& product, const BlasForm& form,
         std::uint32_t epilogue)
      : library_(std::move(library)),
        form_(form),
        c_or_d_(form.c.value_or(form.d)),
        integer_(product.operands[Product::kOut].dtype == DType::i32),
        a_(describe(product, form.a)),
        b_(describe(product, form.b)),
        c_(describe(product, c_or_d_)),
        d_(describe(product, form.d)) {
    cublasComputeType_t compute = integer_ ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
    if (product.math == Math::tf32) compute = CUBLAS_COMPUTE_32F_FAST_TF32;
    cublasLtMatmulDesc_t operation = nullptr;
    JITGEMM_CUBLASLT(*library_, cublasLtMatmulDescCreate, &operation, compute,
                     integer_ ? CUDA_R_32I : CUDA_R_32F);
    operation_ = {operation, library_->cublasLtMatmulDescDestroy};
    library_->set<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                form.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    library_->set<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB,
                                form.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    library_->set<std::uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (form.bias) {
      library_->set<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
                                  type_of(product.operands[*form.bias].dtype));
    }
    if (form.scales) {
      for (const std::size_t side : {0, 1})
        library_->set<std::int32_t>(operation, kScaleModeAttributes[side],
                                    mode_of((*form.scales)[side].cover));
    }
    if (product.fast_accumulation) library_->set<std::int8_t>(operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1);
  }

  [[nodiscard]] std::vector<cublasLtMatmulAlgo_t> algorithms(const Product& product,
                                                             const Pointers& sample) const {
    cublasLtMatmulPreference_t preference = nullptr;
    JITGEMM_CUBLASLT(*library_, cublasLtMatmulPreferenceCreate, &preference);
    const Shared<cublasLtMatmulPreference_t> owner(preference, library_->cublasLtMatmulPreferenceDestroy);
    library_->set<std::uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                 CublasLt::kWorkspaceBytes);
    for (const auto& [attribute, matrix] : {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, form_.a},
                                            {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, form_.b},
                                            {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c_or_d_},
                                            {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, form_.d}}) {
      library_->set<std::uint32_t>(preference, attribute, alignment_of(matrix, product, sample));
    }
    point_at_vectors(sample);

    std::array<cublasLtMatmulHeuristicResult_t, kSuggestions> results{};
    int count = 0;
    const cublasStatus_t status = library_->cublasLtMatmulAlgoGetHeuristic(
        library_->handle.get(), operation_.get(), a_.get(), b_.get(), c_.get(), d_.get(), preference,
        kSuggestions, results.data(), &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
    library_->check(status, "cublasLtMatmulAlgoGetHeuristic");
    std::vector<cublasLtMatmulAlgo_t> found;
    for (const auto& result : std::span(results).first(count)) {
      if (result.state == CUBLAS_STATUS_SUCCESS) found.push_back(result.algo);
    }
    return found;
  }

  void run(const cublasLtMatmulAlgo_t& algorithm, const Pointers& pointers) const {
    static constexpr float kOne = 1;
    static constexpr std::int32_t kIntegerOne = 1;
    static constexpr std::int32_t kZero = 0;  // In both types.
    const void* one = integer_ ? static_cast<const void*>(&kIntegerOne) : &kOne;
    point_at_vectors(pointers);
    JITGEMM_CUBLASLT(*library_, cublasLtMatmul, library_->handle.get(), operation_.get(), one,
                     pointers[form_.a.operand], a_.get(), pointers[form_.b.operand], b_.get(),
                     form_.c ? one : &kZero, pointers[c_or_d_.operand], c_.get(), pointers[form_.d.operand],
                     d_.get(), &algorithm, pointer_to(library_->workspace.address()),
                     library_->workspace.bytes(), library_->stream);
  }

 private:
  [[nodiscard]] Shared<cublasLtMatrixLayout_t> describe(const Product& product,
                                                        const BlasMatrix& matrix) const {
    cublasLtMatrixLayout_t layout = nullptr;
    JITGEMM_CUBLASLT(*library_, cublasLtMatrixLayoutCreate, &layout,
                     type_of(product.operands[matrix.operand].dtype), matrix.rows, matrix.columns,
                     matrix.leading);
    Shared<cublasLtMatrixLayout_t> owner(layout, library_->cublasLtMatrixLayoutDestroy);
    if (product.batch > 1) {
      library_->set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(product.batch));
      library_->set<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
    }
    return owner;
  }

  /// The bias and the scales are attributes of the operation, and not arguments of the call.
  void point_at_vectors(const Pointers& pointers) const {
    if (form_.bias) library_->set(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, pointers[*form_.bias]);
    if (form_.scales) {
      const auto& [a, b] = *form_.scales;
      library_->set(operation_.get(), CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, pointers[a.operand]);
      library_->set(operation_.get(), CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, pointers[b.operand]);
    }
  }

  std::shared_ptr<const CublasLt::Library> library_;
  BlasForm form_;
  BlasMatrix c_or_d_;  ///< cuBLASLt wants a C even where beta is 0.
  bool integer_;
  Shared<cublasLtMatrixLayout_t> a_, b_, c_, d_;
  Shared<cublasLtMatmulDesc_t> operation_;
};

}  // namespace

CublasLt::CublasLt(const Gpu& gpu) : library_(std::make_shared<Library>(gpu)) {}

std::vector<Call> CublasLt::suggestions(const Product& product, const Pointers& sample) const {
  const std::optional<BlasForm> form = blas_form(product);
  if (!form || (form->scales && !kHasScaleModes)) return {};
  const std::optional<std::uint32_t> epilogue = epilogue_of(product.activation, form->bias.has_value());
  if (!epilogue) return {};
  const auto matmul = std::make_shared<const Matmul>(library_, product, *form, *epilogue);
  std::vector<Call> calls;
  for (const cublasLtMatmulAlgo_t& algorithm : matmul->algorithms(product, sample)) {
    calls.emplace_back([matmul, algorithm](const Pointers& pointers) { matmul->run(algorithm, pointers); });
  }
  return calls;
}

}  // namespace jitgemm::bench
