#include "base/hash.hpp"

#include <bit>
#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace jitgemm {

std::string Digest::hex() const { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::optional<Digest> Digest::from_hex(std::string_view text) {
  Digest digest;
  if (text.size() != 2 * digest.bytes.size()) return std::nullopt;
  for (std::size_t i = 0; i < digest.bytes.size(); ++i) {
    std::from_chars(text.data() + 2 * i, text.data() + 2 * i + 2, digest.bytes[i], 16);
  }
  return digest.hex() == text ? std::optional(digest) : std::nullopt;
}

Digest hash(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return std::bit_cast<Digest>(canonical);
}

FieldHasher& FieldHasher::add(std::string_view label, std::string_view value) {
  fields_ += fmt::format("{} {}\n", label, value.size());
  fields_ += value;
  return *this;
}

}  // namespace jitgemm
