#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jitgemm {

/// The variable's value, or an empty string if it is not set.
[[nodiscard]] std::string environment(const char* name);

/// The parts of a variable that lists paths between colons, less any empty ones.
[[nodiscard]] std::vector<std::string> environment_list(const char* name);

/// Reads a number of bytes such as "5000000", "5MB" or "1.5 GiB". Throws an Error that blames `name`.
[[nodiscard]] std::uint64_t parse_byte_size(std::string_view name, std::string_view text);

}  // namespace jitgemm
