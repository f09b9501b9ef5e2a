#!/usr/bin/env bash
# check.sh CASE: uses the package as a program outside the tree does. CMakeLists.txt sets the environment.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
package=$BUILD/tests/install/moved
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export JITGEMM_CACHE_DIR=$work/cache
read -ra cxx <<<"$CXX $CXXFLAGS"
read -ra cc <<<"$CC $CFLAGS -std=c99 -Wall -Wextra -Wpedantic -Werror"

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

case_c_with_find_package() {
  "$CMAKE" -S "$here/c_consumer" -B "$work/build" -DCMAKE_PREFIX_PATH="$package"
  "$CMAKE" --build "$work/build"
  "$work/build/consumer"
}

# build_with_pkg_config PROGRAM COMMAND...
build_with_pkg_config() {
  skip_without pkg-config
  local flags
  # Without -r, so that a space that pkg-config has escaped stays within its word.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$package/$LIBDIR/pkgconfig pkg-config --cflags --libs jitgemm)
  "${@:2}" "${flags[@]}" -o "$1"
}

case_pkg_config() {
  build_with_pkg_config "$work/consumer" "${cxx[@]}" -std=c++17 "$here/consumer/main.cpp"
  LD_LIBRARY_PATH=$package/$LIBDIR "$work/consumer"
}

case_c_with_pkg_config() {
  build_with_pkg_config "$work/consumer" "${cc[@]}" "$here/c_consumer/main.c"
  LD_LIBRARY_PATH=$package/$LIBDIR "$work/consumer"
}

# Links the library again as another release would be, and runs programs that were built for this one.
case_next_minor_version() {
  build_with_pkg_config "$work/in_c" "${cc[@]}" "$here/c_consumer/main.c"
  build_with_pkg_config "$work/in_cxx" "${cxx[@]}" -std=c++17 "$here/consumer/main.cpp"
  sed 's/@PROJECT_VERSION_M[A-Z]*@/99/g' "$here/../../cmake/exports.map" >"$work/exports.map"
  local inputs
  IFS=: read -ra inputs <<<"$ARCHIVES"
  "${cxx[@]}" -shared -pthread -Wl,--whole-archive "${inputs[@]}" -Wl,--no-whole-archive -ldl \
    -Xlinker --version-script="$work/exports.map" -Wl,-soname,libjitgemm.so.1 -o "$work/libjitgemm.so.1"
  LD_LIBRARY_PATH=$work "$work/in_c"
  if LD_LIBRARY_PATH=$work "$work/in_cxx" 2>"$work/errors"; then fail "the stale C++ program ran"; fi
  grep "JITGEMM_CXX_$VERSION.* not found" "$work/errors" || fail "the loader did not refuse it: $(<"$work/errors")"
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
    [[ $symbol == *"@@JITGEMM_CXX_$VERSION" ]] || fail "this lacks the version of the C++ API: $symbol"
    is_public "$symbol" || fail "this is exported, but is not public: $symbol"
  done < <(grep -vE '^(jitgemm_|JITGEMM_)' <<<"$symbols")
  diff <(sed -nE 's/^JITGEMM_API [^(]* (jitgemm_\w+)\(.*/\1@@JITGEMM_C_1/p' "$package/include/jitgemm/jitgemm.h" | sort) \
    <(grep '^jitgemm_' <<<"$symbols" | sort) || fail "jitgemm.h (<) and the library (>) have other C functions"
  readelf --dynamic "$library" | grep -F 'soname: [libjitgemm.so.1]' || fail "C programs need the soname to stay"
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
  for header in "$package"/include/jitgemm/*; do
    echo "#include <jitgemm/${header##*/}>" |
      "${cxx[@]}" -std=c++17 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I "$package/include" -x c++ -
  done
}

case_header_in_c99() {
  echo "#include <jitgemm/jitgemm.h>" | "${cc[@]}" -Wstrict-prototypes -fsyntax-only -I "$package/include" -x c -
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
