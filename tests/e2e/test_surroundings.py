"""Recording with what a parent process or an administrator may have set up."""
import os
import signal

import pytest

from conftest import LOCUS, need, need_perf_events, need_root


@pytest.fixture(autouse=True)
def perf_events():
    need_perf_events()


def test_the_status_survives_an_ignored_sigchld(box):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    box.locus("record", "-o", "perf.data", "sh", "-c", "exit 5", status=5, preexec_fn=ignore)
    line = box.locus("record", "-o", "perf.data", "grep", "SigIgn", "/proc/self/status",
                     preexec_fn=ignore).stdout
    assert int(line.split()[1], 16) >> (signal.SIGCHLD - 1) & 1


def test_a_few_counters_fit_a_low_descriptor_limit(box):
    need("prlimit")
    box.run("prlimit", "--nofile=48", LOCUS, "record", "--per-thread", "-o", "perf.data", "true")


def test_a_program_that_sheds_its_counters_is_explained(box):
    need_root("to give a file to another user")
    with open("/proc/self/status") as status:
        if os.statvfs(box.path).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in status.read():
            pytest.skip("set-user-ID has no effect here")
    box.sh("cp /bin/true program")
    record = ("record", "-o", "perf.data", "./program")
    assert "set-user-ID" not in box.locus(*record).stderr
    box.sh("chown 1234 program; chmod u+s program")
    assert "./program is set-user-ID" in box.locus(*record, status=None).stderr


@pytest.mark.parametrize("command", ["export --format folded", "flame", "archive", "inject -j"])
def test_an_output_does_not_replace_the_kallsyms(box, command):
    symbols = "ffffffff81000000 T _text\nffffffff81000100 T start\n"
    (box.path / "symbols").write_text(symbols)
    box.locus("record", "-e", "page-faults", "-c", 1, "-o", "perf.data", "true")
    refusal = box.locus(*command.split(), "-i", "perf.data", "--kallsyms", "symbols",
                        "-o", "symbols", status=2)
    assert "also an input" in refusal.stderr
    assert (box.path / "symbols").read_text() == symbols
