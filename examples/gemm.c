// A linear layer in plain C, y = relu(x @ w^T + bias), checked against the CPU.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda.h>

#include <jitgemm/jitgemm.h>

enum { kTokens = 200, kOutputs = 512, kInputs = 256 };

static float x[kTokens][kInputs], w[kOutputs][kInputs], bias[kOutputs], y[kTokens][kOutputs];

static void require(int holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

// An application would link CUDA and use cudaMalloc. This opens the driver that the library uses, so that the
// example also runs under `jitgemm emulate`. A union turns dlsym's result into a function, as no cast may.
typedef void (*Function)(void);

static Function driver_function(const char* name) {
  enum { kCudaVersion = 12000 };
  const char* const chosen = getenv("JITGEMM_DRIVER");
  void* const driver = dlopen(chosen != NULL && *chosen != '\0' ? chosen : "libcuda.so.1", RTLD_NOW);
  require(driver != NULL, "no CUDA driver; run this under `jitgemm emulate --`");
  union {
    void* address;
    Function function;
    __typeof__(&cuGetProcAddress) find;
  } finder = {dlsym(driver, "cuGetProcAddress_v2")}, found = {NULL};
  if (finder.address != NULL)
    finder.find(name, &found.address, kCudaVersion, CU_GET_PROC_ADDRESS_DEFAULT, NULL);
  require(found.address != NULL, "the CUDA driver is too old");
  return found.function;
}

#define CALL_DRIVER(name, ...) \
  require(((__typeof__(&name))driver_function(#name))(__VA_ARGS__) == CUDA_SUCCESS, #name " failed")

static void use_first_gpu(void) {
  CUdevice device = 0;
  CUcontext context = NULL;
  CALL_DRIVER(cuInit, 0);
  CALL_DRIVER(cuDeviceGet, &device, 0);
  CALL_DRIVER(cuDevicePrimaryCtxRetain, &context, device);
  CALL_DRIVER(cuCtxSetCurrent, context);
}

/// A copy on the device, which lives until the program ends.
static void* upload(const void* values, size_t bytes) {
  CUdeviceptr memory = 0;
  CALL_DRIVER(cuMemAlloc, &memory, bytes);
  CALL_DRIVER(cuMemcpyHtoD, memory, values, bytes);
  return (void*)memory;
}

/// Small integers, whose sums are exact in any order.
static void fill(float* values, int count) {
  enum { kLargest = 3 };
  for (int index = 0; index < count; ++index) values[index] = (float)(rand() % (2 * kLargest + 1) - kLargest);
}

static int count_wrong_elements(void) {
  int wrong = 0;
  for (int row = 0; row < kTokens; ++row) {
    for (int column = 0; column < kOutputs; ++column) {
      float sum = bias[column];
      for (int k = 0; k < kInputs; ++k) sum += x[row][k] * w[column][k];
      wrong += y[row][column] != (sum > 0 ? sum : 0);
    }
  }
  return wrong;
}

int main(void) {
  use_first_gpu();
  for (int row = 0; row < kTokens; ++row) fill(x[row], kInputs);
  for (int row = 0; row < kOutputs; ++row) fill(w[row], kInputs);
  fill(bias, kOutputs);

  // Members that are left out have their defaults. The strides of b transpose w.
  const jitgemm_gemm_arguments layer = {
      .size = sizeof layer,
      .a = {.data = upload(x, sizeof x), .dtype = JITGEMM_F32, .shape = {2, {kTokens, kInputs}}},
      .b = {.data = upload(w, sizeof w),
            .dtype = JITGEMM_F32,
            .shape = {2, {kInputs, kOutputs}},
            .strides = {2, {1, kInputs}}},
      .out = {.data = upload(y, sizeof y), .dtype = JITGEMM_F32, .shape = {2, {kTokens, kOutputs}}},
      .epilogue = {
          .bias = {.data = upload(bias, sizeof bias), .dtype = JITGEMM_F32, .shape = {1, {kOutputs}}},
          .activation = JITGEMM_ACTIVATION_RELU}};

  // The first call writes and compiles a kernel for this problem, or finds it in the cache.
  const jitgemm_status status = jitgemm_gemm(&layer, NULL, NULL);
  require(status == JITGEMM_OK, jitgemm_last_error());

  CALL_DRIVER(cuMemcpyDtoH, y, (CUdeviceptr)layer.out.data, sizeof y);
  const int wrong = count_wrong_elements();
  printf("relu(x @ w^T + bias): %d of %d elements differ from the CPU's\n", wrong, kTokens * kOutputs);
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
