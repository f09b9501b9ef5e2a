#include "ops/gemm/config.hpp"

#include <array>
#include <charconv>
#include <span>

#include "base/error.hpp"

namespace jitgemm::ops::gemm {
namespace {

/// A config is its engine and then parts, joined by '-'. A part is a tag and numbers joined by 'x', and is
/// left out if they have their defaults.
struct NumberPart {
  std::string_view tag;
  std::array<std::int16_t Config::*, 3> members;
};

constexpr std::array kNumberParts{
    NumberPart{"", {&Config::tile_rows, &Config::tile_columns, &Config::slabs}},
    NumberPart{"s", {&Config::stages}},
    NumberPart{"p", {&Config::row_parts, &Config::column_parts}},
    NumberPart{"t", {&Config::teams}},
    NumberPart{"c", {&Config::cluster_rows, &Config::cluster_columns}},
    NumberPart{"k", {&Config::cluster_splits}},
    NumberPart{"b", {&Config::blocks_per_sm}},
};

constexpr std::array<std::pair<std::string_view, bool Config::*>, 3> kFlagParts{
    {{"swap", &Config::swapped}, {"share", &Config::shares_tiles}, {"pack", &Config::packs}}};

/// No kernel has a larger one, and products of larger ones would overflow before the design is judged.
int largest_for(std::int16_t Config::*member) {
  if (member == &Config::tile_rows || member == &Config::tile_columns) return 512;
  return member == &Config::stages ? 64 : member == &Config::slabs ? 8 : 16;
}

/// Reads `text` into the part's members, if all of it fits.
bool read_numbers(std::string_view text, const NumberPart& part, Config& config) {
  if (!text.starts_with(part.tag)) return false;
  Config read = config;
  const char* next = text.data() + part.tag.size();
  const char* const end = text.data() + text.size();
  for (const auto member : part.members) {
    if (member == nullptr) break;
    if (member != part.members[0] && (next == end || *next++ != 'x')) return false;
    const auto [rest, error] = std::from_chars(next, end, read.*member);
    if (error != std::errc{} || read.*member < 1 || read.*member > largest_for(member)) return false;
    next = rest;
  }
  if (next == end) config = read;
  return next == end;
}

bool read_part(std::string_view text, Config& config) {
  for (const Engine engine : {Engine::wgmma, Engine::mma, Engine::simt}) {
    if (text == name_of(engine)) return config.engine = engine, true;
  }
  for (const auto& [tag, member] : kFlagParts) {
    if (text == tag) return config.*member = true;
  }
  for (const NumberPart& part : kNumberParts) {
    if (read_numbers(text, part, config)) return true;
  }
  return false;
}

}  // namespace

std::string_view name_of(Engine engine) {
  constexpr std::array<std::string_view, 4> kNames{"auto", "wgmma", "mma", "simt"};
  return kNames.at(static_cast<std::size_t>(engine));
}

std::string Config::to_string() const {
  std::string text(name_of(engine));
  for (const NumberPart& part : kNumberParts) {
    std::string numbers;
    bool is_default = !part.tag.empty();
    for (const auto member : part.members) {
      if (member == nullptr) break;
      numbers += fmt::format("{}{}", numbers.empty() ? "" : "x", this->*member);
      is_default &= this->*member == Config{}.*member;
    }
    if (!is_default) text += fmt::format("-{}{}", part.tag, numbers);
  }
  for (const auto& [tag, member] : kFlagParts) {
    if (this->*member) text += fmt::format("-{}", tag);
  }
  return text;
}

Config Config::parse(std::string_view text) {
  Config config;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('-', start), text.size());
    if (const std::string_view part = text.substr(start, end - start); !read_part(part, config)) {
      refuse(
          "the config \"{}\" has an unknown part \"{}\"; take configs from Plan::config() or `jitgemm "
          "explain`",
          text, part);
    }
    start = end + 1;
  }
  return config;
}

}  // namespace jitgemm::ops::gemm
