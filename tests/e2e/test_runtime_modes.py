"""The compiled runtimes are read under `top`, in a series of files and by a flight recorder."""
import re
import subprocess

import pytest

from compiled_runtimes import ON_X86_64
from conftest import LOCUS, PROGRAMS, need, need_perf_events
from live_runtimes import folded_stacks, record_while_it_works, running, share

pytestmark = ON_X86_64
COMMANDS = {
    "java": ("java", "-XX:-UsePerfData", "-cp", ".", "Mixed", 300, "calls"),
    "node": ("node", PROGRAMS / "pairs.js", 300),
    "sbcl": ("sbcl", "--noinform", "--non-interactive", "--eval",
             f'(load "{PROGRAMS / "mixed.lisp"}" :external-format :utf-8)',
             "--eval", """(main '("calls" "300"))"""),
}


@pytest.fixture(params=COMMANDS)
def program(request, box):
    """A running program that spends its time below outer_N."""
    need_perf_events()
    need(request.param)
    if request.param == "java":
        need("javac")
        box.run("javac", "-d", ".", PROGRAMS / "Mixed.java")
    with running(box, *COMMANDS[request.param]) as process:
        yield process


def test_top(box, program):
    with box.start(LOCUS, "top", "-g", "--stdio", "-d", "1", "-p", program.pid,
                   stdout=subprocess.PIPE, text=True) as top:
        try:
            assert any(re.search("(?i)outer_", line) for line, _ in zip(top.stdout, range(20000)))
        finally:
            top.terminate()


def test_later_files_have_the_names(box, program):
    record_while_it_works(box, program.pid, "-g", "--last", "300ms")
    assert share(folded_stacks(box), "(?i)outer_") > 0.1
    (box.path / "perf.data").unlink()
    with box.start(LOCUS, "record", "-g", "-F", 1000, "--switch-output=200ms", "-o", "perf.data",
                   "-p", program.pid, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            paths = (re.search(r"Dump (\S+)", line) for line in recorder.stderr)
            named = ("outer_" in box.locus("script", "-i", path[1], status=None).stdout.lower()
                     for path, _ in zip(filter(None, paths), range(50)))
            assert any(named) and any(named) and any(named)
        finally:
            recorder.terminate()
            recorder.communicate()
