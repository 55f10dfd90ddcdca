#!/usr/bin/env bash
# Usage: tests/platforms/portable.sh [glibc] [debian]    (default: both)
#
# Tries what packaging/portable.sh left in dist/ as a new user would, in these roots:
#
#   glibc    the files of glibc 2.28 and no others; then, for the wheel, conda-forge's Python 3.10
#   debian   the base system of Debian 13, with its Python, fuse3 and certificates
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=tests/platforms/roots.sh
source "$root/tests/platforms/roots.sh"

wheel=$(echo "$root"/dist/weightmill-*manylinux*.whl)
tarball=$(echo "$root"/dist/weightmill-*-linux-x86_64.tar.gz)
program="/opt/any folder/bin/weightmill"

fail() {
  echo "portable.sh: $kind: $*" >&2
  exit 1
}

conda() { micromamba create --quiet --yes --override-channels --channel conda-forge "$@"; }

try_tarball() {
  local prefix=$system${program%/bin/*}
  mkdir -p "$prefix" "$system/root"
  tar -xf "$tarball" -C "$prefix" --strip-components 1
  diff <(cd "$prefix/lib/weightmill/plugins" && printf '%s\n' *.so | sort) \
    <(sed -n 's/^weightmill_bundled_plugin(\([a-z0-9-]*\).*/\1.so/p' "$root"/plugins/*/*/CMakeLists.txt | sort) ||
    fail "its plugins are not those of the source"
  # One that cannot be loaded would be a warning.
  inside "$system" "$program" plugins 2>&1 >/dev/null | (! grep .) || fail "a plugin does not load"

  python3 "$root/examples/demo_model.py" "$system/root/model"
  inside "$system" "$program" pack model --quiet
  inside "$system" "$program" verify model.mill --against model
  inside "$system" "$program" unpack model.mill -o restored --quiet
  diff --recursive "$system"/root/{model,restored}
}

# try_wheel PYTHON CERTIFICATES [FLAG OF new_user.py...]
try_wheel() {
  local version
  version=$(inside "$system" "$1" -c 'import platform; print(platform.python_version())')
  "$build/venv/bin/pip" download --quiet --only-binary :all: --python-version "$version" \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 -d "$system/root/wheels" "$wheel"
  inside "$system" "$1" -m venv venv
  inside "$system" venv/bin/pip install --quiet --no-compile --no-index --find-links wheels weightmill

  openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
    -keyout "$system/root/key.pem" -out "$system/root/cert.pem" 2>/dev/null
  cp "$root/tests/platforms/new_user.py" "$system/root"
  inside "$system" venv/bin/python new_user.py --certificates "${@:2}" "$program" venv/bin/weightmill
}

try_glibc() {
  conda --prefix "$work/sysroot" --no-deps sysroot_linux-64=2.28
  mkdir -p "$system/lib64"
  cp -L "$work"/sysroot/*/sysroot/lib64/{ld-linux-x86-64,lib{c,dl,m,pthread,rt,util}}.so.? "$system/lib64"
  try_tarball
  conda --prefix "$system/opt/python" --relocate-prefix /opt/python python=3.10 libstdcxx
  try_wheel /opt/python/bin/python /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem --no-libfuse
}

try_debian() {
  make_debian "$system" trixie ca-certificates,fuse3,python3-venv
  try_tarball
  try_wheel python3 /etc/ssl/certs/ca-certificates.crt
}

(($#)) || set -- glibc debian
for kind; do
  declare -F "try_$kind" >/dev/null || fail "there is no such root; choose from glibc and debian"
done
[[ -f $wheel && -f $tarball ]] || fail "dist/ must hold one wheel and one .tar.gz"
need_packages openssl
need_python pip
for kind; do
  system=$work/$kind
  "try_$kind"
  echo "$kind: ok"
done
