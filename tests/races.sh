#!/usr/bin/env bash
# Runs the executor's tests, and whole commands on eight threads, under ThreadSanitizer. It builds
# only the host and the plugins that those use. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

tree=$root/build-tsan
need_build_packages util-linux
configure "$tree" -DCMAKE_BUILD_TYPE=Sanitize -DWEIGHTMILL_SANITIZE=thread "$@"
cmake --build "$tree" --parallel "$(nproc)" --target thread-tests

# The sanitizer's runtime may not start among the random addresses of a recent kernel. A container
# may forbid turning them off.
launcher=()
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
TSAN_OPTIONS=halt_on_error=1 "${launcher[@]}" "$tree/bin/thread-tests"
