#include "jit/recipe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/nvtx.hpp"
#include "jit/includes.hpp"

namespace jitgemm::jit {

Recipe::Recipe(const Program& program, std::string architecture, bool lineinfo)
    : program_(&program),
      architecture_(std::move(architecture)),
      headers_(reached_headers(program)),
      flags_{"-arch=" + architecture_, "-std=c++20", "-Xptxas=-v"} {
  if (lineinfo) flags_.emplace_back("-lineinfo");
}

Digest Recipe::key() const {
  FieldHasher hasher;
  hasher.add("name", program_->name).add("source", program_->source);
  for (const HeaderView& header : headers_) hasher.add("header", header.name).add("text", header.text);
  for (const std::string& flag : flags_) hasher.add("flag", flag);
  return hasher.digest();
}

cuda::Compiled Recipe::compile(const cuda::Nvrtc& nvrtc, cuda::Product product) const {
  const NvtxRange range("compile", program_->name);
  const std::string file_name = program_->name + ".cu";
  std::vector<cuda::SourceFile> headers;
  headers.reserve(headers_.size());
  for (const HeaderView& header : headers_) headers.push_back({header.name.data(), header.text.data()});
  return nvrtc.compile({file_name.c_str(), program_->source.c_str()}, headers, flags_, product);
}

cache::Entry Recipe::make_entry(const cuda::Nvrtc& nvrtc) const {
  cuda::Compiled compiled = compile(nvrtc, cuda::Product::cubin);
  return {.address = {key(), static_cast<std::uint32_t>(nvrtc.version)},
          .payload = std::move(compiled.bytes),
          .notes = {{note::kName, program_->name},
                    {note::kArchitecture, architecture_},
                    {note::kFlags, fmt::format("{}", fmt::join(flags_, " "))},
                    {note::kSource, program_->source},
                    {note::kLog, std::move(compiled.log)}}};
}

}  // namespace jitgemm::jit
