"""Kernel probes, and trace and stat on a whole machine."""
import re

import pytest

MOUNT = "mount -t tracefs nodev /sys/kernel/tracing"


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("syscalls.c", "calls", "-static")
    guest.cc("five_sites.c", "app", "-static")
    return guest.boot(
        unmounted="umount /sys/kernel/tracing || true; locus probe -l",
        kprobes=f"""{MOUNT}
            locus probe -a 'do_sys_openat2 path=$arg2:ustring'
            locus probe 'do_sys_openat2%return fd=$retval:s32'
            locus probe -l
            locus trace -o - -e 'probe:do_sys*' /mnt/calls || true
            locus probe -d 'do_sys*'
            test -z "$(cat /sys/kernel/tracing/kprobe_events)" """,
        in_place="""locus trace -o - -e 'probe:__x64_sys_lseek/max-stack=16/' /mnt/calls || true
            test -z "$(cat /sys/kernel/tracing/kprobe_events)" """,
        module="""modprobe brd; locus probe -m brd -F; locus probe -m brd brd_submit_bio
            locus stat -x, -o - -a -e probe:brd_submit_bio \\
                dd if=/dev/zero of=/dev/ram0 count=8 conv=fsync
            locus probe -d '*'""",
        whole_machine="locus trace -a -o - sh -c '/mnt/calls; sleep 1'",
        workflow="""locus probe -x /mnt/app find:6
            locus top --stdio -a -F 99 -d 1 >/mnt/top.txt </dev/null &
            locus trace -a -m 32M -o - -e '*app:*/max-stack=3/' /mnt/app |
                awk '{print $1}' | grep '^[a-z]' | sort | uniq -c
            until grep -q % /mnt/top.txt; do sleep 1; done
            kill $!; wait
            locus probe -d 'probe_app:*'""",
        stat="""locus stat -a -A -x, -o - -e cpu-clock sleep 0.2
            locus stat -o - -a --per-socket true""",
        unprivileged="su user -c 'locus probe -x /mnt/app main'")


def test_kprobes_are_added_listed_hit_and_deleted(steps):
    text = steps["kprobes"].ok()
    assert re.search(r"probe:do_sys_openat2__return +\(on do_sys_openat2%return with fd\)", text)
    assert re.search(r'do_sys_openat2\(.*path: "made"\)\n.*do_sys_openat2__return\(.*fd: 3\)', text)


def test_a_kprobe_in_place_has_kernel_and_user_callers(steps):
    text = steps["in_place"].ok()
    assert re.search(r"do_syscall_64 \(\[kernel.kallsyms\]\)\n(.*\n)+ +main \(/mnt/calls\)", text)


def test_a_module_s_function(steps):
    text = steps["module"].ok()
    assert "brd_submit_bio\n" in text and "vfs_read" not in text
    assert int(re.search(r"(\d+),,probe:brd_submit_bio", text)[1]) > 0


def test_trace_sees_the_whole_machine_but_not_itself(steps):
    text = steps["whole_machine"].ok()
    assert re.search(r"calls/\d+ lseek\(fd: 3<made>, offset: 12, whence: END\)", text)
    assert 'filename: "made"' in text and " sleep/" in text
    # Until its exec, the command has our name.
    assert len(set(re.findall(r" locus/(\d+) ", text))) <= 1 and text.count(" locus/") < 20
    times = [float(line.split()[0]) for line in text.splitlines()]
    assert times == sorted(times)


def test_an_inlined_line_is_watched_with_its_callers(steps):
    counts = dict(line.split()[::-1] for line in steps["workflow"].ok().splitlines())
    assert counts == {"find": "3111", "main": "3111", "first": "1", "second": "10", "third": "100",
                      "fourth": "1000", "fifth": "2000"}


def test_stat_splits_the_machine(steps):
    text = steps["stat"].stdout
    assert re.findall(r"(?m)^(CPU\d),[\d.]+,msec,cpu-clock", text) == ["CPU0", "CPU1"]
    assert re.search(r"(?m)^S0 +\d +[\d.]+ msec cpu-clock", text)


def test_what_is_missing_gets_its_command(steps):
    assert "sudo mount -t tracefs nodev /sys/kernel/tracing" in steps["unmounted"].stderr
    assert steps["unprivileged"].status and "sudo " in steps["unprivileged"].stderr
