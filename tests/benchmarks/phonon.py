"""The recipe `phonon` beside the reference packer: same tar, time and peak memory.

    WEIGHTMILL=build/bin/weightmill python tests/benchmarks/phonon.py REFERENCE MODEL [--level N]

REFERENCE is the folder of package_release_bps.py, which needs numpy. MODEL is a safetensors file.
The reference's peak is that of its largest process, which leaves out the zstd beside it.
"""

import argparse
import shutil
import sys
from pathlib import Path

import cache
from programs import Command, Usage, digests, output_of, race, timed, weightmill

PACK = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
import package_release_bps as reference
reference.PROFILES["parity"] = Path(sys.argv[2])
reference.pack("parity", int(sys.argv[3]), Path(sys.argv[4]))
"""


def tar_digest(archive: Path) -> str:
    tar = archive.with_name("unwrapped.tar")
    output_of(["zstd", "-q", "-d", archive, "-o", tar])
    digest = cache.sha256(tar)
    tar.unlink()
    return digest


def report(action: str, theirs: Usage, ours: Usage, least_speedup: float) -> bool:
    met = theirs.seconds >= least_speedup * ours.seconds and 2 * ours.peak_mib < theirs.peak_mib
    print(
        f"| {action} | {theirs.seconds:.2f} s, {theirs.peak_mib:.0f} MiB"
        f" | {ours.seconds:.2f} s, {ours.peak_mib:.0f} MiB | {'met' if met else 'missed'} |"
    )
    return met


def compare(reference: Path, model: Path, level: int, threads: int, folder: Path) -> bool:
    source, restored = folder / "release", folder / "restored"
    source.mkdir()
    shutil.copyfile(model, source / "model-00001-of-00001.safetensors")
    theirs, ours = folder / "phonon-parity.bps.tar.zst", folder / "ours.bps.tar.zst"
    options = ["--recipe", "phonon", "--set", f"zstd.level={level}"]
    their_pack = timed([sys.executable, "-B", "-c", PACK, reference, source, str(level), folder])
    our_pack = timed(weightmill("convert", source, "-o", ours, *options, threads=threads))
    if tar_digest(ours) != tar_digest(theirs):
        raise RuntimeError("the two archives hold different tars")

    script = reference / "package_release_bps.py"
    unpackers: dict[str, Command] = {
        "theirs": [sys.executable, script, "unpack", ours, restored],
        "ours": weightmill("unpack", theirs, "-o", restored, threads=threads),
    }
    for name, command in unpackers.items():
        output_of(command)
        if digests(restored) != digests(source):
            raise RuntimeError(f"the unpacker '{name}' did not restore the other's archive")
        shutil.rmtree(restored)
    unpack = race(unpackers, restored)

    print(f"Level {level}: the reference wrote {theirs.stat().st_size:,} bytes", end=" ")
    print(f"and weightmill {ours.stat().st_size:,}.\n")
    print("| | Reference | weightmill | Target |\n|---|---|---|---|")
    packs = report("pack", their_pack, our_pack, 1)
    return report("unpack", unpack["theirs"], unpack["ours"], 2) and packs


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reference", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--level", type=int, default=19)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    with cache.ram_folder() as folder:
        return 0 if compare(given.reference, given.model, given.level, given.threads, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
