"""Reading perf.data: every stored form, damage, repair, and what is not a recording."""
import os
import pathlib
import re
import struct

import perfdata
import pytest
from conftest import LOCUS, need, need_perf_events, need_root

FORMS = perfdata.forms()
BUILDER = perfdata.Builder()
EVERYTHING = ["--ns", "--show-mmap-events", "--show-task-events", "--show-switch-events",
              "--show-lost-events", "-F", "+pid,+misc,+addr,+weight,+uregs,+brstack,-dso"]
ORIGIN = "4190001/4190001 [000]"
CLOCK = """\
made 4190001/4190002 [003] U         1.00000{0}00{0}:        250 cpu-clock:uppH:             5000\
              42
\t            10{0}0 [unknown]
\t            1805 [unknown]
 ABI:2    SP:0x7ffc    IP:0x4000{0}0  0x400800/0x400000/M/-/-/300/CALL\x20
"""
EXPECTED = f"""\
made {ORIGIN} E         0.000000001: PERF_RECORD_COMM exec: made:4190001/4190001
made {ORIGIN} U         0.000000002: PERF_RECORD_MMAP2 4190001/4190001: \
[0x400000(0x100000) @ 0x1000 08:01 9 0]: r-xp /no/such/program
made {ORIGIN}           0.000000003: PERF_RECORD_FORK(4190001:4190002):(4190001:4190001)
made {ORIGIN} Sp        0.000000004: PERF_RECORD_SWITCH OUT preempt
made {ORIGIN}           0.000000005: PERF_RECORD_LOST lost 6
{"".join(map(CLOCK.format, range(3)))}\
            made 4190001/4190001 [001] U         2.000000000:      made:tick: count=-5 who=a\\x1bb
"""


def save(box, contents, name="perf.data"):
    (box.path / name).write_bytes(contents)


def sample_count(box, *arguments):
    return len(box.locus("script", "-F", "tid", *arguments).stdout.splitlines())


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_text(box, form):
    save(box, FORMS[form])
    assert box.locus("script", "--strict", *EVERYTHING).stdout == EXPECTED
    assert box.locus("script", "-i", "-", *EVERYTHING, input=FORMS[form],
                     text=False).stdout.decode() == EXPECTED
    header = box.locus("script", "--header-only").stdout
    assert "# hostname : somewhere\n# arch : x86_64\n# nrcpus online : 4\n" in header
    assert "exclude_kernel = 1, exclude_hv = 1, precise_ip = 2, sample_id_all = 1" in header
    box.locus("repair")
    assert box.locus("script", "-i", "perf.data.repaired", *EVERYTHING).stdout == EXPECTED


def test_a_directory_is_read_in_order_of_time(box):
    records = BUILDER.records(4)
    (box.path / "perf.data").mkdir()
    save(box, BUILDER.file(records[:5]), "perf.data/data")
    for part in 0, 1:
        pieces = BUILDER.compressed(records[5 + part:9:2], perfdata.COMPRESSED)
        save(box, b"".join(pieces), f"perf.data/data.{part}")
    assert box.locus("script", "--strict", "-G", "-F", "ip").stdout.split() == [
        "400000", "400010", "400020", "400030"]


@pytest.mark.parametrize("pipe", [False, True])
def test_what_is_unknown_is_skipped_with_one_note(box, pipe):
    trace = BUILDER.record(perfdata.AUXTRACE, struct.pack("<5Q", 700000, 0, 0, 0, 0))
    trace += bytes(700000)
    records = BUILDER.records()
    records[6:6] = [BUILDER.record(50, bytes(16)), trace, BUILDER.record(999, b"odd")]
    save(box, BUILDER.pipe(records) if pipe else BUILDER.file(records, more_features={200: b"new"}))
    done = box.sh("cat perf.data | $LOCUS script --strict -F tid -i -")
    assert len(done.stdout.splitlines()) == 4
    notes = [line for line in done.stderr.splitlines() if "skipped" in line]
    assert len(notes) == 1 and "2 records of unknown types" in notes[0] and "700000" in notes[0]
    assert pipe or "1 unknown feature" in notes[0]


@pytest.mark.parametrize("long_bits", [32, 64])
def test_a_feature_past_the_first_word_of_a_big_endian_bitmap(box, long_bits):
    builder = perfdata.Builder(">")
    save(box, builder.file(builder.records(), long_bits=long_bits, more_features={40: b"new"}))
    assert box.locus("script", "--strict", *EVERYTHING).stdout == EXPECTED


def test_the_mark_that_ends_an_older_perfs_features_is_no_damage(box):
    """It is an empty feature with the first id that its perf did not know."""
    marks = [BUILDER.record(perfdata.FEATURE, struct.pack("<Q", i)) for i in range(20, 33)]
    save(box, BUILDER.pipe(marks + BUILDER.records()))
    assert box.locus("script", "--strict", *EVERYTHING).stdout == EXPECTED


def test_features_that_perf_leaves_blank_are_no_damage(box):
    blanks = {15: b"", 21: bytes(16), 26: bytes(4), 27: bytes(20), 28: b""}
    save(box, BUILDER.file(BUILDER.records(), more_features=blanks))
    assert sample_count(box, "--strict") == 4


def test_ids_that_simpleperf_adds_later_are_used_and_repaired(box):
    event_id = 32774
    late = BUILDER.tick_sample()
    late = late[:8] + struct.pack("<Q", 9) + late[16:]
    announcement = BUILDER.record(event_id, struct.pack("<5Q", 2, 1, 2, 1, 9))
    save(box, BUILDER.file([*BUILDER.records(), announcement, late]))
    assert "unknown" not in box.locus("repair").stderr
    for name in "perf.data", "perf.data.repaired":
        text = box.locus("script", "-i", name, "-F", "event", "--header").stdout
        assert text.split().count("made:tick:") == 2
    assert "id = { 2, 9 }" in text


def test_counts_and_dump(box):
    save(box, FORMS["little-compressed"])
    counts = box.locus("report", "--stats").stdout
    assert re.search(r" SAMPLE events: +4 ", counts) and " COMPRESSED events:" in counts
    assert re.search(r"^made:tick stats:\n +SAMPLE events: +1$", counts, re.M)
    save(box, FORMS["little-file"])
    dump = box.locus("report", "-D").stdout
    assert ".  0010:  6d 61 64 65 00 00 00 00 31 ef 3f 00 31 ef 3f 00  made....1.?.1.?.\n" in dump
    assert "PERF_RECORD_SAMPLE(IP, 0x2): 4190001/4190002: 0x400010 period: 250 addr: 0x5000" in dump
    for offset, kind in re.findall(r"^(0x\w+)@perf.data .* event: (\d+)", dump, re.M):
        assert FORMS["little-file"][int(offset, 16)] == int(kind)


def damaged():
    """Each kind of damage, with the samples that outlive it and what the warning says."""
    whole = FORMS["little-file"]
    start, size = struct.unpack_from("<QQ", whole, 40)
    pmus = struct.pack("<I" + "II12s" * 2, 2, 1, 12, b"software", 2, 12, b"tracepoint")
    topology = BUILDER.file(BUILDER.records(), more_features={16: pmus})
    last = start + size - 8 - len(BUILDER.tick_sample())
    return {
        "cut in a record": (whole[:last + 20], 3, f"last {start + size - last - 20} of its {size}"),
        "cut in the features": (whole[:-10], 4, "2 of its 4 feature sections are missing"),
        "garbage in the last feature": (topology[:-24] + b"\xa5" * 24, 4, "PMU_MAPPINGS section"),
        "zeros in the last feature": (topology[:-24] + bytes(24), 4, "PMU_MAPPINGS section"),
        "no data size": (whole[:48] + bytes(8) + whole[56:start + size], 4, "never finished"),
        "zeros": (whole[:last].ljust(len(whole), b"\0"), 3, f"no record at offset {last}"),
        "zeros from within a sample": (whole[:last - 112].ljust(len(whole), b"\0"), 2, "no record"),
        "text after a pipe": (FORMS["little-pipe"] + b"[ Captured and wrote ]\n", 4, "damaged"),
        "cut while compressed": (FORMS["little-compressed2"][:-100], 3, "cut short"),
    }


@pytest.mark.parametrize("kind", damaged())
def test_damage_is_a_warning_unless_strict(box, kind):
    contents, samples, words = damaged()[kind]
    save(box, contents)
    for command in ["script"], ["report", "--stdio"], ["report", "--stats"]:
        done = box.locus(*command)
        assert done.stdout and done.stderr.count(words) == 1
        assert f"{samples} whole samples" in done.stderr
        assert "--strict" in box.locus(*command, "--strict", status=1).stderr
    box.locus("repair", "-o", "copy.data")
    assert sample_count(box, "--strict", "-i", "copy.data") == samples
    assert (box.path / "perf.data").read_bytes() == contents


def test_a_cut_compressed_record_gives_its_whole_blocks(box):
    stream = perfdata.ZSTD_FRAME + b"".join(map(perfdata.zstd_block, BUILDER.records()))
    save(box, BUILDER.pipe([BUILDER.record(perfdata.COMPRESSED, stream)])[:-30])
    assert sample_count(box) == 3


@pytest.mark.parametrize("contents, words", [
    (b"", "is empty"),
    (b"#!/bin/sh\necho this is not a recording\n", "is not a recording"),
    (FORMS["little-file"][:60], "cut short inside its header"),
    (FORMS["little-file"][:500], "holds no whole sample"),
    (FORMS["little-file"][:16] + bytes(400), "damaged header"),
    (FORMS["little-pipe"][:16], "describes no event"),
], ids=["empty", "text", "header", "no sample", "zeros", "no event"])
def test_nothing_to_recover_is_one_line_and_a_failure(box, contents, words):
    save(box, contents)
    for command in "script", "report", "repair", "buildid-list":
        done = box.locus(command, status=1)
        assert words in done.stderr and "perf.data" in done.stderr
        assert done.stderr.count("\n") == 1 and not done.stdout
    assert os.listdir(box.path) == ["perf.data"]


def test_limits_are_refused(box):
    attr = BUILDER.record(perfdata.ATTR, BUILDER.attrs()[0])
    save(box, FORMS["little-pipe"][:16] + attr * 65537)
    assert "over 65536 events, the limit" in box.locus("script", status=1).stderr
    filler = perfdata.zstd_block(struct.pack("<IHH", 50, 0, 65528))
    filler += perfdata.zstd_block(b"\0", 65520)
    pieces = [perfdata.ZSTD_FRAME, *[filler * 4000] * 100]
    save(box, BUILDER.pipe([BUILDER.record(perfdata.COMPRESSED, piece) for piece in pieces]))
    assert "the limit" in box.locus("report", "--stats", status=1).stderr


def test_another_users_file_needs_force(box):
    need_root("gives a file away")
    save(box, FORMS["little-file"])
    os.chown(box.path / "perf.data", 12345, -1)
    assert "use -f" in box.locus("script", status=1).stderr
    assert sample_count(box, "-f") == 4


def test_repair_never_replaces_its_input_or_harms_an_earlier_copy(box):
    save(box, FORMS["little-file"])
    assert "also an input" in box.locus("repair", "-o", "./perf.data", status=2).stderr
    save(box, FORMS["little-file"][:500], "hopeless.data")
    box.locus("repair", "-i", "hopeless.data", "-o", "perf.data", status=1)
    assert (box.path / "perf.data").read_bytes() == FORMS["little-file"]


def test_perf_accepts_a_repair_whose_tracepoint_formats_were_lost(box):
    need("perf")
    save(box, damaged()["no data size"][0])
    assert "formats of its tracepoints were lost" in box.locus("repair").stderr
    text = box.run("perf", "script", "-F", "tid", "-i", "perf.data.repaired").stdout
    assert len(text.split()) == 4


@pytest.mark.parametrize("filler", [b"\0", b"\xa5"])
def test_perf_accepts_the_repair_of_its_own_overwritten_features(box, filler):
    need("perf")
    need_perf_events()
    box.run("perf", "record", "-N", "--no-bpf-event", "-z", "-e", "page-faults:u", "-c", 1, "-o",
            "whole.data", "true")
    whole = (box.path / "whole.data").read_bytes()
    assert not box.locus("script", "--strict", "-i", "whole.data").stderr
    samples = sample_count(box, "-i", "whole.data")
    table = sum(struct.unpack_from("=QQ", whole, 40))
    before_pmus = bin(struct.unpack_from("=Q", whole, 72)[0] % (1 << 16)).count("1")
    pmus, = struct.unpack_from("=Q", whole, table + 16 * before_pmus)
    for end in range(table, min(len(whole) - 100, pmus + 4000), 500):
        save(box, whole[:end].ljust(len(whole), filler))
        said = box.locus("repair", "-o", "copy.data").stderr
        assert f"Wrote {samples} samples" in said
        # After the list of PMUs come opaque bytes, such as the types of any process's BPF programs.
        assert f"all its {samples} whole samples" in said or end > pmus
        assert len(box.run("perf", "script", "-F", "tid", "-i", "copy.data").stdout.split()) == (
            samples)


def test_an_absurd_count_of_cpus_is_damage(box):
    builder = perfdata.Builder()
    save(box, builder.file(builder.records(), more_features={7: b"\xa5" * 8}))
    assert "NRCPUS section is damaged" in box.locus("repair", "-o", "copy.data").stderr
    assert "nrcpus" not in box.locus("report", "--header-only", "-i", "copy.data").stdout


@pytest.mark.parametrize("tick_format, payload", [
    (perfdata.TICK_FORMAT, "count=-5"), (perfdata.TICK_FORMAT[:-30] + bytes(30), "was lost")],
    ids=["sound", "garbled"])
def test_a_repair_keeps_only_sound_formats_of_a_garbled_header(box, tick_format, payload):
    builder = perfdata.Builder(tick_format=tick_format)
    save(box, builder.file(builder.records(), more_features={16: bytes(40)}))
    box.locus("repair", "-o", "copy.data")
    assert payload in box.locus("script", "--strict", "-i", "copy.data").stdout


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_perf_accepts_the_repair_of_a_cut_recording(box, flags):
    need("perf")
    need_perf_events()
    box.cc("subject.c", "subject", "-pthread")
    box.locus("record", *flags, "-m", "2", "-e", "cpu-clock:u", "-o", "whole.data",
              "./subject", "burn", 300)
    whole = (box.path / "whole.data").read_bytes()
    start, size = struct.unpack_from("=QQ", whole, 40)
    save(box, whole[:start + size - 100])
    box.locus("repair", "-o", "copy.data")
    fields = ["-F", "tid,time,event,ip"]
    ours = box.locus("script", *fields).stdout
    assert ours and box.locus("script", "-i", "whole.data", *fields).stdout.startswith(ours[:200])
    assert box.run("perf", "script", "-i", "copy.data", *fields).stdout.split() == ours.split()


@pytest.mark.parametrize("output", ["-o perf.data", "-o - > perf.data"])
def test_buildid_list(box, output):
    need("readelf")
    need_perf_events()
    program = box.cc("subject.c", "subject", "-pthread", "-Wl,--build-id")
    build_id = re.search(r"Build ID: (\w+)", box.run("readelf", "-n", program).stdout)[1]
    box.sh(f"$LOCUS record -e cpu-clock:u {output} ./subject burn 50")
    for flags in [], ["-H"]:
        assert f"{build_id} {program}" in box.locus("buildid-list", *flags).stdout.splitlines()
    assert box.locus("buildid-list", "-i", program).stdout == build_id + "\n"


@pytest.mark.parametrize("form", ["little-compressed2", "big-file"])
@pytest.mark.parametrize("command", ["repair -q -o -", "repair -q -o copy.data", "report -D"])
def test_each_allocation_of_reading_and_writing_may_fail(box, form, command):
    failing = pathlib.Path(LOCUS).with_name("locus-failing")
    if not failing.exists():
        pytest.skip(f"{failing} is not built; `make test` builds it")
    save(box, FORMS[form])

    def run(allocation):
        return box.run(failing, *command.split(), "-i", "perf.data", status=None, text=False,
                       env=dict(box.env, FAIL_ALLOCATION=str(allocation)))

    right = run(10**9)
    count = 10**9 - int(re.search(rb"allocations left: (\d+)", right.stderr)[1])
    assert right.returncode == 0 and count > 10
    for done in map(run, range(count)):
        said_so = done.returncode == 1 and b"memory" in done.stderr
        assert said_so or (done.returncode, done.stdout) == (0, right.stdout)
