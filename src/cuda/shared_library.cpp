#include "cuda/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace jitgemm::cuda {
namespace {

std::filesystem::path path_of(void* handle) {
  link_map* map = nullptr;
  return handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name
                                                                                             : "";
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  error_ = dlerror();
  // Callers print the name themselves.
  if (const std::string prefix = name + ": "; error_.starts_with(prefix)) error_.erase(0, prefix.size());
}

std::filesystem::path SharedLibrary::find_loaded(const std::string& name) {
  return path_of(dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD));
}

std::filesystem::path SharedLibrary::path() const { return path_of(handle_); }

void* SharedLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

}  // namespace jitgemm::cuda
