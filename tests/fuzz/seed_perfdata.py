#!/usr/bin/python3
"""One small recording in each stored form, and the copies that locus writes of some."""
import importlib
import os
import pathlib
import subprocess
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
perfdata = importlib.import_module("perfdata")

for name, contents in perfdata.forms().items():
    pathlib.Path(name).write_bytes(contents)
builder = perfdata.Builder()
section = builder.pack("II8s", 1, 8, b"text") * 3
pathlib.Path("all-features").write_bytes(
    builder.file(builder.records(), more_features={i: section for i in [*range(8, 32), 129, 236]}))
# Sections that are sound, so that mutations reach every list of feature_shape.c.
one, text = builder.pack("I", 1), builder.pack("I8s", 8, b"0")
shaped = {13: (one + text) * 2 + bytes(8), 14: one + bytes(20) + text, 16: one * 2 + text,
          20: one * 6 + text * 3, 26: one * 2 + text, 28: one + text * 2, 30: one + text * 2,
          31: one * 2 + text * 3}
pathlib.Path("shaped-features").write_bytes(builder.file(builder.records(), more_features=shaped))
subprocess.run([os.environ["LOCUS"], "report", "--header-only", "--strict", "-i",
                "shaped-features"], check=True, stdout=subprocess.DEVNULL)
for name in "little-file", "little-compressed":
    subprocess.run([os.environ["LOCUS"], "repair", "-q", name], check=True)
# User code only: reading the kernel's symbols would take most of each run.
for output in "-o recorded", "-o - > recorded-pipe":
    subprocess.run(f'"$LOCUS" record -q -g -e cpu-clock:u {output} true', shell=True, check=False)
# A recorder that is killed leaves a journal.
subprocess.run([os.environ["LOCUS"], "record", "-q", "-e", "faults:u", "-c", "20", "-o", "killed",
                "sh", "-c", "sleep 1; kill -9 $PPID"], check=False)
