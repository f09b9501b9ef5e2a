// The C API of libjitgemm, and its stable binary interface. It is C99, and needs no CUDA header.
// docs/c.md has its rules. A member without a comment means what its namesake in the C++ headers does.
//
// - A member that is zero or null has its default, so start from `{.size = sizeof(type)}`.
// - A struct that starts with `size` may grow at its end. Every other struct is fixed for good.
// - Integers are 64 bits wide so that no struct has padding, whose bytes could pass for a newer member.
// - Nothing that an argument points to on the host is used after the call, except a runtime's log callback.
#ifndef JITGEMM_JITGEMM_H
#define JITGEMM_JITGEMM_H

#include <stddef.h>
#include <stdint.h>

#ifndef JITGEMM_API
#define JITGEMM_API __attribute__((visibility("default")))
#endif

struct CUstream_st;  // What both CUstream and cudaStream_t point to.

#ifdef __cplusplus
extern "C" {
#endif

// Status

/// Later releases may add failures.
typedef enum jitgemm_status {
  JITGEMM_OK = 0,
  JITGEMM_INVALID_ARGUMENT = 1,
  JITGEMM_UNSUPPORTED = 2,
  JITGEMM_UNAVAILABLE = 3,
  JITGEMM_COMPILE_FAILED = 4,
  JITGEMM_CACHE_MISS = 5,
  JITGEMM_DRIVER_FAILED = 6,
  JITGEMM_IO_FAILED = 7,
  JITGEMM_OUT_OF_HOST_MEMORY = 8,
  JITGEMM_UNEXPECTED = 9  ///< Any other C++ exception, such as one from a callback.
} jitgemm_status;

/// Why this thread's last failed call failed, or "" if none has. The text lasts until the next one fails.
JITGEMM_API const char* jitgemm_last_error(void);

/// "major.minor.patch", of the library that is loaded.
JITGEMM_API const char* jitgemm_version(void);

// Values

/// Anything but 0 is true.
typedef int64_t jitgemm_bool;

typedef int64_t jitgemm_dtype;
enum {
  JITGEMM_BF16 = 0,
  JITGEMM_F16 = 1,
  JITGEMM_F32 = 2,
  JITGEMM_I8 = 3,
  JITGEMM_I32 = 4,
  JITGEMM_E4M3 = 5,
  JITGEMM_E5M2 = 6,
  JITGEMM_E8M0 = 7
};

enum { JITGEMM_MAX_AXES = 6 };

/// A shape or its strides, outermost axis first: `{2, {m, k}}`.
typedef struct jitgemm_dims {
  size_t count;
  int64_t values[JITGEMM_MAX_AXES];
} jitgemm_dims;

/// A borrowed view of device memory, for inputs and outputs alike. No data and no axes means "not given".
typedef struct jitgemm_tensor {
  void* data;
  jitgemm_dtype dtype;
  jitgemm_dims shape;
  jitgemm_dims strides;  ///< In elements. None means packed row-major.
} jitgemm_tensor;

/// A factor that the call reads from the host, or the kernel from the device. Neither means the default.
typedef struct jitgemm_scalar {
  const float* host;
  const float* device;
} jitgemm_scalar;

typedef struct jitgemm_scale {
  jitgemm_tensor values;
  jitgemm_dims block;
} jitgemm_scale;

typedef struct jitgemm_output_scale {
  jitgemm_tensor values;
  jitgemm_dims block;
  jitgemm_bool power_of_two;
  const float* floor;  ///< Null is 1e-4.
} jitgemm_output_scale;

// Runtimes

typedef int64_t jitgemm_log_level;
enum {
  JITGEMM_LOG_DEFAULT = 0,
  JITGEMM_LOG_OFF = 1,
  JITGEMM_LOG_WARNING = 2,
  JITGEMM_LOG_INFO = 3,
  JITGEMM_LOG_DEBUG = 4
};

/// A member that is zero or null keeps the value of its environment variable, JITGEMM_<MEMBER>.
typedef struct jitgemm_settings {
  size_t size;
  jitgemm_bool ignore_environment;  ///< Such members get the library's defaults instead.
  const char* cache_dir;
  const char* const* cache_path;
  size_t cache_path_count;
  const uint64_t* cache_max_size;  ///< In bytes, where 0 means no limit.
  jitgemm_bool cache_only;
  const char* record;
  jitgemm_log_level log;
  jitgemm_bool lineinfo;
  const char* nvrtc;
  const char* driver;
  /// Receives log messages in place of stderr, on any thread, while the runtime or one of its plans lives.
  void (*log_callback)(void* context, jitgemm_log_level level, const char* message);
  void* log_context;
} jitgemm_settings;

/// Wherever a runtime is asked for, null is the global one, which is made from the environment.
typedef struct jitgemm_runtime jitgemm_runtime;

/// `settings` may be null.
JITGEMM_API jitgemm_status jitgemm_runtime_create(const jitgemm_settings* settings,
                                                  jitgemm_runtime** runtime);
/// Does nothing with null.
JITGEMM_API void jitgemm_runtime_destroy(jitgemm_runtime* runtime);

// What every operation takes. Null stands for all the defaults.

typedef struct jitgemm_launch {
  size_t size;
  struct CUstream_st* stream;
  void* workspace;
  size_t workspace_bytes;
  /// In place of those two: a call that needs a workspace asks this for device memory, once, before it queues
  /// anything. The memory must last until the call's kernels have run. Returning null fails the call.
  void* (*allocate)(void* context, size_t bytes);
  void* allocate_context;
} jitgemm_launch;

typedef int64_t jitgemm_math;
enum { JITGEMM_MATH_EXACT = 0, JITGEMM_MATH_TF32 = 1, JITGEMM_MATH_TF32X3 = 2 };

typedef int64_t jitgemm_engine;
enum {
  JITGEMM_ENGINE_AUTOMATIC = 0,
  JITGEMM_ENGINE_WGMMA = 1,
  JITGEMM_ENGINE_MMA = 2,
  JITGEMM_ENGINE_SIMT = 3
};

typedef struct jitgemm_options {
  size_t size;
  jitgemm_runtime* runtime;
  int64_t max_sms;
  jitgemm_bool batch_invariant;
  const char* specialize;  ///< Any of the letters "mnk". "" is no size, and null the default.
  jitgemm_math math;
  jitgemm_bool constant_weights;
  jitgemm_bool no_dependent_launch;
  const char* config;
  jitgemm_engine engine;
  jitgemm_bool fast_accumulation;
} jitgemm_options;

// Products

typedef int64_t jitgemm_activation;
enum {
  JITGEMM_ACTIVATION_DEFAULT = 0,  ///< None, but SiLU in a dual product.
  JITGEMM_ACTIVATION_NONE = 1,
  JITGEMM_ACTIVATION_RELU = 2,
  JITGEMM_ACTIVATION_RELU6 = 3,
  JITGEMM_ACTIVATION_GELU = 4,
  JITGEMM_ACTIVATION_GELU_TANH = 5,
  JITGEMM_ACTIVATION_SILU = 6
};

typedef struct jitgemm_named_tensor {
  const char* name;
  jitgemm_tensor value;
} jitgemm_named_tensor;

typedef struct jitgemm_named_scalar {
  const char* name;
  jitgemm_scalar value;  ///< The default is 0.
} jitgemm_named_scalar;

typedef struct jitgemm_custom_epilogue {
  const char* code;
  const jitgemm_named_tensor* inputs;
  size_t input_count;
  const jitgemm_named_scalar* scalars;
  size_t scalar_count;
  const jitgemm_named_tensor* outputs;
  size_t output_count;
} jitgemm_custom_epilogue;

typedef struct jitgemm_epilogue {
  jitgemm_scalar alpha;  ///< The default is 1.
  jitgemm_scalar beta;   ///< The default is 1 if `c` is given.
  jitgemm_tensor c;
  jitgemm_tensor bias;
  jitgemm_activation activation;
  jitgemm_custom_epilogue custom;
} jitgemm_epilogue;

/// out = activation(alpha * a @ b + beta * c + bias).
typedef struct jitgemm_gemm_arguments {
  size_t size;
  jitgemm_tensor a;
  jitgemm_tensor b;
  jitgemm_tensor out;
  jitgemm_epilogue epilogue;
  jitgemm_scale a_scale;
  jitgemm_scale b_scale;
  jitgemm_output_scale out_scale;
} jitgemm_gemm_arguments;

typedef int64_t jitgemm_grouping;
enum {
  JITGEMM_GROUPING_IDS = 0,
  JITGEMM_GROUPING_OFFSETS = 1,
  JITGEMM_GROUPING_COUNTS = 2,
  JITGEMM_GROUPING_DEPTH = 3
};

/// One product for each group.
typedef struct jitgemm_grouped_gemm_arguments {
  size_t size;
  jitgemm_tensor a;
  jitgemm_tensor b;
  jitgemm_tensor out;
  jitgemm_grouping grouping;
  jitgemm_tensor groups;
  jitgemm_epilogue epilogue;
  jitgemm_scale a_scale;
  jitgemm_scale b_scale;
  jitgemm_output_scale out_scale;
  int64_t alignment;
  int64_t expected_rows;
} jitgemm_grouped_gemm_arguments;

/// One of a dual product's two. Its members are as in jitgemm_gemm_arguments and jitgemm_epilogue.
typedef struct jitgemm_branch {
  jitgemm_tensor b;
  jitgemm_scale b_scale;
  jitgemm_scalar alpha;
  jitgemm_scalar beta;
  jitgemm_tensor c;
  jitgemm_tensor bias;
  jitgemm_tensor out;
} jitgemm_branch;

typedef struct jitgemm_clamp {
  const float* limit;  ///< Null is 7.
  const float* alpha;  ///< Null is 1.702.
  const float* beta;   ///< Null is 1.
} jitgemm_clamp;

/// out = activation(gate) * up.
typedef struct jitgemm_dual_gemm_arguments {
  size_t size;
  jitgemm_tensor a;
  jitgemm_branch gate;
  jitgemm_branch up;
  jitgemm_tensor out;
  jitgemm_activation activation;
  const jitgemm_clamp* clamp;  ///< Null is none.
  jitgemm_bool round_products;
  jitgemm_scale a_scale;
  jitgemm_output_scale out_scale;
  jitgemm_custom_epilogue custom;
} jitgemm_dual_gemm_arguments;

typedef int64_t jitgemm_pairing;
enum { JITGEMM_PAIRING_STACKED = 0, JITGEMM_PAIRING_INTERLEAVED = 1 };

/// Cuts a product with 2N columns into views for its two halves. `both` may be one of them.
JITGEMM_API jitgemm_status jitgemm_split(const jitgemm_branch* both, jitgemm_pairing pairing,
                                         jitgemm_branch* gate, jitgemm_branch* up);

// Quantisation

/// out = in * (1 / scale), with scales that the operation chooses and writes.
typedef struct jitgemm_quantize_arguments {
  size_t size;
  jitgemm_tensor in;
  jitgemm_tensor out;
  jitgemm_output_scale scale;
} jitgemm_quantize_arguments;

// Mixture of experts

typedef int64_t jitgemm_weight_order;
enum {
  JITGEMM_ORDER_DEFAULT = 0,  ///< Plain, but permuted by 16 in jitgemm_permute_weights().
  JITGEMM_ORDER_PLAIN = 1,
  JITGEMM_ORDER_PERMUTED_16 = 2,
  JITGEMM_ORDER_PERMUTED_32 = 3
};

typedef struct jitgemm_expert_weights {
  jitgemm_tensor values;
  jitgemm_scale scale;
  jitgemm_tensor bias;
  jitgemm_tensor smooth;
  jitgemm_weight_order order;
} jitgemm_expert_weights;

typedef int64_t jitgemm_gating;
enum { JITGEMM_GATING_STACKED = 0, JITGEMM_GATING_INTERLEAVED = 1, JITGEMM_GATING_GATE_ONLY = 2 };

typedef int64_t jitgemm_moe_activation;
enum {
  JITGEMM_MOE_SILU = 0,
  JITGEMM_MOE_GELU = 1,
  JITGEMM_MOE_GELU_TANH = 2,
  JITGEMM_MOE_RELU2 = 3,
  JITGEMM_MOE_CLAMPED_SWIGLU = 4,
  JITGEMM_MOE_STEP_SWIGLU = 5
};

typedef int64_t jitgemm_combine;
enum { JITGEMM_COMBINE_ORDERED = 0, JITGEMM_COMBINE_ATOMIC = 1, JITGEMM_COMBINE_ATOMIC_F32 = 2 };

/// The bits of each mask in a sequence.
enum {
  JITGEMM_SHARED_LOAD_A = 1,
  JITGEMM_SHARED_LOAD_B = 2,
  JITGEMM_GLOBAL_LOAD_A = 4,
  JITGEMM_GLOBAL_LOAD_B = 8,
  JITGEMM_SHARED_STORE_A = 16,
  JITGEMM_SHARED_STORE_B = 32,
  JITGEMM_GLOBAL_STORE_OUT = 64
};

/// out[t] = the sum over j of weights[t, j] * w2[e] @ activation(w1[e] @ x[t]), where e is ids[t, j].
typedef struct jitgemm_fused_moe_arguments {
  size_t size;
  jitgemm_tensor x;
  jitgemm_scale x_scale;
  jitgemm_expert_weights w1;
  jitgemm_expert_weights w2;
  jitgemm_tensor ids;
  jitgemm_tensor weights;
  jitgemm_tensor out;
  jitgemm_gating gating;
  jitgemm_moe_activation activation;
  const jitgemm_clamp* clamp;
  jitgemm_tensor expert_map;
  jitgemm_bool weight_on_input;
  jitgemm_combine combine;
  const jitgemm_bool* interleave;  ///< Null leaves it to the planner.
  const uint8_t* sequence;
  size_t sequence_count;
} jitgemm_fused_moe_arguments;

typedef int64_t jitgemm_scoring;
enum { JITGEMM_SCORING_SOFTMAX = 0, JITGEMM_SCORING_SIGMOID = 1 };

/// Chooses each token's experts, and weights them.
typedef struct jitgemm_route_arguments {
  size_t size;
  jitgemm_tensor logits;
  jitgemm_tensor ids;
  jitgemm_tensor weights;
  jitgemm_scoring scoring;
  jitgemm_tensor bias;
  int64_t groups;       ///< 0 is 1.
  int64_t kept_groups;  ///< 0 is 1.
  jitgemm_bool renormalize;
  const float* factor;  ///< Null is 1.
} jitgemm_route_arguments;

/// Packs plain expert weights into a permuted order, or unpacks them.
typedef struct jitgemm_permute_weights_arguments {
  size_t size;
  jitgemm_tensor in;
  jitgemm_tensor out;
  jitgemm_weight_order order;
  jitgemm_bool inverse;
} jitgemm_permute_weights_arguments;

// Latent attention

/// out = softmax(scale * q . keys) @ values, over a paged cache.
typedef struct jitgemm_mla_decode_arguments {
  size_t size;
  jitgemm_tensor q;
  jitgemm_tensor cache;
  jitgemm_tensor page_table;
  jitgemm_tensor lengths;
  jitgemm_tensor out;
  jitgemm_tensor lse;
  const float* scale;  ///< Null is 1 / sqrt(latent + rope).
  jitgemm_bool not_causal;
  jitgemm_tensor indices;
  jitgemm_tensor index_counts;
  jitgemm_tensor sinks;
  jitgemm_scalar q_scale;      ///< The default is 1.
  jitgemm_scalar cache_scale;  ///< The default is 1.
  int64_t splits;
} jitgemm_mla_decode_arguments;

/// Writes tokens' keys into the cache.
typedef struct jitgemm_mla_append_arguments {
  size_t size;
  jitgemm_tensor latent;
  jitgemm_tensor rope;
  jitgemm_tensor slots;
  jitgemm_tensor cache;
  jitgemm_scalar cache_scale;  ///< The default is 1.
} jitgemm_mla_append_arguments;

// The operations. Each queues its work on the launch's stream, or nothing if its arguments break a rule.

JITGEMM_API jitgemm_status jitgemm_gemm(const jitgemm_gemm_arguments* arguments, const jitgemm_launch* launch,
                                        const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_grouped_gemm(const jitgemm_grouped_gemm_arguments* arguments,
                                                const jitgemm_launch* launch, const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_dual_gemm(const jitgemm_dual_gemm_arguments* arguments,
                                             const jitgemm_launch* launch, const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_quantize(const jitgemm_quantize_arguments* arguments,
                                            const jitgemm_launch* launch, const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_fused_moe(const jitgemm_fused_moe_arguments* arguments,
                                             const jitgemm_launch* launch, const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_route(const jitgemm_route_arguments* arguments,
                                         const jitgemm_launch* launch, const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_permute_weights(const jitgemm_permute_weights_arguments* arguments,
                                                   const jitgemm_launch* launch,
                                                   const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_mla_decode(const jitgemm_mla_decode_arguments* arguments,
                                              const jitgemm_launch* launch, const jitgemm_options* options);
JITGEMM_API jitgemm_status jitgemm_mla_append(const jitgemm_mla_append_arguments* arguments,
                                              const jitgemm_launch* launch, const jitgemm_options* options);

// The problem that each call poses, as JSON to be given to jitgemm_free(). These need no GPU.

JITGEMM_API jitgemm_status jitgemm_gemm_problem(const jitgemm_gemm_arguments* arguments,
                                                const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_grouped_gemm_problem(const jitgemm_grouped_gemm_arguments* arguments,
                                                        const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_dual_gemm_problem(const jitgemm_dual_gemm_arguments* arguments,
                                                     const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_quantize_problem(const jitgemm_quantize_arguments* arguments,
                                                    const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_fused_moe_problem(const jitgemm_fused_moe_arguments* arguments,
                                                     const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_route_problem(const jitgemm_route_arguments* arguments,
                                                 const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_permute_weights_problem(const jitgemm_permute_weights_arguments* arguments,
                                                           const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_mla_decode_problem(const jitgemm_mla_decode_arguments* arguments,
                                                      const jitgemm_options* options, char** json);
JITGEMM_API jitgemm_status jitgemm_mla_append_problem(const jitgemm_mla_append_arguments* arguments,
                                                      const jitgemm_options* options, char** json);

/// Does nothing with null.
JITGEMM_API void jitgemm_free(char* json);

// Plans

/// The kernels that solve a problem on a target. Threads may share one, and it may outlive its runtime.
typedef struct jitgemm_plan jitgemm_plan;

/// The caller sets `size`. The strings and arrays last as long as the plan.
typedef struct jitgemm_plan_details {
  size_t size;
  const char* config;
  const char* description;
  size_t workspace_bytes;
  size_t kernel_count;
  const char* const* kernel_names;
  const char* const* kernel_sources;
} jitgemm_plan_details;

/// `problem` is one JSON object. `target` is such as "h100" or "sm_90a:132", or null for the current device.
JITGEMM_API jitgemm_status jitgemm_plan_create(const char* problem, const char* target,
                                               jitgemm_runtime* runtime, jitgemm_plan** plan);
/// Does nothing with null.
JITGEMM_API void jitgemm_plan_destroy(jitgemm_plan* plan);
JITGEMM_API jitgemm_status jitgemm_plan_describe(const jitgemm_plan* plan, jitgemm_plan_details* details);
/// Makes sure that every kernel is in the cache. Needs no GPU.
JITGEMM_API jitgemm_status jitgemm_plan_compile(const jitgemm_plan* plan);
/// Compiles, then loads the kernels into the current context.
JITGEMM_API jitgemm_status jitgemm_plan_load(const jitgemm_plan* plan);

// Prewarming

typedef struct jitgemm_prewarm_arguments {
  size_t size;
  const char* const* problems;  ///< Each is one JSON object, whose sizes may be lists and ranges.
  size_t problem_count;
  const char* file;    ///< The path of a problem file, whose entries are added to those.
  const char* target;  ///< Null is the current device.
  jitgemm_runtime* runtime;
  int64_t jobs;
  jitgemm_bool load;
  jitgemm_bool check_only;
  /// Called on the caller's thread after each kernel.
  void (*progress)(void* context, size_t done, size_t total, const char* kernel);
  /// Called at the end for each that failed, and then for each that is missing.
  void (*not_ready)(void* context, const char* kernel, const char* problems, const char* message);
  void* context;
} jitgemm_prewarm_arguments;

/// The caller sets `size`.
typedef struct jitgemm_prewarm_report {
  size_t size;
  uint64_t problems;
  size_t kernels;
  size_t compiled;
  size_t cached;
  size_t failed;
  size_t missing;
  size_t workspace_bytes;
  int64_t driver_version;
} jitgemm_prewarm_report;

/// A kernel that fails or is missing does not fail the call: the report counts it.
JITGEMM_API jitgemm_status jitgemm_prewarm(const jitgemm_prewarm_arguments* arguments,
                                           jitgemm_prewarm_report* report);

#ifdef __cplusplus
}
#endif

#endif
