"""Shared memory, the thread-locals of libraries, types with their fields, and c2c's browser."""
import platform
import re

import pytest

from conftest import need_perf_events
from test_browser import terminal  # noqa: F401
from test_data import INLINE_ATOMICS, record_names, report

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"),
                                reason="instructions are decoded only on x86-64 and aarch64")
DESCRIPTORS = "-mtls-dialect=" + ("gnu2" if platform.machine() == "x86_64" else "desc")


def record_faults(box, *command):
    need_perf_events()
    return box.locus("record", "-e", "page-faults:u", "-c", "1", "-d", "-o", "perf.data", *command)


def names_by_user(box):
    names = {}
    for samples, function, name in report(box, "sym,symbol_daddr"):
        if function.startswith("use_"):
            names.setdefault(function, {})[name] = samples
    return names


@pytest.mark.parametrize("protection", ["w", "x"])
def test_shared_memory_has_one_name_in_every_process(box, protection):
    done = record_faults(box, box.cc("data_segments.c", "segments"), protection)
    number, posix = done.stdout.split()
    names = names_by_user(box)
    assert names["use_sysv"] == {f"sysv:{number}+0x20008": 2}
    assert names["use_posix"] == {f"shm:{posix}+0x20008": 2}
    assert names["use_memfd"] != names["use_other_memfd"]
    for user, kind in (("memfd", "memfd:pool"), ("other_memfd", "memfd:pool"),
                       ("anonymous", "shared")):
        ((name, samples),) = names[f"use_{user}"].items()
        assert re.fullmatch(kind + r":\d+\+0x20008", name) and samples == 2


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-ftls-model=initial-exec"]), ("gcc", [DESCRIPTORS]),
    ("gcc", ["-ftls-model=initial-exec", "-O0"]), ("gcc", ["-fno-plt"]), ("clang", []),
])
def test_the_thread_locals_of_a_library_are_named(box, compiler, flags):
    library = box.cc("data_thread_locals.c", "locals.so", "-shared", "-fPIC", *flags,
                     compiler=compiler)
    record_faults(box, box.cc("data_thread_locals.c", "locals", "-DPROGRAM", library))
    names = names_by_user(box)
    for user, name in (("exported", "exported.first"), ("hidden", "hidden.first"),
                       ("hidden", "other.first"), ("imported", "exported+0x20008")):
        assert f"{name} (thread-local, inferred)" in names[f"use_{user}"]


def fields(text):
    """Each field's samples and offset, by the last word of its declaration."""
    return {name: (int(samples), int(offset)) for samples, offset, name in
            re.findall(r"^ +[\d.]+ +(\d+) +\d+ +(\d+) +\S+  .*?(\S+)$", text, re.M)}


def test_a_type_is_shown_with_the_heat_of_its_fields(box):
    program = record_names(box)
    text = box.locus("annotate", "--data-type").stdout
    assert "Annotate type: 'struct stats'" in text and "Annotate type: 'struct node'" in text
    node = box.locus("annotate", "--data-type=struct node").stdout
    assert "struct stats'" not in node
    assert node == box.locus("mem", "report", "--type", "node").stdout
    whole, cold, hot, _ = fields(node).values()
    assert (cold, hot) == ((0, 0), (whole[0], 8)) and whole[0] > 0
    assert "used the type 'nod'" in box.locus("annotate", "--type", "nod", status=1).stderr
    program.unlink()
    assert fields(box.locus("annotate", "--type", "node").stdout)["next"] == hot


def test_types_need_no_registers(box):
    need_perf_events()
    box.locus("record", "-o", "perf.data", box.cc("data_names.c", "names", *INLINE_ATOMICS))
    assert fields(box.locus("annotate", "--type", "node").stdout)["next"][0] > 0


def test_shared_lines_can_be_browsed(box, terminal):  # noqa: F811
    need_perf_events()
    program = box.cc("sharing.c", "sharing", "-pthread", *INLINE_ATOMICS)
    box.locus("c2c", "record", "--infer", "-o", "perf.data", program, "false", "atomic", "global",
              "threads")
    terminal.start("c2c", "report", width=160)
    terminal.expect(r"false sharing .*global")
    terminal.press("Enter", "Add 56 bytes of padding")
    terminal.press("q", "Enter details")
    terminal.press("q", "")
    terminal.expect_restored()
