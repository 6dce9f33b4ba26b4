"""Other tools, or their steps, through a link named perf. test_small_commands.py has more lines."""
import contextlib
import json
import os
import pathlib
import shutil
import signal

import pytest
from conftest import LOCUS, need_perf_events, need_root
from live_runtimes import CONDA

NOBODY = 65534


@pytest.fixture
def box(box):
    need_perf_events()
    (box.path / "perf").symlink_to(LOCUS)
    box.env["PATH"] = f"{box.path}:{box.env['PATH']}"
    return box


def functions(box, path):
    """The functions that have a tenth of the samples or more."""
    text = box.locus("report", "-f", "--strict", "--json", "--no-children", "-s", "sym",
                     "--percent-limit", 10, "-i", path).stdout
    return {row["symbol"] for event in json.loads(text)["events"] for row in event["rows"]}


def test_pyperfs_hook(box):
    python = next(CONDA.glob("pyperf-*/bin/python3"), None)
    if not python:
        pytest.skip("pyperf is not installed; see tools/install-conda-packages")
    box.run(python, "-m", "pyperf", "timeit", "--hook", "perf_record", "--processes", 1, "--values",
            2, "--warmups", 0, "--loops", 20000, "--inherit-environ",
            "PYPERF_PERF_RECORD_EXTRA_OPTS", "sorted(range(300))",
            env=dict(box.env, PYPERF_PERF_RECORD_EXTRA_OPTS="-g -D -1"))
    path, = box.path.glob("perf.data.*")
    stacks = [line.rpartition(" ") for line in box.locus(
        "export", "--strict", "--format", "folded", "-i", path).stdout.splitlines()]
    in_loop = sum(int(count) for stack, _, count in stacks if "builtin_sorted" in stack)
    assert in_loop > 0.3 * sum(int(count) for _, _, count in stacks) > 0


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_perf2bolt(box, linking):
    perf2bolt = shutil.which("perf2bolt") or next(
        pathlib.Path("/usr/lib").glob("llvm-*/bin/perf2bolt"), None)
    if not perf2bolt:
        pytest.skip("BOLT is not installed")
    box.cc("phases.c", "phases", linking, "-Wl,--emit-relocs")
    box.run("perf", "record", "-e", "cpu-clock:u", "-o", "perf.data", "./phases", "first", "third")
    box.run(perf2bolt, "-nl", "-p", "perf.data", "-o", "profile", "phases")
    rows = [line.split() for line in (box.path / "profile").read_text().splitlines()[1:]]
    report = json.loads(box.locus("report", "--json", "-s", "sym").stdout)["events"][0]["rows"]
    for name in "first", "third":
        assert [sum(int(count) for _, function, _, count in rows if function == name)] == [
            row["samples"] for row in report if row["symbol"] == name]


def test_hotspot_finds_the_flags_that_it_wants(box):
    text = box.run("perf", "record", "--help").stdout
    assert "--switch-events" in text and "--sample-cpu" in text


@contextlib.contextmanager
def stopped_before_exec(box, *command):
    process = box.start("sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *command)
    try:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("invoker, owner", [(NOBODY, NOBODY), (1, 0)])
def test_hotspots_privileged_recording(box, invoker, owner):
    """Only the user who ran pkexec gets the recording by leaving an empty file."""
    need_root("hotspot runs perf through pkexec")
    box.cc("phases.c", "phases")
    output = box.path / "out.data"
    output.touch()
    os.chown(output, NOBODY, NOBODY)
    with contextlib.ExitStack() as stack:
        for name in "control", "ack":
            os.mkfifo(box.path / name)
        control, ack = (stack.enter_context(open(box.path / name, "r+b", buffering=0))
                        for name in ("control", "ack"))
        target = stack.enter_context(stopped_before_exec(box, "./phases", "first"))
        recorder = box.start(*"perf record -o out.data --call-graph dwarf --aio -z".split(),
                             "--sample-cpu", "--pid", target.pid, "-D", -1, "--control",
                             "fifo:control,ack", env=dict(box.env, PKEXEC_UID=str(invoker)))
        stack.callback(recorder.kill)
        control.write(b"enable\n")
        assert ack.read(10).startswith(b"ack\n")
        target.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    assert "first" in functions(box, output)
    assert (output.stat().st_uid, output.stat().st_mode & 0o777) == (owner, 0o600)
