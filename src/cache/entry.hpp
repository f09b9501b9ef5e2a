// One cached result, and its form on disk. jit_cache/README.md specifies the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "base/hash.hpp"

namespace jitgemm::cache {

/// Both in each entry and in the folder's name, so that releases with different formats can share a cache.
inline constexpr std::uint32_t kFormatVersion = 1;

/// Where an entry is filed.
struct Address {
  Digest key;                 ///< Of the inputs.
  std::uint32_t variant = 0;  ///< Tells apart the results of different tools for the same inputs.

  friend bool operator==(const Address&, const Address&) = default;
};

struct Entry {
  Address address;
  std::string payload;
  std::map<std::string, std::string> notes;  ///< Named texts that are kept with the payload.

  /// Empty if there is no such note.
  [[nodiscard]] std::string note(const std::string& name) const;

  friend bool operator==(const Entry&, const Entry&) = default;
};

/// Why some bytes are not the entry that they should be.
struct Damage {
  std::string_view reason;
};

[[nodiscard]] std::string encode(const Entry& entry);

/// Takes any bytes at all. A sound entry that belongs at another address is damage too.
[[nodiscard]] std::variant<Entry, Damage> decode(std::string_view bytes, const Address& expected);

}  // namespace jitgemm::cache
