"""The recipes of docs/runtimes.md on the real runtimes, and `inject` for perf."""
import json
import pathlib
import re

import pytest

from conftest import PROGRAMS, ROOT, need, need_perf_events
from live_runtimes import CONDA, folded_stacks, share

PYTHON = max(CONDA.glob("python-3.1[2-9]/bin/python3"), default="python3")


def record(box, *command):
    """Records, and removes the runtime's files unless they are in the sandbox."""
    need(command[0])
    need_perf_events()
    box.locus("record", "-g", "-o", "perf.data", "--", *command)
    for pid in set(box.locus("script", "-i", "perf.data", "-F", "pid", "-G").stdout.split()):
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def assert_named(box, function):
    summary = json.loads(box.locus("explain", "-i", "perf.data", "--json").stdout)
    unnamed = sum(row["samples"] for row in summary["unnamed"]
                  if row["reason"] not in ("kernel-hidden", "ambiguous", "stripped"))
    assert unnamed <= 0.05 * summary["samples"], summary
    assert re.search(function, box.locus("script", "-i", "perf.data", "-F", "ip,sym").stdout)


def test_sbcl(box):
    record(box, "sbcl", "--non-interactive", "--load", ROOT / "examples" / "perf-map.lisp",
           "--load", PROGRAMS / "busy.lisp")
    assert_named(box, "COMMON-LISP-USER::FIB")


def test_node_with_a_map(box):
    record(box, "node", "--perf-basic-prof", PROGRAMS / "busy.js")
    assert_named(box, r"fib .*busy\.js")


def test_jvm(box):
    record(box, "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
           "-XX:+PreserveFramePointer", PROGRAMS / "Busy.java")
    assert_named(box, r"Busy\.fib")


def test_cpython(box):
    need(PYTHON)
    check = "import sys; sys.exit(not sys.is_stack_trampoline_active())"
    if box.run(PYTHON, "-X", "perf", "-c", check, status=None).returncode:
        pytest.skip("-X perf needs Python 3.12; run tools/install-conda-packages")
    record(box, PYTHON, "-X", "perf", PROGRAMS / "busy.py")
    assert_named(box, "py::fib")
    stacks = folded_stacks(box)
    assert share(stacks, "_start;.*py::<module>.*py::fib") > 0.8
    assert share(stacks, "py::fib.*;fib(;|$)|;fib;.*py::fib") < 0.01


@pytest.fixture(scope="module")
def dumped(module_box):
    record(module_box, "node", "--perf-prof", PROGRAMS / "busy.js")
    return module_box


def test_node_with_a_jitdump(dumped):
    assert_named(dumped, r"fib .*busy\.js")
    assert "busy.js:2" in dumped.locus("script", "-i", "perf.data", "-F", "ip,srcline", "-G").stdout


def generated_frames(script):
    return [line.split() for line in script.splitlines() if "busy.js" in line]


def test_inject_gives_perf_the_names_and_lines(dumped):
    need("perf")
    fields = ["-F", "ip,sym", "--no-inline"]
    wanted = generated_frames(dumped.locus("script", "-i", "perf.data", *fields).stdout)
    dumped.locus("inject", "-j", "-i", "perf.data", "-o", "jit.data")
    piped = dumped.sh("$LOCUS inject -j -i perf.data | perf script -i - " + " ".join(fields))
    for done in (dumped.run("perf", "script", "-i", "jit.data", *fields), piped,
                 dumped.locus("script", "-i", "jit.data", *fields)):
        assert [row[1:] for row in generated_frames(done.stdout)] == [row[1:] for row in wanted]
    assert wanted
    lines = dumped.sh("readelf -wL $(grep -l 'fib .*busy.js' jitted-*.so)").stdout
    assert re.search(r"busy\.js +2 ", lines)
