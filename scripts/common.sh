# shellcheck shell=bash
# Set-up that the project's scripts share. Source it; it defines $root and $build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${WEIGHTMILL_BUILD:-$root/build}

# Installs those of the Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi
  if ((EUID != 0)); then as_root=(sudo); fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# For the scripts that take Debian 12's own files.
need_debian_12() {
  if grep -qs '^12\.' /etc/debian_version && [[ $(uname -m) == x86_64 ]]; then return; fi
  echo "$0 runs only on Debian 12 for x86-64. A container will do." >&2
  exit 2
}

libraries=(libboost-filesystem-dev libboost-iostreams-dev libboost-program-options-dev
  libboost-test-dev libarchive-dev libbrotli-dev libcurl4-openssl-dev libexpat1-dev libfmt-dev
  libfuse3-dev libhwy-dev liblzma-dev libssl-dev libtomlplusplus-dev libxxhash-dev libzstd-dev
  nlohmann-json3-dev zlib1g-dev)

need_build_packages() { need_packages g++ cmake ninja-build pkg-config "${libraries[@]}" "$@"; }

# private_apt FOLDER ARCHITECTURE ARGUMENT... is apt-get for Debian 12's packages and sources, on
# the system's mirrors. It keeps its state in FOLDER, and takes nothing to be installed.
private_apt() {
  mkdir -p "$1"/{lists,cache/archives}/partial
  touch "$1/status"
  if [[ ! -s $1/sources.list ]]; then
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --format '$(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
      grep -E ' bookworm(-security)? ' | sort -u | sed 's/.*/deb &\ndeb-src &/' >"$1/sources.list" ||
      { echo "apt knows no mirror of Debian 12. Run apt-get update." >&2 && return 1; }
  fi
  apt-get -qq -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=- \
    -o "Dir::State::Lists=$1/lists" -o "Dir::State::status=$1/status" -o "Dir::Cache=$1/cache" \
    -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o APT::Sandbox::User=root \
    -o Debug::NoLocking=1 "${@:3}"
}

# Installs Python packages, given as to pip, into $build/venv.
need_python() {
  need_packages python3 python3-venv ca-certificates
  if [[ ! -x $build/venv/bin/pip ]]; then python3 -m venv "$build/venv"; fi
  "$build/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# configure FOLDER [CMAKE ARGUMENT...]. A folder that is already configured keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$@" --log-level=WARNING >/dev/null
}
