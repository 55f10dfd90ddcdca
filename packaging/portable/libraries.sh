#!/usr/bin/env bash
# Usage: libraries.sh FOLDER
#
# Makes what packaging/portable.sh builds with, and skips what an earlier run finished:
#
#   FOLDER/toolchain   GCC, with the headers and libraries of glibc 2.28
#   FOLDER/prefix      static libraries; and in bundled/, the files that ship as they are
#
# Boost and Brotli are the static libraries of this system, Debian 12, which ask nothing of a newer
# glibc. The others come from conda-forge if that has a static one, or else from Debian's source.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

folder=$(realpath -m "$1")
toolchain=$folder/toolchain prefix=$folder/prefix sources=$folder/sources
system=/usr/lib/x86_64-linux-gnu licenses=$prefix/bundled/share/doc/weightmill/licenses

export CC=$toolchain/bin/x86_64-conda-linux-gnu-gcc CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++
flags=(-fPIC -ffunction-sections -fdata-sections "-ffile-prefix-map=$sources=.")
export CFLAGS=${flags[*]} CXXFLAGS=${flags[*]} PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig

conda() { micromamba create --quiet --yes --override-channels --channel conda-forge "$@"; }

# license NAME FILE...
license() { install -D -m 644 -t "$licenses/$1" "${@:2}"; }

make_toolchain() {
  conda --prefix "$toolchain" gxx_impl_linux-64=12 sysroot_linux-64=2.28 patchelf
  # These would put the toolchain's folder into the RPATH of all that it links.
  sed -i "s|-rpath $toolchain/lib||" "$toolchain"/lib/gcc/*/*/specs
}

make_conda_libraries() {
  # OpenSSL reads settings, and loads code, from its prefix. Debian promises that this one is empty.
  conda --prefix "$prefix" --relocate-prefix /nonexistent --no-deps 'libarchive=3' expat \
    liblzma-devel liblzma-static nlohmann_json 'openssl=3.6.4' 'libopenssl-static=3.6.4' \
    tomlplusplus zlib zstd zstd-static
  rm -rf "$prefix"/lib/*.so* "$prefix"/lib/cmake/OpenSSL
  sed -i "s|/nonexistent|$prefix|g; /^Requires.private/d" "$prefix"/lib/pkgconfig/*.pc
  local name unpacked
  for name in expat libarchive liblzma-devel nlohmann_json openssl tomlplusplus zlib zstd; do
    unpacked=$(jq -r .extracted_package_dir "$prefix/conda-meta/$name"-[0-9]*.json)
    license "${name%-devel}" "$unpacked"/info/licenses/*
  done
  license gcc "$toolchain/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" \
    /usr/share/common-licenses/GPL-3
}

make_sources() {
  private_apt "$sources/apt" amd64 update
  cd "$sources"
  private_apt "$sources/apt" amd64 source curl fmtlib highway xxhash
}

# with_cmake SOURCE [CMAKE ARGUMENT...]
with_cmake() {
  cmake -G Ninja -S "$1" -B "$1/made" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DBUILD_TESTING=OFF "-DCMAKE_PREFIX_PATH=$prefix" "-DCMAKE_INSTALL_PREFIX=$prefix" \
    -DCMAKE_INSTALL_LIBDIR=lib "${@:2}"
  cmake --build "$1/made" --parallel "$(nproc)" --target install
}

# describe MODULE VERSION LIBRARIES, to pkg-config.
describe() {
  printf '%s\n' "Name: $1" "Description: $1" "Version: $2" "Cflags: -I$prefix/include" \
    "Libs: -L$prefix/lib $3" >"$prefix/lib/pkgconfig/$1.pc"
}

make_boost() {
  ln -sfn /usr/include/boost "$prefix/include/boost"
  cp "$system"/libboost_{filesystem,iostreams,program_options,regex}.a "$prefix/lib"
  license boost /usr/share/doc/libboost1.74-dev/copyright
}

make_brotli() {
  cp -r /usr/include/brotli "$prefix/include"
  cp "$system"/libbrotli{common,dec,enc}.a "$prefix/lib"
  local part version
  version=$(PKG_CONFIG_LIBDIR=$system/pkgconfig pkg-config --modversion libbrotlidec)
  for part in dec enc; do describe "libbrotli$part" "$version" "-lbrotli$part -lbrotlicommon"; done
  license brotli /usr/share/doc/libbrotli-dev/copyright
}

make_fmt() {
  cd "$sources"/fmtlib-*/
  with_cmake . -DFMT_TEST=OFF -DFMT_DOC=OFF
  license fmt LICENSE.rst
}

make_highway() {
  cd "$sources"/highway-*/
  with_cmake . -DHWY_ENABLE_CONTRIB=OFF -DHWY_ENABLE_EXAMPLES=OFF -DHWY_ENABLE_TESTS=OFF
  license highway LICENSE
}

# conda-forge's lacks the dispatcher, and so AVX2.
make_xxhash() {
  cd "$sources"/xxhash-*/
  "$CC" "${flags[@]}" -O3 -c xxhash.c xxh_x86dispatch.c
  ar rcs "$prefix/lib/libxxhash.a" xxhash.o xxh_x86dispatch.o
  cp xxhash.h xxh_x86dispatch.h "$prefix/include"
  describe libxxhash "${PWD##*-}" -lxxhash
  license xxhash LICENSE
}

# A libcurl for HTTP alone, with OpenSSL hidden inside, under a name that no other program asks
# for. It knows of no certificates: the plugins that load it find the system's.
make_curl() {
  cd "$sources"/curl-*/
  with_cmake . -DHTTP_ONLY=ON -DBUILD_CURL_EXE=OFF -DCURL_USE_OPENSSL=ON \
    -DOPENSSL_USE_STATIC_LIBS=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none -DCURL_ZLIB=OFF \
    -DCURL_USE_LIBSSH2=OFF -DCURL_USE_LIBPSL=OFF -DUSE_LIBIDN2=OFF -DCURL_DISABLE_COOKIES=ON \
    -DCURL_HIDDEN_SYMBOLS=OFF -DCMAKE_C_FLAGS_RELEASE="-O1 -DNDEBUG"
  mkdir -p "$prefix/bundled/lib/weightmill"
  echo '{ global: curl_*; local: *; };' >made/exports.map
  "$CC" -shared -s -o "$prefix/bundled/lib/weightmill/libweightmill-curl.so" \
    -Wl,-soname,libweightmill-curl.so,-Bsymbolic,--version-script=made/exports.map \
    -Wl,-z,defs,-z,relro,-z,now,--gc-sections \
    -Wl,--whole-archive "$prefix/lib/libcurl.a" -Wl,--no-whole-archive \
    "$prefix/lib/libssl.a" "$prefix/lib/libcrypto.a" -pthread -ldl
  license curl COPYING
}

# libfuse must match the system's fusermount3, so `mount` loads the system's.
make_fuse_headers() { cp -r /usr/include/fuse3 "$prefix/include"; }

need_debian_12
need_packages cmake dpkg-dev jq libboost-filesystem-dev libboost-iostreams-dev \
  libboost-program-options-dev libbrotli-dev libfuse3-dev ninja-build pkg-config
mkdir -p "$folder/logs"
for step in toolchain conda_libraries sources boost brotli fmt highway xxhash curl fuse_headers; do
  log=$folder/logs/$step
  [[ ! -e $log.done ]] || continue
  echo "Making $step; see $log" >&2
  ("make_$step") >"$log" 2>&1
  touch "$log.done"
done
