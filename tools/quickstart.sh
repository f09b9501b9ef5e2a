#!/usr/bin/env bash
# Gets what is missing, builds the library, and runs a checked GEMM: on the GPU, or else on the emulator.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

if [[ -f $build/CMakeCache.txt ]]; then configure; else configure -DJITGEMM_BUILD_TESTS=OFF; fi
say "Building"
cmake --build "$build" --target jitgemm_cli example_gemm

jitgemm=$build/bin/jitgemm
problem=(gemm --m 200 --n 512 --k 256 --out f32 --bias f32 --activation relu)
report=$("$jitgemm" doctor) || true

if grep -q '^ok *gpu' <<<"$report"; then
  say "This machine"
  echo "$report"
  say "The kernel for examples/gemm.cpp"
  "$jitgemm" source "${problem[@]}"
  say "Running examples/gemm.cpp"
  "$build/bin/example_gemm"
  say "Done. Next, try: $jitgemm bench gemm --m 4096 --n 4096 --k 4096"
else
  say "No usable GPU was found ('$jitgemm doctor' says why). This is the kernel that an H100 would get"
  "$jitgemm" source "${problem[@]}" --target h100
  say "Compiling it for an H100 with NVRTC"
  "$jitgemm" explain "${problem[@]}" --target h100
  say "Running examples/gemm.cpp on the emulator"
  "$jitgemm" emulate --target h100 -- "$build/bin/example_gemm"
  say "Done. The kernel ran on the CPU, in the emulator: that checks its result, and says nothing of its speed."
fi
