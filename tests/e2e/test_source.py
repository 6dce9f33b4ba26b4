"""Source lines and inlined functions: of known lines, and of many addresses against LLVM's."""
import collections
import json
import os
import platform
import random
import re
import struct

import pytest

import chosen_addresses as chosen
from conftest import LOCUS, PROGRAMS, need, need_perf_events

SOURCE = PROGRAMS / "inlined.c"
LINES = {mark: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         for mark in re.findall(r"/\* ([A-Z_]+) \*/", line)}
IN_WORKER = [("innermost", LINES["HOT"]), ("middle", LINES["CALLS_INNERMOST"]),
             ("worker", LINES["CALLS_MIDDLE"])]
IN_MAIN = [("driver", LINES["CALLS_WORKER"]), ("main", LINES["CALLS_DRIVER"])]
NAMES = ["-i", "perf.data", "--inline", "--no-demangle", "-F", "ip,sym,srcline"]


def frames(box, *flags):
    """Each sample's frames as (function, file, line), and the messages."""
    done = box.locus("script", *NAMES, "--full-source-path", *flags)
    pattern = r"(?m)^\t *\w+ (.*)(?:\n  (?:(.*):(\d+))?.*)?$"
    return [[(name, os.path.normpath(file), int(line or 0))
             for name, file, line in re.findall(pattern, block)]
            for block in done.stdout.split("\n\n") if block.strip()], done.stderr


def write_chains(box, records, addresses, mode=chosen.USER):
    """A recording whose samples each have a call chain of one address."""
    with_chain = 3 | 1 << 5
    attr = struct.pack("<IIQQQ", 1, 128, 0, 1, with_chain).ljust(128, b"\0")
    samples = [chosen.record(chosen.SAMPLE, mode, struct.pack("<QIIQQ", ip, chosen.PID, chosen.PID,
                                                              1, ip)) for ip in addresses]
    (box.path / "perf.data").write_bytes(b"".join(
        [b"PERFILE2", struct.pack("<Q", 16), chosen.record(chosen.HEADER_ATTR, 0, attr), *records,
         *samples]))


def sample_text(box, file, most=600):
    """Samples seeded addresses of a file's .text, and gives them."""
    sections = box.run("readelf", "-SW", file).stdout
    start, size = (int(n, 16) for n in re.search(r" \.text +\w+ +(\w+) \w+ (\w+)",
                                                 sections).groups())
    addresses = random.Random(1).sample(range(start, start + size), min(size, most))
    write_chains(box, [chosen.mapping(box.path / file)],
                 [chosen.BASE + offset for offset in chosen.file_offsets(box, file, addresses)])
    return addresses


def assert_agrees_with_llvm(box, file, oracle=None, most=600, least_inlined=10):
    need("llvm-symbolizer")
    addresses = sample_text(box, file, most)
    found, messages = frames(box)
    answers = box.run("llvm-symbolizer", "--no-demangle", "-e", oracle or file,
                      input="\n".join(map(hex, addresses))).stdout
    inlined = 0
    for address, ours, block in zip(addresses, found, answers.strip().split("\n\n"), strict=True):
        theirs = [(name, os.path.normpath(file), int(line))
                  for name, file, line in re.findall(r"(.*)\n(.*):(\d+):\d+", block)]
        if not all(line for _, _, line in theirs):
            continue
        # The outermost name comes from the symbol table, where it may have a suffix or an alias.
        assert ours[:-1] == theirs[:-1] and ours[-1][1:] == theirs[-1][1:], hex(address)
        inlined += len(ours) > 1
    assert inlined >= least_inlined
    assert messages == ""
    assert_lines_alone_agree(box, found)


def assert_lines_alone_agree(box, samples):
    """A report by line reads only the line tables, and must find each sample's innermost line."""
    report = box.locus("report", "--json", "--no-children", "-g", "none", "--sort", "srcline",
                       "--full-source-path")
    counts = collections.Counter()
    for row in json.loads(report.stdout)["events"][0]["rows"]:
        file, _, line = row["srcline"].rpartition(":")
        if line.isdigit() and int(line):
            counts[os.path.normpath(file), int(line)] += row["samples"]
    assert counts == collections.Counter(stack[0][1:] for stack in samples if stack[0][2])


@pytest.mark.parametrize("graph", ["fp", "dwarf", "auto"])
def test_inlined_frames_and_the_lines_of_calls(box, graph):
    need_perf_events()
    program = box.cc("inlined.c", "inlined", "-fno-omit-frame-pointer")
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock:u", "--call-graph", graph, program)
    stacks = collections.Counter(tuple((name, line) for name, _, line in stack[:5])
                                 for stack in frames(box)[0])
    assert list(stacks.most_common(1)[0][0]) == IN_WORKER + IN_MAIN
    report = box.locus("report", "-i", "perf.data", "--stdio", "-q", "--no-children", "-g", "none",
                       "--sort", "srcline").stdout
    assert report.split()[1] == f"inlined.c:{LINES['HOT']}"


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-2 -gstrict-dwarf", "gcc -gdwarf-3", "gcc -gdwarf-4 -gz=zlib-gnu",
    "gcc -gdwarf-5 -gz=zlib", "gcc -gdwarf-5 -gdwarf64", "gcc -flto", "clang -gdwarf-4",
    "clang -gdwarf-5 -ffunction-sections", "clang -flto -fuse-ld=lld",
    "clang -gdwarf-4 -gsplit-dwarf", "clang -gdwarf-5 -gsplit-dwarf",
])
def test_compilers_and_versions(box, command):
    compiler, *flags = command.split()
    need(compiler, *["ld.lld"] * ("lld" in command))
    box.run(compiler, "-O2", "-g", *flags, "-c", SOURCE)
    box.run(compiler, "-O2", "-g", *flags, "inlined.o", "-o", "program")
    # LLVM cannot follow gcc's 64-bit units, whose line tables the assembler leaves at 32 bits.
    oracle = box.cc("inlined.c", "plain") if "64" in command else None
    # Strict DWARF 2 cannot describe an inlined call that lies in several pieces.
    assert_agrees_with_llvm(box, "program", oracle, least_inlined=0 if "strict" in command else 10)


@pytest.mark.parametrize("version, package", [(4, False), (5, False), (4, True), (5, True)])
def test_split_dwarf(box, version, package):
    compiler = "clang" if package else "gcc"
    need(compiler, *["llvm-dwp"] * package)
    (box.path / "first.c").write_text("int first(int n) { return n * n; }\n")
    for flags, output in ([], "whole"), (["-gsplit-dwarf"], "program"):
        box.run(compiler, "-O2", f"-gdwarf-{version}", *flags, "-c", "first.c", SOURCE)
        box.run(compiler, "first.o", "inlined.o", "-o", output)
    if package:
        box.sh("llvm-dwp -o program.dwp first.dwo inlined.dwo; rm ./*.dwo")
    assert_agrees_with_llvm(box, "program", "whole")

    box.sh("rm -f program.dwp inlined.dwo; mkfifo inlined.dwo")
    found, messages = frames(box)
    assert messages.count(".dwo is missing") == 1
    assert ("worker", str(SOURCE), LINES["HOT"]) in [stack[0] for stack in found]


def test_zstd_sections_in_a_separate_file(box):
    box.cc("inlined.c", "whole")
    if box.run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", "whole",
               "program.debug", status=None).returncode:
        pytest.skip("objcopy lacks zstd")
    box.run("objcopy", "--strip-debug", "--add-gnu-debuglink=program.debug", "whole", "program")
    assert_agrees_with_llvm(box, "program", "whole")


def test_dwz(box):
    need("dwz")
    box.cc("inlined.c", "whole")
    box.sh(f"cp whole program; cp whole twin; dwz -m shared -M {box.path}/shared program twin")
    assert_agrees_with_llvm(box, "program", "whole")
    (box.path / "shared").unlink()
    assert "dwz" in frames(box)[1]


def test_discarded_code_gives_no_lines(box):
    """The linker leaves its rows at address 0, from where they reach into the real code."""
    big = "".join(f"sink += {i};\n" for i in range(1500))
    (box.path / "both.c").write_text(f'#include "{SOURCE}"\nvoid unused(void) {{\n{big}}}\n')
    box.sh("gcc -O2 -g -ffunction-sections -Wl,--gc-sections both.c -o program")
    sample_text(box, "program")
    files = {file for stack in frames(box)[0] for _, file, line in stack if line}
    assert files == {str(SOURCE)}


def test_damage_is_named(box):
    box.cc("inlined.c", "program")
    box.sh("objcopy --dump-section .debug_line=lines program; truncate -s 100 lines;"
           "objcopy --update-section .debug_line=lines program")
    sample_text(box, "program")
    assert re.search(r"program: .*inlined\.c.*line table is damaged", frames(box)[1])


def test_hostile_units_are_refused_quickly(box):
    """Each unit's abbreviations start one further into the same long table."""
    count, size = 60000, 7
    tables = b"\x02\x24\0\x03\x08\0\0" * count + b"\x01\x11\0\0\0\0"
    units = b"".join(struct.pack("<IHIBB", 8, 4, i * size, 8, 1) for i in range(count))
    (box.path / "tables").write_bytes(tables)
    (box.path / "units").write_bytes(units)
    box.cc("inlined.c", "program")
    box.sh("objcopy --update-section .debug_abbrev=tables --update-section .debug_info=units"
           " program")
    sample_text(box, "program")
    assert "the same bytes more than" in frames(box)[1]


def test_rust(box):
    need("rustc")
    (box.path / "main.rs").write_text(
        'fn main() { let mut v: Vec<_> = std::env::args().collect(); v.sort(); dbg!(v); }')
    if box.run("rustc", "-O", "-g", "main.rs", env=os.environ, status=None).returncode:
        pytest.skip("rustc does not work")
    assert_agrees_with_llvm(box, "main", most=2000)


def test_go(box):
    need("go")
    (box.path / "main.go").write_text("package main\nfunc main() { println(1) }\n")
    box.run("go", "build", "-o", "main", "main.go")
    assert_agrees_with_llvm(box, "main", most=2000)


def test_locus_itself_with_several_threads(box):
    if ".debug_info" not in box.run("readelf", "-SW", LOCUS).stdout:
        pytest.skip("locus was built without debug information")
    assert_agrees_with_llvm(box, LOCUS, most=3000)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the addresses are those of x86-64")
@pytest.mark.parametrize("is_module", [False, True])
def test_the_kernel_and_its_modules(box, is_module):
    start = 0xffffffffc0100000
    box.sh(f"gcc -O2 -g -fno-pie -mcmodel=kernel -fno-reorder-functions -c {SOURCE}")
    if is_module:
        box.sh("ld -r --build-id inlined.o -o m.ko")
        file, name, flags = "m.ko", box.path / "m.ko", []
    else:
        box.sh("ld --build-id -Ttext=0xffffffff81000000 --defsym=_text=worker --defsym=clock=main"
               " -e main inlined.o -o vmlinux")
        file, name, flags = "vmlinux", "[kernel.kallsyms]", ["--vmlinux", "vmlinux"]
    write_chains(box, [
        chosen.build_id(name, chosen.build_id_of(box, file), chosen.KERNEL),
        chosen.mapping(name if is_module else name + "_text", start, 4096,
                       0 if is_module else start, chosen.KERNEL),
    ], range(start, start + 48), chosen.KERNEL)
    assert IN_WORKER in [[(name, line) for name, _, line in stack]
                         for stack in frames(box, *flags)[0]]
    listing = box.locus("annotate", "-i", "perf.data", "worker", *flags).stdout
    assert "/* HOT */" in listing
    assert re.search(r"call .*<(clock|main)>", listing)
