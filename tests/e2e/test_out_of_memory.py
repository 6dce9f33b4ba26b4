"""Fails each allocation of a command in turn. It must say so, or else print the right answer."""
import pathlib
import re

import pytest

from conftest import LOCUS, ROOT, need_perf_events

FAILING = pathlib.Path(LOCUS).with_name("locus-failing")
NEVER = 10**9


@pytest.fixture(scope="module")
def recorded(module_box):
    need_perf_events()
    if not FAILING.exists():
        pytest.skip(f"{FAILING} is not built; `make test` builds it")
    # Static, so that no run loads the C library's debug file.
    module_box.cc(ROOT / "examples/demo.c", "demo", "-static")
    module_box.locus("record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "20",
                     "--call-graph", "dwarf", "./demo")
    return module_box


@pytest.mark.parametrize("command", [
    "report --stdio --sort sym,srcline",
    "script -F +srcline",
    "annotate --stdio insertion_sort",
])
def test_each_allocation_may_fail(recorded, command):
    def run(allocation):
        return recorded.run(FAILING, *command.split(), "--threads", 1, "-i", "perf.data",
                            status=None, env=dict(recorded.env, FAIL_ALLOCATION=str(allocation)))

    right = run(NEVER)
    assert right.returncode == 0 and "insertion_sort" in right.stdout
    count = NEVER - int(re.search(r"allocations left: (\d+)", right.stderr)[1])
    assert count > 50
    faults = []
    for allocation in range(count):
        done = run(allocation)
        said_so = done.returncode == 1 and "memory" in done.stderr
        if not said_so and (done.returncode, done.stdout) != (0, right.stdout):
            faults.append(f"FAIL_ALLOCATION={allocation}: exit {done.returncode}: {done.stderr}")
    assert not faults, "\n".join(faults)
