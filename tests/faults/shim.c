// Preloaded into the program, this makes one of the calls that change the disk go wrong.
//
// FAULT_AT=N picks the Nth such call, from 1. FAULT chooses what happens to it:
//   fail       it fails with EIO
//   full       it and every later write or mkdir fail with ENOSPC
//   kill       the process gets SIGKILL
//   interrupt  the process gets SIGINT, and the call goes ahead
//   stall      as interrupt, but the call then never returns
// A fault announces itself on standard error, so a test knows when N is past the last call.
// FAULT_CALL=NAME counts only the calls that a fault would announce by that name.
// FAULT_DELETIONS=1 counts unlink among those calls.
// FAULT_PLAIN_RENAME=1 refuses the flags of renameat2, as NFS does.
// FAULT_PLAIN_WRITES=1 refuses fallocate and direct writes, as some file systems under an overlay
// do. FAULT_BAD_BLOCK=N makes the Nth 4096 bytes of every *.mill* file unreadable, from 0.
// FAULT_NO_LOCKS=1 grants every flock, as Lustre does to each client by default.
// FAULT_RENUMBER=DIR gives the files under DIR a new inode number whenever they are not open, as
// exFAT may.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static atomic_long calls;

static bool fault_is(const char* name) {
  const char* fault = getenv("FAULT");
  return fault != NULL && strcmp(fault, name) == 0;
}

/// Whether this call must fail, with errno set if so.
static bool fails(const char* call, bool takes_space) {
  const char* at = getenv("FAULT_AT");
  const char* only = getenv("FAULT_CALL");
  if (at == NULL || (only != NULL && strcmp(only, call) != 0)) return false;
  const long past = ++calls - strtol(at, NULL, 10);
  if (past == 0) {
    fprintf(stderr, "fault in %s\n", call);
    if (fault_is("kill")) kill(getpid(), SIGKILL);
    if (fault_is("interrupt") || fault_is("stall")) raise(SIGINT);
    while (fault_is("stall")) pause();
  }
  const bool is_full = fault_is("full") && (past == 0 || (past > 0 && takes_space));
  if (!is_full && !(fault_is("fail") && past == 0)) return false;
  errno = is_full ? ENOSPC : EIO;
  return true;
}

static bool is_written_file(int descriptor) {
  struct stat status;
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
         (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

/// Cuts a read short before the bad block, as the kernel does. False if it starts there.
static bool avoids_bad_block(int descriptor, off_t offset, size_t* size) {
  const char* block = getenv("FAULT_BAD_BLOCK");
  if (block == NULL) return true;
  char link[64];
  char path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0 || strstr(path, ".mill") == NULL) return true;
  const off_t start = strtol(block, NULL, 10) * 4096;
  if (offset < start && (size_t)(start - offset) < *size) *size = start - offset;
  errno = EIO;
  return offset < start || offset >= start + 4096;
}

enum { kMostDescriptors = 64 };
static atomic_ulong last_number = 1UL << 40;
static atomic_ulong opened_numbers[kMostDescriptors];  // By descriptor.

static bool is_renumbered(const char* path) {
  const char* folder = getenv("FAULT_RENUMBER");
  return folder != NULL && strncmp(path, folder, strlen(folder)) == 0;
}

/// The number that a file has while any descriptor holds it, or else a new one.
static unsigned long number_of(const struct stat* file) {
  for (int descriptor = 0; descriptor < kMostDescriptors; ++descriptor) {
    const unsigned long number = opened_numbers[descriptor];
    struct stat held;
    if (number != 0 && syscall(SYS_fstat, descriptor, &held) == 0 && held.st_ino == file->st_ino) {
      return number;
    }
  }
  return ++last_number;
}

static int status_at(const char* path, struct stat* status, int flags) {
  const int result = (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, flags);
  if (result == 0 && is_renumbered(path) && S_ISREG(status->st_mode))
    status->st_ino = number_of(status);
  return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.

EXPORTED int stat(const char* path, struct stat* status) { return status_at(path, status, 0); }

EXPORTED int lstat(const char* path, struct stat* status) {
  return status_at(path, status, AT_SYMLINK_NOFOLLOW);
}

EXPORTED int fstat(int descriptor, struct stat* status) {
  const int result = (int)syscall(SYS_fstat, descriptor, status);
  if (result == 0 && descriptor < kMostDescriptors && opened_numbers[descriptor] != 0) {
    status->st_ino = opened_numbers[descriptor];
  }
  return result;
}

EXPORTED int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const int descriptor = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  struct stat status;
  if (descriptor >= 0 && descriptor < kMostDescriptors && is_renumbered(path) &&
      syscall(SYS_fstat, descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    opened_numbers[descriptor] = number_of(&status);
  }
  return descriptor;
}

EXPORTED int flock(int descriptor, int operation) {
  return getenv("FAULT_NO_LOCKS") != NULL ? 0 : (int)syscall(SYS_flock, descriptor, operation);
}

EXPORTED ssize_t pread(int descriptor, void* into, size_t size, off_t offset) {
  if (!avoids_bad_block(descriptor, offset, &size)) return -1;
  return syscall(SYS_pread64, descriptor, into, size, offset);
}

EXPORTED ssize_t read(int descriptor, void* into, size_t size) {
  if (!avoids_bad_block(descriptor, lseek(descriptor, 0, SEEK_CUR), &size)) return -1;
  return syscall(SYS_read, descriptor, into, size);
}

/// A long write is cut short, as it may be, so that faults also fall within one.
EXPORTED ssize_t write(int descriptor, const void* bytes, size_t size) {
  const bool counts = is_written_file(descriptor);
  if (counts && fails("write", true)) return -1;
  return syscall(SYS_write, descriptor, bytes, counts && size > 4096 ? size / 2 + 2048 : size);
}

EXPORTED ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  if (getenv("FAULT_PLAIN_WRITES") != NULL && (fcntl(descriptor, F_GETFL) & O_DIRECT) != 0) {
    errno = EINVAL;
    return -1;
  }
  if (fails("write", true)) return -1;
  return syscall(SYS_pwrite64, descriptor, bytes, size > 4096 ? size / 2 + 2048 : size, offset);
}

EXPORTED int ftruncate(int descriptor, off_t size) {
  return fails("truncate", false) ? -1 : (int)syscall(SYS_ftruncate, descriptor, size);
}

EXPORTED int fallocate(int descriptor, int mode, off_t offset, off_t size) {
  if (getenv("FAULT_PLAIN_WRITES") == NULL) {
    return (int)syscall(SYS_fallocate, descriptor, mode, offset, size);
  }
  errno = EOPNOTSUPP;
  return -1;
}

EXPORTED int fsync(int descriptor) {
  return fails("fsync", false) ? -1 : (int)syscall(SYS_fsync, descriptor);
}

/// Only a call that waits reports a failed write, and no later one does.
EXPORTED int sync_file_range(int descriptor, off_t offset, off_t size, unsigned flags) {
  if ((flags & SYNC_FILE_RANGE_WAIT_AFTER) != 0 && fails("sync_file_range", false)) return -1;
  return (int)syscall(SYS_sync_file_range, descriptor, offset, size, flags);
}

EXPORTED int close(int descriptor) {
  const bool counts = is_written_file(descriptor);
  if (descriptor >= 0 && descriptor < kMostDescriptors) opened_numbers[descriptor] = 0;
  const int result = (int)syscall(SYS_close, descriptor);
  return counts && fails("close", false) ? -1 : result;
}

EXPORTED int mkdir(const char* path, mode_t mode) {
  return fails("mkdir", true) ? -1 : (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

EXPORTED int symlink(const char* text, const char* path) {
  return fails("symlink", true) ? -1 : (int)syscall(SYS_symlinkat, text, AT_FDCWD, path);
}

EXPORTED int unlink(const char* path) {
  if (getenv("FAULT_DELETIONS") != NULL && fails("unlink", false)) return -1;
  return (int)syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}

EXPORTED int renameat2(int from_folder, const char* from, int to_folder, const char* to,
                       unsigned flags) {
  if (flags != 0 && getenv("FAULT_PLAIN_RENAME") != NULL) {
    errno = EINVAL;
    return -1;
  }
  if (fails("rename", false)) return -1;
  return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

EXPORTED int rename(const char* from, const char* to) {
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
