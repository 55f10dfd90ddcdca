#!/usr/bin/env bash
# Holds the build that tests/run.sh has made to both promises of docs/compatibility.md, against
# release 1.0. Arguments go to the pytest that runs this folder.
#
#   WEIGHTMILL_BASELINE   the bin/weightmill of a finished build of 1.0; without it, one is built
#   WEIGHTMILL_MODEL      the folder of a causal language model; without it, one is downloaded
#   WEIGHTMILL_ECOSYSTEM  the environment that tests/ecosystem/run.sh uses, or has made
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

commit=f51c79d
python=$build/venv/bin/python
export WEIGHTMILL_ECOSYSTEM=${WEIGHTMILL_ECOSYSTEM:-$build/ecosystem}
if [[ ! -x $build/bin/weightmill || ! -x $WEIGHTMILL_ECOSYSTEM/bin/python ]]; then
  echo "Run tests/run.sh and tests/ecosystem/run.sh first." >&2
  exit 1
fi

work=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
trap 'rm -rf "$work"' EXIT
mkdir "$work"/{release,mixed,stage}
git -C "$root" archive "$commit" | tar -x -C "$work/release"

# build_project SOURCE FOLDER [CMAKE ARGUMENT...]
build_project() {
  cmake -G Ninja -S "$1" -B "${@:2}" --log-level=WARNING >/dev/null
  cmake --build "$2" --parallel "$(nproc)" -- --quiet
}

if [[ -z ${WEIGHTMILL_BASELINE:-} ]]; then
  build_project "$work/release" "$work/baseline" -DWEIGHTMILL_TESTS=OFF
  export WEIGHTMILL_BASELINE=$work/baseline/bin/weightmill
fi
if [[ -z ${WEIGHTMILL_MODEL:-} ]]; then
  WEIGHTMILL_MODEL=$("$python" "$root/examples/download_model.py" HuggingFaceTB/SmolLM2-135M-Instruct)
  export WEIGHTMILL_MODEL
fi

# The tests of 1.0 find the product in a build folder, and its headers in their own tree. So they get
# today's build with test plugins from the SDK of 1.0, and today's source with the rest from 1.0.
cp -a "$build"/{bin,lib,python,share,cmake_install.cmake} "$work/stage"
build_project "$root/tests/promises" "$work/plugins" -DRELEASE="$work/release"
cp -a "$work/plugins"/{example-plugins,test-plugins,tests} "$work/stage"
cp -a "$root"/{CMakeLists.txt,LICENSE,README.md,cmake,framework,packaging,plugins,sdk} "$work/mixed"
cp -a "$work/release"/{docs,examples,tests} "$work/mixed"

export WEIGHTMILL_BUILD=$work/stage WEIGHTMILL_RELEASE=$work/mixed PYTHONDONTWRITEBYTECODE=1
"$python" -m pytest -q -rP -p no:cacheprovider --basetemp "$work/temporary" "$root/tests/promises" "$@"
