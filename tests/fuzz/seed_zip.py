#!/usr/bin/python3
import zipfile

with zipfile.ZipFile("libraries", "w") as archive:
    archive.comment = b"a comment"
    archive.writestr("text", "packed " * 9, zipfile.ZIP_DEFLATED)
    archive.writestr("lib/a.so", b"\x7fELF" + bytes(90))
