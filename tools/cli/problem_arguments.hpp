// The arguments that name problems and targets, which most subcommands share.
#pragma once

#include <string>
#include <vector>

#include <jitgemm/problem_file.hpp>
#include <jitgemm/target.hpp>

#include "command.hpp"

namespace jitgemm::cli {

/// The entries of one file, or the one that the flags describe.
struct Suite {
  std::string path;  ///< Empty for flags.
  std::vector<ProblemSet> entries;
};

/// `flags`, followed by `(gemm FLAGS... | FILE...)`.
std::vector<Flag> with_problem_flags(std::vector<Flag> flags);

/// Whether the command line names an operation or a file. Refuses a problem's flags with no operation.
bool has_problems(const Arguments& arguments);

/// Refuses a command line that names no problem, and a file that cannot be read.
std::vector<Suite> suites(const Arguments& arguments);

/// Refuses anything but exactly one problem.
Problem single_problem(const Arguments& arguments);

Flag target_flag(bool repeats = false);

/// Those of `--target`, or else the GPU that is present.
std::vector<Target> targets(const Arguments& arguments);

}  // namespace jitgemm::cli
