#!/usr/bin/env bash
# Usage: tests/packages.sh [deb] [tgz] [pip] [git]    (default: all)
#
# Installs each kind of package in a temporary folder, and packs and restores a model with it.
# deb and tgz come from the finished build in $WEIGHTMILL_BUILD (default: build). pip and git build
# everything again, git from the last commit, and fetch their Python dependencies.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath "${WEIGHTMILL_BUILD:-$checkout/build}")
model=$checkout/tests/fixtures/formats
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset WEIGHTMILL_PLUGIN_PATH PYTHONPATH LD_LIBRARY_PATH

fail() {
  echo "packages.sh: $kind: $*" >&2
  exit 1
}

cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

check_program() {
  for list in plugins recipes; do
    diff <("$1" "$list" 2>&1) <("$build/bin/weightmill" "$list") || fail "its $list differ"
  done
  "$1" pack "$model" -o model.mill --quiet
  "$1" unpack model.mill -o restored --quiet
  diff --recursive "$model" restored
}

check_prefix() {
  check_program "$1/bin/weightmill"
  [[ -s $1/share/man/man1/weightmill.1.gz ]] || fail "it has no man page"
  [[ -s $1/share/bash-completion/completions/weightmill ]] || fail "it has no completion"
  if grep --recursive -I --files-with-matches --fixed-strings -e "$checkout/" -e "$build/" "$1"; then
    fail "these files name the tree that it was built in"
  fi
}

# Reads t.safetensors.
check_c_library() {
  cmake -S "$checkout/examples/c" -B example-c -DCMAKE_PREFIX_PATH="$1" >/dev/null
  cmake --build example-c >/dev/null
  read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs weightmill-c)
  cc "$checkout/examples/c/main.c" -o example-c/by-pkg-config "${flags[@]}" "-Wl,-rpath,$1/lib"
  for program in example-c/in-memory example-c/by-pkg-config; do
    [[ $("$program" t.safetensors t) == bytes ]] || fail "$program misread a tensor"
  done
}

check_library() {
  cmake -S "$checkout/examples/library" -B example -DCMAKE_PREFIX_PATH="$1" >/dev/null
  cmake --build example >/dev/null
  # The same object again, linked as pkg-config says.
  read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --libs weightmill)
  c++ example/CMakeFiles/*/main.cpp.o -o example/by-pkg-config "${flags[@]}" "-Wl,-rpath,$1/lib"

  header='{"t":{"dtype":"U8","shape":[5],"data_offsets":[0,5]}}'
  printf '\100\0\0\0\0\0\0\0%-64sbytes' "$header" >t.safetensors
  for program in example/pack-and-read example/by-pkg-config; do
    [[ $("$program" t.safetensors "$program.mill" t) == bytes ]] || fail "$program misread a tensor"
  done
  check_c_library "$1"
  local functions="convert|verify|version|estimate_size|list_(file|plugin|recipe)s|(plugin|recipe)_info"
  functions+="|benchmark|breakdown_names|check_plugins|read_tensor_manifest|abandon_outputs"
  functions+="|list_family|remove_archives|mount"
  if nm --dynamic --defined-only --demangle --just-symbols "$1/lib/libweightmill.so" |
    grep -Ev "^weightmill::((Model|MemoryFiles)::|($functions)(\[abi:cxx11\])?\()"; then
    fail "the library exports these, which are not in its API"
  fi
}

# Unpacked, not installed, so that the test needs no root and leaves the system alone.
try_deb() {
  cpack --config "$build/CPackConfig.cmake" -G DEB -B . >/dev/null
  dpkg-deb --extract ./*.deb root
  depends=" $(dpkg-deb --field ./*.deb Depends | tr , ' ') "
  needed=$(find root -type f \( -name '*.so*' -o -path '*/bin/*' \) -exec objdump -p {} + |
    awk '$1 == "NEEDED" { print $2 }' | sort -u)
  for library in $needed; do
    [[ ! -e root/usr/lib/$library ]] || continue
    owner=$(dpkg-query --search "/lib/*-linux-gnu/$library" "/usr/lib/*-linux-gnu/$library" 2>/dev/null || true)
    [[ -n $owner && $depends == *" ${owner%%:*} "* ]] || fail "Depends lacks the owner of $library"
  done
  check_prefix "$PWD/root/usr"
}

try_tgz() {
  cpack --config "$build/CPackConfig.cmake" -G TGZ -B . >/dev/null
  mkdir moved
  tar -xf ./*.tar.gz -C moved --strip-components 1
  check_prefix "$PWD/moved"
  check_library "$PWD/moved"
}

pip_install() {
  python3 -m venv venv
  # With the flags and relative paths of the ordinary build, ccache already has every object.
  local same=
  for name in WEIGHTMILL_WERROR CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER; do
    same+=" -D$name=$(cached $name)"
  done
  TMPDIR=$PWD CCACHE_BASEDIR=$work SKBUILD_BUILD_DIR=build CMAKE_ARGS=$same \
    venv/bin/pip install --quiet --disable-pip-version-check --no-compile "$1"
}

check_wheel() {
  check_program venv/bin/weightmill
  venv/bin/python - "$model" <<'END'
import importlib.metadata, sys, weightmill

assert weightmill.__version__ == importlib.metadata.version("weightmill")
source = f"{sys.argv[1]}/dtypes.pt"
weightmill.pack(source, "module.mill")
weightmill.unpack("module.mill", "module")
weightmill.verify("module/dtypes.pt", against=source)
packed, original = weightmill.safe_open("module.mill"), weightmill.safe_open(source)
assert original.keys()
for name in original:
    assert packed.get_tensor(name).tobytes() == original.raw(name), name
END
}

try_pip() {
  mkdir source
  git -C "$checkout" ls-files -z | tar -c -C "$checkout" --null -T - | tar -x -C source
  pip_install ./source
  rm -rf source
  check_wheel
}

try_git() {
  pip_install "git+file://$checkout"
  check_wheel
}

(($#)) || set -- deb tgz pip git
for kind; do
  declare -F "try_$kind" >/dev/null || fail "there is no such kind; choose from deb, tgz, pip and git"
done
for kind; do
  cd "$(mktemp -d -p "$work")"
  "try_$kind"
  echo "$kind: ok"
done
