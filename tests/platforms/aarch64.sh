#!/usr/bin/env bash
# Cross-builds for aarch64 in build-aarch64/, and runs the unit tests and the goldens under
# qemu-user. Then the emulated program packs the source of each golden, and the native one, from the
# finished build in $WEIGHTMILL_BUILD (default: build), must restore it. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

cross=$root/build-aarch64
sysroot=$cross/sysroot

# Unpacked and not installed, so that the system gains no second architecture.
make_sysroot() {
  local package link
  private_apt "$cross/apt" arm64 update
  private_apt "$cross/apt" arm64 install --yes --download-only --no-install-recommends \
    "${libraries[@]}"
  for package in "$cross"/apt/cache/archives/*.deb; do dpkg-deb --extract "$package" "$sysroot"; done
  find "$sysroot" -lname '/*' | while read -r link; do
    ln -sfn "$sysroot$(readlink "$link")" "$link"
  done
  touch "$sysroot/done"
}

need_debian_12
if [[ ! -x $build/bin/weightmill ]]; then
  echo "There is no native build in $build. Run examples/demo.sh first." >&2
  exit 2
fi
need_packages cmake g++-aarch64-linux-gnu ninja-build pkg-config qemu-user zstd
need_python -r "$root/tests/requirements.txt"
[[ -e $sysroot/done ]] || make_sysroot

configure "$cross" --toolchain "$root/tests/platforms/aarch64.cmake" -DCMAKE_SYSROOT="$sysroot" \
  -DWEIGHTMILL_WERROR=ON "$@"
cmake --build "$cross" --parallel "$(nproc)" --target weightmill plugins unit-tests \
  test-plugin-greedy -- -k 0

# The oldest processor of its kind, so that a later instruction fails.
export QEMU_LD_PREFIX=$sysroot QEMU_CPU=cortex-a53
mkdir -p "$cross/emulated/bin"
printf '#!/bin/bash\nexec qemu-aarch64 %q "$@"\n' "$cross/bin/weightmill" >"$cross/emulated/bin/weightmill"
chmod +x "$cross/emulated/bin/weightmill"
ln -sfn ../test-plugins "$cross/emulated/test-plugins"

cd "$root/tests"
WEIGHTMILL_NATIVE=$build/bin/weightmill WEIGHTMILL_BUILD=$cross/emulated \
  "$build/venv/bin/python" -m pytest -q -n auto -p no:cacheprovider cli/test_goldens.py \
  platforms/test_exchange.py
qemu-aarch64 "$cross/bin/unit-tests" --report_level=short
