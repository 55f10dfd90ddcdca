#!/usr/bin/env bash
# Leaves in dist/ a wheel and a .tar.gz for x86-64 that need nothing but glibc 2.28.
# It runs on Debian 12, with micromamba on PATH, and keeps its work in build-portable/.
# Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

build=$root/build-portable
platform=manylinux_2_28_x86_64
most_wheel_bytes=20000000

fail() {
  echo "portable.sh: $*" >&2
  exit 1
}

# check_binaries PREFIX
check_binaries() {
  local file needed exported
  while read -r file; do
    needed=$(objdump -p "$file" | awk '$1 ~ /^(NEEDED|RPATH|RUNPATH)$/ &&
      $2 !~ /^(lib(c|dl|m|pthread|rt)|ld-linux-x86-64)\.so/ { print $2 }')
    [[ -z $needed ]] || fail "$file needs more than glibc: $needed"
    [[ $file == *.so* ]] || continue
    exported=$(nm --dynamic --defined-only "$file" | awk '$3 !~ /^(weightmill|curl)_/ { print $3 }')
    [[ -z $exported ]] || fail "$file exports names that could clash: $exported"
  done < <(find "$1/bin" "$1/lib" -type f \( -name weightmill -o -name '*.so*' \))
}

command -v micromamba >/dev/null || fail "micromamba is not on PATH"
"$root/packaging/portable/libraries.sh" "$build"
need_python -r "$root/packaging/portable/requirements.txt"
tools=$build/toolchain/bin/x86_64-conda-linux-gnu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

CC=$tools-gcc CXX=$tools-g++ CMAKE_ARGS="-DWEIGHTMILL_PORTABLE=$build/prefix $*" \
  CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) SKBUILD_BUILD_DIR=$build/weightmill \
  "$build/venv/bin/pip" wheel --verbose --no-build-isolation --no-deps -w "$work/plain" "$root"
PATH=$PATH:$build/toolchain/bin "$build/venv/bin/auditwheel" repair --plat "$platform" --only-plat \
  -w "$work/dist" "$work"/plain/*.whl
wheel=$(echo "$work"/dist/*.whl)
(($(stat -c %s "$wheel") <= most_wheel_bytes)) || fail "the wheel is over $most_wheel_bytes bytes"

name=$("$build/weightmill/bin/weightmill" --version | tr ' ' -)-linux-x86_64
cmake --install "$build/weightmill" --strip --prefix "$work/$name" >/dev/null
check_binaries "$work/$name"
tar -c -C "$work" --sort=name --owner=0 --group=0 --mode=go=u-w "$name" |
  gzip -9n >"$work/dist/$name.tar.gz"

mkdir -p "$root/dist"
rm -f "$root"/dist/weightmill-*{"$platform.whl",-linux-x86_64.tar.gz}
mv "$work"/dist/* "$root/dist"
ls -l "$root/dist"
