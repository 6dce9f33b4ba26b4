"""No cache, fast path or number of threads changes a byte of what a reading command prints."""
import pathlib
import re

import pytest

from conftest import LOCUS, need, need_perf_events

WORK = "sh -c './work 60; ./layers; ./touch_pages 3000; ls -R /usr/include >/dev/null'"
RECORDINGS = {
    "flat": "-e cpu-clock -F 20000 --sample-cpu",
    # It is large enough for many chunks, and for the kernel's symbols to load in the background.
    "chains": "-e cpu-clock,page-faults/period=1/ -F 20000 --call-graph fp --user-regs=ax",
    "plain-chains": "-e cpu-clock -F 50000 --call-graph fp",
    "unwound": "-e cpu-clock -F 2000 -g",
    "dwarf": "-e cpu-clock -F 2000 --call-graph dwarf",
    "compressed": "-e cpu-clock -F 5000 --call-graph fp -z",
    "group": "-e '{cpu-clock,page-faults}:S'",
    "faults": "-e page-faults -c 1 -d",
}
# These have no segments and no names, so workers look for their records, and the kernel is asked.
BY_PERF = {
    "perf-chains": "-e cpu-clock -F 50000 -g",
    "perf-dwarf": "-e cpu-clock -F 2000 --call-graph dwarf",
    "perf-compressed": "-e cpu-clock -F 20000 -g -z",
}
FOR_ALL = ["report --stdio", "script"]
FOR_STACKS = ["report --json -g fractal --inline", "export --format folded -o -"]
COMMANDS = {
    "flat": ["report --stdio --sort cpu,tid,symoff", "report --stdio --comms work", "explain",
             "annotate --stdio", "script -F comm,time", "script -F tid -S inner",
             "diff flat.data unwound.data"],
    "plain-chains": [*FOR_STACKS, "report --stdio --no-children --max-stack 3 --sort srcline",
                     "export --format speedscope -o -", "export --format firefox -o -",
                     "flame -o -", "script -F +dsoff --show-task-events --show-mmap-events"],
    "unwound": FOR_STACKS,
    "dwarf": FOR_STACKS,
    "perf-chains": ["report --stdio --no-children -g none --sort srcline",
                    "buildid-list --with-hits", "diff perf-chains.data unwound.data"],
    "perf-dwarf": ["buildid-list --with-hits"],
    "faults": ["mem report --stdio", "mem report --json", "mem report -D"],
    "accesses": ["mem report --stdio", "mem report --json", "c2c report --stdio"],
}


@pytest.fixture(scope="module")
def built(module_box):
    need_perf_events()
    module_box.cc("report_work.c", "work", "-fno-omit-frame-pointer", "-pthread")
    module_box.cc("layers.c", "layers")
    module_box.cc("touch_pages.c", "touch_pages")
    return module_box


def record(box, name):
    if (box.path / f"{name}.data").exists():
        return
    if name == "accesses":
        box.run(pathlib.Path(LOCUS).with_name("synthetic-accesses"), "accesses.data", 8000)
    elif name in BY_PERF:
        need("perf")
        box.sh(f"perf record -N --no-bpf-event -o {name}.data {BY_PERF[name]} -- {WORK}")
    else:
        box.sh(f"$LOCUS record -o {name}.data {RECORDINGS[name]} -- {WORK}")


@pytest.mark.parametrize("name", [*RECORDINGS, *BY_PERF, "accesses"])
def test_output_is_the_same_without_fast_paths_and_with_any_threads(built, name):
    record(built, name)
    for command in FOR_ALL + COMMANDS.get(name, []):
        words = command.split()
        if words[0] == "diff":
            record(built, "unwound")
        else:
            words += ["-i", f"{name}.data"]
        expected = built.locus(*words, "--threads", 1, text=False,
                               env=dict(built.env, LOCUS_NO_FAST_PATHS="1")).stdout
        assert expected, command
        for threads in (1, 2, 8):
            found = built.locus(*words, "--threads", threads, text=False).stdout
            assert found.splitlines() == expected.splitlines(), f"{command} --threads {threads}"


@pytest.mark.parametrize("name", ["unwound", "perf-chains", "perf-compressed"])
def test_an_injected_copy_has_every_record_and_build_id(built, name):
    record(built, name)
    everything = ["script", "--show-task-events", "--show-mmap-events", "-i"]
    original = built.locus(*everything, f"{name}.data").stdout
    sampled = built.locus("buildid-list", "--with-hits", "-i", f"{name}.data").stdout
    for threads in (1, 8):
        built.locus("inject", "-b", "--threads", threads, "-i", f"{name}.data", "-o", "copy.data")
        assert built.locus(*everything, "copy.data", "--strict").stdout == original
        listed = built.locus("buildid-list", "-i", "copy.data").stdout
        assert set(re.findall(r"(?m)^\w{40}", sampled)) <= set(listed.split())
