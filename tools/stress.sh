#!/usr/bin/env bash
# tools/stress.sh [random] [memcheck] [synccheck] [racecheck] [threads] [soak]: the checks that need a GPU and minutes
# of its time. The default is all. It runs the programs that tools/test.sh has built, and keeps their output in build/stress.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

logs=$build/stress

# shard NAME INDEX COUNT COMMAND...: one share of a test program.
shard() {
  local log=$logs/$1-$2.log
  GTEST_SHARD_INDEX=$2 GTEST_TOTAL_SHARDS=$3 "${@:4}" &>"$log" || echo "$log" >>"$logs/failed"
}

# start NAME SHARDS COMMAND...: in the background, as cores come free.
start() {
  local index
  for ((index = 0; index < $2; ++index)); do
    (($(jobs -rp | wc -l) < $(nproc))) || wait -n
    shard "$1" "$index" "$2" "${@:3}" &
  done
}

# The random tests have 52 shards between them, so this makes 2080 problems.
check_random() {
  local program
  for program in products_test moe_test operations_test mla_test quantize_test route_test; do
    start "random-$program" 16 env "JITGEMM_TEST_CASES=${JITGEMM_TEST_CASES:-40}" "$build/bin/$program" --gtest_filter='Random*'
  done
}

# sanitize TOOL FLAG...: the large and the repeated tests run no other kernels, and would take hours under a sanitizer.
sanitize() {
  has_program compute-sanitizer || die "compute-sanitizer is not on PATH; it comes with the CUDA toolkit"
  local program skipped
  for program in products_test moe_test operations_test mla_test quantize_test route_test; do
    skipped='Large*:Reruns*:BatchInvariance*:*SameBits*'
    [[ $program == route_test ]] || skipped+=':Random*' # Its random calls are small.
    [[ $1 != racecheck ]] || skipped+=':*Large*:*Deep*:*BlocksOfDepth*:*TwoStreams*:*SharesTiles*:*ManyPieces*'
    start "$1-$program" 5 compute-sanitizer --tool "$@" --report-api-errors no "$build/bin/$program" --gtest_filter="-$skipped"
  done
}

check_memcheck() { sanitize memcheck --error-exitcode 1; }
check_synccheck() { sanitize synccheck --error-exitcode 1; }

# docs/building.md explains the reports on Hopper's attention, groups and block scales.
check_racecheck() {
  sanitize racecheck
  wait
  local log explained='_(mla|grouped|e4m3|e5m2|i8)_.*wgmma_'
  for log in "$logs"/racecheck-*.log; do
    if grep 'Race reported' "$log" | grep -v -E "$explained" >/dev/null; then echo "$log" >>"$logs/failed"; fi
  done
}

# Kernels are loaded once in a process, so each race of first calls needs a new one.
check_threads() {
  local round
  for ((round = 0; round < 100; ++round)); do
    start "threads-$round" 1 timeout 90 "$build/bin/contract_test" --gtest_filter='Contexts.*:Threads.*'
  done
}

# It watches the memory of the whole device, so it must be alone.
check_soak() {
  wait
  shard soak 0 1 env "JITGEMM_SOAK_SECONDS=${JITGEMM_SOAK_SECONDS:-180}" "$build/bin/soak_test" --gtest_filter='*LongRun'
}

nvidia-smi &>/dev/null || die "these checks need a GPU"
[[ -x $build/bin/soak_test ]] || die "$build has no tests; run tools/test.sh first"
(($# > 0)) || set -- random memcheck synccheck racecheck threads soak
rm -rf "$logs"
mkdir "$logs"
for check in "$@"; do
  declare -F "check_$check" >/dev/null || die "there is no check '$check'; use random, memcheck, synccheck, racecheck, threads or soak"
  say "Check: $check"
  "check_$check"
done
wait
[[ ! -e $logs/failed ]] || die "see these logs:"$'\n'"$(<"$logs/failed")"
say "All passed"
