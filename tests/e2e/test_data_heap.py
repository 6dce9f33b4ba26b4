"""`mem record --heap` and `c2c record --heap`: data addresses get the names of their blocks."""
import json
import platform
import re

import pytest

from conftest import PROGRAMS, need_perf_events
from test_data import INLINE_ATOMICS, report

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="addresses are inferred only on x86-64 and aarch64")


def build(box, *flags):
    need_perf_events()
    return box.cc("heap_blocks.cc", "blocks", "-pthread", *INLINE_ATOMICS, *flags, compiler="g++")


@pytest.fixture(scope="module")
def program(module_box):
    return build(module_box)


def site(maker):
    lines = (PROGRAMS / "heap_blocks.cc").read_text().splitlines()
    (line,) = [number for number, text in enumerate(lines, 1) if text.startswith(f"MAKER({maker},")]
    return f"{maker} (heap_blocks.cc:{line})"


def names_by_user(box, key):
    names = {}
    for _, function, name in report(box, f"sym,{key}"):
        if function.startswith("use_") and name != "[no address]":
            names.setdefault(function, set()).add(name)
    return names


@pytest.mark.parametrize("flags", [[], ["-fno-omit-frame-pointer", "-fno-inline-functions"]])
def test_an_access_gets_the_block_of_its_time(box, flags):
    program = build(box, *flags)
    box.locus("mem", "record", "--infer", "--heap", "-o", "perf.data", program, "kinds")
    expected = {f"use_{kind}": {site(f"make_{kind}")}
                for kind in ("first", "second", "new", "vector", "wrapped", "mapped")}
    expected.update(use_inherited={site("make_first")}, use_freed={"[no live block]"})
    names = names_by_user(box, "alloc_site")
    assert {user: names.get(user) for user in expected} == expected
    (name,) = names_by_user(box, "alloc")["use_new"]
    assert name.startswith(f"{site('make_new')}, 16 bytes +0x8, ") and "right" in name
    assert names_by_user(box, "alloc_offset")["use_vector"] == {
        f"{site('make_vector')}, 800000 bytes +{400000:#x}"}
    text = box.locus("mem", "report", "--stdio").stdout
    assert "have an allocation site" in text and "make_new" in text
    program.unlink()
    assert names_by_user(box, "alloc_site")["use_wrapped"] == {"make_wrapped"}


def shared_lines(box, *command):
    box.locus("c2c", "record", "--infer", "--heap", "-o", "perf.data", *command)
    return json.loads(box.locus("c2c", "report", "--json").stdout)["lines"]


def blocks(line):
    return [tuple(field["allocation"][key] for key in ("function", "size", "offset"))
            for field in line["fields"]]


def test_false_sharing_between_blocks_names_both(box, program):
    (line,) = shared_lines(box, program, "neighbours")
    assert sorted(blocks(line)) == [("make_first", 16, 0), ("make_second", 20, 0)]
    (padding,) = line["padding"]
    for words in "make_first", "make_second", "aligned_alloc(64)":
        assert words in padding["advice"]
    assert f"in the 16-byte block from {site('make_first')}" in box.locus("c2c", "report").stdout


def test_a_line_is_listed_for_each_block_that_it_held(box, program):
    lines = shared_lines(box, program, "lives")
    assert sorted(map(blocks, lines)) == [[("make_first", 16, 0), ("make_first", 16, 8)],
                                          [("make_second", 20, 0), ("make_second", 20, 8)]]


def test_without_the_log_reports_suggest_it_and_stacks_are_shown(box, program):
    box.locus("c2c", "record", "--infer", "-g", "-o", "perf.data", program, "neighbours")
    for command in "mem", "c2c":
        assert "Record with --heap" in box.locus(command, "report", "--stdio").stdout
    assert "mem record --heap" in box.locus("mem", "report", "-s", "alloc", status=1).stderr
    assert re.search(r"%  use_first <- .*main", box.locus("c2c", "report", "-g").stdout)
    (line,) = json.loads(box.locus("c2c", "report", "-g", "--json").stdout)["lines"]
    assert all(row["stacks"][0]["frames"][0] == row["function"] for row in line["code"])
