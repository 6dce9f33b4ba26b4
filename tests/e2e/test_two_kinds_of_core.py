"""stat and record where CPU 0 is a big core and CPU 1 a little one, as a preload plays them."""
import os

import pytest
from conftest import need, need_perf_events


@pytest.fixture(scope="module")
def box(module_box):
    need_perf_events()
    need("taskset")
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    module_box.cc("subject.c", "subject", "-pthread")
    preload = module_box.cc("two_kinds_of_core.c", "pmus.so", "-shared", "-fPIC")
    for cpu, name in enumerate(["big", "little"]):
        module_box.sh(f"mkdir -p pmus/{name}; cd pmus/{name}; echo {cpu} >cpus; echo 1{cpu} >type")
    module_box.env.update(
        LD_PRELOAD=str(preload), PMUS=f"{module_box.path}/pmus",
        ASAN_OPTIONS=module_box.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")
    return module_box


def counts(box, *arguments, **env):
    done = box.locus("stat", "-x;", *arguments, "taskset", "-c", 1, "./subject", "burn", 200,
                     env=dict(box.env, **env))
    return {row[2]: row for line in done.stderr.splitlines() if len(row := line.split(";")) > 2}


def test_a_group_is_counted_on_each_kind_with_its_ratio(box):
    rows = counts(box, "-e", "{cycles,instructions}:u")
    assert list(rows) == ["big/cycles/", "big/instructions/", "little/cycles/",
                          "little/instructions/"]
    assert rows["little/instructions/"][-2:] == ["1.00", "insn per cycle"]


def test_old_arm_kernels_count_each_kind_on_its_own_cpus(box):
    rows = counts(box, "--no-scale", "-e", "cycles:u,task-clock:u", OLD_ARM="1")
    whole = float(rows["task-clock:u"][0]) * 1e6
    assert 0.6 * whole < int(rows["little/cycles/u"][0]) < 1.01 * whole
    assert 200e6 * 0.9 < whole < 200e6 * 1.9


def test_old_arm_kernels_record(box):
    box.locus("record", "-o", "perf.data", "taskset", "-c", 1, "./subject", "burn", 50,
              env=dict(box.env, OLD_ARM="1"))
    assert "little/cycles/" in box.locus("script", "-F", "event").stdout
