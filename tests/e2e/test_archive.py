"""Taking binaries along with `archive`, and their build ids with `inject -b`."""
import shutil

import pytest

import chosen_addresses as chosen
from conftest import need

LINES = ["script", "-i", "perf.data", "-F", "ip,sym,srcline"]


def record_app(box, app):
    address = chosen.functions_of(box, f"{app}.debug")["hidden_work"]
    digits = box.run("readelf", "-n", app).stdout.partition("Build ID: ")[2].split()[:1]
    chosen.record_file(box, app, [address], *(chosen.build_id(box.path / app, it) for it in digits))


def build_split(box, folder, *flags, before_split="true"):
    (box.path / folder).mkdir(parents=True)
    box.cc("linked.c", f"{folder}/app", *flags)
    box.sh(f"cd {folder}; {before_split}; objcopy --only-keep-debug app app.debug; strip app;"
           "objcopy --add-gnu-debuglink=app.debug app")
    record_app(box, f"{folder}/app")
    lines = box.locus(*LINES).stdout
    assert "hidden_work" in lines and "linked.c:" in lines
    return lines


def test_an_archive_stands_in_for_the_binary_and_its_debug_files(box):
    need("dwz")
    folder = "build/" + "long" * 30
    lines = build_split(box, folder, before_split="cp app twin; dwz -m common.debug app twin")
    box.locus("archive")
    shutil.rmtree(box.path / "build")
    assert "hidden_work" not in box.locus(*LINES).stdout

    assert "/common.debug/" in box.sh("mkdir bundle; tar xvf perf.data.tar.gz -C bundle").stdout
    assert box.locus(*LINES, "--buildid-dir", "bundle").stdout == lines
    (box.path / "bundle").rename(box.path / ".debug")
    assert box.locus(*LINES).stdout == lines


@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_sections_give_the_same_lines(box, compression):
    lines = build_split(box, "build")
    if box.run("objcopy", f"--compress-debug-sections={compression}", "build/app.debug",
               status=None).returncode:
        pytest.skip(f"objcopy lacks {compression}")
    assert box.locus(*LINES).stdout == lines


def test_files_without_a_build_id_go_into_a_symfs(box):
    lines = build_split(box, "build", "-Wl,--build-id=none")
    assert "--symfs" in box.locus("archive", "perf.data", "-o", "out.tgz").stderr
    box.sh("rm -r build; tar xf out.tgz")
    assert box.locus(*LINES, "--symfs", "symfs").stdout == lines


def test_nothing_to_archive_is_an_error(box):
    chosen.write_recording(box, [chosen.mapping("/no/such/file")], [chosen.BASE])
    assert "/no/such/file" in box.locus("archive", status=1).stderr
    assert not (box.path / "perf.data.tar.gz").exists()


def test_inject_adds_build_ids_and_keeps_its_input(box):
    box.cc("linked.c", "app")
    chosen.record_file(box, "app", [chosen.functions_of(box, "app")["main"]])
    box.locus("inject", "-b", "-i", "perf.data", "-o", "out.data")
    assert bytes.fromhex(chosen.build_id_of(box, "app")) in (box.path / "out.data").read_bytes()
    box.cc("linked.c", "app", "-DHIDDEN=rebuilt")
    assert "file-changed" in box.locus("explain", "-i", "out.data").stdout
    refusal = box.locus("inject", "-i", "out.data", "-o", "out.data", status=2).stderr
    assert "also an input" in refusal
