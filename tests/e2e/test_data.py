"""Data addresses without hardware: their names, and the verdicts on shared cache lines."""
import json
import os
import platform
import re

import pytest

from conftest import need, need_perf_events

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="addresses are inferred only on x86-64 and aarch64")
# On aarch64, atomics are otherwise calls into libgcc.
INLINE_ATOMICS = ["-mno-outline-atomics"] if platform.machine() == "aarch64" else []

NAMES = {  # the function: its data symbol, type and field
    "use_element": ("stats.per_cpu[3].hits", "struct stats.per_cpu[3].hits +0x38"),
    "use_grid": ("stats.grid[2][1]", "struct stats.grid[2][1] +0x74"),
    "use_union": ("stats.as_number|as_real", "struct stats.as_number|as_real +0x84"),
    "use_static": ("hidden.misses", "struct per_cpu.misses +0x8"),
    "use_thread_local": ("mine.misses (thread-local, inferred)",
                         "struct per_cpu.misses +0x8 (inferred)"),
    "use_parameter": ("struct node.next (inferred)", "struct node.next +0x8 (inferred)"),
    "use_chain": ("struct stats.total (inferred)", "struct stats.total +0x0 (inferred)"),
    "use_heap_array": ("entry.count (inferred)", "entry.count +0x8 (inferred)"),
}


def report(box, keys, *options):
    """The rows of `mem report`, each as its samples and its keys."""
    text = box.locus("mem", "report", "--stdio", "-q", "-t", ";", "-s", keys, *options).stdout
    rows = [[cell.strip().removeprefix("[.] ") for cell in line.split(";")]
            for line in text.splitlines() if line.strip()]
    return [(int(row[1]), *row[2:]) for row in rows]


def names_by_function(box):
    names = {}
    for _, function, symbol, field in report(box, "sym,symbol_daddr,typeoff"):
        names.setdefault(function, set()).add((symbol, field))
    return names


def record_names(box, *flags, compiler="gcc"):
    need_perf_events()
    program = box.cc("data_names.c", "names", *INLINE_ATOMICS, *flags, compiler=compiler)
    box.locus("mem", "record", "--infer", "-o", "perf.data", program)
    return program


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-gdwarf-4", "-no-pie", "-fno-pie"]),
    ("clang", []), ("clang", ["-O0", "-gsplit-dwarf"]),
])
def test_fields_are_named(box, compiler, flags):
    record_names(box, *flags, compiler=compiler)
    names = names_by_function(box)
    for function, expected in NAMES.items():
        assert expected in names[function], function
    assert any(re.fullmatch("0x[0-9a-f]+8", symbol) and field == "(unknown)"
               for symbol, field in names["use_untyped"])


def test_names_and_accesses_travel(box):
    program = record_names(box)
    before = report(box, "sym,symbol_daddr,dso_daddr,typeoff,dcacheline,locked")
    program.unlink()
    assert report(box, "sym,symbol_daddr,dso_daddr,typeoff,dcacheline,locked") == before
    assert NAMES["use_parameter"] in names_by_function(box)["use_parameter"]


def test_without_dwarf_symbols_remain(box):
    record_names(box, "-g0")
    names = names_by_function(box)
    assert ("stats+0x38", "(unknown)") in names["use_element"]
    assert ("mine+0x8 (thread-local, inferred)", "(unknown)") in names["use_thread_local"]


def test_an_inferred_report_says_so_and_shows_no_latency(box):
    record_names(box)
    text = box.locus("mem", "report", "--stdio").stdout
    assert "inferred from timer samples" in text
    assert float(re.search(r"They cover ([\d.]+)%", text)[1]) > 30
    assert not re.search("Local Weight|Latency|Snoop", text)
    assert {row[1:] for row in report(box, "local_weight,mem,snoop")} == {("N/A",) * 3}


def test_page_faults_name_their_fields(box):
    need_perf_events()
    program = box.cc("data_names.c", "names", *INLINE_ATOMICS)
    box.locus("record", "-e", "page-faults:u", "-c", "1", "-d", "-o", "perf.data", program)
    rows = [row[1:] for row in report(box, "sym,dso_daddr,symbol_daddr")]
    assert any(row[:2] == ("use_chain", "[anon]") and row[2].startswith("struct stats.total")
               for row in rows)


def faulting_names(box, program):
    need_perf_events()
    box.locus("record", "-e", "page-faults:u", "-c", "1", "-d", "-o", "perf.data", program)
    return {row[1] for row in report(box, "symbol_daddr")}


@pytest.mark.parametrize("compiler, version", [("g++", 5), ("g++", 4), ("g++", 2), ("clang++", 5)])
def test_bit_fields_and_one_byte_atomics_are_named(box, compiler, version):
    program = box.cc("data_layouts.cc", "layouts", f"-gdwarf-{version}", "-std=gnu++17",
                     *INLINE_ATOMICS, compiler=compiler)
    names = faulting_names(box, program)
    assert {"flags.busy", "states.state"} <= names
    # A compiler may start its access at any of the fields that share the word.
    packed = {name.removeprefix("packed[0].") for name in names if name.startswith("packed")}
    assert packed and packed <= {"tag", "low", "middle", "high"}


def test_a_variable_that_dwz_moved_keeps_its_fields(box):
    need("dwz", "g++")
    common = "struct config { long a, b, c; char rest[9000]; }; alignas(4096) inline config all;"
    (box.path / "a.cc").write_text(common + "void touch() { all.b = 1; }")
    (box.path / "b.cc").write_text(common + "void touch(); int main() { touch(); return all.a; }")
    box.sh("g++ -std=c++17 -O1 -g a.cc b.cc -o program && dwz program")
    assert "DW_TAG_partial_unit" in box.run("readelf", "-wi", "program").stdout
    assert "all.b" in faulting_names(box, "./program")
    assert " b=@" in box.locus("probe", "-x", "program", "-D", "touch all.b").stdout


def test_fortran_arrays_have_the_indexes_of_the_source(box):
    program = box.cc("data_layouts.f90", "layouts", compiler="gfortran")
    assert {"grid[3][5]", "line[4000]"} <= faulting_names(box, program)


def test_the_recorder_takes_no_page_fault_away_from_executable_data(box):
    need_perf_events()
    program = box.cc("data_regions.c", "regions")
    box.locus("record", "-e", "page-faults:u", "-c", "1", "-d", "-o", "perf.data", program)
    faults = {(function, re.sub(r"\d+", "N", region)): samples
              for samples, function, region in report(box, "sym,dso_daddr")}
    # A private page faults when it is read and again when it is written.
    assert faults["use_private_code", "[anon]"] == 16
    assert faults["use_shared_code", "[anon]"] >= 8
    assert faults["use_posix", "regions-N (deleted)"] >= 8


@pytest.mark.parametrize("command", ["mem", "c2c"])
def test_a_recording_without_addresses_is_refused(box, command):
    need_perf_events()
    box.locus("record", "-o", "perf.data", "true")
    assert f"locus {command} record" in box.locus(command, "report", status=1).stderr


@pytest.fixture(scope="module")
def sharing_program(module_box):
    need_perf_events()
    return module_box.cc("sharing.c", "sharing", "-pthread", *INLINE_ATOMICS)


def shared_lines(box, *command):
    box.locus("c2c", "record", "--infer", "-o", "perf.data", *command)
    result = json.loads(box.locus("c2c", "report", "--json").stdout)
    assert result["source"] == "inferred"
    assert result["coverage"]["found"] > 50
    assert "hitm" not in json.dumps(result) and "cycles" not in json.dumps(result)
    return result["lines"]


@pytest.mark.parametrize("write", ["atomic", "plain"])
@pytest.mark.parametrize("place, workers", [
    ("global", "threads"), ("heap", "threads"), ("anonymous", "processes"), ("file", "processes"),
    ("sysv", "processes"),
])
@pytest.mark.parametrize("pattern, fields", [("false", ["left", "right"]), ("true", ["left"])])
def test_sharing_gets_its_verdict(box, sharing_program, pattern, fields, write, place, workers):
    (line,) = shared_lines(box, sharing_program, pattern, write, place, workers)
    owner = "global" if place == "global" else "struct counters"
    assert line["verdict"] == f"{pattern}-sharing"
    assert [(field["name"], field["inferred"]) for field in line["fields"]] == [
        (f"{owner}.{field}", place != "global") for field in fields]
    assert [padding["bytes"] for padding in line["padding"]] == ([56] if pattern == "false" else [])
    assert {code["function"] for code in line["code"]} == {f"write_{field}" for field in fields}
    assert len(line["threads"]) == 2
    assert len({thread["pid"] for thread in line["threads"]}) == (1 if workers == "threads" else 2)


@pytest.mark.parametrize("arguments", [
    "padded atomic global threads", "padded plain heap threads", "read-only plain global threads",
    "in-turn atomic global threads", "in-turn plain heap threads",
    "false atomic global processes",  # after a fork, each has its own copy
    "true atomic apart processes",  # the same offset of two shared objects
])
def test_what_is_not_shared_is_not_reported(box, sharing_program, arguments):
    assert shared_lines(box, sharing_program, *arguments.split()) == []


def test_a_reader_beside_a_writer_shares_falsely(box, sharing_program):
    (line,) = shared_lines(box, sharing_program, "reader", "plain", "global", "threads")
    assert line["verdict"] == "false-sharing"
    assert [bool(field["writes"]) for field in line["fields"]] == [True, False]


def test_no_padding_is_advised_inside_one_field(box, sharing_program):
    (line,) = shared_lines(box, sharing_program, "locked", "plain", "global", "threads")
    assert "global.lock+0x4" in [field["name"] for field in line["fields"]]
    assert not any("global.lock+0x4" in padding["advice"] for padding in line["padding"])


def test_workers_that_take_turns_on_one_cpu_share(box, sharing_program):
    need("taskset")
    cpu = min(os.sched_getaffinity(0))
    (line,) = shared_lines(box, "taskset", "-c", cpu, sharing_program, "array", "atomic", "global",
                           "threads", 200)
    assert (line["symbol"], line["verdict"]) == ("global", "false-sharing")
    text = box.locus("c2c", "report").stdout
    assert not line["concurrent"] and "cost nothing in this run" in text
    assert "Pad or align each element to 64 bytes" in text and "global.slots[1].hits" in text
    assert "inferred" in text and "hitm" not in text.lower()


def test_script_prints_what_is_inferred_and_says_so(box):
    program = record_names(box, "-no-pie", "-fno-pie")
    text = box.locus("script", "-i", "perf.data", "-F", "addr,data_src,weight").stdout
    rows = [re.fullmatch(r" *(\w+) (.*?) +\w+ \|OP (\S+?)\|.* 0", line).groups()
            for line in text.splitlines()]
    stats = int(re.search(r"(\w+) . stats\n", box.run("nm", program).stdout)[1], 16)
    used = [row for row in rows if row[1] == "stats.per_cpu[3].hits (inferred)"]
    assert {int(address, 16) for address, _, _ in used} == {stats + 0x38}
    assert {operation for _, _, operation in used} <= {"LOAD", "STORE"}
    assert {"struct node.next (inferred)", "mine.misses (thread-local, inferred)"} <= {
        name for _, name, _ in rows}
    for address, name, _ in rows:
        assert (address != "0") == name.endswith(" (inferred)") or "thread-local" in name
        assert re.fullmatch(r".*inferred\)|\[no-access\]|\[undetermined:[a-z-]+\]", name)
    program.unlink()
    assert box.locus("script", "-i", "perf.data", "-F", "addr,data_src,weight").stdout == text


def test_options_may_follow_two_dashes_and_perf_reads_the_result(box, sharing_program):
    need("perf")
    box.locus("mem", "record", "--infer", "--", "-g", "-o", "perf.data", sharing_program,
              "true", "atomic", "global", "threads", 20)
    assert "write_left" in box.run("perf", "report", "--stdio").stdout
