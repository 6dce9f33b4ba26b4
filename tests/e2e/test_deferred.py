"""User call chains that the kernel writes apart from their samples."""
import collections
import platform
import struct

import perfdata
import pytest
from conftest import need, need_perf_events

BUILDER = perfdata.DeferringBuilder()
START = BUILDER.records(0)[:4]
# More than a block, of records that change nothing.
GAP = [BUILDER.side(perfdata.SWITCH, bytes(4000), 6), BUILDER.record(perfdata.ROUND)] * 80
IN_KERNEL = 0xffffffff81000010
UNSUPPORTED = 77


def stacks_of(text):
    return [stack.split() for stack in text.split("\n\n")[:-1]]


def read(box, records):
    """The addresses of each sample, and the notes. No caller is in a file, so none is changed."""
    (box.path / "perf.data").write_bytes(BUILDER.file([*START, *records]))
    done = box.locus("script", "--strict", "-F", "ip")
    return [[int(word, 16) for word in stack] for stack in stacks_of(done.stdout)], done.stderr


@pytest.mark.parametrize("form", ["file", "pipe", "compressed", "directory"])
def test_a_chain_is_found_however_far_before_or_after_its_samples(box, form):
    parts = [[BUILDER.waiting_sample(0, 7), BUILDER.chain(8, [0x81, 0x82])],
             [BUILDER.waiting_sample(1, 8), BUILDER.waiting_sample(2, 7, [IN_KERNEL])],
             [BUILDER.chain(7, [0x71, 0x72]), BUILDER.waiting_sample(3, 7)]]
    records = [*START, *parts[0], *GAP, *parts[1], *GAP, *parts[2]]
    data = box.path / "perf.data"
    if form == "directory":
        data.mkdir()
        (data / "data").write_bytes(BUILDER.file(START))
        for number, part in enumerate(parts):
            (data / f"data.{number}").write_bytes(b"".join(part))
    elif form == "compressed":
        data.write_bytes(BUILDER.file(BUILDER.compressed(records, perfdata.COMPRESSED)))
    else:
        data.write_bytes(BUILDER.pipe(records) if form == "pipe" else BUILDER.file(records))
    locus = "cat perf.data | $LOCUS {} -i -" if form == "pipe" else "$LOCUS {}"
    done = box.sh(locus.format("script --strict -F ip"))
    assert stacks_of(done.stdout) == [["71", "72"], ["81", "82"],
                                      [f"{IN_KERNEL:x}", "71", "72"], ["71", "72"]]
    assert "lacks" not in done.stderr and "skipped" not in done.stderr
    report = "report --stdio -q --children -g none --sort sym"
    box.sh(locus.format("repair -o whole.data"))
    assert box.sh(locus.format(report)).stdout == box.sh(f"$LOCUS {report} -i whole.data").stdout
    assert box.locus("script", "-i", "whole.data", "-F", "ip").stdout == done.stdout


def test_a_sample_without_its_chain_keeps_what_it_has(box):
    stacks, notes = read(box, [
        BUILDER.waiting_sample(0, 7, [IN_KERNEL]), BUILDER.waiting_sample(1, 8),
        BUILDER.chain(7, [0x71], tid=perfdata.PID), BUILDER.chain(9, [0x91])])
    assert stacks == [[IN_KERNEL], [0x1010]]
    assert "lacks the deferred user frames of 2 samples" in notes


def test_the_frames_of_a_new_program_do_not_go_to_samples_of_the_old(box):
    thread = struct.pack("<II", perfdata.PID, perfdata.PID + 1)
    exec_record = BUILDER.side(perfdata.COMM, thread + b"new\0", 10**9 + 500, 0x2000)
    stacks, _ = read(box, [BUILDER.waiting_sample(0, 7, [IN_KERNEL]),
                           BUILDER.waiting_sample(1, 7, [IN_KERNEL]), BUILDER.chain(7, [0x71]),
                           *GAP, exec_record])
    assert stacks == [[IN_KERNEL], [IN_KERNEL, 0x71]]


def test_a_chain_that_overstates_its_length_is_not_used(box):
    chain = BUILDER.side(perfdata.CALLCHAIN_DEFERRED, struct.pack("<3Q", 7, 2**61 + 1, 0x71), 9,
                         tid=perfdata.PID + 1)
    assert read(box, [BUILDER.waiting_sample(0, 7, [IN_KERNEL]), chain])[0] == [[IN_KERNEL]]


@pytest.mark.parametrize("kernel_frames, user_frames", [(1, 1024), (8000, 171), (8170, 1)])
def test_a_joined_sample_fits_a_record(box, kernel_frames, user_frames):
    read(box, [BUILDER.waiting_sample(0, 7, [IN_KERNEL] * kernel_frames),
               BUILDER.chain(7, [0x71] * 8000)])
    box.locus("repair")
    dump = box.locus("script", "-D", "--strict", "-i", "perf.data.repaired").stdout
    assert f"chain: nr:{kernel_frames + user_frames + 2}\n" in dump


def test_a_dump_shows_the_records_as_they_are_stored(box):
    read(box, [BUILDER.waiting_sample(0, 7), BUILDER.chain(7, [0x71, 0x72])])
    dump = box.locus("script", "-D").stdout
    assert "chain: nr:2\n" in dump and "PERF_RECORD_CALLCHAIN_DEFERRED" in dump


@pytest.fixture(scope="module")
def recorded(module_box):
    need_perf_events()
    if platform.machine() != "x86_64":
        pytest.skip("the program makes its system call for x86-64")
    program = module_box.cc("defers_chains.c", "defers", "-O0")
    done = module_box.run(program, status=None, text=False)
    if done.returncode == UNSUPPORTED:
        pytest.skip(done.stderr.decode())
    assert done.returncode == 0
    (module_box.path / "perf.data").write_bytes(done.stdout)
    return module_box


def functions_of(text):
    return [[frame.split()[1] for frame in stack.strip().splitlines()]
            for stack in text.split("\n\n")]


def assert_whole(stacks):
    """The program takes 200 page faults in each of two functions."""
    counts = collections.Counter()
    for stack in stacks:
        if "main" in stack:
            counts[tuple(stack[:stack.index("main")][-2:])] += 1
    assert counts["touch", "fault_in_user"] >= 200
    assert counts["get_random", "fault_in_kernel"] >= 200


@pytest.mark.parametrize("command", ["$LOCUS script", "cat perf.data | $LOCUS script -i -"])
def test_the_kernels_own_chains_are_joined(recorded, command):
    assert_whole(functions_of(recorded.sh(f"{command} -F ip,sym").stdout))


def test_an_export_has_the_joined_stacks(recorded):
    lines = recorded.locus("export", "--format", "folded", "-o", "-").stdout.splitlines()
    assert_whole(stack.split(";")[::-1] for stack, count in (line.rsplit(" ", 1) for line in lines)
                 for _ in range(int(count)))


def test_perf_reads_the_joined_stacks_of_a_repaired_copy(recorded):
    need("perf")
    assert "Left out" not in recorded.locus("repair").stderr
    done = recorded.run("perf", "script", "-i", "perf.data.repaired", "-F", "ip,sym")
    assert_whole(functions_of(done.stdout))
