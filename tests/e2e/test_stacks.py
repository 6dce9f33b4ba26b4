"""Unwinding, on programs whose call chains are known."""
import collections
import platform
import re
import shutil
import struct
import sys

import pytest

from chosen_addresses import (BASE, HEADER_ATTR, PID, SAMPLE, USER, file_offsets, functions_of,
                              mapping, record)
from conftest import need, need_perf_events

IS_X86_64 = platform.machine() == "x86_64"
only_x86_64 = pytest.mark.skipif(not IS_X86_64, reason="the program has x86-64 code")


def stacks(box, *flags):
    """The function names of each sample, innermost first."""
    text = box.locus("script", "-i", "perf.data", "--no-inline", "-F", "ip,sym", *flags).stdout
    blocks = [block.strip("\n").split("\n") for block in text.split("\n\n") if block.strip()]
    return [[line.split(None, 1)[1].strip() for line in block] for block in blocks]


def record_stacks(box, *command, graph="dwarf", flags=()):
    need_perf_events()
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "2000", "--call-graph", graph,
              *flags, "--", *command)
    return stacks(box)


def assert_chain(found, pattern, leaf="spin"):
    chains = collections.Counter(" ".join(stack) for stack in found if stack[0] == leaf)
    assert chains.total() >= 5, found[:20]
    # The kernel's copy of a stack stops short when a page happens to be out of reach.
    wrong = [chain for chain in chains.elements() if not re.fullmatch(pattern, chain)]
    assert len(wrong) <= chains.total() // 10 and all("[cut" in chain for chain in wrong), wrong


def is_cut(stack):
    return stack[-1].startswith("[cut")


@pytest.fixture(scope="module")
def chains(module_box):
    return module_box.cc("chains.c", "chains", "-pthread", "-fomit-frame-pointer")


TO_START = r" main( \S+){1,3} _start"
AFTER_SIGNAL = r"spin burn handler \S*(restore_rt|sigreturn|unnamed)\S*( \S+){1,4} interrupted"


@pytest.mark.parametrize("kind, pattern", [
    ("plain", "spin burn plain" + TO_START),
    ("deep", "spin burn( recurse){40} deep" + TO_START),
    ("realigned", "spin burn realigned" + TO_START),
    ("interrupted", AFTER_SIGNAL + TO_START),
    ("threaded", r"spin burn in_thread( (?!\[cut)\S+){2}"),
    ("large", r"spin burn large \[cut:no-bytes\]"),
    pytest.param("bare", "spin burn bare" + TO_START, marks=only_x86_64),
    pytest.param("generated", r"spin burn \[unknown\] generated" + TO_START, marks=only_x86_64),
    pytest.param("dumped", "spin burn jitted dumped" + TO_START, marks=only_x86_64),
])
def test_known_chains(box, chains, kind, pattern):
    assert_chain(record_stacks(box, chains, kind), pattern)


def test_stubs_prologues_and_the_vdso_lose_no_caller(box, chains):
    found = [stack for stack in record_stacks(box, chains, "short_calls") if "main" in stack]
    assert len(found) >= 20
    assert all(stack[stack.index("main") - 1] == "short_calls" for stack in found
               if re.search("clock|strtol|vdso", stack[0]))
    assert sum(map(is_cut, stacks(box))) <= len(found) // 10


def test_more_bytes_mend_a_cut_stack_and_explain_says_so(box, chains):
    record_stacks(box, chains, "large")
    assert "no-bytes" in box.locus("explain", "-i", "perf.data").stdout
    assert_chain(record_stacks(box, chains, "large", graph="dwarf,32768"),
                 "spin burn large" + TO_START)


@pytest.mark.parametrize("kind", ["realigned", "interrupted"])
def test_stacks_stay_whole_when_every_file_is_gone(box, chains, kind):
    shutil.copy(chains, box.path / "gone")
    before = record_stacks(box, "./gone", kind)
    assert_chain(before, f"spin burn .*{kind}" + TO_START)
    (box.path / "gone").unlink()
    (box.path / "empty").mkdir()
    for flags in [], ["--symfs", "empty"]:
        after = stacks(box, *flags)
        assert_chain(after, f"spin burn .*{kind}" + TO_START)
        assert list(map(len, after)) == list(map(len, before))


def test_debug_frame_serves_without_eh_frame(box):
    program = box.cc("chains.c", "chains", "-pthread", "-fomit-frame-pointer",
                     "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    assert_chain(record_stacks(box, program, "realigned"), "spin burn realigned" + TO_START)


@only_x86_64
def test_a_32_bit_program(box):
    if box.sh("echo 'int main(){}' | gcc -m32 -xc - -o empty && ./empty", status=None).returncode:
        pytest.skip("32-bit programs cannot be built or run")
    program = box.cc("chains.c", "chains", "-m32", "-pthread")
    assert_chain(record_stacks(box, program, "interrupted"),
                 r"spin burn handler( \S+){2,5} interrupted" + TO_START)


def test_a_real_program_has_whole_stacks(box):
    work = "import json, time\nwhile time.process_time() < .4: json.loads(json.dumps([*range(99)]))"
    found = record_stacks(box, sys.executable, "-c", work, graph="auto,65528")
    assert len(found) >= 20
    assert sum(map(is_cut, found)) <= len(found) // 10


def test_auto_stores_small_ordinary_chains(box, chains):
    count = len(record_stacks(box, chains, "interrupted"))
    dwarf_size = (box.path / "perf.data").stat().st_size / count
    found = record_stacks(box, chains, "interrupted", graph="auto")
    assert_chain(found, r"spin burn handler( \S+){2,5} interrupted" + TO_START)
    header = box.locus("report", "-i", "perf.data", "--header-only").stdout
    assert "CALLCHAIN" in header and "STACK_USER" not in header and "REGS_USER" not in header
    data_size = struct.unpack_from("<Q", (box.path / "perf.data").read_bytes(), 48)[0]
    assert data_size / len(found) < dwarf_size / 20
    if shutil.which("perf") and not box.run("perf", "version", status=None).returncode:
        text = box.run("perf", "script", "-i", "perf.data", "-F", "ip,sym").stdout
        assert re.search(r"spin\n.* burn\n.* handler\n", text)


def test_auto_with_threads_keeps_why_a_stack_was_cut(box, chains):
    found = record_stacks(box, chains, "large", graph="auto,4096")
    assert_chain(found, r"spin burn large \[cut:no-bytes\]")


def test_auto_keeps_the_fields_around_the_stack(box, chains):
    register = "sp"
    found = record_stacks(box, chains, "plain", graph="auto",
                          flags=["-d", f"--user-regs={register}", "--sample-cpu"])
    assert_chain(found, "spin burn plain" + TO_START)
    text = box.locus("script", "-i", "perf.data", "-F", "uregs").stdout
    assert len(re.findall(rf"(?i)\b{register}:0x[0-9a-f]{{6,}}", text)) == len(found)


# Recordings made by hand, of what this machine cannot sample.

IP_AND_TID, CALLCHAIN, BRANCH_STACK, REGS_USER, STACK_USER = 3, 1 << 5, 1 << 11, 1 << 12, 1 << 13
CONTEXT_USER = 2**64 - 512
HEADER_FEATURE, FEATURE_ARCH = 80, 6
STACK = 0x7ff000000000


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def counted(*values):
    return words(len(values), *values)


def stack_bytes(*values):
    return words(8 * len(values), *values, 8 * len(values))


def craft(box, arch, sample_type, samples, registers=0, branch_type=0):
    attr = struct.pack("<IIQQQ", 1, 128, 0, 1, IP_AND_TID | sample_type).ljust(72, b"\0")
    attr = (attr + words(branch_type, registers, 4096)).ljust(128, b"\0")
    feature = words(FEATURE_ARCH) + struct.pack("<I12s", 12, arch.encode())
    records = [record(SAMPLE, USER, struct.pack("<QII", ip, PID, PID) + rest)
               for ip, rest in samples]
    (box.path / "perf.data").write_bytes(b"".join(
        [b"PERFILE2", words(16), record(HEADER_ATTR, 0, attr), record(HEADER_FEATURE, 0, feature),
         mapping(box.path / "program"), *records]))
    return stacks(box)


def assemble(box, target, functions):
    """Links `functions`, a name and the text of each. Gives their addresses when mapped."""
    need("clang", "ld.lld", "llvm-nm")
    (box.path / "program.s").write_text("".join(
        f".globl {name}\n.type {name}, %function\n{name}:\n{text}\n.size {name}, . - {name}\n"
        for name, text in functions.items()))
    box.run("clang", f"--target={target}-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-static",
            "program.s", "-o", "program")
    found = functions_of(box, "program", "llvm-nm")
    return {name: BASE + offset
            for name, offset in zip(found, file_offsets(box, "program", found.values()))}


def with_rules(*lines):
    return "\n".join([".cfi_startproc", *lines, ".cfi_endproc"])


AARCH64_FRAMED = with_rules(
    "hint 25", ".cfi_negate_ra_state", "stp x29, x30, [sp, -48]!", ".cfi_def_cfa_offset 48",
    ".cfi_offset 29, -48", ".cfi_offset 30, -40", "mov x29, sp", "bl leaf", "nop", "ret")
AARCH64 = {
    "_start": with_rules(".cfi_undefined 30", "bl outer", "nop"),
    "outer": AARCH64_FRAMED,
    "inner": AARCH64_FRAMED,
    "leaf": with_rules("nop", "ret"),
    "no_rules": "nop\nbl leaf\nnop\nb no_rules",
    "sigreturn": "mov x8, 139\nsvc 0",
}
SIGNATURE = 0x2f << 48
AFTER_CALL = 16


def test_aarch64_signed_addresses_signal_frames_and_frame_pointers(box):
    at = assemble(box, "aarch64", AARCH64)
    outer_frame = [0, at["_start"] + 4 | SIGNATURE, 0, 0, 0, 0]

    def registers(fp, link, sp, pc):
        return [*[0] * 29, fp, link, sp, pc]

    def sample(link, stack):
        state = words(2, *registers(STACK, link, STACK, at["leaf"]))
        return at["leaf"], counted() + state + stack_bytes(*stack)

    in_outer = at["outer"] + AFTER_CALL
    after_signal = STACK + 8 * (39 + 33)
    signal_frame = [*[0] * 39, *registers(after_signal, in_outer, after_signal, at["inner"])]
    assert craft(box, "aarch64", CALLCHAIN | REGS_USER | STACK_USER, [
        sample(at["inner"] + AFTER_CALL, [0, in_outer | SIGNATURE, 0, 0, 0, 0, *outer_frame]),
        sample(at["sigreturn"], signal_frame + outer_frame),
        sample(at["no_rules"] + 8, [STACK + 40, in_outer | SIGNATURE, 7, 7, 7, *outer_frame]),
        sample(in_outer, [0, 0x1234, 0, 0, 0, 0]),
    ], registers=2**33 - 1) == [
        ["leaf", "inner", "outer", "_start"],
        ["leaf", "sigreturn", "inner", "outer", "_start"],
        ["leaf", "no_rules", "outer", "_start"],
        ["leaf", "outer", "[cut:corrupt]"],
    ]


def test_aarch64_link_register_gives_the_skipped_caller(box):
    at = assemble(box, "aarch64", AARCH64)
    in_outer, in_start = at["outer"] + AFTER_CALL, at["_start"] + 4

    def sample(pc, link, *callers):
        return pc, counted(CONTEXT_USER, pc, *callers) + words(2, link)

    assert craft(box, "aarch64", CALLCHAIN | REGS_USER, [
        sample(at["leaf"], in_outer, in_start),
        sample(at["inner"] + 8, in_outer | SIGNATURE, in_start),
        sample(at["inner"] + 12, in_outer | SIGNATURE, in_outer, in_start),
        sample(at["inner"] + AFTER_CALL, at["inner"] + AFTER_CALL, in_outer, in_start),
    ], registers=1 << 30) == [["leaf", "outer", "_start"], *[["inner", "outer", "_start"]] * 3]


X86_FRAMED = with_rules(
    "push %rbp", ".cfi_def_cfa_offset 16", ".cfi_offset 6, -16", "mov %rsp, %rbp",
    ".cfi_def_cfa_register 6", "call inner", "pop %rbp", ".cfi_def_cfa 7, 8", "ret")
X86 = {"_start": with_rules(".cfi_undefined 16", "call outer", "hlt"),
       "outer": X86_FRAMED, "inner": X86_FRAMED}
X86_BP_SP_IP = 7 << 6
X86_PUSHED, X86_IN_BODY, X86_AFTER_CALL, X86_POPPED = 1, 4, 9, 10


@pytest.mark.parametrize("has_chain", [False, True])
def test_x86_prologues_and_epilogues_keep_the_caller(box, has_chain):
    at = assemble(box, "x86_64", X86)
    in_outer, in_start = at["outer"] + X86_AFTER_CALL, at["_start"] + 5
    outer_frame = STACK + 16

    def sample(offset, fp, stack, callers):
        pc = at["inner"] + offset
        chain = counted(CONTEXT_USER, pc, *callers) if has_chain else counted()
        state = words(2, fp, outer_frame - 8 * len(stack), pc)
        return pc, chain + state + stack_bytes(*stack, 0, in_start)

    assert craft(box, "x86_64", CALLCHAIN | REGS_USER | STACK_USER, [
        sample(0, outer_frame, [in_outer], [in_start]),
        sample(X86_PUSHED, outer_frame, [outer_frame, in_outer], [in_start]),
        sample(X86_IN_BODY, STACK, [outer_frame, in_outer], [in_outer, in_start]),
        sample(X86_POPPED, outer_frame, [in_outer], [in_start]),
    ], registers=X86_BP_SP_IP) == [["inner", "outer", "_start"]] * 4


def test_a_missing_file_cuts_the_stack(box):
    sample = BASE, counted() + words(2, STACK, STACK, BASE) + stack_bytes(STACK + 16, BASE)
    assert craft(box, "x86_64", CALLCHAIN | REGS_USER | STACK_USER, [sample],
                 registers=X86_BP_SP_IP) == [["[unknown]", "[cut:no-file]"]]


def test_branch_call_stacks_are_used(box):
    at = assemble(box, "x86_64", X86)
    user_call_stack = 1 | 1 << 11
    branches = words(2, at["outer"] + X86_IN_BODY, at["inner"], 0, at["_start"], at["outer"], 0)
    sample = at["inner"] + 1, counted() + branches
    assert craft(box, "x86_64", CALLCHAIN | BRANCH_STACK, [sample],
                 branch_type=user_call_stack) == [["inner", "outer", "_start"]]
