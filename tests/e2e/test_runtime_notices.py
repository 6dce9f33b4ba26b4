"""What locus says of work that it cannot see: other interpreters, and descendants of -p."""
import re

import pytest

from conftest import need, need_perf_events
from live_runtimes import (child_of, folded_stacks, record_while_it_works, running, share,
                           unread_runtimes)

# A shell whose grandchild works.
FAMILY = ["unshare", "--user", "--pid", "--fork", "--kill-child",
          "sh", "-c", "perl -e '$| = 1; print qq(up\\n); 1 while times < 100'; true"]


@pytest.fixture(autouse=True)
def has_perl():
    need("perl")
    need_perf_events()


def test_an_interpreter_that_is_not_read(box):
    box.locus("record", "-o", "perf.data", "--", "sh", "-c",
              "for i in 1 2; do perl -e '1 while times < 0.1'; done")
    [notice] = unread_runtimes(box)
    assert (notice["runtime"], notice["reason"], notice["processes"]) == (
        "Perl", "runtime-unsupported", 2)
    text = box.locus("explain", "-i", "perf.data").stdout
    assert re.search(r"Perl was not read in process \d+ and 1 more", text) and "NYTProf" in text
    with running(box, "perl", "-e", "$| = 1; print qq(up\\n); sleep 100") as process:
        text = box.locus("doctor", "-p", process.pid).stdout
    assert re.search(r"limited +Perl +runtime-unsupported.*\n +Fix: .*NYTProf", text)


def test_descendants_are_offered_and_then_recorded(box):
    if box.run(*FAMILY[:5], "true", status=None).returncode:
        pytest.skip("this user may not make a pid namespace")
    with running(box, *FAMILY) as process:
        worker = child_of(child_of(process.pid))
        messages = record_while_it_works(box, process.pid, worker=worker)
        assert "already running (2)" in messages and "--descendants" in messages
        assert "--descendants" not in record_while_it_works(box, worker)
        messages = record_while_it_works(box, process.pid, "--descendants", worker=worker)
    assert "--descendants" not in messages
    stacks = folded_stacks(box)
    assert sum(count for _, count in stacks) > 200 and share(stacks, "^perl;") > 0.9


def test_descendants_needs_a_process(box):
    done = box.locus("record", "--descendants", "true", status=None)
    assert done.returncode and "--descendants goes with -p" in done.stderr
