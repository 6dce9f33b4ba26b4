"""Reports of measured accesses, on synthetic PEBS recordings whose answers are known."""
import json
import pathlib
import re

import pytest

from conftest import LOCUS, Sandbox, need

SAMPLES = 20000
GENERATOR = pathlib.Path(LOCUS).with_name("synthetic-accesses")


@pytest.fixture(scope="module", params=[[], ["plain-weight"]], ids=["weight-struct", "weight"])
def recorded(request, tmp_path_factory):
    if not GENERATOR.exists():
        pytest.skip("synthetic-accesses was not built beside locus")
    box = Sandbox(tmp_path_factory.mktemp("hardware"))
    box.run(GENERATOR, "perf.data", SAMPLES, *request.param)
    return box


def c2c(box, *options):
    return json.loads(box.locus("c2c", "report", "--json", *options).stdout)


def test_lines_are_ranked_by_hitm_and_judged(recorded):
    result = c2c(recorded)
    assert (result["source"], result["samples"]) == ("hardware", SAMPLES)
    counters, lock, *others = result["lines"]
    assert (counters["symbol"], counters["verdict"]) == ("counters", "false-sharing")
    assert [field["offset"] for field in counters["fields"]] == list(range(0, 64, 8))
    assert [field["tids"] for field in counters["fields"]] == [[4000 + i] for i in range(8)]
    assert len(counters["padding"]) == 1 and counters["concurrent"]
    assert {(code["tid"], *code["nodes"]) for code in counters["code"]} == {
        (4000 + i, i // 4) for i in range(8)}
    assert (lock["symbol"], lock["verdict"], lock["padding"]) == ("lock_word", "true-sharing", [])
    assert {(line["symbol"], line["verdict"]) for line in others} == {("[heap]", "false-sharing")}
    hitms = [line["local_hitm"] + line["remote_hitm"] for line in result["lines"]]
    assert hitms == sorted(hitms, reverse=True)
    assert sum(hitms) == result["local_hitm"] + result["remote_hitm"]
    assert c2c(recorded, "-d", "rmt")["lines"][0]["symbol"] == "lock_word"


def test_without_hitms_ibs_is_judged_by_timing(box):
    if not GENERATOR.exists():
        pytest.skip("synthetic-accesses was not built beside locus")
    box.run(GENERATOR, "perf.data", SAMPLES, "ibs")
    result = c2c(box)
    assert (result["source"], result["evidence"], result["local_hitm"]) == ("hardware", "timing", 0)
    verdicts = {line["symbol"]: line["verdict"] for line in result["lines"]}
    assert verdicts == {"counters": "false-sharing", "lock_word": "true-sharing",
                        "[heap]": "false-sharing"}
    assert "IBS reported no HITM" in box.locus("c2c", "report").stdout


def test_rows_are_coalesced(recorded):
    line = c2c(recorded, "--coalesce", "dso", "--double-cl")["lines"][0]
    assert len(line["code"]) == len(line["fields"]) and "tid" not in line["code"][0]
    assert "not 'x'" in recorded.locus("c2c", "report", "-c", "tid,x", status=2).stderr


@pytest.mark.parametrize("command", ["c2c", "mem"])
def test_output_is_the_same_for_any_number_of_workers(recorded, command):
    one, many = (recorded.locus(command, "report", "--stdio", "--threads", count).stdout
                 for count in (1, 4))
    assert one == many


def test_c2c_totals_are_perfs(recorded):
    need("perf")
    ours, perfs = (dict(re.findall(r"^  (\S.*?) +: +(\d+)$", text.stdout, re.MULTILINE)) for text in
                   (recorded.run(tool, "c2c", "report", "--stats") for tool in (LOCUS, "perf")))
    # perf counts a load from a remote cache as one from remote DRAM too.
    ours["Load Remote DRAM"] = str(sum(
        int(ours[f"Load Remote {source}"]) for source in ("DRAM", "HIT", "HITM")))
    common = ours.keys() & perfs.keys()
    assert len(common) > 25
    assert {label: ours[label] for label in common} == {label: perfs[label] for label in common}


@pytest.mark.parametrize("keys", ["snoop,tlb,locked", "local_weight", "local_ins_lat", "mem"])
def test_mem_totals_are_perfs(recorded, keys):
    need("perf")

    def rows(tool):
        text = recorded.run(tool, "mem", "report", "--stdio", "-s", keys).stdout
        width = 2 if keys == "mem" else None  # the wording of levels changed in perf 6.4
        return (re.findall(r"Total weight : (\d+)", text),
                sorted(line.split()[:width] for line in text.splitlines() if line[:1] == " "))

    assert rows(LOCUS) == rows("perf")


@pytest.mark.parametrize("command", [
    "mem report", "report --mem-mode", "mem report --tid 4001,4002", "mem report --cpu 3",
    "mem report --time 0%-50% --symbols vec_grow,writer_add", "mem report --percent-limit 0.03",
    "mem report --percent-limit 90", "mem report --tid 7", "mem report --stdio-color always"])
def test_the_short_way_to_the_default_report_gives_the_same_rows(recorded, command):
    keys = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat"
    short, long = (recorded.locus(*command.split(), "--stdio", *options).stdout.splitlines()
                   for options in ([], ["--sort", keys]))
    assert sorted(short) == sorted(long)
    assert [line[:10] for line in short] == [line[:10] for line in long]


def test_mem_report_shows_latency_by_level(recorded):
    text = recorded.locus("mem", "report", "--stdio", "-s", "symbol_daddr").stdout
    mean, longest = re.search(r"([\d.]+) +(\d+) +LOAD +L2 hit", text).groups()
    assert 44 < float(mean) < 46 and longest == "54"
    assert "lock_word" in text and "inferred" not in text


def test_each_access_can_be_dumped(recorded):
    lines = recorded.locus("mem", "report", "-D", "-x", ",").stdout.splitlines()
    assert len(lines) == SAMPLES + 1
    assert re.fullmatch(r"4000,400\d,0x\w+,0x\w+,\d+,0x\w+,.*synthetic-accesses:.*", lines[1])
