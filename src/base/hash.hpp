// XXH3-128. It catches accidents, not tampering.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jitgemm {

struct Digest {
  std::array<std::uint8_t, 16> bytes = {};  ///< In the order that `xxhsum -H2` prints.

  /// 32 lower-case digits.
  [[nodiscard]] std::string hex() const;
  /// Takes exactly what hex() gives.
  [[nodiscard]] static std::optional<Digest> from_hex(std::string_view text);

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

[[nodiscard]] Digest hash(std::string_view bytes);

/// Hashes labelled fields. Each is delimited, so that no two lists of fields feed the hash the same bytes.
class FieldHasher {
 public:
  /// `label` holds no space.
  FieldHasher& add(std::string_view label, std::string_view value);
  [[nodiscard]] Digest digest() const { return hash(fields_); }

 private:
  std::string fields_;
};

}  // namespace jitgemm
