"""`locus flame`: its static picture, its title, and recording in the same step."""
import os
import re
import time
import xml.etree.ElementTree as xml

import pytest

from conftest import need_perf_events
from flame_page import MARKUP, known_program
from made_up import Sample

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def program(module_box):
    return known_program(module_box)


def boxes_of(path):
    return [(group.find(f"{SVG}title").text, group.find(f"{SVG}rect").attrib)
            for group in xml.parse(path).iter(f"{SVG}g")]


def test_the_static_picture(program):
    program.box.locus("flame", "-i", "known.data", "-o", "x.svg")
    boxes = dict(boxes_of(program.box.path / "x.svg"))
    whole, part = boxes["all (100 samples, 100.00%)"], boxes[f"{MARKUP} (15 samples, 15.00%)"]
    assert float(part["width"]) / float(whole["width"]) == pytest.approx(0.15, abs=0.002)
    assert any("no-mapping" in title for title in boxes)
    program.box.locus("flame", "-i", "known.data", "-o", "x.svg", "-e", "page-faults")
    assert "delta (3 samples, 100.00%)" in dict(boxes_of(program.box.path / "x.svg"))


def test_a_command_is_recorded_and_drawn(box):
    need_perf_events()
    box.cc("inlined.c", "inlined")
    (box.path / "tmp").mkdir()
    box.locus("flame", "-o", "x.svg", "--", "sh", "-c", "./inlined; exit 3", status=3,
              env=dict(box.env, TMPDIR=str(box.path / "tmp")))
    names = {re.sub(r" \(\d+ samples.*", "", title) for title, _ in boxes_of(box.path / "x.svg")}
    assert {"main", "driver", "worker", "middle", "innermost"} <= names
    assert os.listdir(box.path / "tmp") == [] and not (box.path / "perf.data").exists()


def test_a_command_is_not_run_if_its_picture_cannot_be_written(box):
    assert "cannot create" in box.locus("flame", "-o", "no/x.html", "touch", "ran", status=1).stderr
    assert os.listdir(box.path) == []


def test_the_static_picture_keeps_the_end_of_a_long_name(program):
    program.box.locus("flame", "-o", "long.svg", "-i", program.write(
        "long.data", [Sample(("main", "alpha"), period=88), Sample(("main", "reduce"), period=12)]))
    labels = [text.text for text in xml.parse(program.box.path / "long.svg").iter(f"{SVG}text")]
    assert "..ReduceTop" in labels


def test_a_recording_of_a_running_process_is_titled_by_it(box):
    need_perf_events()
    with box.start("sh", "-c", "while :; do :; done") as busy:
        try:
            box.locus("record", "-o", "perf.data", "-gp", busy.pid, "--", "sleep", "0.5")
        finally:
            busy.kill()
    assert f"<title>process {busy.pid}</title>" in box.locus("flame", "-o", "-").stdout


def test_open_hands_the_page_to_the_users_browser(program):
    box = program.box
    (box.path / "viewer").write_text('#!/bin/sh\necho "$@" > part && mv part opened\n')
    (box.path / "viewer").chmod(0o755)
    command = ["flame", "-i", "known.data", "--open", "-o", "a $page.html"]
    box.locus(*command, env=dict(box.env, BROWSER="./viewer --new-tab"))
    deadline = time.monotonic() + 60
    while not (box.path / "opened").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (box.path / "opened").read_text() == f"--new-tab {box.path.resolve()}/a $page.html\n"
    assert "no browser" in box.locus(*command, env=dict(box.env, BROWSER="./none"), status=1).stderr
