"""What the tests of HotSpot and of the Lisps share: ways to record, and checks of the stacks."""
import platform
import re

import pytest

from conftest import need, need_perf_events
from live_runtimes import (folded_stacks, kill_once_it_shows, record_while_it_works, running,
                           unread_runtimes)

ON_X86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is read only on x86-64")


class Stacks:
    """The call stacks of perf.data, each as its frames joined by ';', outermost first."""

    def __init__(self, box):
        self.rows = folded_stacks(box)

    def weight(self, pattern=""):
        return sum(count for stack, count in self.rows if re.search(pattern, stack))

    def assert_mostly(self, some, pattern, share=0.95):
        """Of the stacks that match `some`, which must be there, `share` also match `pattern`."""
        chosen = [(stack, count) for stack, count in self.rows if re.search(some, stack)]
        others = [(count, stack) for stack, count in chosen if not re.search(pattern, stack)]
        total = self.weight(some)
        assert total >= 10, self.rows[:20]
        assert sum(count for count, _ in others) <= (1 - share) * total, sorted(others)[-5:]

    def assert_pairs_kept(self):
        """outer_N and inner_N share a stack only with their own N."""
        mixed = [(stack, count) for stack, count in self.rows
                 if len(set(re.findall(r"(?i)(?:outer|inner)_(\d)", stack))) > 1]
        assert sum(count for _, count in mixed) <= 0.002 * self.weight(), mixed


def record(box, *command, options=("-g",)):
    need(command[0])
    need_perf_events()
    return box.locus("record", "-F", 2000, *options, "-o", "perf.data", "--", *command).stdout


def attach_and_kill(box, command, name):
    """Attaches to a running command, and kills the recorder once the file has a frame of `name`."""
    need(command[0])
    need_perf_events()
    with running(box, *command) as program:
        record_while_it_works(box, program.pid, "-g", stop=kill_once_it_shows(box, name))


def assert_perf_reads(box):
    need("perf")
    fields = ("script", "-i", "perf.data", "-G", "-F", "time")
    times = box.locus(*fields).stdout.split()
    assert times and box.run("perf", *fields).stdout.split() == times


def unknown_runtime_notices(box, *flags):
    """Records a program that only passes for a runtime. Returns what `explain` says of it."""
    record(box, box.cc("unknown_runtime.c", "unknown", "-rdynamic", *flags))
    report = box.locus("report", "--stdio", "-i", "perf.data").stdout
    assert "[java]" not in report and "[lisp]" not in report
    return str(unread_runtimes(box))
