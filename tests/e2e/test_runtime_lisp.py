"""Lisp frames from a stock SBCL, and from its images. LOCUS_TEST_SBCL names another `sbcl`."""
import os
import re

import pytest

from compiled_runtimes import (ON_X86_64, Stacks, assert_perf_reads, attach_and_kill, record,
                               unknown_runtime_notices)
from conftest import PROGRAMS, need, need_perf_events

pytestmark = ON_X86_64
SBCL = os.environ.get("LOCUS_TEST_SBCL", "sbcl")
LOADED = (SBCL, "--noinform", "--non-interactive", "--eval",
          f'(load "{PROGRAMS / "mixed.lisp"}" :external-format :utf-8)')
MAIN = r"^[^;]*;(?!\[cut).*;SB-IMPL::%START-LISP;.*;MAIN;"
FIB = r"GRÖßE::LOCAL;\(LABELS FIB :IN GRÖßE::LOCAL\)"


def run_scenes(box, scenes, seconds=0.4, **options):
    return record(box, *LOADED, "--eval", f'(main \'("{scenes}" "{seconds}"))', **options)


def save_image(box, executable):
    """Returns the command that runs the image."""
    need(SBCL)
    box.run(*LOADED, "--eval", "(save-lisp-and-die \"image\" :toplevel #'main"
            f" :executable {'t' if executable else 'nil'})")
    return (box.path / "image",) if executable else (SBCL, "--noinform", "--core", "image")


def test_every_frame_of_short_calls_is_there(box):
    run_scenes(box, "calls threaded")
    stacks = Stacks(box)
    stacks.assert_pairs_kept()
    stacks.assert_mostly(r"OUTER_\d", rf"({MAIN}|start_thread;.*;)CALLS;OUTER_", 0.99)
    stacks.assert_mostly("INNER_0", "CALLS;OUTER_0;INNER_0", 0.98)
    stacks.assert_mostly("INNER_1.*GENERIC", r"CALLS;OUTER_1;INNER_1;GENERIC-\+", 0.98)
    stacks.assert_mostly("INNER_2", r"CALLS;OUTER_2;\(SB-PCL::FAST-METHOD INNER_2 \(INTEGER\)\)")
    assert stacks.weight("start_thread;.*;CALLS;") > 100
    assert_perf_reads(box)


def test_local_functions_have_their_own_names_and_a_file(box):
    run_scenes(box, "local")
    Stacks(box).assert_mostly("FIB", MAIN + "LOCAL;" + FIB)
    report = box.locus("report", "--stdio", "-i", "perf.data", "--no-children", "-g", "none",
                       "--sort", "dso,srcfile").stdout
    assert re.search(r"% +\[lisp\] +mixed\.lisp", report), report


def test_lisp_frames_lie_on_both_sides_of_c(box):
    run_scenes(box, "through-c")
    Stacks(box).assert_mostly(r"\[callback\]", MAIN + r"THROUGH-C;.*sort.*;\[callback\]")


def test_code_that_is_compiled_later_and_moved(box):
    assert "moved" in run_scenes(box, "moving", 1.2)
    stacks = Stacks(box)
    stacks.assert_pairs_kept()
    for round in range(3, 7):
        stacks.assert_mostly(f"INNER_{round}", MAIN + f"MOVING;OUTER_{round};INNER_{round}")


def test_a_recording_without_stacks_has_names(box):
    run_scenes(box, "local", options=())
    report = box.locus("report", "--stdio", "-i", "perf.data").stdout
    assert float(re.search(r"([\d.]+)% .*\[lisp\] +\[\.\] \(LABELS FIB", report)[1]) > 30


@pytest.mark.parametrize("executable", [False, True], ids=["core", "executable"])
def test_names_survive_a_killed_recorder_that_had_attached_to_an_image(box, executable):
    attach_and_kill(box, (*save_image(box, executable), "calls", 300), "INNER_1")
    (box.path / "image").unlink()
    stacks = Stacks(box)
    stacks.assert_mostly("INNER_1", "MAIN;CALLS;OUTER_1;INNER_1")
    stacks.assert_pairs_kept()


@pytest.mark.parametrize("executable", [False, True], ids=["core", "executable"])
def test_an_image_names_a_recording_by_perf_until_it_is_replaced(box, executable):
    need("perf")
    need_perf_events()
    command = save_image(box, executable)
    box.run("perf", "record", "-N", "-g", "-e", "cpu-clock:u", "-o", "perf.data",
            *command, "local", 0.4)
    stacks = Stacks(box)
    assert stacks.weight(FIB) > 0.8 * stacks.weight()
    box.sh("cp image other && mv other image")
    assert not Stacks(box).weight("FIB")


def test_an_unknown_layout_gets_a_notice(box):
    assert re.search("SBCL.*layout", unknown_runtime_notices(box, "-DAS_SBCL"))


def test_a_heap_in_the_layout_of_clozure_cl(box):
    """No package has Clozure CL, so this heap is constructed."""
    record(box, box.cc("ccl_heap.c", "ccl", "-rdynamic", "-fno-omit-frame-pointer"))
    stacks = Stacks(box)
    assert stacks.weight(";main;OUTER_0;INNER_0") > 0.3 * stacks.weight()
    assert stacks.weight(r";main;OUTER_1;\(INTERNAL INNER_1\)") > 0.3 * stacks.weight()
    stacks.assert_pairs_kept()
