"""waits, sched and lock on a whole machine."""
import json
import re

import pytest


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("waiting.c", "waiting", "-pthread", "-static")
    return guest.boot(
        sched="""locus sched record -o sched.data /mnt/waiting lock
            locus sched latency -p -i sched.data""",
        perf_sched="perf sched latency -p -i sched.data",
        timehist="locus sched timehist -S -w -i sched.data",
        lock="locus lock contention -ab -- /mnt/waiting maps",
        everything="locus waits -a --json -c waiting -- /mnt/waiting lock",
        command="locus waits --json -- /mnt/waiting causes")


def test_sched_latency_agrees_with_perf(steps):
    # perf 6.1 leaves out the delay after a preemption, so only CPU time is the same in every perf.
    row = r"waiting:(\d+) +\| +([\d.]+) ms"
    ours = dict(re.findall(row, steps["sched"].ok()))
    assert len(ours) == 4 and ours == dict(re.findall(row, steps["perf_sched"].ok()))


def test_timehist_has_the_idle_task_and_wakeups(steps):
    text = steps["timehist"].ok()
    assert "<idle>" in text and "awakened: waiting[" in text and "CPU  0 idle for" in text


def test_lock_contention_names_the_caller(steps):
    assert re.search(r"rwsem:[RW] +\w*(map|populate)\w*\+0x", steps["lock"].ok())


def test_on_all_cpus_every_wait_has_its_waker(steps):
    sites = json.loads(steps["everything"].ok())["sites"]
    lock = next(site for site in sites if site["object"] == "ledger_lock")
    sleep = next(site for site in sites if site["cause"] == "sleep")
    assert lock["wakers"][0]["frame"] == "holder" and sleep["wakers"][0]["kind"] == "interrupt"


def test_a_command_s_waits_have_their_causes(steps):
    causes = {site["cause"]: site for site in json.loads(steps["command"].ok())["sites"]}
    assert {"pipe", "network", "child", "sleep"} <= set(causes)
    assert causes["pipe"]["wakers"][0]["frame"] == "write_to"
