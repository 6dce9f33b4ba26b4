"""locus record on a whole machine: CPUs, users, cgroups, and the kernel's limits."""
import re
import shlex

import pytest

BURN = "/tmp/command burn 100"
RECORD = "locus record -o out.data -F 500"
# Who ran, and on which CPU, in the samples that fell in burn().
BURNERS = "locus script -i out.data -F comm,cpu,ip,sym | awk '/ burn$/ {print $1, $2}' | sort -u"
THREADS = "locus script -i out.data -F comm,ip,sym | awk '/ burn$/ {print $1}' | sort -u"
# How many samples a second gives depends on the host's load.
UNTIL_FULL = """for _ in $(seq 60); do
    ./command burn 1000; if grep -q "No space" full.said; then break; fi
done"""


def as_user(paranoid, command):
    return (f"echo {paranoid} >/proc/sys/kernel/perf_event_paranoid; mkdir -p -m 777 user; "
            f"cd user; su user -c {shlex.quote(command)}")


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("subject.c", "subject", "-pthread", "-static", "-fno-omit-frame-pointer")
    guest.cc("bpf_holder.c", "bpf_holder", "-static")
    return guest.boot(
        start="""cp /mnt/subject by_root; cp /mnt/subject by_user; cp /mnt/subject command
            mkdir groups; mount -t cgroup2 none groups
            echo +cpu >groups/cgroup.subtree_control; mkdir groups/one
            taskset 1 ./by_root forever >root.said 2>&1 & echo $! >root.pid
            taskset 2 su user -c 'cd /tmp; echo $$ >u.pid; exec ./by_user forever' >user.said 2>&1 &
            until [ -s root.said ] && [ -s user.said ]; do sleep 0.1; done
            cat root.pid >groups/one/cgroup.procs""",
        everything=f"{RECORD} -a sleep 1; {BURNERS}",
        perf_reads_it="perf script -i out.data -F comm,ip,sym | grep -c ' burn$'",
        one_cpu=f"{RECORD} -C 1 sleep 1; {BURNERS}",
        one_user=f"{RECORD} -u user sleep 1; {THREADS}",
        one_cgroup=f"{RECORD} -a -e cpu-clock -G one sleep 1; {BURNERS}",
        foreign=as_user(2, f"{RECORD} -p $(cat /tmp/root.pid) true"),
        few_descriptors=as_user(0, """set -e; mkfifo go; /tmp/command crowd 100 <>go >said &
            until [ -s said ]; do sleep 0.1; done; ulimit -n 100
            locus record -o out.data -e faults:u -c 1 -p $! sh -c 'echo >go; exec sleep 1000'
            locus script -i out.data -F ip,sym | grep -c touch
            locus script -i out.data -F comm | sort -u"""),
        stop="kill $(cat root.pid u.pid)",
        off_cpu=f"""{RECORD} -a --off-cpu --call-graph fp ./command block 100
            locus script -i out.data --comms command -F event,ip,sym""",
        kernel=f"""modprobe brd; /mnt/bpf_holder sh -c '{RECORD} true; grep held /proc/kallsyms'
            grep ^brd /proc/modules; perf script -i out.data -D | grep -E 'KSYMBOL |MMAP '""",
        paranoid_3=as_user(3, f"{RECORD} true"),
        paranoid_2=as_user(2, f"{RECORD} {BURN}; perf evlist -i out.data; {THREADS}"),
        paranoid_2_kernel=as_user(2, f"{RECORD} -e cpu-clock:k true"),
        paranoid_2_off_cpu=as_user(2, f"{RECORD} --off-cpu sleep 0.5; locus waits -i out.data"),
        paranoid_1_cpus=as_user(1, f"{RECORD} -a true"),
        paranoid_1_off_cpu=as_user(1, f"{RECORD} --off-cpu sleep 0.1; locus script -i out.data"),
        paranoid_0_cpus=as_user(0, f"{RECORD} -a {BURN}; {THREADS}"),
        second_profiler=as_user(
            2, f"ulimit -l 64; locus record -o first.data {RECORD} {BURN}; {THREADS}"),
        full_disk=f"""mkdir small; mount -t tmpfs -o size=16k none small
            locus record -o small/out.data -e cpu-clock:u -F 1000 sh -ec '{UNTIL_FULL}
                echo unharmed' 2>full.said || echo failed
            cat full.said >&2
            cd small; {THREADS}; perf script -i out.data -F comm | sort -u | grep command""",
        rate="""echo 300 >/proc/sys/kernel/perf_event_max_sample_rate
            locus record -o out.data true; perf evlist -F -i out.data""",
    )


def test_each_target_takes_only_its_own(steps):
    steps["start"].ok()
    assert steps["everything"].ok() == "by_root [000]\nby_user [001]\n"
    assert int(steps["perf_reads_it"].ok()) > 10
    assert steps["one_cpu"].ok() == "by_user [001]\n"
    assert steps["one_user"].ok() == "by_user\n"
    assert steps["one_cgroup"].ok() == "by_root [000]\n"


def test_too_many_threads_for_the_descriptors_are_picked_from_whole_cpus(steps):
    assert steps["few_descriptors"].ok().split() == ["800", "command"]
    assert "whole CPUs instead" in steps["few_descriptors"].stderr


def test_blocked_time_on_whole_cpus(steps):
    waits = [wait for wait in steps["off_cpu"].ok().split("\n\n") if "offcpu-time" in wait]
    assert sum("doze" in wait and "do_nanosleep" in wait for wait in waits) == 1


def test_modules_and_bpf_programs_are_described(steps):
    text = steps["kernel"].ok()
    address, name = re.search(r"(\w+) t (bpf_prog_\w+_held_under_a_long_name)", text).groups()
    assert re.search(rf"KSYMBOL addr {address} .* name {name}\n", text)
    module = re.search(r"^brd .* (0x\w+)", text, re.M)[1]
    assert re.search(rf"\[{module}\(.*\[brd\]", text)


@pytest.mark.parametrize("step, advice", [
    ("foreign", "belongs to user 0"), ("paranoid_3", "perf_event_paranoid=2"),
    ("paranoid_2_kernel", "perf_event_paranoid=1"),
    ("paranoid_1_cpus", "perf_event_paranoid=0")])
def test_a_refusal_gives_its_fix(steps, step, advice):
    assert steps[step].status == 1 and advice in steps[step].stderr


def test_an_ordinary_user_gets_what_is_allowed(steps):
    assert steps["paranoid_2"].ok() == "cpu-clock:u\ncommand\n"
    assert "user code only" in steps["paranoid_2"].stderr
    assert "offcpu-time" in steps["paranoid_1_off_cpu"].ok()
    assert "sleep, in sleep" in steps["paranoid_2_off_cpu"].ok()
    assert steps["paranoid_0_cpus"].ok() == "command\n"


def test_a_second_profiler_shrinks_its_buffers(steps):
    assert steps["second_profiler"].ok() == "command\n"
    assert "another profiler" in steps["second_profiler"].stderr


def test_a_full_disk_leaves_a_valid_file(steps):
    assert steps["full_disk"].ok().split() == ["unharmed", "failed", "command", "command"]
    assert "No space left" in steps["full_disk"].stderr


def test_the_default_frequency_yields_to_the_limit(steps):
    assert "sample_freq=300" in steps["rate"].ok() and "Using 300" in steps["rate"].stderr
