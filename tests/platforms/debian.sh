#!/usr/bin/env bash
# Usage: tests/platforms/debian.sh [SUITE...]    (default: trixie bookworm, Debian 13 and 12)
#
# Runs the README's two commands on the last commit, in a new Debian that has only its base system.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=tests/platforms/roots.sh
source "$root/tests/platforms/roots.sh"

(($#)) || set -- trixie bookworm
for suite; do
  system=$work/$suite
  make_debian "$system" "$suite"
  # It reaches the network as this machine does.
  for path in /etc/hosts /etc/pip.conf /usr/local/share/ca-certificates; do
    [[ ! -e $path ]] || cp -rL --parents "$path" "$system"
  done
  git -C "$root" archive HEAD | tar -x -C "$system/root"
  inside "$system" examples/demo.sh
  inside "$system" env PIP_CERT=/etc/ssl/certs/ca-certificates.crt tests/run.sh
  rm -rf --one-file-system "$system"
  echo "$suite: ok"
done
