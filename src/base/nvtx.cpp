#include "base/nvtx.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)

#include <string>

#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>

#include "base/fork.hpp"

namespace jitgemm {
namespace {

nvtxDomainHandle_t domain() {
  const ForkDelay delay;
  static auto* const handle = nvtxDomainCreateA("jitgemm");
  return handle;
}

}  // namespace

NvtxRange::NvtxRange(std::string_view action, std::string_view subject) {
  const std::string name = fmt::format("{} {}", action, subject);
  nvtxEventAttributes_t attributes = {};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name.c_str();
  nvtxDomainRangePushEx(domain(), &attributes);
}

NvtxRange::~NvtxRange() { nvtxDomainRangePop(domain()); }

}  // namespace jitgemm

#else

jitgemm::NvtxRange::NvtxRange(std::string_view /*action*/, std::string_view /*subject*/) {}
jitgemm::NvtxRange::~NvtxRange() = default;

#endif
