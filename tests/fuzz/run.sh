#!/usr/bin/env bash
# Builds the fuzzer, and gives each target, or each one named, some seconds of CPU time.
#
#   tests/fuzz/run.sh SECONDS [TARGET...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

seconds=${1:?usage: tests/fuzz/run.sh SECONDS [TARGET...]}
shift
tree=$root/build-fuzz

need_build_packages clang libclang-rt-dev llvm
CC=clang CXX=clang++ configure "$tree" -DCMAKE_BUILD_TYPE=Fuzz -DWEIGHTMILL_FUZZ=ON \
  -DWEIGHTMILL_TESTS=OFF -DWEIGHTMILL_SANITIZE=address,undefined \
  -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fsanitize=fuzzer-no-link"
cmake --build "$tree" --parallel "$(nproc)" --target fuzz plugins

targets=("$@")
if (($# == 0)); then mapfile -t targets < <("$tree/bin/fuzz" --list); fi

status=0
for target in "${targets[@]}"; do
  work=$tree/work/$target
  "$tree/bin/fuzz" --target="$target" --seeds="$work/corpus"
  if "$tree/bin/fuzz" --target="$target" --cpu-seconds="$seconds" -artifact_prefix="$work/" \
    -malloc_limit_mb=256 -timeout=120 -print_funcs=0 -print_final_stats=1 \
    -entropic_scale_per_exec_time=1 -entropic_feature_frequency_threshold=16 \
    "$work/corpus" 2>"$work/log"; then
    echo "$target: $(grep '^#.* cov: ' "$work/log" | tail -n 1)"
  else
    echo "$target: FAILED, see $work/log"
    status=1
  fi
done
exit "$status"
