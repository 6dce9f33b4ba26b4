"""Control, rotation and the flight recorder."""
import collections
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from conftest import LOCUS, need, need_perf_events

CLOCK = ["-e", "cpu-clock:u", "-F", "1000"]
PHASES = "first", "second", "third"


@pytest.fixture(scope="module")
def built(module_box):
    return module_box.cc("phases.c", "phases", "-no-pie")


@pytest.fixture
def box(box, built):
    need_perf_events()
    shutil.copy(built, box.path)
    return box


def stacks_of(box, path):
    text = box.locus("export", "--format", "folded", "--no-inline", "--strict", "-i", path).stdout
    found = collections.Counter()
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        found[stack] += int(count)
    return found


def phases_in(box, path):
    """The phases that have a good part of the 200 samples that each is worth."""
    found = stacks_of(box, path)
    return [name for name in PHASES
            if sum(count for stack, count in found.items() if stack.endswith(name)) > 40]


def parts_of(box):
    return sorted(box.path.glob("perf.data.[0-9]*"))


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Recording:
    """A recorder whose program stops at each "wait"."""

    def __init__(self, box, flags, phases, **options):
        self.process = box.start(LOCUS, "record", *CLOCK, *flags, "./phases", *phases.split(),
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE, text=True, **options)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.terminate()
        self.errors = self.process.communicate(timeout=60)[1]
        assert failure or self.process.returncode == 0, self.errors

    def await_pause(self):
        assert self.process.stdout.readline() == "waiting\n"

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()


@pytest.fixture
def controller(box):
    """Sends a command as pyperf's hook does, and waits for its acknowledgement."""
    for name in "control", "ack":
        os.mkfifo(box.path / name)
    control, ack = (os.open(box.path / name, os.O_RDWR) for name in ("control", "ack"))

    def send(command):
        os.write(control, f"{command}\n".encode())
        assert os.read(ack, 5).startswith(b"ack\n")
    yield send
    os.close(control)
    os.close(ack)


def test_only_what_is_enabled_is_recorded(box, controller):
    flags = "-g", "-D", "-1", "--control", "fifo:control,ack", "-o", "perf.data"
    with Recording(box, flags, "first wait second wait third") as recording:
        for command in "enable", "disable":
            recording.await_pause()
            controller("ping")
            controller(command)
            recording.resume()
    assert phases_in(box, "perf.data") == ["second"]


def test_one_event_is_enabled_by_name(box, controller):
    flags = "-e", "task-clock:u", "-D", "-1", "--control", "fifo:control,ack", "-o", "perf.data"
    with Recording(box, flags, "wait first") as recording:
        recording.await_pause()
        controller("enable task-clock:u")
        recording.resume()
    assert set(box.locus("script", "-F", "event").stdout.split()) == {"task-clock:u:"}


def test_stop_ends_the_recording_and_its_command(box, controller):
    with Recording(box, ["--control", "fifo:control,ack", "-o", "perf.data"],
                   "first wait second") as recording:
        recording.await_pause()
        controller("stop")
        recording.process.wait(60)
    assert phases_in(box, "perf.data") == ["first"]


@pytest.mark.parametrize("delay", ["-2", "5-3", "1-2,3", "1-2,", "x", "99999999999"])
def test_a_bad_delay_is_refused(box, delay):
    assert "rising ranges" in box.locus("record", "-D", delay, "true", status=2).stderr


def test_a_range_of_time_ends(box):
    with Recording(box, ["-D", "1-60", "-o", "perf.data"], "first first second"):
        pass
    assert "second" not in box.locus("script", "-F", "ip,sym").stdout


@pytest.mark.parametrize("graph", ["-g", "--call-graph=fp", "-z"])
def test_each_file_stands_alone(box, graph):
    with Recording(box, [graph, "--switch-output", "-o", "perf.data"],
                   "first wait second wait third") as recording:
        for count in 1, 2:
            recording.await_pause()
            recording.process.send_signal(signal.SIGUSR2)
            wait_for(lambda: len(parts_of(box)) == count)
            recording.resume()
    (box.path / "phases").unlink()
    assert [phases_in(box, part) for part in parts_of(box)] == [[name] for name in PHASES]
    assert all(stack.startswith("phases;") for stack in stacks_of(box, parts_of(box)[1]))
    assert all(re.fullmatch(r"perf\.data\.\d{16}", part.name) for part in parts_of(box))
    assert not (box.path / "perf.data").exists()


@pytest.mark.parametrize("when", ["50ms", "16K"])
def test_no_sample_is_lost_or_doubled_between_files(box, when):
    done = box.locus("record", *CLOCK, "-g", f"--switch-output={when}", "-o", "perf.data",
                     "sh", "-c", "./phases first second & ./phases third first; wait")
    samples = [line for part in parts_of(box) for line in box.locus(
        "script", "-G", "--ns", "-F", "tid,time,ip,sym", "-i", part).stdout.splitlines()]
    assert len(parts_of(box)) >= 3
    assert len(samples) == len(set(samples)) == int(re.search(r"\((\d+) samples", done.stderr)[1])
    assert len(samples) > 600 and not [line for line in samples if "[unknown]" in line][20:]


@pytest.mark.parametrize("flags", [[], ["--last", "1h"]])
def test_no_sample_precedes_the_snapshot_of_its_file(box, flags):
    box.locus("record", "-e", "cpu-clock:u", "-F", 20000, "-g", "--switch-output=15ms", *flags,
              "-o", "perf.data", "./phases", *PHASES)
    early = 0
    for part in parts_of(box)[1:]:
        text = box.locus("script", "-G", "--ns", "--show-task-events", "-F", "time,event",
                         "-i", part, status=None).stdout
        first = re.search(r"cpu-clock|PERF_RECORD_COMM", text)
        early += bool(first) and first[0] == "cpu-clock"
    # A virtual CPU may be held up between stamping a sample and writing it.
    assert len(parts_of(box)) > 3 and early <= 1


def test_perf_reads_a_later_file(box):
    need("perf")
    box.locus("record", *CLOCK, "--switch-output=100ms", "-o", "perf.data", "./phases", *PHASES)
    reports = [box.run("perf", "report", "--stdio", "-i", part).stdout
               for part in parts_of(box)[1:]]
    assert any(re.search(r"phases +phases +\[\.\] third", report) for report in reports)


def test_generated_code_keeps_its_names_in_every_file(box):
    need("node")
    script = ("function spin() { for (let i = 0, x = 0; i < 1e6; i++) x += Math.sqrt(i); }"
              "while (process.cpuUsage().user < 9e5) spin(); console.log(process.pid)")
    for flags in [], ["--perf-basic-prof"]:
        pid = box.locus("record", *CLOCK, "-g", "--switch-output=200ms", "-o", "perf.data", "node",
                        *flags, "-e", script).stdout
        if flags:
            os.unlink(f"/tmp/perf-{int(pid)}.map")
        named = ["spin" in box.locus("script", "-i", part).stdout for part in parts_of(box)]
        assert sum(named) >= 3, (flags, named)
        for part in parts_of(box):
            part.unlink()


def test_old_files_go_after_the_command_has_seen_them(box):
    with Recording(box, ["--switch-output", "--switch-max-files", "2", "-o", "perf.data",
                         "--on-segment", "ls >>seen"], "wait wait wait") as recording:
        for count in 1, 2, 3:
            recording.await_pause()
            recording.process.send_signal(signal.SIGUSR2)
            wait_for(lambda: (box.path / "seen").exists()
                     and len((box.path / "seen").read_text().split()) == count)
            recording.resume()
    seen = (box.path / "seen").read_text().split()
    assert len(seen) == 4 and seen[2:] == [part.name for part in parts_of(box)]


def test_old_files_go_while_the_command_hangs(box):
    hang = "touch begun; until [ -e go ]; do sleep 0.05; done; ls >>seen"
    with Recording(box, ["--switch-output", "--switch-max-files", "2", "-o", "perf.data",
                         "--on-segment", hang], "wait") as recording:
        try:
            recording.await_pause()
            seen = set()
            for _ in range(5):
                recording.process.send_signal(signal.SIGUSR2)
                wait_for(lambda: set(parts_of(box)) - seen and (box.path / "begun").exists())
                seen |= set(parts_of(box))
            wait_for(lambda: parts_of(box) == [min(seen), *sorted(seen)[-2:]])
        finally:
            (box.path / "go").touch()
        recording.resume()
    assert "had time for it" in recording.errors


def test_each_file_has_its_own_losses(box):
    if int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("before Linux 6.0 a loss is told only with a later record")
    with Recording(box, ["-g", "-m", "4", "--switch-output", "-o", "perf.data"],
                   "wait first wait second") as recording:
        recording.await_pause()
        recording.process.send_signal(signal.SIGSTOP)
        recording.resume()
        recording.await_pause()
        recording.process.send_signal(signal.SIGCONT)
        recording.process.send_signal(signal.SIGUSR2)
        wait_for(lambda: parts_of(box))
        recording.resume()
    first, last = (int(re.search(r"Total Lost Samples: (\d+)", box.locus(
        "report", "--stdio", "-i", part).stdout + "Total Lost Samples: 0")[1])
        for part in parts_of(box))
    assert first > 100 and f"lost {first + last} samples" in recording.errors


def test_each_file_says_which_runtime_was_not_read(box):
    need("perl")
    box.locus("record", *CLOCK, "--switch-output=100ms", "-o", "perf.data", "perl", "-e",
              "1 while times < 0.5")
    sampled = [part for part in parts_of(box) if "Perl_" in box.locus("script", "-i", part).stdout]
    assert len(sampled) >= 2
    assert all("Perl was not read" in box.locus("explain", "-i", part).stdout for part in sampled)


def test_a_failing_command_is_reported_and_loses_nothing(box):
    done = box.locus("record", *CLOCK, "--timestamp-filename", "--on-segment", "false", "-o",
                     "perf.data", "./phases", "first")
    assert "status 1" in done.stderr
    assert [phases_in(box, part) for part in parts_of(box)] == [["first"]]


@pytest.mark.parametrize("flags", [["-g", "--last", "150ms"],
                                   ["--overwrite", "-m", "2", "--per-thread"]])
def test_a_flight_recorder_keeps_the_last_moments(box, flags):
    box.locus("record", *CLOCK, *flags, "-o", "perf.data",
              "./phases", "first", *["second"] * 2, *["third"] * 2)
    (box.path / "phases").unlink()
    leaves = {stack.rpartition(";")[2] for stack in stacks_of(box, "perf.data")}
    assert "third" in leaves and not leaves & {"first", "second"}


def test_a_flight_recorder_writes_on_command_and_goes_on(box, controller):
    flags = "-g", "--last", "1h", "--control", "fifo:control,ack", "-o", "perf.data"
    with Recording(box, flags, "first wait second wait third") as recording:
        recording.await_pause()
        assert not box.locus("script", status=None).stdout
        controller("snapshot")
        wait_for(lambda: len(parts_of(box)) == 1)
        recording.resume()
        recording.await_pause()
        recording.process.send_signal(signal.SIGUSR2)
        wait_for(lambda: len(parts_of(box)) == 2)
        recording.resume()
    (box.path / "phases").unlink()
    assert [phases_in(box, path) for path in [*parts_of(box), "perf.data"]] == [
        [name] for name in PHASES]


def test_an_event_ends_a_file(box):
    address = re.search(r"(\w+) T mark", box.run("nm", "phases").stdout)[1]
    flags = "--last", "1h", "--switch-output-event", f"mem:0x{address}:x", "-o", "perf.data"
    with Recording(box, flags, "first mark wait second") as recording:
        recording.await_pause()
        wait_for(lambda: parts_of(box))
        recording.resume()
    assert [phases_in(box, part) for part in parts_of(box)] == [["first"], ["second"]]


def test_a_second_recorder_leaves_the_first_ones_file_alone(box):
    with Recording(box, ["-o", "perf.data"], "first wait second") as recording:
        recording.await_pause()
        for _ in range(2):
            assert "another recorder" in box.locus("record", "-o", "perf.data", "true",
                                                   status=1).stderr
        recording.resume()
    assert phases_in(box, "perf.data") == ["first", "second"]


@pytest.mark.parametrize("flags", [
    "-F 997 --call-graph dwarf,64000 -g -z=3",  # cargo flamegraph
    "--call-graph dwarf --aio -z --sample-cpu --switch-events",  # hotspot
    "--call-graph fp,defer --no-buffering --mmap-flush 1 --proc-map-timeout 9 --threads",
    "-g --buildid-mmap --all-cgroups --data-mmap --exclude-perf --synth=no",
])
def test_the_flags_that_other_tools_pass(box, flags):
    box.locus("record", "-e", "cpu-clock:u", "-F", "1000", *flags.split(), "-o", "perf.data",
              "./phases", "first")
    assert phases_in(box, "perf.data") == ["first"]


def test_a_dry_run_runs_and_writes_nothing(box):
    box.locus("record", "--dry-run", "-o", "perf.data", "touch", "ran")
    assert [path.name for path in box.path.iterdir()] == ["phases"]
    box.locus("record", "--dry-run", "-e", "no-such-event", "true", status=1)
