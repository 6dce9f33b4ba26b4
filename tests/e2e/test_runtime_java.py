"""Java frames from a stock HotSpot. LOCUS_TEST_JAVA names another `java` than that on the PATH."""
import json
import os
import re

import pytest

from compiled_runtimes import (ON_X86_64, Stacks, assert_perf_reads, attach_and_kill, record,
                               unknown_runtime_notices)
from conftest import PROGRAMS, need

pytestmark = ON_X86_64
JAVA = os.environ.get("LOCUS_TEST_JAVA", "java")
MAIN = r"start_thread;.*;call_stub;Mixed\.main;"
LINES = [number for number, text in enumerate((PROGRAMS / "Mixed.java").read_text().splitlines(), 1)
         if re.search("// (The test knows|And this one)", text)]


@pytest.fixture(scope="module")
def mixed(module_box):
    """Gives the command that runs Mixed.java with some of the VM's options."""
    need("javac")
    module_box.run("javac", "--release", 17, "-d", ".", PROGRAMS / "Mixed.java")
    return lambda *options: (JAVA, "-XX:-UsePerfData", "-XX:CompileCommand=quiet", *options,
                             "-cp", module_box.path, "Mixed")


def lines_of(box, method):
    """The source line of each frame of a method."""
    text = box.locus("script", "-i", "perf.data", "-F", "ip,sym,srcline").stdout
    return [int(line) for line in re.findall(rf"Mixed\.{method}\n +Mixed\.java:(\d+)", text)]


def assert_mostly_on(box, method, line):
    lines = lines_of(box, method)
    assert len(lines) > 20 and lines.count(line) > 0.8 * len(lines), sorted(set(lines))


@pytest.mark.parametrize("options", [
    (),
    ("-Xint",),
    ("-XX:TieredStopAtLevel=1",),
    ("-XX:CompileCommand=exclude,Mixed$A::*", "-XX:CompileCommand=exclude,Mixed::outer_1"),
], ids=["tiered", "interpreted", "c1", "adapters"])
def test_every_frame_of_short_calls_is_there(box, mixed, options):
    record(box, *mixed(*options), 0.6, "calls")
    stacks = Stacks(box)
    stacks.assert_pairs_kept()
    stacks.assert_mostly(r"inner_0|vtable chunks$", MAIN + r"Mixed\.calls;Mixed\.outer_0;", 0.98)
    stacks.assert_mostly(r"Mixed\.outer_1;", MAIN + r"Mixed\.calls;Mixed\.outer_1;", 0.98)
    stacks.assert_mostly(r"inner_2", MAIN + r"Mixed\.calls;Mixed\.outer_2;Mixed\.inner_2", 0.98)
    assert stacks.weight(r"\[cut: (no unwind|corrupt)") < 0.01 * stacks.weight()
    assert_mostly_on(box, "inner_2", LINES[0])
    assert_mostly_on(box, "outer_2", LINES[1])


@pytest.mark.parametrize("option, is_compiled", [("-Xmixed", True), ("-Xint", False)])
def test_frames_between_safepoints_are_marked_as_inferred(box, mixed, option, is_compiled):
    record(box, *mixed(option), 0.4, "calls")
    summary = json.loads(box.locus("explain", "-i", "perf.data", "--json").stdout)
    inferred = summary["samples_with_inferred_frames"]
    assert 20 < inferred < summary["samples"] if is_compiled else inferred == 0
    assert ("is inferred" in box.locus("explain", "-i", "perf.data").stdout) == is_compiled


def test_java_frames_lie_on_both_sides_of_native_ones(box, mixed):
    record(box, *mixed(), 0.3, "reentered")
    Stacks(box).assert_mostly("outer_", MAIN + r"Mixed\.reentered;.*;java\.lang\.Class\.forName0;"
                              r".*;call_stub;Mixed\$Slow\.<clinit>;Mixed\.calls;")
    assert_perf_reads(box)


def test_a_frame_that_awaits_deoptimisation_keeps_its_line(box, mixed):
    command = mixed("-Xbatch", "-XX:CompileCommand=dontinline,Mixed::inner_3")
    record(box, *command, 0.3, "deoptimised")
    Stacks(box).assert_mostly("inner_3", MAIN + r"Mixed\.deoptimised;Mixed\.outer_3;Mixed\.inner_3")
    assert_mostly_on(box, "outer_3", LINES[2])


@pytest.mark.parametrize("options", [(), ("-Xint",)], ids=["tiered", "interpreted"])
def test_a_class_does_not_get_the_names_of_an_unloaded_one(box, mixed, options):
    output = record(box, *mixed(*options), 0.8, "unloaded")
    assert int(re.search(r"unloaded (\d+)", output)[1]) > 0
    stacks = Stacks(box)
    stacks.assert_mostly("inner_4", "outer_4")
    stacks.assert_mostly("inner_5", "outer_5")


def test_names_survive_a_killed_recorder_that_had_attached(box, mixed):
    attach_and_kill(box, (*mixed(), 300, "calls"), "Mixed.inner_2")
    stacks = Stacks(box)
    stacks.assert_mostly("outer_", MAIN + r"Mixed\.calls;")
    stacks.assert_pairs_kept()


def test_a_method_is_one_row_in_a_recording_without_stacks(box, mixed):
    record(box, *mixed("-XX:CompileCommand=dontinline,Mixed::inner_2"), 0.5, "calls", options=())
    report = box.locus("report", "--stdio", "-i", "perf.data", "--sort", "dso,sym").stdout
    rows = re.findall(r"([\d.]+)% +\[java\] +\[\.\] Mixed\.inner_2", report)
    assert len(rows) == 1 and float(rows[0]) > 3, report


def test_an_unknown_version_gets_a_notice(box):
    assert re.search("HotSpot.*version 99", unknown_runtime_notices(box))
