"""locus top on a whole machine."""
import re

import pytest


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("report_work.c", "work", "-O0", "-pthread")
    return guest.boot(
        everything="""/mnt/work & work=$!
            cat /dev/zero >/dev/null & reader=$!
            locus top -a -d 2 --iterations 2 -E 30 --sort comm,dso,sym
            kill $work $reader""",
        refused="su user -c 'locus top --iterations 1'")


def test_it_names_user_and_kernel_code_of_every_process(steps):
    text = steps["everything"].ok()
    assert re.search(r"(first|second) +work +\[\.\] leaf", text)
    assert re.search(r"cat +\[kernel.kallsyms\] +\[k\] [a-z_]", text)


def test_an_ordinary_user_is_told_what_to_change(steps):
    assert steps["refused"].status == 1 and "perf_event_paranoid" in steps["refused"].stderr
