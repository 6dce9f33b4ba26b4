"""locus sched and locus lock, on the processes that the tests start."""
import json
import re
import subprocess

import pytest

from conftest import need
from tracefs import WITH_TRACEFS, tracing_box


@pytest.fixture(scope="module")
def tracer(tmp_path_factory):
    for box in tracing_box(tmp_path_factory.mktemp("sched")):
        box.cc("waiting.c", "waiting", "-pthread")
        yield box


def latencies(text):
    """For each task: its runtime, its count, and its mean and longest delay."""
    row = r"(?m)^  (\S+) +\| +([\d.]+) ms \| +(\d+) \| avg: *(\S+) ms \| max: *(\S+)"
    return {name: list(map(float, numbers)) for name, *numbers in re.findall(row, text)}


def test_sched_reads_a_recording_of_off_cpu_time(tracer):
    schedstats = tracer.locus("record", "--off-cpu", "-o", "perf.data", "./waiting", "crowd").stdout
    rows = latencies(tracer.locus("sched", "latency", "-p", "-i", "perf.data").stdout)
    lines = tracer.locus("sched", "timehist", "-i", "perf.data").stdout
    for tid, running, _, turns in (map(int, line.split()) for line in schedstats.splitlines()):
        assert rows[f"waiting:{tid}"][0] == pytest.approx(running / 1e6, rel=0.2)
        assert lines.count(f"waiting[{tid}/") == pytest.approx(turns, abs=10)
    assert list(latencies(tracer.locus("sched", "latency", "-i", "perf.data").stdout)) == [
        "waiting:(5)"]
    assert "runtime, switch, avg, max or pid" in tracer.locus(
        "sched", "latency", "-s", "size", "-i", "perf.data", status=2).stderr


def test_sched_record_of_a_process_serves_waits_too(tracer):
    script = "read go; exec ./waiting causes"
    with tracer.start("sh", "-c", script, stdin=subprocess.PIPE) as subject:
        with tracer.start_locus("sched", "record", "-g", "-v", "-o", "sched.data", "-p",
                                subject.pid, stderr=subprocess.PIPE, text=True) as recorder:
            assert any("sched:sched_switch" in line for line in recorder.stderr)
            subject.communicate(b"\n")
            recorder.stderr.read()
    report = json.loads(tracer.locus("waits", "--json", "-i", "sched.data").stdout)
    (site,) = [site for site in report["sites"] if site["cause"] == "network"]
    assert site["frame"] == "read_from" and site["wakers"][0]["frame"] == "write_to"
    lines = tracer.locus("sched", "timehist", "-w", "-i", "sched.data").stdout
    assert " awakened: waiting[" in lines


def test_lock_contention_counts_what_perf_counts(tracer):
    need("perf")
    if tracer.run(*WITH_TRACEFS, "test", "-d", "/sys/kernel/tracing/events/lock/contention_begin",
                  status=None).returncode:
        pytest.skip("this kernel has no lock:contention_begin")
    tracer.locus("lock", "record", "-o", "lock.data", "./waiting", "maps")
    text = tracer.locus("lock", "contention", "-i", "lock.data", "-x,", "-Y", "rwsem").stdout
    rows = [line.split(", ") for line in text.splitlines()[1:]]
    assert rows and all(row[4].startswith("rwsem:") and "rwsem" not in row[5] for row in rows)
    assert [int(row[1]) for row in rows] == sorted((int(row[1]) for row in rows), reverse=True)
    by_thread = "lock", "contention", "-t", "-i", "lock.data"
    ours, theirs = tracer.locus(*by_thread).stdout, tracer.run("perf", *by_thread).stderr
    row = r"(?m)^ +(\d+) +([\d.]+ \w?s) .* (\d+)   \S+$"
    assert sorted(re.findall(row, ours)) == sorted(re.findall(row, theirs)) != []
