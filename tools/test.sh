#!/usr/bin/env bash
# Gets what is missing, builds everything and runs every test. Arguments go to ctest, such as: -R Cache
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

configure_with_tests
say "Building"
cmake --build "$build"
say "Testing"
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error --timeout 600 "$@"
