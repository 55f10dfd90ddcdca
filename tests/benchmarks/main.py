"""Runs benchmark suites. Start it through run.sh, which sets up its environment."""

import argparse
import json
import os
import platform
import sys
import time
from dataclasses import asdict
from pathlib import Path

import cache
import suite_awkward
import suite_family
import suite_packed
import suite_peers
import suite_process
import suite_repository
import suite_scale
import suite_speed
import suite_threads
from programs import output_of, remove
from report import Report

SUITES = {
    "peers": suite_peers,
    "speed": suite_speed,
    "packed": suite_packed,
    "threads": suite_threads,
    "process": suite_process,
    "family": suite_family,
    "repository": suite_repository,
    "scale": suite_scale,
    "awkward": suite_awkward,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run.sh",
        description="Measures weightmill against its targets. Exits with 1 if any is missed.",
        epilog="suites:\n" + "\n".join(f"  {name:11}{s.__doc__}" for name, s in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: peers")
    parser.add_argument(
        "--output",
        type=Path,
        metavar="DIR",
        default=cache.root() / "results",
        help="where to save tables, JSON and the plot (default: %(default)s)",
    )
    parser.add_argument("--fresh", action="store_true", help="measure the slow peers again")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite '{name}'; choose from {', '.join(SUITES)}")
    return arguments


def describe_machine() -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "weightmill": output_of([os.environ["WEIGHTMILL"], "--version"]).strip(),
        "cpu": next(models, platform.machine()),
        "cores": len(os.sched_getaffinity(0)),
        "load": round(os.getloadavg()[0], 2),
    }


def run_suite(name: str, output: Path) -> bool:
    machine, report, start = describe_machine(), Report(), time.monotonic()
    heading = f"## {name}\n\n" + ", ".join(f"{k}: {v}" for k, v in machine.items()) + "\n"
    print(heading, flush=True)
    try:
        SUITES[name].run(report)
    except RuntimeError as error:  # What was measured until then is still worth saving.
        print(error, file=sys.stderr)
        report.require("The suite ran to its end", False)
    print(report.summary().markdown())

    tables = [table.markdown() for table in (*report.tables, report.summary())]
    record = {**machine, "figures": report.figures, "targets": list(map(asdict, report.targets))}
    files = {
        f"{name}.md": "\n".join([heading, *tables]),
        f"{name}.json": json.dumps(record, indent=1),
    }
    output.mkdir(parents=True, exist_ok=True)
    for file, content in (files | report.plots).items():
        (output / file).write_text(content)
    print(f"{name} took {time.monotonic() - start:.0f} s; saved in {output}\n", file=sys.stderr)
    return all(target.met for target in report.targets)


def main() -> int:
    arguments = parse_arguments()
    if arguments.fresh:
        remove(cache.root() / "figures")
    met = [run_suite(name, arguments.output) for name in arguments.suites or ["peers"]]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
