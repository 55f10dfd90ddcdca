#!/usr/bin/env bash
# Fetches the corpus, installs the peers, measures and prints the tables. See README.md.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$here/../..
export WEIGHTMILL_BENCH_CACHE=${WEIGHTMILL_BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weightmill-benchmarks}
venv=$WEIGHTMILL_BENCH_CACHE/venv

for tool in python3 cc zstd openssl tar time; do
  if ! type -P "$tool" >/dev/null; then
    echo "the benchmarks need the program '$tool'" >&2
    exit 3
  fi
done

if ! cmp -s "$here/requirements.txt" "$venv/requirements.txt"; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --requirement "$here/requirements.txt"
  "$venv/bin/pip" install --quiet --no-deps zipnn==0.5.4
  cp "$here/requirements.txt" "$venv"
fi

if [[ -z ${WEIGHTMILL:-} ]]; then
  [[ -f $checkout/build/CMakeCache.txt ]] || cmake -S "$checkout" -B "$checkout/build" >&2
  cmake --build "$checkout/build" --parallel "$(nproc)" --target weightmill plugins >&2
  export WEIGHTMILL=$checkout/build/bin/weightmill
fi

# glibc then keeps freed memory, so that no peer is timed on page faults. The programs that the
# suites start do not inherit this.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000 MALLOC_ARENA_MAX=1
export OPENBLAS_NUM_THREADS=1
exec "$venv/bin/python" -B "$here/main.py" "$@"
