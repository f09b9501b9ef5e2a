// Settings::record: the problem file to which a run appends the problems that it meets.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>

#include <jitgemm/settings.hpp>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/log.hpp"
#include "ops/operation.hpp"

namespace jitgemm::runtime {

/// Any number of threads and processes may share one file.
class Recorder {
 public:
  explicit Recorder(const Settings& settings);

  /// Appends the problem unless the file holds it, or nothing is being recorded. The first failure warns.
  void record(const ops::Problem& problem);

 private:
  void append(const std::string& line);
  /// Takes in the lines that have been added since the last look, and tells whether the last one is complete.
  bool catch_up(const Descriptor& file, std::uint64_t size);

  std::filesystem::path path_;
  Log log_;
  std::mutex mutex_;
  std::set<Digest> lines_;
  std::uint64_t bytes_read_ = 0;  ///< Up to the end of a line.
  bool has_warned_ = false;
};

}  // namespace jitgemm::runtime
