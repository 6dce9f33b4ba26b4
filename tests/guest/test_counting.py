"""stat on a whole machine: cgroups, and files of counts for every CPU."""
import re

import pytest


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("touch_pages.c", "touch", "-static")
    return guest.boot(
        cgroups="""mount -t cgroup2 none /sys/fs/cgroup || true
            cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir -p app/one app/two other
            locus stat -x, -o - -e faults --for-each-cgroup 'other,^app/' sh -c \\
                'echo $$ >app/two/cgroup.procs; exec /mnt/touch 2000'""",
        record="locus stat record -o counts -a -A -x, --log-fd 1 -e faults /mnt/touch 2000",
        report="locus stat report -i counts -x, -o -",
        by_node="locus stat report -i counts -x, --per-node --log-fd 1",
        by_die="locus stat -a --per-die -x, --log-fd 1 -e cs true",
        perf="perf stat report -i counts 2>&1")


def rows(step):
    return [line.split(",") for line in step.ok().splitlines() if "," in line]


def test_each_cgroup_has_its_own_count(steps):
    counts = {row[3]: int(row[0]) if row[0].isdigit() else 0 for row in rows(steps["cgroups"])}
    assert list(counts) == ["other", "app/one", "app/two"]
    assert counts["other"] == counts["app/one"] == 0 and 2000 <= counts["app/two"] < 2500


def test_a_file_of_counts_can_be_split_in_another_way(steps):
    counted = rows(steps["record"])
    assert rows(steps["report"]) == counted
    (node, cpus, count, *_), = rows(steps["by_node"])
    assert (node, int(cpus)) == ("N0", len(counted))
    assert int(count) == sum(int(row[1]) for row in counted)
    assert re.findall(r"(CPU\d+) +(\d+) +faults", steps["perf"].ok()) == [
        tuple(row[:2]) for row in counted]
    assert rows(steps["by_die"])[0][0] == "S0-D0"
