"""The tests of release 1.0 that fail with today's build, and why none of them is a break."""

from typing import NamedTuple


class Failure(NamedTuple):
    reason: str
    tests: list[str]
    note: str = ""
    """Of a corrected result: words of its upgrade note in docs/compatibility.md."""


def cases(test, *names):
    return [f"{test}[{name}]" for name in names]


CORRECTED = [
    Failure(
        "These files are whole, and were called damaged.",
        cases(
            "cli/test_gguf.py::test_each_broken_rule_has_its_own_message",
            "key 'tokens' appears twice",
            "tensor 'w': its rows of 128 are not whole Q4_K",
        ),
        "repeats a key, or has rows that are not whole blocks",
    ),
    Failure(
        "It expects the format 'np', which transformers refuses.",
        ["cli/test_safetensors.py::test_an_export_keeps_the_metadata_that_its_inputs_agree_on"],
        "a `format` that transformers accepts",
    ),
    Failure(
        "It expects no tensors of a checkpoint from before torch 1.6.",
        ["cli/test_pytorch.py::test_what_cannot_be_read_in_place_is_plain_bytes"],
        "older checkpoints, give tensors",
    ),
    Failure(
        "It expects a count of what is left out, and no names.",
        ["cli/test_pytorch.py::test_storages_that_are_not_exported_are_reported"],
        "Each tensor that is left out is named",
    ),
    Failure(
        "It expects no warning but one, and the export keeps ggml's row order.",
        ["cli/test_views.py::test_a_glob_that_matches_nothing_is_named"],
        "keeps ggml's names and row order",
    ),
    Failure(
        "They expect IQ2 to be refused.",
        [
            "cli/test_views.py::test_a_type_without_a_decoder_is_named_unless_it_is_left_out",
            "python/test_python_tensors.py::test_block_types_are_raw_or_dequantised",
        ],
        "IQ1, IQ2 and IQ3 are dequantised",
    ),
    Failure(
        "They expect views and writers to go unchecked.",
        cases(
            "cli/test_conformance.py::test_a_bundled_library_conforms",
            *("cast", "d7pdst", "dequantize", "files", "gguf", "huggingface", "phonon"),
            *("rename", "resolve", "safetensors", "select", "tar", "walb1g1"),
        ),
        "`plugins check` tries views and writers",
    ),
    Failure(
        "It expects the number of cases that the tutorial of 1.0 shows.",
        ["sdk/test_sdk.py::test_the_tutorial_does_what_it_says"],
        "more cases of each step",
    ),
]

INSIDE_AN_ARCHIVE = [
    Failure(
        "It forges a header of format 2, as one that is yet to come.",
        ["cli/test_tar_framing.py::test_a_later_format_asks_for_a_newer_weightmill"],
    ),
    Failure(
        "It tells from an archive's size that near-copies are stored whole. They now borrow.",
        ["cli/test_families.py::test_files_that_differ_in_one_byte_are_no_duplicates"],
    ),
    Failure(
        "It looks for today's steps in the goldens of 1.0.",
        ["cli/test_goldens.py::test_every_wire_version_of_every_bundled_step_has_a_golden"],
    ),
]
