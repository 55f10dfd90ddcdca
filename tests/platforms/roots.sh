# shellcheck shell=bash
# Root folders to try things in, as on a new machine. Source it after scripts/common.sh. It defines
# $work, which is removed at the end.

if ((EUID != 0)); then
  echo "$0 needs root, for chroot" >&2
  exit 2
fi
work=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
trap 'rm -rf --one-file-system "$work"' EXIT

# make_debian FOLDER SUITE [PACKAGE,...]
make_debian() {
  need_packages debootstrap debian-archive-keyring
  debootstrap --variant=minbase ${3:+"--include=$3"} "$2" "$1" >"$1.log" || {
    tail "$1.log" >&2
    return 1
  }
}

# inside FOLDER COMMAND... runs in /root there, with an empty environment. Its mounts and processes
# are in namespaces of their own, and so end with it.
inside() {
  mkdir -p "$1"/{dev,proc,root,sys,tmp,var/tmp}
  # shellcheck disable=SC2016 # The inner shell expands these.
  env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    unshare --mount --pid --fork --kill-child sh -ec '
      mount --bind "$0" "$0"
      mount --rbind /dev "$0/dev"
      mount -t proc proc "$0/proc"
      mount -t sysfs -o ro sysfs "$0/sys"
      unshare --root "$0" --wd /root "$@"' "$@"
}
