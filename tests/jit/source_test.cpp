// What reaches the compiler and the cache key: the embedded headers, and the stand-in for the standard
// library.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <set>
#include <type_traits>
#include <utility>

#include <cuda.h>
#include <fmt/core.h>

#include "base/files.hpp"
#include "jit/includes.hpp"
#include "jit/programs.hpp"
#include "jit/ptxas_report.hpp"
#include "jit/recipe.hpp"

namespace with_the_real_library {
#include "shim_assertions.inc"
}

namespace jitgemm::sandbox {
namespace {

/// Compiles `declarations` inside the kernels' namespace, after every embedded header whose name has
/// `prefix`.
Program in_kernel_namespace(std::string_view prefix, std::string_view declarations) {
  Program program = tiny_program();
  for (const jit::HeaderView& header : jit::embedded_headers()) {
    if (header.name.starts_with(prefix)) program.source += fmt::format("#include \"{}\"\n", header.name);
  }
  program.source += fmt::format("namespace jitgemm::kernels {{\n{}\n}}\n", declarations);
  return program;
}

/// Includes a, which includes b twice. Nothing includes c.
Program diamond() {
  return {"diamond",
          "#include \"a.cuh\"\n  # include \"b.cuh\"  // again\n// #include \"c.cuh\"\n"
          "extern \"C\" __global__ void diamond(B* out) { *out = A{}.b; }",
          {{"a.cuh", "#pragma once\n#include \"b.cuh\"\nstruct A { B b; };\n"},
           {"b.cuh",
            "#pragma once\n#include \"std/cstdint.cuh\"\nstruct B { jitgemm::kernels::std::int8_t x; };"},
           {"c.cuh", "#error unreached"}}};
}

Digest key_of(const Program& program) { return jit::Recipe(program, kHopper, false).key(); }

TEST_F(CompilerTest, TheShimPassesTheAssertionsThatTheRealLibraryDoes) {
  const std::string assertions =
#include "shim_assertions_text.inc"
      ;
  EXPECT_NO_THROW(cubin(in_kernel_namespace("std/", assertions)));
  const Program wrong = in_kernel_namespace("std/", assertions + "static_assert(Three::value == 4);");
  EXPECT_THAT(error_of(ErrorCode::compile_failed, [&] { cubin(wrong); }),
              HasSubstr("static assertion failed"));
}

TEST_F(CompilerTest, TheTensorMapCanStandForTheDrivers) {
  const std::string assertion =
      fmt::format("static_assert(sizeof(CUtensorMap) == {} && alignof(CUtensorMap) >= {});",
                  sizeof(::CUtensorMap), alignof(::CUtensorMap));
  EXPECT_NO_THROW(cubin(in_kernel_namespace("params/tensor_map.cuh", assertion)));
}

TEST_F(CompilerTest, NeedsNoToolkitAndReadsNoHeaderFromDisk) {
  const Variable path("PATH", "");
  write_file_atomically(scratch / "local.cuh", "");
  Child child([&] {
    fs::current_path(scratch.path());
    EXPECT_TRUE(cubin(diamond())->compiled);
    for (const char* include : {"#include <cuda_fp16.h>\n", "#include \"local.cuh\"\n"}) {
      EXPECT_THAT(error_of(ErrorCode::compile_failed,
                           [&] {
                             cubin({"tiny", include + tiny_program().source, {}});
                           }),
                  HasSubstr("open source file"));
    }
    return 0;
  });
  EXPECT_EQ(child.wait(), 0);
}

TEST(Includes, AreFollowedThroughGeneratedAndEmbeddedHeaders) {
  const Program program = diamond();
  std::vector<std::string_view> names;
  for (const jit::HeaderView& header : jit::reached_headers(program)) names.push_back(header.name);
  EXPECT_THAT(names, ElementsAre("a.cuh", "b.cuh", "std/cstdint.cuh"));
}

TEST_F(CompilerTest, TheStandaloneSourceCompilesAlone) {
  const std::string source = jit::standalone_source(diamond());
  EXPECT_THAT(source, AllOf(Not(HasSubstr("\n#include")), Not(HasSubstr("#pragma once"))));
  EXPECT_NO_THROW(cubin({"diamond", source, {}}));
}

TEST(Includes, ArePastedWithTheLineNumbersOfTheirFiles) {
  const Program program = {"k", "one\n#include \"h\"\n#include \"h\"\nfour", {{"h", "#pragma once\ntwo"}}};
  EXPECT_EQ(jit::standalone_source(program), "one\n#line 1 \"h\"\n\ntwo\n#line 3 \"k.cu\"\n\nfour\n");
}

TEST(Key, ChangesWithAllThatReachesTheCompilerAndNothingElse) {
  const Program program = diamond();
  std::vector<Program> edited(4, program);
  edited[0].name += '2';
  edited[1].source += ' ';
  edited[2].generated[1].text += ' ';
  edited[3].generated[2].text += ' ';
  const std::set<Digest> keys = {key_of(program),
                                 key_of(edited[0]),
                                 key_of(edited[1]),
                                 key_of(edited[2]),
                                 jit::Recipe(program, "sm_80", false).key(),
                                 jit::Recipe(program, kHopper, true).key()};
  EXPECT_EQ(keys.size(), 6);
  EXPECT_EQ(key_of(edited[3]), key_of(program));
}

TEST(Key, IsTheHashOfTheSpecifiedFields) {
  const Program program = {"k", "#include \"h\"", {{"h", "hi"}}};
  EXPECT_EQ(key_of(program), hash("name 1\nk"
                                  "source 12\n#include \"h\""
                                  "header 1\nh"
                                  "text 2\nhi"
                                  "flag 12\n-arch=sm_90a"
                                  "flag 10\n-std=c++20"
                                  "flag 10\n-Xptxas=-v"));
}

TEST(PtxasReport, AddsUpEveryFunction) {
  const jit::PtxasReport report = jit::parse_ptxas_report(
      "ptxas info    : Function properties for kernel\n"
      "ptxas         .     24 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads\n"
      "ptxas info    : Used 168 registers, used 2 barriers, 40 bytes cumulative stack size\n"
      "ptxas info    : Function properties for helper\n"
      "    16 bytes stack frame, 100 bytes spill stores, 0 bytes spill loads\n");
  EXPECT_EQ(report.registers, 168);
  EXPECT_EQ(report.stack_bytes, 40);
  EXPECT_EQ(report.spill_bytes, 120);
}

}  // namespace
}  // namespace jitgemm::sandbox
