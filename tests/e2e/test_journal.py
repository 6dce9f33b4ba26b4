"""A recording that was never finished, or has lost its end, still carries its names."""
import json
import platform
import re
import select

import pytest
from conftest import LOCUS, need, need_perf_events, need_root
from phases import OPTIONS, Subject

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")
NO_NAME = r"\[(unknown|unnamed.*)\]"
ELSEWHERE = "--symfs", "/nonexistent"
PIECE = b"LOCUSJNL"


@pytest.fixture(scope="module")
def programs(module_box):
    module_box.cc("names/generator.c", "generator")
    module_box.cc("names/mover.c", "mover", "-no-pie", "-pthread")
    module_box.cc("names/nested.c", "nested")
    for name in "lib_a", "lib_b":
        module_box.cc("names/spinner.c", f"{name}.so", "-shared", "-fPIC", f"-DNAME={name}")
    for name in "old", "new", "end":
        module_box.cc("names/spinner.c", name, "-no-pie", "-Wl,--build-id=none",
                      f"-DNAME=in_{name}")
    return module_box.path


@pytest.fixture
def subject(box, programs):
    made = Subject(box, programs)
    yield made
    made.remove_maps()


def record(subject, command, options="", kill=True):
    """Ends the recorder once the file has the name of a program that runs after the command."""
    script = f"{command}; ./end; read line"
    with open(subject.path / "perf.data", "wb") as pipe:
        recorder = subject.box.start(LOCUS, "record", *OPTIONS.split(), *options.split(), "--",
                                     "sh", "-c", script, stdin=-1, stdout=pipe)
    try:
        subject.wait_for(lambda: (subject.path / "truth").exists()
                         and "in_end" in (subject.path / "truth").read_text())
        subject.wait_for(lambda: "in_end" in subject.box.locus(
            "script", "-G", "-F", "ip,sym", *ELSEWHERE, status=None).stdout)
    finally:
        if kill:
            recorder.kill()
        recorder.communicate(b"\n", timeout=100)
    # The last samples of that program may not have been written.
    phases = (subject.path / "truth").read_text().splitlines(keepends=True)
    (subject.path / "truth").write_text("".join(phases[:-1]))


def remove_all_else(subject):
    subject.remove_maps()
    for file in subject.path.iterdir():
        if file.is_file() and file.name not in ("perf.data", "truth"):
            file.unlink()


def shorter_journals(subject):
    """Leaves the recording with fewer and fewer pieces of its journal, but all its samples."""
    path = subject.path / "perf.data"
    # Without their headers, the segments have no checksums that the change would break.
    path.write_bytes(path.read_bytes().replace(b"LOCUSEXT\x30", b"LOCUSEXT\xff"))
    while PIECE in (data := path.read_bytes()):
        path.write_bytes(b"whatever".join(data.rsplit(PIECE, 1)))
        yield


@pytest.mark.parametrize("command", [
    "./generator image heap.image",
    "./generator every-kind-of-memory",
    "./generator reuse",
    "./generator rewrite",
    "./generator forks",
    "./generator dump",
    "./generator exec-itself",
    "./mover reload",
    "./mover moved",
    "./mover exec-from-memfd ./old",
    "./old; mv new old; ./old",
    "./old; cp new old; ./old",
])
def test_a_killed_recorders_names_travel_alone(subject, command):
    record(subject, command)
    assert "not finished" in subject.box.locus("report", "--stdio").stderr
    subject.assert_named()
    remove_all_else(subject)
    subject.assert_named(*ELSEWHERE)


@pytest.mark.parametrize("options", ["-z", "-o -", "--call-graph auto", "--call-graph dwarf -m 8M"],
                         ids=["compressed", "pipe", "auto", "dwarf"])
def test_each_form_has_its_names_from_the_recorders_threads(subject, options):
    record(subject, "./old", options)
    remove_all_else(subject)
    subject.assert_named(*ELSEWHERE)
    if "call-graph" in options:
        stacks = subject.box.locus("script", "-F", "ip,sym", *ELSEWHERE).stdout
        assert re.search(r" in_old\n(.+\n)*.* main\n", stacks)


def test_a_killed_recorder_and_a_container_that_has_gone(subject):
    need_root("to make namespaces")
    if subject.box.run("unshare", "-mpf", "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    record(subject, "unshare -mpf --mount-proc ./generator contained lib_a.so")
    subject.assert_named()


def test_a_killed_recorder_carries_the_kernels_names(subject):
    need_root("to sample the kernel")
    if subject.box.run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    record(subject, "head -c 1G /dev/zero >/dev/null", "-e cpu-clock:k")
    hidden = 'mount --bind /dev/null /proc/kallsyms && exec "$@"'
    names = subject.box.run("unshare", "--mount", "sh", "-c", hidden, "sh", LOCUS, "script", "-F",
                            "comm,ip,sym", "--comms", "head").stdout.splitlines()
    in_kernel = [line for line in names if " ffff" in line]
    assert sum("[unknown]" in line for line in in_kernel) < len(in_kernel) / 10


@pytest.mark.parametrize("command", [
    "./generator reuse", "./generator dump", "./nested", "./old; ./old; ./old; cp new old; ./old",
])
def test_what_follows_the_last_increment_has_no_wrong_name(subject, command):
    record(subject, command)
    remove_all_else(subject)
    truth = subject.path / "truth"
    truth.write_text(truth.read_text().replace("\n", f"|{NO_NAME}\n"))
    for _ in shorter_journals(subject):
        subject.assert_named()


def test_what_follows_the_last_increment_is_named_from_here_or_has_a_reason(subject):
    record(subject, "./generator image heap.image; ./old; ./nested")
    for _ in shorter_journals(subject):
        subject.assert_named()
        unnamed = json.loads(subject.box.locus("explain", "--json", *ELSEWHERE).stdout)["unnamed"]
        assert all(row["reason"] == "file-missing" for row in unnamed
                   if row["object"].endswith(("/old", "/nested")) and row["samples"] > 20)


@pytest.mark.parametrize("options", ["", "-z"])
def test_a_file_cut_short_and_its_repair_have_names(subject, options):
    record(subject, "./generator reuse; ./old", options, kill=False)
    remove_all_else(subject)
    path = subject.path / "perf.data"
    data = path.read_bytes()
    end = int.from_bytes(data[40:48], "little") + int.from_bytes(data[48:56], "little")
    path.write_bytes(data[:end - 4])
    subject.assert_named(*ELSEWHERE)
    subject.box.sh("$LOCUS repair -o whole.data; mv whole.data perf.data")
    subject.assert_named("--strict", *ELSEWHERE)


def test_a_full_disk_leaves_names(subject):
    need("prlimit")
    script = "./old; while [ ! -e stop ]; do ./end; done"
    recorder = subject.box.start(LOCUS, "record", *OPTIONS.split(), "sh", "-c", script, stderr=-1)
    try:
        subject.wait_for(lambda: "in_end" in subject.box.locus("script", *ELSEWHERE,
                                                               status=None).stdout)
        size = (subject.path / "perf.data").stat().st_size
        subject.box.run("prlimit", "--pid", recorder.pid, f"--fsize={size + 1000}")
        subject.wait_for(lambda: select.select([recorder.stderr], [], [], 0)[0])
    finally:
        (subject.path / "stop").touch()
        complaint = recorder.communicate(timeout=100)[1]
    assert b"cannot write" in complaint
    truth = subject.path / "truth"
    truth.write_text(truth.read_text().splitlines()[0])
    subject.assert_named(*ELSEWHERE)


@pytest.mark.parametrize("kill", [True, False], ids=["killed", "whole"])
@pytest.mark.parametrize("options", ["", "-z"])
def test_perf_passes_over_the_journal(subject, options, kill):
    need("perf")
    record(subject, "./old", options, kill)
    assert PIECE in (subject.path / "perf.data").read_bytes()
    script = subject.box.run("perf", "script", "-F", "ip,sym")
    assert script.stdout.count("\n") == len(subject.samples()) and not script.stderr
    assert "in_old" in subject.box.run("perf", "report", "--stdio").stdout
    assert "SAMPLE events" in subject.box.run("perf", "report", "--stats").stdout


def test_the_recorder_outlasts_a_jitdump_that_shrinks_as_it_is_read(box):
    need_perf_events()
    box.cc("shrinking_dump.c", "shrinking")
    box.locus("record", "-o", "perf.data", "./shrinking")
    assert "shrinking" in box.locus("report", "--strict", "--sort", "comm").stdout
