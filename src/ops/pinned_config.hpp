// The config that a caller has pinned, as a part of a problem.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.hpp"

namespace jitgemm::ops {

/// Its text lies within it, since a problem's bytes are the key of the memo.
template <std::size_t kBytes>
class PinnedConfig {
 public:
  /// An empty text pins none.
  void pin(std::string_view text) {
    if (text.size() >= kBytes || text.find('\0') != std::string_view::npos)
      refuse(R"(the config "{}" is not one that Plan::config() gave; `jitgemm explain` lists them)", text);
    letters_ = {};
    std::ranges::copy(text, letters_.begin());
  }

  [[nodiscard]] std::string_view text() const { return letters_.data(); }
  [[nodiscard]] bool is_pinned() const { return letters_.front() != '\0'; }
  bool operator==(const PinnedConfig&) const = default;

 private:
  std::array<char, kBytes> letters_{};  ///< Ends in at least one zero.
};

}  // namespace jitgemm::ops
