"""What the tests of archives and wraps share."""

import io
import subprocess
import tarfile


def stock(*command, data):
    """The output of a stock program such as zstd, given `data`."""
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def members_of(tar_bytes):
    with tarfile.open(fileobj=io.BytesIO(tar_bytes)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def write_tree(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def read_tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
