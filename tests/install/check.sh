#!/usr/bin/env bash
# check.sh CASE: uses the package as a program outside the tree does. CMakeLists.txt sets the environment.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
package=$BUILD/tests/install/moved
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export JITGEMM_CACHE_DIR=$work/cache
read -ra cxx <<<"$CXX $CXXFLAGS"

fail() {
  echo "$*" >&2
  exit 1
}

skip_without() {
  command -v "$1" >/dev/null && return
  echo "skipped: $1 is not on PATH"
  exit 77
}

case_moved_package() {
  rm -rf "$package"
  "$CMAKE" --install "$BUILD" --prefix "$work/first"
  mv "$work/first" "$package"
  if grep -rIF -e "$work" -e "$BUILD" -e "${here%/tests/install}/" "$package"; then
    fail "those installed files hold an absolute path"
  fi
}

case_find_package() {
  "$CMAKE" -S "$here/consumer" -B "$work/build" -DCMAKE_PREFIX_PATH="$package"
  "$CMAKE" --build "$work/build"
  "$work/build/consumer"
}

case_pkg_config() {
  skip_without pkg-config
  local flags
  # Without -r, so that a space that pkg-config has escaped stays within its word.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$package/$LIBDIR/pkgconfig pkg-config --cflags --libs jitgemm)
  "${cxx[@]}" -std=c++17 "$here/consumer/main.cpp" "${flags[@]}" -o "$work/consumer"
  LD_LIBRARY_PATH=$package/$LIBDIR "$work/consumer"
}

# Whether a symbol belongs to a class or a function that a public header marks with JITGEMM_API.
is_public() {
  [[ $1 =~ ^((typeinfo|typeinfo\ name|vtable)\ for\ )?jitgemm::([A-Za-z0-9_]+) ]] &&
    grep -qzE "JITGEMM_API([^;{(]*[^[:alnum:]_])?${BASH_REMATCH[3]}[ (]" "$package"/include/jitgemm/*
}

case_exports() {
  local library=$package/$LIBDIR/libjitgemm.so symbols symbol
  symbols=$(nm --dynamic --defined-only --demangle "$library" | cut -d ' ' -f 3-)
  grep -q '^jitgemm::gemm(' <<<"$symbols" || fail "gemm() is not exported"
  while read -r symbol; do
    is_public "$symbol" || fail "this is exported, but is not public: $symbol"
  done <<<"$symbols"
  if readelf --dynamic "$library" | grep -E 'NEEDED.*(cuda|nvrtc|cublas|fmt|xxhash|boost)'; then
    fail "the library must need only the C and C++ runtimes"
  fi
}

case_command() {
  ldd "$package/bin/jitgemm" | grep -F "$package/" || fail "the command does not use the library beside it"
  "$package/bin/jitgemm" emulate -- "$package/bin/jitgemm" doctor | grep "emulator" ||
    fail "the installed emulator does not work"
}

case_headers_in_cxx17() {
  local header
  for header in "$package"/include/jitgemm/*.hpp; do
    echo "#include <jitgemm/${header##*/}>" |
      "${cxx[@]}" -std=c++17 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I "$package/include" -x c++ -
  done
}

case_headers_under_nvcc() {
  skip_without nvcc
  nvcc -std=c++17 -Werror all-warnings -I "$package/include" -x cu -c "$here/consumer/main.cpp" -o "$work/main.o"
}

# The library's own build is tested already, so this compiles only the program, with the flags that it inherits.
case_add_subdirectory() {
  skip_without make
  local fetched=()
  for source in "$BUILD"/_deps/*-src; do
    [[ -d $source ]] || continue
    local name
    name=$(basename "$source" -src)
    fetched+=("-DFETCHCONTENT_SOURCE_DIR_${name^^}=$source")
  done
  "$CMAKE" -S "$here/consumer" -B "$work/build" -G 'Unix Makefiles' -DJITGEMM_TREE="$here/../.." \
    -DJITGEMM_CUDA_INCLUDE_DIR="$CUDA_INCLUDE_DIR" "${fetched[@]}"
  "$CMAKE" --build "$work/build" --target main.o
}

"case_$1"
