"""Prints a line for each name that a program may rely on, and that no release has recorded yet:

python tests/sdk/surface.py build > tests/sdk/v1.1/surface-1.1.txt
"""

import ast
import dataclasses
import importlib
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

GOLDENS = Path(__file__).resolve().parents[1] / "goldens" / "archives"
KINDS = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "object"}
PROTOCOLS = {"__contains__", "__enter__", "__exit__", "__getitem__", "__iter__", "__reduce__"}
VARIADIC = {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options).stdout


def symbols(build):
    for library in (build / "lib/libweightmill.so", build / "lib/libweightmill-c.so"):
        listed = output_of("nm", "--dynamic", "--defined-only", library, check=True)
        for _, kind, name in map(str.split, listed.splitlines()):
            if kind == "T":  # Weak symbols come and go with the compiler's inlining.
                yield f"symbol {name}"


def commands(program):
    listing = output_of(program, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\w+)", listing, re.M):
        text = output_of(program, command, "--help")
        for short, long in re.findall(r"^  (?:(-\w) \[ )?(--[\w-]+)", text, re.M):
            yield from (f"flag {command} {flag}" for flag in (short, long) if flag)


def recipes(program):
    for recipe in json.loads(output_of(program, "recipes", "--json")):
        yield f"recipe {recipe['name']} writes {recipe['writer']}"


def recipe_keys(program):
    """Each table names its keys when it meets one that is like none of them."""
    tables = {
        "": "?",
        "view.": "view = [{ ? }]",
        "relation.": "relation = [{ ? }]",
        "rule.": "rule = [{ ? }]",
        "rule.match.": "rule = [{ steps = [], match = { ? } }]",
        "rule.steps.": "rule = [{ steps = [{ ? }] }]",
        "output.": "output.?",
        "output.wrap.": "output.wrap.?",
    }
    with tempfile.NamedTemporaryFile(suffix=".toml") as file:
        for table, text in tables.items():
            text = text.replace("?", "000000000000 = 0")
            Path(file.name).write_text(f'recipe = 1\noutput.writer = "tar"\n{text}')
            done = subprocess.run([program, "recipes", file.name], capture_output=True, text=True)
            choices = done.stderr.partition("the choices are")[2]
            yield from (f"recipe key {table}{key}" for key in re.findall(r"'(\w+)'", choices))


def plugins(program):
    for plugin in json.loads(output_of(program, "plugins", "--json")):
        name = f"plugin {plugin['name']}"
        yield from (f"{name} is {kind}" for kind in plugin["kinds"])
        yield from (
            f"{name} emits {stream}" for stream in {*(plugin.get("outputs") or ())} - {"..."}
        )
        for parameter in plugin["parameters"]:
            takes = f"{name} takes {parameter['name']}"
            yield f"{takes} {parameter['type']}"
            yield from (f"{takes}={value}" for value in parameter.get("choices", ()))
            if "range" in parameter:
                yield "{} from {} to {}".format(takes, *parameter["range"])


def keys_of(value, path):
    if value is not None:
        yield f"{path} {KINDS[type(value)]}"
    for key, item in value.items() if isinstance(value, dict) else ():
        # A default has any type, and which plugins a bench used is data.
        if key != "default" and not path.endswith("versions.plugins"):
            yield from keys_of(item, f"{path}.{key}")
    for item in value if isinstance(value, list) else ():
        yield from keys_of(item, f"{path}[]")


def json_keys(program, build):
    with tempfile.TemporaryDirectory() as work:
        for golden in GOLDENS.glob("*.mill"):
            Path(work, golden.name).symlink_to(golden)
        Path(work, "cut.mill").write_bytes((GOLDENS / "base.mill").read_bytes()[:30000])
        Path(work, "family").mkdir()
        for name in ("base.mill", "member.mill"):
            shutil.copy(GOLDENS / name, Path(work, "family"))
        Path(work, "orphan").mkdir()
        shutil.copy(GOLDENS / "member.mill", Path(work, "orphan"))
        Path(work, "check.so").symlink_to(build / "lib/weightmill/plugins/nibbles.so")
        for arguments in [
            "unpack folder.mill -o model --json",
            "unpack cut.mill -o saved --salvage --json",
            "pack model -o packed.mill --json",
            "pack model --dry-run --json",
            "convert planes-zstd.mill -o exported --recipe safetensors --json",
            "verify folder.mill --against saved --json",
            "inspect folder.mill --json",
            "inspect fields.mill --json",
            "inspect delta-max.mill --json",
            "inspect volumes-00001-of-00003.mill --json",
            "inspect quants-default.mill --jsonl --sha256",
            "bench floats-max.mill --recipe max --recipe zstd --repeats 1 --breakdown all --json",
            "recipes --json",
            "plugins --json",
            "plugins check ./check.so --json",
            "convert verdicts.mill -o omitted.safetensors --json",
            "inspect verdicts.mill --json",
            "inspect family/member.mill --json",
            "list family --json",
            "list orphan --json",
            "list folder.mill --json",
            "remove family/base.mill --json",
        ]:
            text = output_of(program, *arguments.split(), cwd=work)
            assert text, f"{arguments} printed nothing"
            label = re.findall(r"^\w+|check |--dry-run|--jsonl", arguments)
            for document in text.splitlines() if "--jsonl" in label else [text]:
                yield from keys_of(
                    json.loads(document), f"json {' '.join(map(str.strip, label))} $"
                )


def python_names(value, name):
    yield f"python {name}"
    if inspect.isclass(value):
        yield from (
            f"python {name} is {base.__name__}"
            for base in value.__mro__[1:-1]
            if base.__name__[0] != "_"
        )
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"python {name}.{field.name}" for field in fields)
        for key, member in vars(value).items():
            if (
                not key.startswith("_")
                or key in PROTOCOLS
                or (name, key) == ("safe_open", "__init__")
            ):
                yield from python_names(member, f"{name}.{key}")
    elif inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.name == "self" or parameter.kind in VARIADIC:
                continue
            yield f"python {name}({parameter.name})"
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"python {name}({parameter.name}) is argument {place}"
            if parameter.default is not parameter.empty:
                yield f"python {name}({parameter.name}) is optional"


def python_functions(module):
    """Of a module that cannot be imported without packages that the tests lack."""
    for node in ast.parse(module.read_text()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            name = f"python {module.stem}.{node.name}"
            yield name
            yield f"{name} takes {len(node.args.posonlyargs)} by position"


def python(build):
    sys.path.insert(0, str(build / "python"))
    package = importlib.import_module("weightmill")
    for name in package.__all__:
        yield from python_names(getattr(package, name), name)
    for name in importlib.import_module("weightmill.torch").__all__:
        yield from python_names(getattr(package.torch, name), f"torch.{name}")
    yield from python_functions(build / "python/weightmill/transformers.py")
    arguments = package._arguments
    for options in (arguments.Options, arguments.OpenOptions, package._convert.JobOptions):
        yield from (f"python **{options.__name__} takes {key}" for key in options.__annotations__)


def surface_of(build):
    program = build / "bin" / "weightmill"
    return {
        *symbols(build),
        *commands(program),
        *recipes(program),
        *recipe_keys(program),
        *plugins(program),
        *json_keys(program, build),
        *python(build),
    }


def recorded():
    lists = Path(__file__).parent.glob("v*/surface-*.txt")
    return {line for file in lists for line in file.read_text().splitlines()}


if __name__ == "__main__":
    print(*sorted(surface_of(Path(sys.argv[1]).resolve()) - recorded()), sep="\n")
