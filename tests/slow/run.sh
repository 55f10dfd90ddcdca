#!/usr/bin/env bash
# The tests that take minutes or gigabytes. They use the build that tests/run.sh has made.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
need_packages time
cd "$root/tests"

export WEIGHTMILL_BUILD=$build WEIGHTMILL_DAMAGE_ROUNDS=10000 WEIGHTMILL_PROPERTY_ROUNDS=500
export WEIGHTMILL_SWEEP_ROUNDS=300 WEIGHTMILL_HISTORY_ROUNDS=200 WEIGHTMILL_EVERY_FAULT=1
"$build/bin/unit-tests" --run_test=damage_sweep --log_level=message
"$build/venv/bin/python" -m pytest -q -p no:cacheprovider slow \
  cli/test_{properties,damage,histories,faults,families}.py
