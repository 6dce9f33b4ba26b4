"""record --off-cpu and locus waits."""
import json
import os
import pathlib
import re
import shutil
import subprocess
import tempfile

import pytest

from conftest import LOCUS, Sandbox, need, need_perf_events, need_root

MS = 10**6
STATES = "running_ns", "runnable_ns", "blocked_ns"


@pytest.fixture(scope="module")
def work(module_box):
    need_root("context switches are sampled in the kernel")
    module_box.cc("waiting.c", "waiting", "-pthread")
    return module_box


def record(box, kind, *flags):
    return box.locus("record", "--off-cpu", "-o", f"{kind}.data", *flags, "./waiting", kind)


def waits(box, data, *flags):
    return json.loads(box.locus("waits", "--json", "-i", f"{data}.data", *flags).stdout)


def site_of(report, frame, cause=None):
    return next(site for site in report["sites"]
                if site["frame"] == frame and cause in (None, site["cause"]))


def folded(box, data, *flags):
    lines = box.locus("export", "--format", "folded", "-e", "offcpu-time", "-i", f"{data}.data",
                      *flags).stdout.splitlines()
    return {stack: int(weight) for stack, _, weight in (line.rpartition(" ") for line in lines)}


def weight(stacks, frame):
    return sum(count for stack, count in stacks.items() if frame in stack)


def assert_the_kernel_agrees(report, schedstats):
    threads = {thread["tid"]: thread for thread in report["threads"]}
    assert len(schedstats.splitlines()) == 4
    for tid, running, runnable, _ in (map(int, line.split()) for line in schedstats.splitlines()):
        life = sum(threads[tid][state] for state in STATES)
        assert threads[tid]["running_ns"] == pytest.approx(running, abs=life / 10)
        assert threads[tid]["runnable_ns"] == pytest.approx(runnable, abs=life / 10)


def test_the_three_times_agree_with_the_kernel(work):
    schedstats = record(work, "crowd").stdout
    report = waits(work, "crowd")
    assert_the_kernel_agrees(report, schedstats)
    assert sum(report["threads"][0][state] for state in STATES) == report["elapsed_ns"]


def test_an_ordinary_user_gets_the_three_times_and_the_stacks_of_long_waits(work):
    need("setpriv")
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("ordinary users may not open perf events")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(work.path / "waiting", folder)
        shutil.copy(LOCUS, f"{folder}/locus")
        box = Sandbox(folder)
        as_user = "setpriv", "--reuid=61234", "--regid=61234", "--clear-groups", "./locus"
        text = box.run(*as_user, "waits", "--json", "./waiting", "crowd").stdout
        schedstats, brace, rest = text.partition("{")
        assert_the_kernel_agrees(json.loads(brace + rest), schedstats)
        text = box.run(*as_user, "waits", "--json", "./waiting", "lock").stdout
        top = json.loads(text)["sites"][0]
        assert (top["cause"], top["object"], top["frame"]) == ("lock", "ledger_lock", "victim")


def test_a_lock_is_named_with_the_code_that_held_it(work):
    record(work, "lock")
    top = waits(work, "lock")["sites"][0]
    assert (top["cause"], top["object"], top["frame"]) == ("lock", "ledger_lock", "victim")
    assert top["count"] >= 3 and top["max_ns"] >= top["p99_ns"] >= top["p50_ns"] > 100 * MS
    # The victims wake each other, but the wait is the holder's doing.
    assert top["wakers"][0]["frame"] == "holder"
    assert top["wakers"][0]["total_ns"] > 0.6 * top["total_ns"]
    text = work.locus("waits", "-i", "lock.data").stdout
    assert "lock ledger_lock, in 3 threads of waiting" in text and "held by waiting: holder" in text
    flat = work.locus("report", "-i", "lock.data", "--no-children", "-g", "none", "-s", "sym", "-q")
    assert "victim" in flat.stdout and not re.search(r"[1-9][\d.]+%.*\[k\] schedule", flat.stdout)


def test_a_lock_on_the_heap_is_named_by_its_allocation(work):
    record(work, "heap-lock", "--heap")
    assert "make_lock" in site_of(waits(work, "heap-lock"), "victim")["object"]


def test_wakers_are_known_inside_a_pid_namespace(work):
    need("unshare")
    work.run("unshare", "--pid", "--fork", "--mount-proc", LOCUS, "record", "--off-cpu", "-o",
             "inside.data", "./waiting", "lock")
    assert waits(work, "inside")["sites"][0]["wakers"][0]["frame"] == "holder"


@pytest.mark.parametrize("flags", [[], ["-O0"], ["-fno-omit-frame-pointer"]])
def test_threads_that_were_already_blocked_have_their_stacks(work, flags):
    work.cc("waiting.c", "stuck", "-pthread", *flags)
    with work.start("./stuck", "stuck", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stuck:
        stuck.stdout.readline()
        work.locus("record", "--off-cpu", "-o", "stuck.data", "-p", stuck.pid, "sleep", 0.3)
    report = waits(work, "stuck")
    top = report["sites"][0]
    assert (top["cause"], top["object"], top["frame"], top["count"]) == (
        "lock", "ledger_lock", "victim", 3)
    assert top["total_ns"] > 0.9 * 3 * report["elapsed_ns"]
    stack = site_of(report, "read_directly", "pipe")["stack"]
    assert stack[1:4] == ["read_directly", "holder", "main"] and stack[-1] == "_start"


def test_each_wait_has_its_cause_and_its_waker(work):
    record(work, "causes")
    report = waits(work, "causes")
    for cause in "pipe", "network":
        assert site_of(report, "read_from", cause)["wakers"][0]["frame"] == "write_to"
    assert site_of(report, "reap", "child")["wakers"][0]["comm"] == "waiting"
    assert report["sites"][0]["cause"] == "sleep"


def test_a_join_is_a_wait_for_a_child(work):
    record(work, "phases")
    assert waits(work, "phases")["sites"][0]["cause"] == "child"


def test_a_wait_weighs_its_time_and_is_spread_over_its_span(work):
    record(work, "sleeps")
    whole = weight(folded(work, "sleeps"), "one_long_wait")
    assert whole >= 600 * MS
    halves = [weight(folded(work, "sleeps", "--time", f"50%/{n}"), "one_long_wait") for n in (1, 2)]
    assert sum(halves) == pytest.approx(whole, abs=10) and halves[0] > whole / 3
    site = site_of(waits(work, "sleeps"), "one_long_wait")
    start = (waits(work, "sleeps")["elapsed_ns"] - site["total_ns"]) / 1e9
    for times in f"+{start:.6f},+{start + 0.1:.6f}", f"{start:.6f},{start + 0.1:.6f}":
        part = waits(work, "sleeps", "--time", times)
        assert part["sites"][0]["total_ns"] == pytest.approx(100 * MS, rel=0.01)
    work.locus("export", "--format", "firefox", "-e", "offcpu-time", "-i", "sleeps.data", "-o",
               "sleeps.json")
    profile = json.loads((work.path / "sleeps.json").read_text())
    times = [row[1] for row in profile["threads"][0]["samples"]["data"]]
    assert len(times) * profile["meta"]["interval"] >= 599 and times == sorted(times)
    assert times[-1] - times[0] >= 598


def test_a_time_outside_the_recording_is_refused_with_the_valid_range(work):
    record(work, "nested")
    for command in "waits", "report", "script":
        error = work.locus(command, "-i", "nested.data", "--time", "+900,+901", status=2).stderr
        assert re.search(r"covers [\d.]+,[\d.]+, which from its start is \+0,\+[\d.]+", error)


def test_a_storm_is_sampled_and_keeps_its_one_long_wait(work):
    record(work, "storm")
    report = waits(work, "storm")
    assert site_of(report, "one_long_wait")["total_ns"] == pytest.approx(600 * MS, rel=0.2)
    assert site_of(report, "one_long_wait")["count"] == 1
    turns = site_of(report, "read_from", "pipe")
    assert turns["count"] > 15000 and turns["inferred_ns"] > 0


def test_the_critical_path_of_a_build_is_its_chain_of_commands(work):
    need("make")
    (work.path / "Makefile").write_text(
        "all: last brief\nlast: nap\n\t./waiting loop\nnap:\n\tsleep 0.5\nbrief:\n\tsleep 0.1\n")
    work.locus("record", "--off-cpu", "--argv", "-o", "make.data", "make", "-s", "-j4")
    report = waits(work, "make", "--critical-path")
    path = [step for step in report["critical_path"] if step["comm"] != "make"]
    assert [step["argv"] for step in path] == ["sleep 0.5", "./waiting loop"]
    assert path[0]["cause"] == "sleep" and path[1]["function"] == "slow_handler"
    total = sum(step[state] for step in report["critical_path"] for state in STATES)
    assert total == report["elapsed_ns"]


def test_arguments_stay_out_unless_they_are_asked_for(work):
    work.locus("record", "--off-cpu", "-o", "quiet.data", "sh", "-c", "sleep 0.$((1111*3)); exit")
    assert b"0.3333" not in (work.path / "quiet.data").read_bytes()


def test_a_stall_has_the_handler_that_caused_it(work):
    text = work.locus("waits", "--stalls", "--json", "./waiting", "loop").stdout
    stall = json.loads(text)["stalls"][0]
    assert stall["stack"][:2] == ["slow_handler", "event_loop"] and stall["running_ns"] > 190 * MS


def test_each_file_of_a_series_accounts_for_its_own_time(work):
    work.locus("record", "--off-cpu", "--switch-output=1s", "-o", "part", "sleep", 1.6)
    reports = [json.loads(work.locus("waits", "--json", "-i", part).stdout)
               for part in sorted(work.path.glob("part.*"))]
    assert len(reports) >= 2 and reports[1]["sites"][0]["cause"] == "sleep"
    assert sum(report["sites"][0]["total_ns"] for report in reports if report["sites"]) == (
        pytest.approx(1600 * MS, rel=0.1))


def test_a_delay_leaves_out_the_time_before_it(work):
    work.locus("record", "--off-cpu", "-D", 400, "-o", "late.data", "sleep", 1)
    report = waits(work, "late")
    assert report["sites"][0]["cause"] == "sleep"
    assert report["elapsed_ns"] / 2 < report["sites"][0]["total_ns"] < 650 * MS


def test_a_pause_is_in_no_thread_s_time(work):
    work.locus("record", "--off-cpu", "-D", "100-300,500-700", "-o", "paused.data", "sleep", 1.5)
    assert 0 < waits(work, "paused")["sites"][0]["total_ns"] < 800 * MS


def test_perf_reads_the_waits(work):
    need("perf")
    record(work, "nested")
    text = work.run("perf", "script", "-i", "nested.data", "-F", "event,ip,sym").stdout
    assert sum("offcpu-time" in wait and "nested_nap" in wait for wait in text.split("\n\n")) >= 3


def test_a_recording_without_switches_is_refused_with_advice(box):
    need_perf_events()
    box.locus("record", "-o", "plain.data", "true")
    assert "--off-cpu" in box.locus("waits", "-i", "plain.data", status=1).stderr
    assert "--latency" in box.locus("report", "--latency", "-i", "plain.data", status=2).stderr


def shares(text, name):
    return [float(share) for share in re.findall(r"([\d.]+)%", re.search(f".*{name}", text)[0])]


def test_latency_divides_each_sample_by_the_threads_that_ran(work):
    work.locus("record", "--latency", "-g", "-o", "latency.data", "./waiting", "phases")

    def report(*flags):
        return work.locus("report", "-i", "latency.data", "-g", "none", *flags).stdout

    text = report("--json", "--no-children", "-s", "parallelism,sym")
    rows = json.loads(text)["events"][0]["rows"]
    latency = {id(row): row["period"] / int(row["parallelism"]) for row in rows}
    serial = sum(latency[id(row)] for row in rows if row["symbol"] == "serial_phase")
    first, second = shares(report("--latency", "--no-children", "-s", "sym"), "serial_phase")
    assert first == pytest.approx(100 * serial / sum(latency.values()), abs=0.02)
    assert first >= second > 15
    assert shares(report("--no-children", "-s", "sym"), "serial_phase") == [second, first]
    assert shares(report("--latency", "-s", "sym"), r"\] main")[0] >= first
    assert "serial_phase" not in report("--parallelism", "2-8", "--no-children", "-s", "sym")
