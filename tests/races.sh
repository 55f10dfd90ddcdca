#!/usr/bin/env bash
# Runs the executor's tests, whole commands on eight threads, the mount and URLs under
# ThreadSanitizer. It builds only the host and the plugins that those use. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

tree=$root/build-tsan
need_build_packages clang fuse3 libclang-rt-dev util-linux
need_python -r "$root/tests/requirements.txt"
CC=clang CXX=clang++ configure "$tree" -DCMAKE_BUILD_TYPE=Sanitize -DWEIGHTMILL_SANITIZE=thread "$@"
cmake --build "$tree" --parallel "$(nproc)" --target thread-tests

# The sanitizer's runtime may not start among the random addresses of a recent kernel. A container
# may forbid turning them off.
launcher=()
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
export TSAN_OPTIONS=halt_on_error=1 WEIGHTMILL_BUILD=$tree
"${launcher[@]}" "$tree/bin/thread-tests"
"${launcher[@]}" "$build/venv/bin/python" -m pytest -q -n 2 -p no:cacheprovider \
  "$root/tests/cli/test_many_threads.py"
