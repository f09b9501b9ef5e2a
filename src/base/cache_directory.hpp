#pragma once

#include <filesystem>

#include <jitgemm/settings.hpp>

namespace jitgemm {

/// The absolute path of the writable cache, which need not exist. It is empty if the settings name none and
/// the environment gives no home: a shared temporary folder would let other users supply kernels.
[[nodiscard]] std::filesystem::path cache_directory(const Settings& settings);

/// Makes the cache's folder, before anything is written below it. The default folder is private to its user.
/// A `named` one follows the umask, since images are built as one user and run as another. Throws
/// ErrorCode::io_failed.
void create_cache_directory(const std::filesystem::path& directory, bool named);

}  // namespace jitgemm
