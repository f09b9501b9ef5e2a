#include "base/hash.hpp"

#include <bit>

#include <fmt/format.h>
#include <fmt/ranges.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace jitgemm {

std::string Digest::hex() const { return fmt::format("{:02x}", fmt::join(bytes, "")); }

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
