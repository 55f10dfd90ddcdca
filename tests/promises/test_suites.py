"""The Python suites of release 1.0 pass with today's build, but for expected_failures.py.

Its unit tests and cli/test_layering.py are left out, since they test the inside of its source.
"""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from expected_failures import CORRECTED, INSIDE_AN_ARCHIVE


def outcomes_in(report):
    """For each test, as pytest names it, the text of its failure or None."""
    outcomes = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname').replace('.', '/')}.py::{case.get('name')}"
        assert case.find("skipped") is None, f"{name} was skipped"
        faults = [*case.iter("failure"), *case.iter("error")]
        outcomes[name] = faults[0].text if faults else None
    return outcomes


@pytest.mark.parametrize("suite", ["cli", "python", "sdk"])
def test_exactly_the_listed_tests_fail(release, tmp_path, suite):
    report = tmp_path / "report.xml"
    options = ["-q", "-n", "auto", "--rootdir=.", f"--basetemp={tmp_path / 'temporary'}"]
    options += ["--ignore=cli/test_layering.py", f"--junitxml={report}"]
    with_torch = Path(os.environ["WEIGHTMILL_ECOSYSTEM"], "bin/python")
    command = [with_torch if suite == "python" else sys.executable, "-m", "pytest", *options, suite]
    done = subprocess.run(command, cwd=release / "tests", capture_output=True, text=True)
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), done.stdout
    failures = {name: text for name, text in outcomes_in(report).items() if text is not None}
    print(done.stdout.splitlines()[-1])

    listed = {name for failure in CORRECTED + INSIDE_AN_ARCHIVE for name in failure.tests}
    listed = {name for name in listed if name.startswith(f"{suite}/")}
    surprises = [f"{name} fails:\n{failures[name]}" for name in sorted(failures.keys() - listed)]
    surprises += [
        f"{name} is listed and does not fail" for name in sorted(listed - failures.keys())
    ]
    assert not surprises, "\n\n".join(surprises)


def test_each_corrected_result_is_an_upgrade_note():
    page = (Path(__file__).parents[2] / "docs/compatibility.md").read_text()
    notes = " ".join(page.split("## Upgrading from 1.0")[1].split("\n## ")[0].split())
    assert [one.reason for one in CORRECTED if not one.note or one.note not in notes] == []
