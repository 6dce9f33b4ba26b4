"""The shared library, from the examples and from C++."""
import json
import pathlib

import pytest

from conftest import LOCUS, ROOT, need_perf_events

BUILD = pathlib.Path(LOCUS).parent


def link(box, source, *flags, compiler="gcc"):
    library = BUILD / "liblocus.so"
    if not library.exists():
        pytest.skip(f"{library} is not built")
    if "__asan_" in box.run("nm", "-Du", library).stdout:
        pytest.skip("an instrumented library needs an instrumented program; unit tests cover it")
    return box.cc(source, "program", "-Wall", "-Wextra", "-Werror", *flags, f"-I{ROOT}/include",
                  f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-llocus", compiler=compiler)


def test_hot_functions_agrees_with_report(box):
    need_perf_events()
    program = link(box, ROOT / "examples/hot_functions.c")
    box.cc(ROOT / "examples/demo.c", "demo", "-O0")
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock", "./demo")
    (event,) = json.loads(box.locus("report", "--json", "--sort", "sym").stdout)["events"]
    # The report's own share is of periods, which differ where a timer missed ticks.
    share = 100 * event["rows"][0]["samples"] / event["samples"]
    assert box.run(program, "perf.data").stdout.split()[:2] == [f"{share:.2f}%", "insertion_sort"]
    assert "missing.data" in box.run(program, "missing.data", status=1).stderr


def test_a_program_symbolizes_its_own_stack(box):
    lines = box.run(link(box, ROOT / "examples/own_backtrace.c")).stdout.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["print_backtrace", "do_the_work", "main"]
    assert "own_backtrace.c:" in lines[1] and lines[1].endswith("(inlined)")


def test_the_header_serves_cxx(box):
    program = link(box, "embeds_locus.cc", "-std=c++11", "-pedantic", compiler="g++")
    assert box.run(program).stdout.split() == ["app::twice<int>", "_ZN3app5twiceIiEET_S1_"]
