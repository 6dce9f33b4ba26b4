"""locus annotate."""
import os
import platform
import re
import shutil

import pytest

import chosen_addresses as chosen
from conftest import PROGRAMS, need, need_perf_events

INSTRUCTION = re.compile(r"(?m)^ *([\d.]+) : +([0-9a-f]+): +(.*)$")
only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86-64 code")


def annotate(box, *flags, **options):
    return box.locus("annotate", "-i", "perf.data", *flags, **options)


def record(box, *command, events="cpu-clock:u"):
    need_perf_events()
    box.locus("record", "-o", "perf.data", "-e", events, *command)


@pytest.fixture(scope="module")
def moved(module_box):
    """A recording of a program that was built in old/, whose source is now in new/src/."""
    box = module_box
    box.sh(f"mkdir old new; cp {PROGRAMS}/inlined.c old; gcc -O2 -g $PWD/old/inlined.c -o program")
    record(box, "./program")
    shutil.move(box.path / "old", box.path / "new" / "src")
    return box


def test_shares_lines_and_call_targets(box):
    record(box, box.cc("inlined.c", "program"))
    done = annotate(box, "worker")
    summary, listing = done.stdout.split("Source code & Disassembly of program")
    share, text = re.search(r"([\d.]+) inlined\.c:\d+ +(.*)", summary).groups()
    assert float(share) > 80 and text.endswith("/* HOT */  // inlined: innermost")
    rows = INSTRUCTION.findall(listing)
    assert sum(float(share) for share, _, _ in rows) == pytest.approx(100, abs=0.2)
    assert any(text.endswith("<clock@plt>") for _, _, text in rows)
    assert any(re.search(r"<worker\+0x\w+>$", text) for _, _, text in rows)
    assert done.stderr == ""

    objdump = box.run("objdump", "--no-show-raw-insn", "--disassemble=worker", "program").stdout
    assert [address for _, address, _ in rows] == re.findall(r"(?m)^ +(\w+):\t", objdump)


def test_moved_sources(moved):
    done = annotate(moved, "worker")
    assert "/* HOT */" not in done.stdout and "inlined.c:" in done.stdout
    assert "old/inlined.c" in done.stderr and "--source-map" in done.stderr
    depth = len(moved.path.parts)
    for flags in (["--source-map", f"{moved.path}/ol=/x", "--source-map",
                   f"{moved.path}/old=new/src"], ["--prefix", "new/src", "--prefix-strip", depth]):
        assert "/* HOT */" in annotate(moved, "worker", *flags).stdout


def test_an_edited_source_is_pointed_out_and_stays_text(box):
    box.sh(f"cp {PROGRAMS}/inlined.c .; gcc -O2 -g inlined.c -o program")
    record(box, "./program")
    box.sh(r"sed -i 's/HOT/\x1b[2J/' inlined.c")
    os.utime(box.path / "inlined.c", (2**32, 2**32))
    done = annotate(box, "worker")
    assert "newer than the program" in done.stderr
    assert "\x1b" not in done.stdout and r"\x1b[2J" in done.stdout


def test_figures_and_choices(moved):
    text = annotate(moved, "-n", "-s", "worker", "--no-source").stdout
    samples = int(re.search(r"\((\d+) samples", text)[1])
    assert sum(int(count) for count, _, _ in INSTRUCTION.findall(text)) == samples
    assert re.findall(r"<(\w+)>:", annotate(moved, "--percent-limit", "50").stdout) == ["worker"]
    assert "global hits" in annotate(moved, "worker", "--percent-type", "global-hits").stdout
    assert "\x1b[31m" in annotate(moved, "worker", "--stdio-color=always").stdout
    assert re.search(r"(?m)^ + : +0: ", annotate(moved, "worker", "--stdio2").stdout)


@pytest.mark.parametrize("flags, status, message", [
    (["absent"], 1, "no sample is in a function named absent"),
    (["wroker"], 1, "Did you mean worker?"),
    (["a", "b"], 2, "one function"),
    (["--prefix-strip", "1"], 2, "needs --prefix"),
    (["--source-map", "a"], 2, "OLD=NEW"),
    (["-M", "arm"], 2, "att or intel"),
])
def test_refusals(moved, flags, status, message):
    assert message in annotate(moved, *flags, status=status).stderr


def test_a_name_may_be_a_pattern_or_lack_its_scopes(box):
    (box.path / "box.cc").write_text(
        "namespace ns { template <class T> struct Box { volatile T sum;"
        " void fill(T n) { while (n--) sum = sum + n; } }; }"
        "int main() { ns::Box<int>().fill(30000000); }")
    record(box, box.cc(box.path / "box.cc", "box", "-O0", compiler="g++"))
    for name in "fill", "Box::fill", "fill(int)", "fi*":
        assert "<ns::Box<int>::fill>:" in annotate(box, name).stdout


def test_an_archived_program_is_not_taken_for_older_than_its_source(box):
    record(box, box.cc("inlined.c", "program"))
    box.locus("archive")
    box.sh("rm program; mkdir bundle; tar xf perf.data.tar.gz -C bundle")
    assert "locus archive" in annotate(box, "worker", status=1).stderr
    # perf takes this option before the command.
    done = box.locus("--buildid-dir", "bundle", "annotate", "worker")
    assert "inlined.c:" in done.stdout and not done.stderr


def test_a_rebuilt_program_is_not_shown(box):
    record(box, box.cc("inlined.c", "program"))
    box.cc("inlined.c", "program", "-O0")
    done = annotate(box, "worker", status=1)
    assert done.stdout == "" and "--symfs" in done.stderr


def test_a_group_has_a_column_for_each_event(box):
    record(box, box.cc("inlined.c", "program"), events="cpu-clock:u,task-clock:u")
    assert annotate(box, "worker").stdout.count("Disassembly of") == 2
    text = annotate(box, "worker", "--group").stdout
    rows = re.findall(r"(?m)^ +([\d.]+) +([\d.]+) : ", text)
    assert [round(sum(map(float, column))) for column in zip(*rows)] == [100, 100]


@only_x86_64
def test_syntaxes_and_calls_through_the_got(box):
    record(box, box.cc("inlined.c", "program", "-fno-plt"))
    assert re.search(r"call +\*0x\w+\(%rip\) +# 0x\w+ <clock>", annotate(box, "worker").stdout)
    intel = annotate(box, "worker", "-M", "intel", "--asm-raw").stdout
    assert re.search(r"ff 15 .* call +\[rip\+0x\w+\]", intel) and "%rip" not in intel


@only_x86_64
def test_code_from_a_jitdump(box):
    record(box, box.cc("chains.c", "chains", "-pthread"), "dumped")
    text = annotate(box, "jitted").stdout
    assert "100.00 script.lang:42" in text
    assert re.search(r"jnz +0x\w+ <jitted\+0x9>", text)


def test_aarch64_on_any_host(box):
    need("clang", "ld.lld", "llvm-nm")
    (box.path / "a.c").write_text("__attribute__((noinline)) int callee(int n) { return n * 3; }\n"
                                  "int _start(int n) { return callee(n) + 1; }\n")
    box.sh("clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib -static -O1 -g a.c -o program")
    chosen.record_file(box, "program", [chosen.functions_of(box, "program", "llvm-nm")["_start"]])
    done = annotate(box, "_start", status=None)
    if "without Capstone" in done.stderr:
        pytest.skip("locus was built without Capstone")
    assert re.search(r"100\.00 : +\w+: +stp +x29, x30", done.stdout)
    assert re.search(r"bl +#?0x\w+ <callee>", done.stdout) and "a.c:2" in done.stdout


def test_a_go_function_is_found_without_its_package(box):
    need("go")
    need_perf_events()
    (box.path / "a.go").write_text("""package main
        var sum int
        //go:noinline
        func leaf() { for i := 0; i < 300000000; i++ { sum += i } }
        func main() { leaf() }""".replace("        //", "//"))
    box.run("go", "build", "a.go", env=os.environ)
    box.locus("record", "-o", "perf.data", "./a")
    assert "<main.leaf>:" in box.locus("annotate", "--stdio", "leaf").stdout
