#include <algorithm>
#include <cctype>
#include <charconv>
#include <string>

#include <jitgemm/target.hpp>

#include "base/error.hpp"
#include "ops/known_gpus.hpp"

namespace jitgemm {
namespace {

constexpr int kOldestCapability = 70;
constexpr int kNewestCapability = 999;
constexpr int kMaxSms = 1024;

/// Reads a number from the front of `text` and removes it.
bool take_number(std::string_view& text, int& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc{};
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

Target::Target(int capability, int sms) : capability_(capability), sms_(sms) {
  if (capability < kOldestCapability || capability > kNewestCapability) {
    fail(ErrorCode::unsupported, "sm_{} is not supported; kernels need sm_{} or later", capability,
         kOldestCapability);
  }
  if (sms < 1 || sms > kMaxSms) refuse("a target has {} SMs, but must have between 1 and {}", sms, kMaxSms);
}

Target Target::parse(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  std::string names;
  for (const ops::KnownGpu& gpu : ops::kKnownGpus) {
    if (gpu.name == lower) return {gpu.hardware.capability, gpu.hardware.sms};
    names += fmt::format("{}, ", gpu.name);
  }
  std::string_view rest = lower;
  int capability = 0;
  int sms = 0;
  if (take(rest, "sm_") && take_number(rest, capability) && (take(rest, ":") || take(rest, "a:")) &&
      take_number(rest, sms) && rest.empty()) {
    return {capability, sms};
  }
  refuse("the target \"{}\" is unknown; use {}or an architecture with its number of SMs, such as sm_90a:132",
         text, names);
}

std::string Target::architecture() const {
  return fmt::format("sm_{}{}", capability_, capability_ == 90 ? "a" : "");
}

std::string Target::to_string() const { return fmt::format("{}:{}", architecture(), sms_); }

}  // namespace jitgemm
