// jitgemm source: a problem's kernels as text.
#include <cstdio>
#include <filesystem>
#include <utility>

#include <jitgemm/plan.hpp>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "problem_arguments.hpp"
#include "support/process.hpp"

namespace jitgemm::cli {
namespace {

void disassemble(const Kernel& kernel) {
  namespace fs = std::filesystem;
  const tools::TemporaryFolder folder;
  const fs::path cubin = folder.path() / "kernel.cubin";
  write_file_atomically(cubin, kernel.cubin());
  const std::string home = environment("CUDA_HOME");
  const fs::path toolkit = home.empty() ? "/usr/local/cuda" : home;
  for (const fs::path& program : {fs::path("nvdisasm"), toolkit / "bin/nvdisasm"}) {
    const std::optional<int> status = tools::run_program({program, "--print-code", cubin});
    if (status == 0) return;
    if (status) {
      fail(ErrorCode::unavailable, "{} ended with status {}; it must be as new as the NVRTC in use",
           program.string(), *status);
    }
  }
  fail(ErrorCode::unavailable,
       "--emit sass needs nvdisasm, which is neither on PATH nor in {}/bin. Install the CUDA toolkit, or the "
       "pip package nvidia-cuda-nvdisasm, and put the program's folder on PATH",
       toolkit.string());
}

std::vector<Kernel> chosen_kernels(const std::vector<Kernel>& all, std::optional<int> number, bool only_one) {
  if (number && std::cmp_greater(*number, all.size())) {
    refuse("--kernel is {}, but this problem launches only {}", *number, all.size());
  }
  if (number) return {all[*number - 1]};
  if (all.empty()) fmt::print(stderr, "jitgemm: the problem is empty, so it has no kernel\n");
  if (!only_one || all.size() < 2) return all;
  fmt::print(stderr, "jitgemm: this is the last of {} kernels; --kernel N prints another\n", all.size());
  return {all.back()};
}

int run(const Arguments& arguments) {
  const Problem problem = single_problem(arguments);
  const std::string form = arguments.text("--emit").value_or("cuda");
  const std::vector<Kernel> all = plan(problem, targets(arguments).front()).kernels();
  // Each of those two forms is a whole file, and two of them joined would not compile.
  for (const Kernel& kernel :
       chosen_kernels(all, arguments.integer("--kernel"), form == "standalone" || form == "ptx")) {
    if (form == "cuda") fmt::print("{}", kernel.source());
    if (form == "standalone") fmt::print("{}", kernel.standalone_source());
    if (form == "ptx") fmt::print("{}", kernel.ptx());
    if (form == "sass") disassemble(kernel);
  }
  return kDone;
}

}  // namespace

Command source_command() {
  return {.name = "source",
          .help = "Print the kernel that a problem gets",
          .flags = with_problem_flags(
              {target_flag(),
               {.name = "--emit",
                .help = "The generated source (default), one file for nvcc, PTX or machine code",
                .value = "FORM",
                .choices = {"cuda", "standalone", "ptx", "sass"}},
               {.name = "--kernel", .help = "Of several kernels, the Nth in launch order", .value = "N"}}),
          .run = run};
}

}  // namespace jitgemm::cli
