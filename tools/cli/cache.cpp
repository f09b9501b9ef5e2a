// jitgemm cache: looks into the kernel cache, and keeps it in order.
#include <chrono>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <jitgemm/cache.hpp>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/spelling.hpp"
#include "command.hpp"
#include "cuda/version.hpp"

namespace jitgemm::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Enough digits of a key to tell millions of kernels apart.
constexpr int kShortKeyDigits = 12;

void report(const Arguments& arguments, const Json& json, const std::string& text) {
  const bool as_json = arguments.has("--json");
  fmt::print("{}", as_json ? json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" : text);
}

std::string size_text(std::uint64_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  return kibibytes < 1024 ? fmt::format("{:.1f} KiB", kibibytes)
                          : fmt::format("{:.1f} MiB", kibibytes / 1024);
}

std::string count_text(std::uint64_t entries) {
  return fmt::format("{} {}", entries, entries == 1 ? "entry" : "entries");
}

std::string last_use(const CacheEntry& entry) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(entry.last_used)));
}

Json summary(const CacheEntry& entry) {
  return {{"key", entry.key},
          {"name", entry.name},
          {"architecture", entry.architecture},
          {"nvrtc", cuda::version_text(entry.nvrtc_version)},
          {"bytes", entry.bytes},
          {"last_used", last_use(entry)},
          {"path", entry.path},
          {"damage", entry.damage.empty() ? Json() : Json(entry.damage)}};
}

int print_directory(const Arguments& arguments) {
  const std::string directory = Cache().directory();
  if (directory.empty()) {
    fail(ErrorCode::io_failed, "there is no cache folder. Set JITGEMM_CACHE_DIR, XDG_CACHE_HOME or HOME");
  }
  report(arguments, {{"directory", directory}}, directory + "\n");
  return kDone;
}

int list(const Arguments& arguments) {
  constexpr const char* kRow = "{:<12}  {:<7}  {:<5}  {:>10}  {:<20}  {}\n";
  Json rows = Json::array();
  std::string text = fmt::format(kRow, "KEY", "ARCH", "NVRTC", "SIZE", "LAST USED", "KERNEL");
  for (const CacheEntry& entry : Cache().entries()) {
    rows.push_back(summary(entry));
    text += fmt::format(kRow, entry.key.substr(0, kShortKeyDigits), entry.architecture,
                        cuda::version_text(entry.nvrtc_version), size_text(entry.bytes), last_use(entry),
                        entry.damage.empty() ? entry.name : "DAMAGED: " + entry.damage);
  }
  report(arguments, {{"entries", rows}}, text);
  return kDone;
}

/// The entries of the one key that starts as given: one for each NVRTC and each cache that has it.
std::vector<CacheEntry> entries_of_key(const std::string& given) {
  std::vector<CacheEntry> entries = Cache().entries(folded(given));
  if (entries.empty())
    refuse("KEY is '{}', but no key starts with that. `jitgemm cache list` shows them", given);
  for (const CacheEntry& entry : entries) {
    if (entry.key != entries.front().key) {
      refuse("KEY is '{}', which starts both {} and {}. Give more digits", given, entries.front().key,
             entry.key);
    }
  }
  return entries;
}

int show(const Arguments& arguments) {
  Json rows = Json::array();
  std::string text;
  int status = kDone;
  for (const CacheEntry& entry : entries_of_key(arguments.text("KEY").value_or(""))) {
    Json row = summary(entry);
    row.update({{"flags", entry.flags}, {"source", entry.source}, {"log", entry.log}});
    rows.push_back(row);
    text += fmt::format("{}key     {}\nfile    {}\nused    {}\n", text.empty() ? "" : "\n", entry.key,
                        entry.path, last_use(entry));
    if (entry.damage.empty()) {
      text += fmt::format("kernel  {}\nnvrtc   {} {}\n\n{}\n{}", entry.name,
                          cuda::version_text(entry.nvrtc_version), entry.flags, entry.source, entry.log);
    } else {
      text += fmt::format("damage  {}\n", entry.damage);
      status = kFailed;
    }
  }
  report(arguments, {{"entries", rows}}, text);
  return status;
}

int print_statistics(const Arguments& arguments) {
  const Settings settings = Settings::from_environment();
  const Cache cache(settings);
  const CacheUsage usage = cache.usage();
  std::string text = fmt::format("directory  {}\nentries    {}\nsize       {}\ncap        {}\n",
                                 cache.directory(), usage.entries, size_text(usage.bytes),
                                 settings.cache_max_size == 0 ? "none" : size_text(settings.cache_max_size));
  Json layers = Json::array();
  for (const std::string& layer : settings.cache_path) {
    const CacheUsage held = Cache({.cache_dir = layer}).usage();
    layers.push_back({{"directory", layer}, {"entries", held.entries}, {"bytes", held.bytes}});
    text += fmt::format("read-only  {} ({}, {})\n", layer, count_text(held.entries), size_text(held.bytes));
  }
  report(arguments,
         {{"directory", cache.directory()},
          {"entries", usage.entries},
          {"bytes", usage.bytes},
          {"max_bytes", settings.cache_max_size},
          {"read_only", layers}},
         text);
  return kDone;
}

int verify(const Arguments& arguments) {
  const std::vector<CacheEntry> entries = Cache().entries();
  Json damaged = Json::array();
  std::string text;
  for (const CacheEntry& entry : entries) {
    if (entry.damage.empty()) continue;
    damaged.push_back(summary(entry));
    text += fmt::format("{}: {}\n", entry.path, entry.damage);
  }
  text += fmt::format("checked {}: {} damaged\n", count_text(entries.size()), damaged.size());
  if (!damaged.empty()) text += "`jitgemm cache prune` removes damaged entries from the writable cache.\n";
  report(arguments, {{"checked", entries.size()}, {"damaged", damaged}}, text);
  return damaged.empty() ? kDone : kFailed;
}

int report_removal(const Arguments& arguments, const CacheUsage& removed) {
  report(arguments, {{"removed", removed.entries}, {"bytes", removed.bytes}},
         fmt::format("removed {} ({})\n", count_text(removed.entries), size_text(removed.bytes)));
  return kDone;
}

int prune(const Arguments& arguments) {
  Settings settings = Settings::from_environment();
  if (const auto cap = arguments.text("--max-size"))
    settings.cache_max_size = parse_byte_size("--max-size", *cap);
  return report_removal(arguments, Cache(settings).prune());
}

int clear(const Arguments& arguments) { return report_removal(arguments, Cache().clear()); }

}  // namespace

Command cache_command() {
  const Flag json = {.name = "--json", .help = "Print one JSON object"};
  const Flag key = {.name = "KEY", .help = "A key, or its first digits", .required = true};
  const Flag cap = {
      .name = "--max-size", .help = "In place of JITGEMM_CACHE_MAX_SIZE; 0 means no cap", .value = "SIZE"};
  return {.name = "cache",
          .help = "Inspect, check and trim the kernel cache",
          .subcommands = {
              {"dir", "Print the writable cache's folder", {json}, print_directory},
              {"list", "List the entries, the most recently used first", {json}, list},
              {"show", "Print an entry's source, flags and compiler log", {key, json}, show},
              {"stats", "Count the entries and their bytes", {json}, print_statistics},
              {"verify", "Check every entry, and exit with 1 if any is damaged", {json}, verify},
              {"prune", "Remove damaged entries, litter and whatever exceeds the cap", {cap, json}, prune},
              {"clear", "Remove every entry, but keep the tuning table", {json}, clear},
          }};
}

}  // namespace jitgemm::cli
