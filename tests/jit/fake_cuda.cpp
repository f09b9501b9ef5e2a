// A stand-in for both NVRTC and the driver, for the tests of how they are found. A copy of it reads what to
// pose as from the file "version" beside it. Its cubin is the list of options that it was given.
#include <dlfcn.h>

#include <fstream>
#include <string>

#include <cuda.h>
#include <nvrtc.h>

namespace {

struct Pose {
  int major = 0;
  int minor = 0;
  int devices = 0;
};

Pose pose() {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&pose), &self);
  const std::string path = self.dli_fname;
  Pose result;
  char dot = 0;
  std::ifstream(path.substr(0, path.rfind('/')) + "/version") >> result.major >> dot >> result.minor >>
      result.devices;
  return result;
}

std::string& options_of(nvrtcProgram program) { return *reinterpret_cast<std::string*>(program); }

template <class Result, class T>
Result give(T* out, T value) {
  *out = value;
  return Result{};
}

CUresult unimplemented() { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cannot_describe(CUresult /*result*/, const char** /*text*/) { return unimplemented(); }
CUresult initialise(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult count_devices(int* count) { return give<CUresult>(count, pose().devices); }
CUresult get_version(int* version) {
  return give<CUresult>(version, pose().major * 1000 + pose().minor * 10);
}

}  // namespace

extern "C" {

CUresult cuGetProcAddress_v2(const char* symbol, void** address, int, cuuint64_t,
                             CUdriverProcAddressQueryResult*) {
  const std::string name = symbol;
  if (name == "cuInit") return give<CUresult>(address, reinterpret_cast<void*>(&initialise));
  if (name == "cuDeviceGetCount") return give<CUresult>(address, reinterpret_cast<void*>(&count_devices));
  if (name == "cuDriverGetVersion") return give<CUresult>(address, reinterpret_cast<void*>(&get_version));
  if (name.starts_with("cuGetError"))
    return give<CUresult>(address, reinterpret_cast<void*>(&cannot_describe));
  return give<CUresult>(address, reinterpret_cast<void*>(&unimplemented));
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = pose().major;
  return give<nvrtcResult>(minor, pose().minor);
}

const char* nvrtcGetErrorString(nvrtcResult) { return "fake error"; }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return give<nvrtcResult>(count, 2); }

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  architectures[0] = pose().major == 12 ? 70 : 75;
  return give<nvrtcResult>(architectures + 1, 90);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char*, const char*, int, const char* const*,
                               const char* const*) {
  return give<nvrtcResult>(program, reinterpret_cast<nvrtcProgram>(new std::string));
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &options_of(*program);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  for (int i = 0; i < count; ++i) options_of(program) += std::string(options[i]) + " ";
  // Like the real ones, versions 12 open their builtins by file name alone. The others need none.
  const std::string builtins = "libnvrtc-builtins.so.12." + std::to_string(pose().minor);
  const bool complete = pose().major != 12 || dlopen(builtins.c_str(), RTLD_NOW) != nullptr;
  return complete ? NVRTC_SUCCESS : NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return give<nvrtcResult>(size, options_of(program).size());
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  options_of(program).copy(cubin, std::string::npos);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t* size) { return give<nvrtcResult>(size, size_t{1}); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return give<nvrtcResult>(log, '\0'); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t*) { return NVRTC_ERROR_INVALID_PROGRAM; }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { return NVRTC_ERROR_INVALID_PROGRAM; }

}  // extern "C"
