#pragma once

/// Marks what the shared library exports. Everything else is hidden.
#define JITGEMM_API __attribute__((visibility("default")))

namespace jitgemm::detail {
/// The library's own way into its handles.
struct Access;
}  // namespace jitgemm::detail
