"""What the tests of each release's frozen files share."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEIGHTMILL_BUILD", ROOT / "build")).resolve()
TODAY = (f"-I{ROOT}/sdk/include", f"-I{ROOT}/framework/include")
LIBRARIES = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib")
C = ("cc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror")
CXX = ("c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", *TODAY)
PAYLOAD = bytes(range(256)) * 40
# Those of the C API that programs allocate, or that others hold by value.
FIXED = {"weightmill_findings", "weightmill_names", "weightmill_piece", "weightmill_read"}


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def program_in(folder, plugins):
    """Today's program with more plugins, in a folder that gets a small model."""
    save_file({"w": np.frombuffer(PAYLOAD, np.uint8)}, folder / "m.safetensors", {"k": "v"})

    def call(arguments, recipe=None, status=0):
        if recipe:
            (folder / "r.toml").write_text(f"recipe = 1\n{recipe}")
            arguments += " --recipe r.toml"
        command = (BUILD / "bin/weightmill", *arguments.split(), "--plugin-dir", plugins)
        return run(*command, status=status, cwd=folder)

    return call


def layout_of(release, includes, folder):
    """What the compiler makes of each struct, field and constant of a release."""
    headers = sorted(release.glob("weightmill/*.h"))
    code = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    texts = re.findall(r'#define (WM_\w+) "', code)
    numbers = sorted(set(re.findall(r"\bWM_\w+|\bWEIGHTMILL_\w+(?= =)", code)) - set(texts))
    for struct, body in re.findall(r"struct (\w+) {(.*?)}", code, re.S):
        for declaration in body.split(";")[:-1]:
            field = re.search(r"\w+(?=\)\(|$)", declaration)[0]
            numbers += [f"offsetof({struct}, {field})", f"sizeof((({struct}*)0)->{field})"]
        if struct in FIXED or (struct.startswith("wm_") and "struct_size" not in body):
            numbers.append(f"sizeof({struct})")
    lines = [f"#include <{name}>" for name in ("stddef.h", "stdio.h")]
    lines += [f"#include <weightmill/{path.name}>" for path in headers]
    lines += ["int main(void) {", *(f'printf("{name} %s\\n", {name});' for name in texts)]
    lines += [f'printf("{name} %llu\\n", (unsigned long long)({name}));' for name in numbers]
    run(*C, *includes, "-xc", "-", "-o", folder / "layout", input="\n".join([*lines, "}\n"]))
    return run(folder / "layout").stdout.splitlines()
