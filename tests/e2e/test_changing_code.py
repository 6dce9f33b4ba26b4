"""Code that changes while the recorder cannot watch gets its right name, a doubt or a reason."""
import json
import platform
import zipfile

import pytest
from chosen_addresses import functions_of
from conftest import need, need_root
from phases import OPTIONS, Subject

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


@pytest.fixture(scope="module")
def programs(module_box):
    module_box.cc("names/changer.c", "changer")
    for name in "code_0", "code_1":
        module_box.cc("names/spinner.c", f"{name}.so", "-shared", "-fPIC", f"-DNAME={name}")
    return module_box.path


@pytest.fixture
def subject(box, programs):
    made = Subject(box, programs)
    yield made
    made.remove_maps()


@pytest.mark.parametrize("how, certain", [("flushed", 0.4), ("stall", 0.2), ("buffered", 0)])
def test_a_jit_address_that_is_reused(subject, how, certain):
    subject.record(f"./changer generations {how}")
    assert subject.count_names() >= certain


def test_libraries_whose_records_were_lost(subject):
    subject.record("./changer libraries")
    names = [(pattern, name) for pattern, names in subject.phases() for name in names]
    assert "[unknown]" in {name for _, name in names}
    assert subject.count_names() > 0.4
    report = subject.box.locus("report", "--stdio")
    assert "lost mapping records" in report.stderr
    assert "Total Lost Samples: 0" in report.stdout


@pytest.mark.parametrize("build_id", ["sha1", "none", "0x1234567890abcdef"])
def test_a_program_that_is_overwritten_while_the_recorder_is_stopped(subject, build_id):
    for name in "ab":
        subject.box.cc("names/spinner.c", name, f"-DNAME=in_{name}", f"-Wl,--build-id={build_id}")
    both = "cp a program; ./program; cp b program; ./program"
    subject.record(f"sh -c '{both}; kill -STOP $PPID; {both}; kill -CONT $PPID; {both}'")
    assert subject.count_names() > 0.4


@pytest.mark.parametrize("tool", ["$LOCUS", "perf"])
def test_a_library_in_a_zip_archive(subject, tool):
    need("nm", *[tool] * (tool == "perf"))
    member = zipfile.ZipInfo("lib/libhot.so")
    padding = 4096 - 30 - len(member.filename) - 4
    member.extra = b"\x35\xd9" + padding.to_bytes(2, "little") + bytes(padding)
    with zipfile.ZipFile(subject.path / "app.apk", "w") as archive:
        archive.writestr(member, (subject.path / "code_0.so").read_bytes())
    address = functions_of(subject.box, "code_0.so")["code_0"]
    subject.record(f"./changer archived app.apk {address}", tool,
                   "-N -k mono --no-bpf-event" * (tool == "perf"))
    if tool != "perf":
        (subject.path / "app.apk").unlink()
    subject.assert_named()
    assert "app.apk!/lib/libhot.so" in subject.box.locus("script").stdout


def test_a_mount_is_let_go_when_its_program_has_ended(subject):
    need_root("to mount")
    if subject.box.run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    subject.box.cc("names/spinner.c", "large")
    # The recorder copies smaller files. The same file runs again, after it was let go.
    (subject.path / "job").write_text("""
        truncate -s 40M large; mkdir m
        for run in 1 2; do
            mount --bind . m; m/large
            timeout 60 sh -c 'until umount m; do sleep 0.1; done'
        done""")
    subject.box.sh(f"unshare -m $LOCUS record {OPTIONS} sh -e job; rm large")
    subject.assert_named()
    rows = json.loads(subject.box.locus("explain", "--json").stdout)["unnamed"]
    assert not any(row["object"].endswith("large") and row["samples"] > 5 for row in rows)
    assert subject.box.locus("report", "--stdio", "-q").stdout.count("spinner") == 1
