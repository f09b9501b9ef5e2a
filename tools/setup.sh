# shellcheck shell=bash
# The set-up that quickstart.sh, test.sh and .ci/run share. It installs only what is missing.
# JITGEMM_BUILD_DIR names the build folder (default: build), and CUDA_HOME the toolkit to use.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${JITGEMM_BUILD_DIR:-$root/build}")
export JITGEMM_CACHE_DIR=${JITGEMM_CACHE_DIR:-$root/jit_cache/store}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

say() { printf '\n== %s\n' "$*" >&2; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
has_program() { command -v "$1" >/dev/null; }

has_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - &>/dev/null
}

# Installs Debian or Ubuntu packages, and fails on other systems.
install_packages() {
  has_program apt-get || return 1
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  say "Installing $*"
  "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@"
}

# packages_lacking TEST NAME=PACKAGE...: prints each PACKAGE whose NAME fails the test.
packages_lacking() {
  local pair
  for pair in "${@:2}"; do "$1" "${pair%=*}" || echo "${pair#*=}"; done
}

# need_programs PROGRAM=PACKAGE...
need_programs() {
  local missing
  mapfile -t missing < <(packages_lacking has_program "$@")
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}" ||
    die "install these with your package manager, then run this again: ${missing[*]}"
}

# want_libraries HEADER=PACKAGE...: CMake fetches those that cannot be installed.
want_libraries() {
  local missing
  mapfile -t missing < <(packages_lacking has_header "$@")
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}" ||
    say "Could not install ${missing[*]}, so CMake will fetch them"
}

# pip_install FOLDER PACKAGE...: leaves the system's Python as it is.
pip_install() {
  python3 -m pip --version &>/dev/null || install_packages python3-pip ||
    die "install Python 3 and pip with your package manager, then run this again"
  python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$@"
}

# The newest CUDA whose code the driver loads: 13 needs release 580. With no driver, anything goes.
newest_cuda_major() {
  local release
  release=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || true
  if [[ $release =~ ^([0-9]+)\. ]] && ((BASH_REMATCH[1] < 580)); then echo 12; else echo 13; fi
}

is_usable_toolkit() {
  [[ -f $1/include/cuda.h && -f $1/include/nvrtc.h ]] || return 1
  local version
  version=$(awk '$1 == "#define" && $2 == "CUDA_VERSION" { print $3 }' "$1/include/cuda.h")
  ((version >= 12040 && version / 1000 <= $(newest_cuda_major)))
}

# Prints a folder with CUDA's headers in include/ and NVRTC in lib64/.
find_cuda() {
  local folder toolkits=(/usr/local/cuda /usr)
  [[ -z ${CUDA_HOME:-} ]] || toolkits=("$CUDA_HOME")
  local major
  major=$(newest_cuda_major)
  local own=$build/cuda-$major
  for folder in "${toolkits[@]}" "$own"; do
    if is_usable_toolkit "$folder"; then
      echo "$folder"
      return
    fi
  done

  local wheels=(nvidia-cuda-runtime==13.0.88 nvidia-cuda-nvrtc==13.0.88)
  ((major == 13)) || wheels=(nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-nvrtc-cu12==12.9.86)
  say "No usable CUDA toolkit was found, so ${wheels[*]} go into $own"
  # The folder gets its name only when it is whole, so an interrupted run is simply repeated.
  rm -rf "$own" "$own.partial"
  pip_install "$own.partial/wheels" --no-deps "${wheels[@]}" >&2
  mkdir "$own.partial/include" "$own.partial/lib64"
  cp -r "$own.partial"/wheels/nvidia/*/include/* "$own.partial/include"
  mv "$own.partial"/wheels/nvidia/*/lib/libnvrtc* "$own.partial/lib64"
  rm -r "$own.partial/wheels"
  mv "$own.partial" "$own"
  echo "$own"
}

# configure [CMAKE_OPTION...]
configure() {
  shopt -s inherit_errexit
  need_programs "${CXX:-c++}=g++" cmake=cmake git=git
  has_program ninja || need_programs make=make
  want_libraries fmt/core.h=libfmt-dev nlohmann/json.hpp=nlohmann-json3-dev xxhash.h=libxxhash-dev \
    CLI/App.hpp=libcli11-dev boost/context/fiber.hpp=libboost-context-dev
  local cuda
  cuda=$(find_cuda)
  # CMake reads these variables only for a new build folder.
  if has_program ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if has_program ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER-ccache}; fi
  say "Configuring in $build, with CUDA from $cuda"
  cmake -S "$root" -B "$build" --log-level=WARNING \
    -DJITGEMM_CUDA_INCLUDE_DIR="$cuda/include" -DJITGEMM_NVRTC_HINT_DIR="$cuda/lib64" "$@"
}

# Prints a Python that has tests/python/requirements.txt. JITGEMM_PYTHON names one to use as it is. Otherwise
# all checkouts share an environment, whose PyTorch without a GPU is conda-forge's far smaller one if possible.
find_python() {
  if [[ -n ${JITGEMM_PYTHON:-} ]]; then
    command -v "$JITGEMM_PYTHON" || die "JITGEMM_PYTHON is '$JITGEMM_PYTHON', which is no program"
    return
  fi
  local requirements=$root/tests/python/requirements.txt
  local own=${XDG_CACHE_HOME:-$HOME/.cache}/jitgemm-python
  if ! cmp -s "$requirements" "$own/requirements.txt"; then
    say "Making a Python environment in $own"
    rm -rf "$own"
    if has_program micromamba && ! has_program nvidia-smi; then
      micromamba create --yes --quiet --prefix "$own" --channel conda-forge python=3.12 pip pytorch-cpu=2.13
    else
      python3 -c 'import ensurepip' &>/dev/null || install_packages python3-venv
      has_program python3-config || install_packages python3-dev
      python3 -m venv "$own"
    fi >&2
    "$own/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements" >&2
    cp "$requirements" "$own"
  fi
  echo "$own/bin/python"
}

configure_with_tests() {
  shopt -s inherit_errexit
  need_programs "${CXX:-c++}=g++" pkg-config=pkg-config
  want_libraries gmock/gmock.h=libgmock-dev
  local python
  python=$(find_python)
  configure -DJITGEMM_BUILD_TESTS=ON -DJITGEMM_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python"
}
