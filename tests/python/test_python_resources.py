"""What reading costs, and who may read at once."""

import contextlib
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import weightmill


def bytes_read():
    """By all threads of this process, as the kernel counts them."""
    return int(Path("/proc/self/io").read_text().split()[1])


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_one_tensor_costs_the_index_and_its_own_chunks(model, archive, tmp_path):
    weightmill.convert(archive, tmp_path / "head", "safetensors", tensors="head")
    alone = weightmill.pack(tmp_path / "head", tmp_path / "head.mill").output_bytes
    weightmill.safe_open(archive).get_tensor("head")  # Python reads its modules.

    counts = [bytes_read()]
    opened = weightmill.safe_open(archive)
    counts.append(bytes_read())
    opened.get_tensor("head")
    counts.append(bytes_read())
    opened.get_slice("embedding")[3000:3002]
    counts.append(bytes_read())

    assert counts[1] - counts[0] < 64_000
    assert 0.99 * alone < counts[2] - counts[1] <= alone
    assert 0 < counts[3] - counts[2] < 2 * 2**20


def test_memory_and_descriptors_stay_flat(archive):
    def work(rounds):
        for _ in range(rounds):
            with weightmill.safe_open(archive) as opened:
                for _ in range(10):
                    opened.get_slice("experts")[1:]
                    opened.sha256("norm")
                    with contextlib.suppress(KeyError):
                        opened.get_tensor("absent" * 1000)

    work(20)
    memory, descriptors = resident_bytes(), len(os.listdir("/proc/self/fd"))
    work(200)
    assert resident_bytes() - memory < 2**19
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_threads_share_one_model(archive, tensors):
    opened = weightmill.safe_open(archive)
    names = list(tensors) * 5
    with ThreadPoolExecutor(6) as pool:
        for name, found in zip(names, pool.map(opened.get_tensor, names), strict=True):
            assert found.tobytes() == tensors[name].tobytes()


def test_closing_does_not_disturb_a_slice(archive, tensors):
    with weightmill.safe_open(archive) as opened:
        part = opened.get_slice("norm")
    assert part[:].tobytes() == tensors["norm"].tobytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_forked_in_the_middle_of_a_read_can_read(archive, tensors):
    opened = weightmill.safe_open(archive, threads=3)
    stop = threading.Event()

    def keep_reading():
        while not stop.is_set():
            opened.get_tensor("embedding")

    def check():
        assert opened.raw("head") == tensors["head"].tobytes()

    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=check, daemon=True) for _ in range(8)]
    reader = threading.Thread(target=keep_reading, daemon=True)
    reader.start()
    for worker in workers:
        worker.start()
    stop.set()
    reader.join()
    for worker in workers:
        worker.join(60)
    assert [worker.exitcode for worker in workers] == [0] * len(workers)
