"""locus explain, on callers and functions that have no name."""
import json
import re

import pytest
from conftest import need, need_perf_events


@pytest.fixture(scope="module")
def recorded(module_box):
    """`outer` has lost its symbol, in two copies of a program. `inner` takes the samples."""
    need_perf_events()
    need("nm", "strip")
    module_box.cc("layers.c", "one", "-O0", "-no-pie")
    start = re.search(r"0*(\w+) T outer", module_box.run("nm", "one").stdout)[1]
    module_box.sh("""strip -g -N outer one; cp one two
        $LOCUS record -g -e cpu-clock:u -o one.data ./one
        $LOCUS record -g -e cpu-clock:u -o both.data sh -c './one; ./two'""")
    return module_box, f"[unnamed@0x{start}]"


def test_unnamed_callers_are_counted_apart(recorded):
    box, function = recorded
    stacks = [stack.strip().splitlines() for stack in box.locus(
        "script", "-i", "one.data", "-F", "ip,sym,dso").stdout.strip().split("\n\n")]

    def count(part):
        return sum(any("[un" in frame and "/one)" in frame for frame in stack[part])
                   for stack in stacks)

    summary = json.loads(box.locus("explain", "-i", "one.data", "--json").stdout)
    own, callers = (sum(row["samples"] for row in summary[key] if row["object"].endswith("/one"))
                    for key in ("unnamed", "unnamed_callers"))
    assert (summary["samples"], own, callers) == (len(stacks), count(slice(1)),
                                                  count(slice(1, None)))
    assert callers > len(stacks) / 2
    section = box.locus("explain", "-i", "one.data").stdout.split("have a caller with no")[1]
    assert f"stripped in {box.path}/one ({callers} samples)" in section


@pytest.mark.parametrize("file, form", [("one.data", "{}"), ("one.data", "{}+0x8"),
                                        ("both.data", "one+{}")])
def test_an_unnamed_function_is_explained(recorded, file, form):
    box, function = recorded
    assert function in box.locus("report", "--stdio", "-i", file).stdout
    answer = json.loads(box.locus("explain", "--json", "-i", file, form.format(function)).stdout)
    assert (answer["object"], answer["symbol"], answer["reason"]) == (
        f"{box.path}/one", function, "stripped")
    assert answer["steps"]


def test_a_function_that_is_not_one_is_refused(recorded):
    box, function = recorded
    both = box.locus("explain", "-i", "both.data", function, status=2).stderr
    assert f"{box.path}/one" in both and f"{box.path}/two" in both
    assert "no sample" in box.locus("explain", "-i", "one.data", "[unnamed@0x1]", status=1).stderr
    assert "neither" in box.locus("explain", "-i", "one.data", "[unnamed@0x1", status=2).stderr


@pytest.mark.parametrize("command", ["{} -i - <one.data", "cat one.data | {} -i -",
                                     "{} -i <(cat one.data)"])
def test_a_function_is_explained_from_a_pipe(recorded, command):
    box, function = recorded
    explain = f"$LOCUS explain --json '{function}'"
    assert box.sh(command.format(explain)).stdout == box.sh(f"{explain} -i one.data").stdout
