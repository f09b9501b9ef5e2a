#include "ops/hardware.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <string>

#include "base/error.hpp"

namespace jitgemm {
namespace {

struct KnownGpu {
  std::string_view name;
  ops::Hardware hardware;
};

constexpr int kKib = 1024;
constexpr double kMib = 1024.0 * 1024.0;

// The H100's figures are measured. The others come from data sheets, with nine tenths of the memory
// bandwidth, and for Blackwell with the rate of mma.sync rather than that of its newer instructions.
constexpr std::array<KnownGpu, 11> kKnownGpus{{
    {"h100", {90, 132, 1650, 4096, 256, 3.15e6, 50 * kMib}},
    {"h100-pcie", {90, 114, 1400, 4096, 256, 1.85e6, 50 * kMib}},
    {"h200", {90, 132, 1650, 4096, 256, 3.15e6, 50 * kMib}},  // The same target as an H100.
    {"h20", {90, 78, 1830, 1024, 256, 3.6e6, 60 * kMib}},
    {"a100", {80, 108, 1350, 2048, 128, 1.8e6, 40 * kMib}},
    {"a10", {86, 72, 1400, 1024, 256, 0.54e6, 6 * kMib}},
    {"l40s", {89, 142, 2100, 1024, 256, 0.78e6, 96 * kMib}},
    {"t4", {75, 40, 1100, 1024, 128, 0.29e6, 4 * kMib}},
    {"v100", {70, 80, 1450, 1024, 128, 0.81e6, 6 * kMib}},
    {"b200", {100, 148, 1800, 2048, 256, 7.2e6, 126 * kMib}},
    {"rtx5090", {120, 170, 2400, 512, 256, 1.6e6, 96 * kMib}},
}};

constexpr int kOldestCapability = 70;
constexpr int kNewestCapability = 999;
constexpr int kMaxSms = 1024;

int shared_bytes_per_sm(int capability) {
  switch (capability) {
    case 70:
    case 72: return 96 * kKib;
    case 75: return 64 * kKib;
    case 80:
    case 87: return 164 * kKib;
    case 90:
    case 100:
    case 103:
    case 110: return 228 * kKib;
    default: return 100 * kKib;  // The least of any architecture since sm_80.
  }
}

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
  for (const KnownGpu& gpu : kKnownGpus) {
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

ops::Hardware ops::Hardware::of(const Target& target, int max_sms) {
  const auto distance = [&](const KnownGpu& gpu) {
    return std::pair{std::abs(gpu.hardware.capability - target.capability()),
                     std::abs(gpu.hardware.sms - target.sms())};
  };
  Hardware hardware = std::ranges::min(kKnownGpus, {}, distance).hardware;
  hardware.capability = target.capability();
  hardware.sms = max_sms > 0 ? std::min(target.sms(), max_sms) : target.sms();
  hardware.used_part = static_cast<double>(hardware.sms) / target.sms();
  hardware.shared_bytes_per_sm = jitgemm::shared_bytes_per_sm(target.capability());
  return hardware;
}

}  // namespace jitgemm
