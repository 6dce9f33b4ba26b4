"""Damage in the middle of a recording or to its header, and recordings that were repacked."""
import random
import re
import struct

import perfdata
import pytest
from conftest import need, need_perf_events

BUILDER = perfdata.Builder()
FIELDS = ["-G", "-F", "tid,time,ip"]


@pytest.fixture(scope="module")
def box(module_box):
    need_perf_events()
    module_box.cc("subject.c", "subject", "-pthread")
    for name, flags in ("plain", []), ("compressed", ["-z"]):
        module_box.locus("record", *flags, "-F", 10000, "-e", "cpu-clock:u", "-o", name,
                         "./subject", "burn", 400)
    return module_box


def changed(box, name, offset, garbage):
    contents = bytearray((box.path / name).read_bytes())
    contents[offset:offset + len(garbage) or None] = garbage
    (box.path / "changed").write_bytes(contents)


def samples(box, name, *flags):
    return box.locus("script", *FIELDS, "-i", name, *flags).stdout.splitlines()


def data_section(box, name):
    return struct.unpack_from("=QQ", (box.path / name).read_bytes(), 40)


@pytest.mark.parametrize("name", ["plain", "compressed"])
def test_one_wrong_bit_never_passes_strict(box, name):
    whole = (box.path / name).read_bytes()
    start, size = data_section(box, name)
    true_samples = set(samples(box, name, "--strict"))
    among_records = random.Random(1).sample(range(start + 32, start + size), 6)
    for offset in [120, len(whole) - 20, *among_records]:
        changed(box, name, offset, bytes([whole[offset] ^ 4]))
        box.locus("report", "--strict", "--stdio", "-i", "changed", status=1)
        read = box.locus("script", *FIELDS, "-i", "changed", status=None).stdout.splitlines()
        assert set(read) <= true_samples


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("command", [["report", "--stdio", "-n"], ["script"]])
def test_damage_among_samples_that_the_first_pass_skips(box, command, compressed):
    """repair writes the made-up records in segments, of which the middle ones have only samples."""
    records = BUILDER.records(6000)
    records = BUILDER.compressed(records, perfdata.COMPRESSED) if compressed else records
    (box.path / "made").write_bytes(BUILDER.file(records))
    box.locus("repair", "-i", "made", "-o", "segments")
    start, size = data_section(box, "segments")
    changed(box, "segments", start + size // 2, b"garbage")
    whole, done = (box.locus(*command, "-i", name) for name in ("segments", "changed"))
    assert done.stderr.count("is damaged") == 1 and done.stdout not in ("", whole.stdout)


@pytest.mark.parametrize("garbage", [bytes(4096), random.Random(2).randbytes(4096)],
                         ids=["zeros", "noise"])
@pytest.mark.parametrize("form", ["file", "pipe"])
@pytest.mark.parametrize("order", "<>")
def test_perfs_files_go_on_after_garbage(box, order, form, garbage):
    builder = perfdata.Builder(order)
    (box.path / "made").write_bytes(getattr(builder, form)(builder.records(3000)))
    changed(box, "made", 65536, garbage)
    whole, left = samples(box, "made"), samples(box, "changed")
    assert set(left) < set(whole) and len(whole) - len(left) <= 4096 // 160 + 2
    piped = box.sh(f"cat changed | $LOCUS script {' '.join(FIELDS)} -i -")
    assert piped.stdout.splitlines() == left and "bytes of its data cannot be read" in piped.stderr


@pytest.mark.parametrize("recorder", ["locus", "perf"])
@pytest.mark.parametrize("size", [104, 4096])
def test_repair_rebuilds_a_wiped_header(box, recorder, size):
    name = "plain"
    if recorder == "perf":
        need("perf")
        name = "perfs"
        box.run("perf", "record", "-N", "-e", "cpu-clock:u", "-o", name, "./subject", "burn", 200)
    changed(box, name, 0, bytes(size))
    assert "locus repair" in box.locus("report", "-i", "changed", status=1).stderr
    assert "rebuilt" in box.locus("repair", "-i", "changed", "-o", "repaired").stderr
    whole, left = samples(box, name), samples(box, "repaired", "--strict")
    assert set(left) <= set(whole) and len(whole) - len(left) <= size // 32


def test_a_wiped_end_leaves_the_names_of_the_journal(box):
    changed(box, "plain", -64, bytes(64))
    report = ["report", "--stdio", "-q", "--symfs", "/no/such/directory", "-i"]
    done = box.locus(*report, "changed")
    assert done.stdout.split()[:5] == box.locus(*report, "plain").stdout.split()[:5]
    assert "EVIDENCE section is damaged" in box.locus("script", "-i", "changed").stderr


@pytest.mark.parametrize("tool", ["gzip", "zstd"])
def test_a_compressed_copy_opens(box, tool):
    need(tool)
    box.sh(f"{tool} < plain > copy; head -c -12 copy > cut")
    whole = samples(box, "plain")
    assert samples(box, "copy", "--strict") == whole
    assert box.sh(f"cat copy | $LOCUS script {' '.join(FIELDS)} -i -").stdout.splitlines() == whole
    box.locus("script", "--strict", "-i", "cut", status=1)


@pytest.mark.parametrize("flags", ["", "-z"])
@pytest.mark.parametrize("output", ["-o made", "-o - > made"])
def test_perf_reads_segments(box, flags, output):
    need("perf")
    box.sh(f"$LOCUS record {flags} -F 20000 -e cpu-clock:u {output} ./subject burn 400")
    theirs = box.run("perf", "script", *FIELDS, "-i", "made").stdout
    assert theirs and theirs.split() == " ".join(samples(box, "made", "--strict")).split()


@pytest.mark.parametrize("output", ["-o made", "-o - > made"])
def test_no_record_of_ours_is_too_small_for_perf_7(box, output):
    box.sh(f"$LOCUS record -g -e cpu-clock:u {output} ./subject burn 5")
    contents = (box.path / "made").read_bytes()
    sizes = [struct.unpack_from("=H", contents, found.start() - 2)[0]
             for found in re.finditer(b"LOCUS(EXT|JNL)", contents)]
    assert sizes and min(sizes) >= 80


def test_waits_in_the_raw_data_of_newer_perfs_become_samples(box):
    attr = BUILDER.attr(1, 10, perfdata.COMMON & ~perfdata.PERIOD | perfdata.RAW)
    raw = struct.pack("<II6Q4x", 7, 8, 900, 3, perfdata.CONTEXT_USER, 0x1111, 0x2222, 0)
    sample = struct.pack("<QQIIQIII", 1, 0, 5, 5, 10**9, 0, 0, len(raw)) + raw
    (box.path / "made").write_bytes(
        b"PERFILE2" + struct.pack("<Q", 16)
        + BUILDER.record(perfdata.ATTR, attr + struct.pack("<Q", 1))
        + BUILDER.record(78, struct.pack("<QQ16s", 2, 1, b"offcpu-time"))
        + BUILDER.record(perfdata.SAMPLE, sample, perfdata.KERNEL))
    box.locus("repair", "-i", "made", "-o", "repaired")
    for name in "made", "repaired":
        text = box.locus("script", "--strict", "-F", "pid,tid,period,ip", "-i", name).stdout
        assert text.split() == ["7/8", "900", "1111", "2222"]


def test_the_features_and_records_of_perf_7_need_no_note(box):
    records = BUILDER.records() + [BUILDER.record(kind, bytes(16)) for kind in (84, 85, 86)]
    features = {32: b"\x11\0\0\0\1\0\0\0", 33: struct.pack("<II", 62, 0), 34: struct.pack("<I", 64)}
    (box.path / "made").write_bytes(BUILDER.file(records, more_features=features))
    done = box.locus("script", "--header", "-i", "made")
    assert "skipped" not in done.stderr
    assert "# e_machine : 62\n#   e_flags : 0\n# cacheline size: 64\n" in done.stdout
