#!/usr/bin/env bash
# run.sh PYTHON [PYTEST_ARGUMENT...]: tests the installed package on the GPU, or else on the emulator.
set -euo pipefail
python=$1
pytest=("$python" -m pytest -p no:cacheprovider -ra "${@:2}")
if [[ -z ${JITGEMM_TEST_EMULATOR:-} ]] && nvidia-smi &>/dev/null; then exec "${pytest[@]}"; fi
exec "$python" -m jitgemm emulate -- "${pytest[@]}"
