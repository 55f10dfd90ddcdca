"""How much of a whole process's processor time only one thread at a time can spend.

`perf` samples the stacks of all threads, in the kernel too. A sample counts as serial unless its
stack shows that it need not be, so one that cannot be unwound counts against weightmill.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from programs import Command, output_of

SAMPLES_A_SECOND = 499
SHA_256 = "SHA-256"
UNKNOWN = "Start, the writer's thread and commit"
# A sample belongs to the first part that any of its frames matches.
PARTS = (
    (
        "Under a file's exclusive lock",
        True,
        r"buffered_write|shmem_file_write_iter|generic_perform_write|vfs_fallocate|do_truncate",
    ),
    # No lock is held to go to sleep, or to wake a thread of the pool. Other wake-ups hold one.
    ("Sleeping and waking", False, r"pthread_cond_\w*wait|pthread_cond_signal.*\n.*start_in_pool"),
    ("Admission and locks", True, r"::admit\b|pthread_mutex|pthread_cond|futex|rwsem_down"),
    (SHA_256, False, r"Sha256::update|libcrypto"),
    ("Direct writes, and syncs", False, r"Background::(run|start)|iomap_dio_"),
    # Only workers call the codec, whose frames may be too large to unwind.
    ("Other work on chunks", False, r"::work(_as)?\b|::hash_ahead|::run_errand|float-model\.so"),
)


@dataclass(frozen=True)
class Profile:
    """Processor seconds for each GB of model."""

    parts: dict[str, float]
    longest_strand: float  # The share of all SHA-256 that must be computed in order.

    @property
    def total(self) -> float:
        return sum(self.parts.values())

    @property
    def serial(self) -> float:
        names = [UNKNOWN, *(name for name, is_serial, _ in PARTS if is_serial)]
        return sum(self.parts[name] for name in names) + self.longest_strand * self.parts[SHA_256]

    @property
    def serial_percent(self) -> float:
        return 100 * self.serial / self.total

    def with_sha_256_at(self, gb_s: float) -> "Profile":
        return Profile(self.parts | {SHA_256: 1 / gb_s}, self.longest_strand)

    def projected_gb_s(self, cores: int) -> float:
        """By Amdahl's law, as though no two serial parts could overlap."""
        return 1 / (self.serial + (self.total - self.serial) / cores)


def part_of(stack: str) -> str:
    return next((name for name, _, frames in PARTS if re.search(frames, stack)), UNKNOWN)


def profile(command: Command, size: int, longest_strand: float, data: Path) -> Profile:
    """Runs a command on a model of `size` bytes. `data` is a scratch file."""
    sampling = ["-e", "cpu-clock", "-F", str(SAMPLES_A_SECOND), "--call-graph", "dwarf,32768"]
    output_of(["perf", "record", "-q", "-N", "-m", "32M", *sampling, "-o", data, "--", *command])
    script = output_of(["perf", "script", "-i", data, "--no-inline", "-F", "tid,ip,sym,dso"])
    data.unlink()
    if "kernel.kallsyms" not in script:
        raise RuntimeError("perf may not sample the kernel; set kernel.perf_event_paranoid to 1")
    counts = Counter(map(part_of, script.strip().split("\n\n")))
    names = [UNKNOWN, *(name for name, _, _ in PARTS)]
    return Profile(
        {name: counts[name] / SAMPLES_A_SECOND / (size / 1e9) for name in names}, longest_strand
    )
