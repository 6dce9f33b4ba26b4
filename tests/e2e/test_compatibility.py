"""A recording by any release opens whole, with nothing else of its machine at hand."""
import pytest
from conftest import ROOT

RECORDINGS = sorted((ROOT / "tests" / "recordings").glob("*.data"))


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_a_recording_of_each_format_version(box, recording):
    done = box.locus("script", "-f", "--strict", "--no-inline", "-i", recording)
    expected = recording.with_suffix(".script").read_text().splitlines()
    for line, wanted in zip(done.stdout.splitlines(), expected, strict=True):
        # This machine may have debug files for what had no name in the guest.
        assert line == wanted or ("[un" in wanted and line.split()[0] == wanted.split()[0])
    assert all(name in done.stdout for name in ("compiled", "first", "third", "kernel.kallsyms"))
    was_killed = recording.stem.endswith("-killed")
    assert ["not finished" in line for line in done.stderr.splitlines()] == [True] * was_killed
