#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/environment.hpp"
#include "cuda/nvrtc.hpp"
#include "cuda/shared_library.hpp"

namespace jitgemm::cuda {
namespace {

namespace fs = std::filesystem;

struct Release {
  const char* file;
  const char* wheel_folder;
};

constexpr std::array kReleases{Release{"libnvrtc.so.13", "nvidia/cu13/lib"},
                               Release{"libnvrtc.so.12", "nvidia/cuda_nvrtc/lib"}};

/// The folders of Python packages, in which pip may have put NVIDIA's wheels.
std::vector<fs::path> package_folders() {
  std::vector<fs::path> folders;
  // The one that holds this library, if it came in a wheel itself.
  if (Dl_info self = {}; dladdr(&kReleases, &self) != 0) {
    for (fs::path folder = self.dli_fname; folder.has_relative_path(); folder = folder.parent_path()) {
      if (folder.filename() == "site-packages" || folder.filename() == "dist-packages")
        folders.push_back(folder);
    }
  }
  for (const std::string& folder : environment_list("PYTHONPATH")) folders.emplace_back(folder);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const fs::path prefix = environment(variable);
    if (prefix.empty()) continue;
    std::error_code error;
    for (fs::directory_iterator item(prefix / "lib", error), end; item != end; item.increment(error)) {
      if (item->path().filename().string().starts_with("python3"))
        folders.push_back(item->path() / "site-packages");
    }
  }
  return folders;
}

}  // namespace

std::vector<std::string> nvrtc_places() {
  std::vector<std::string> places;
  const auto add = [&](const fs::path& place) {
    if (!place.empty() && std::ranges::find(places, place.string()) == places.end()) places.push_back(place);
  };
  const auto add_folder = [&](const fs::path& root, const char* below) {
    if (root.empty()) return;
    for (const Release& release : kReleases) add(root / below / release.file);
  };

  for (const Release& release : kReleases) add(SharedLibrary::find_loaded(release.file));
  for (const fs::path& packages : package_folders()) {
    for (const Release& release : kReleases) add(packages / release.wheel_folder / release.file);
  }
  add_folder(environment("CONDA_PREFIX"), "lib");
  for (const Release& release : kReleases) add(release.file);
  add_folder(environment("CUDA_HOME"), "lib64");
  add_folder(environment("CUDA_PATH"), "lib64");
  add_folder("/usr/local/cuda", "lib64");
  add_folder(JITGEMM_NVRTC_HINT_DIR, "");
  return places;
}

}  // namespace jitgemm::cuda
