"""The cross-built command, on an aarch64 machine whose PMU counts cycles."""
import pathlib
import re
import shutil
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-aarch64"
CROSS = "aarch64-linux-gnu-"


def copy_with_libraries(program, folder):
    shutil.copy(program, folder)
    dynamic = subprocess.check_output([CROSS + "readelf", "-d", program], text=True)
    for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
        if not (folder / name).exists() and not name.startswith(("libc.", "libm.", "ld-")):
            library = next(BUILD.glob(f"sysroot/**/lib/aarch64-linux-gnu/{name}"))
            copy_with_libraries(library, folder)


@pytest.fixture(scope="module")
def steps(guest):
    if not shutil.which(CROSS + "gcc"):
        pytest.skip(f"{CROSS}gcc is not installed")
    subprocess.run([ROOT / "tools" / "cross-aarch64"], check=True)
    (guest.path / "bin").mkdir()
    copy_with_libraries(BUILD / "locus", guest.path / "bin")
    guest.cc(ROOT / "examples" / "demo.c", "demo", "-O0", compiler=CROSS + "gcc")
    folded = "locus report --stdio --no-children --sort sym -g folded,0,caller"
    return guest.boot(
        arch="aarch64", program="",
        install="cp /mnt/bin/* /tmp/bin; cp /mnt/demo .",
        doctor="locus doctor",
        frame_pointers=f"locus record -o perf.data -F 500 -g ./demo; {folded}",
        perf="perf evlist -i perf.data",
        dwarf=f"locus record -o perf.data -F 200 --call-graph dwarf ./demo; {folded}",
        stat="locus stat -x, -e cycles ./demo 2>&1")


def test_doctor_finds_the_pmu(steps):
    assert re.search(r"ok +hardware counters", steps["doctor"].ok())


@pytest.mark.parametrize("step", ["frame_pointers", "dwarf"])
def test_cycles_are_recorded_with_call_graphs(steps, step):
    report = steps[step].ok()
    assert "event 'cycles" in report
    assert "main;run_batch;insertion_sort" in report


def test_perf_reads_the_recording(steps):
    assert "cycles" in steps["perf"].ok()


def test_cycles_are_counted(steps):
    assert re.search(r"(?m)^[1-9]\d{5,},,cycles", steps["stat"].ok())
