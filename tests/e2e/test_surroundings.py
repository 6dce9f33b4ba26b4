"""Recording with what a parent process or an administrator may have set up."""
import os
import resource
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


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 1, 2]], ids=str)
def test_closed_standard_descriptors_stay_out_of_the_way(box, closed):
    absent = " && ".join(f"test ! -e /proc/self/fd/{fd}" for fd in closed)
    box.sh(f"$LOCUS record -v -e faults:u -c 1 -o perf.data sh -c '{absent} && touch ran' "
           + " ".join(f"{fd}>&-" for fd in closed))
    assert (box.path / "ran").exists()
    assert "faults" in box.locus("script", "--strict", "-i", "perf.data").stdout
    assert "standard output" in box.sh("$LOCUS script -i perf.data >&-", status=1).stderr


@pytest.mark.parametrize("command", ["repair", "export --format firefox", "flame", "archive"])
def test_a_file_size_limit_gives_an_error_and_no_partial_file(box, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    box.locus("record", "-e", "faults:u", "-c", 1, "-o", "perf.data", "true")
    (box.path / "out").write_text("earlier")
    before = set(box.path.iterdir())
    done = box.locus(*command.split(), "-i", "perf.data", "-o", "out", status=1, preexec_fn=limit)
    assert "out: File too large" in done.stderr
    assert set(box.path.iterdir()) == before and (box.path / "out").read_text() == "earlier"


@pytest.mark.parametrize("action", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_the_command_inherits_our_parents_choice_for_sigxfsz(box, action):
    line = box.locus("record", "-o", "perf.data", "grep", "SigIgn", "/proc/self/status",
                     preexec_fn=lambda: signal.signal(signal.SIGXFSZ, action)).stdout
    assert int(line.split()[1], 16) >> (signal.SIGXFSZ - 1) & 1 == (action == signal.SIG_IGN)


def test_the_tests_perf_has_mounts_of_its_own(box):
    need("perf", "unshare")
    if box.run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    theirs = box.run("perf", "stat", "-e", "task-clock", "readlink", "/proc/self/ns/mnt").stdout
    assert theirs.startswith("mnt:") and theirs.strip() != os.readlink("/proc/self/ns/mnt")
