#include "base/cache_directory.hpp"

#include <string_view>
#include <system_error>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace jitgemm {

namespace fs = std::filesystem;

fs::path cache_directory(const Settings& settings) {
  std::error_code ignored;
  if (!settings.cache_dir.empty()) return fs::absolute(settings.cache_dir, ignored);
  // The XDG specification says to ignore a relative path.
  if (const fs::path base = environment("XDG_CACHE_HOME"); base.is_absolute()) return base / "jitgemm";
  if (const fs::path home = environment("HOME"); home.is_absolute()) return home / ".cache" / "jitgemm";
  return {};
}

void create_cache_directory(const fs::path& directory, bool named) {
  if (directory.empty())
    fail(ErrorCode::io_failed, "there is no cache folder, as HOME and XDG_CACHE_HOME are unset");
  make_directories(directory, named ? fs::perms::all : fs::perms::owner_all);

  // The tag makes backup tools skip the whole folder, so one that already holds other files must not get it.
  constexpr std::string_view kTag =
      "Signature: 8a477f597d28d172789f06886806bc55\n"
      "# This folder is libjitgemm's cache. See https://bford.info/cachedir/\n";
  if (list_directory(directory).empty()) write_file_atomically(directory / "CACHEDIR.TAG", kTag);
}

}  // namespace jitgemm
