"""Names that are hard to come by or easy to get wrong: mangled, folded, unsized or embedded."""
import ctypes.util
import glob
import http.server
import json
import platform
import struct
import threading
import time

import pytest

import chosen_addresses as chosen
from chosen_addresses import functions_of, names_in, script_names
from conftest import need, need_perf_events


def shown_as(box, symbols, *flags):
    """What a report calls functions that have these symbols."""
    need("gcc", "readelf")
    (box.path / "a.s").write_text("".join(
        f'.type "{name}", %function\n"{name}": nop\n.size "{name}", . - "{name}"\n'
        for name in symbols))
    box.run("gcc", "-shared", "-nostdlib", "a.s", "-o", "a.so")
    functions = functions_of(box, "a.so")
    return names_in(box, "a.so", [functions[name] for name in symbols], *flags)


def test_names_from_recent_clang(box):
    if not any(int(path.split(".")[-2]) >= 18 for path in glob.glob("/usr/lib*/**/libLLVM.so.??.1")
               + glob.glob("/usr/lib*/libLLVM.so.??.1")):
        pytest.skip("LLVM 18 or later is not installed")
    symbols = ["_Z10by_conceptITkSt8integraliEvT_", "_Z7by_autoITnDaLi3EEvv"]
    assert shown_as(box, symbols) == ["by_concept<int>", "by_auto<3>"]


def test_long_names_and_other_languages(box):
    parts = [f"part{number:05}" for number in range(900)]
    wide = "_Z4wideI" + "".join(f"9{part}" for part in parts) + "Evv"
    deep = "_Z4deepI" + "1aI" * 400 + "i" + "E" * 400 + "Evv"
    shown = shown_as(box, [wide, deep, "_D3app4workFiZv"])
    assert shown[0] == f"wide<{', '.join(parts)}>"
    assert shown[1].replace(" ", "") == "deep<" + "a<" * 400 + "int" + ">" * 401
    assert shown[2] == "app.work(int)"


def test_a_name_that_expands_for_ever_stays_mangled(box):
    digits = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_Z1fI1aIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits) + "Evv"
    # Only LLVM reads a constraint.
    constrained = bomb.replace("Evv", "TkSt8integraliEvv")
    assert shown_as(box, [bomb, constrained]) == [bomb, constrained]


def test_a_label_ends_where_its_code_does(box):
    need("gcc", "readelf")
    branch = {"x86_64": "jz", "aarch64": "b.eq"}[platform.machine()]
    (box.path / "a.s").write_text(f".globl label, next\nlabel: {branch} tail\nret\n"
                                  "tail: nop\nret\nhidden: nop\nret\nnext: ret\n")
    box.run("gcc", "-shared", "-nostdlib", "a.s", "-o", "a.so")
    functions = functions_of(box, "a.so")
    box.run("strip", "a.so")
    assert names_in(box, "a.so", [functions[name] for name in ("tail", "hidden", "next")]) == [
        "label", "[unknown]", "next"]


FOLDED = """
#include <time.h>
volatile long sink;
__attribute__((noinline)) void never_called(long n) { for (long i = 0; i < n; i++) sink += i; }
__attribute__((noinline)) void really_hot(long n) { for (long i = 0; i < n; i++) sink += i; }
int main(int argc, char **argv)
{
    if (argc > 5)
        never_called(argc);
    while (clock() < CLOCKS_PER_SEC / 10)
        really_hot(1000000L * argc);
}
"""


def test_folded_functions_are_told_of_and_found_by_any_name(box):
    need("gcc", "ld.lld")
    need_perf_events()
    (box.path / "a.c").write_text(FOLDED)
    box.sh("gcc -g -O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all a.c -o a;"
           "$LOCUS record -e cpu-clock:u -o perf.data ./a")
    names = {"never_called", "really_hot"}
    for name in names:
        assert "sink += i" in box.locus("annotate", "--stdio", name).stdout
    (box.path / "a").unlink()
    summary = json.loads(box.locus("explain", "--json").stdout)
    assert summary["unnamed"][0]["reason"] == "folded"
    assert [{row["symbol"], *row["other_names"]} for row in summary["folded"]] == [names]
    for name in names:
        assert name in box.locus("explain").stdout
        found = box.locus("script", "-F", "ip", "-S", name).stdout.splitlines()
        assert len(found) == summary["folded"][0]["samples"]


def test_the_aliases_of_a_library_are_not_called_folded(box):
    need("gcc", "readelf")
    (box.path / "a.c").write_text("int work(int n) { return n + 1; }\n" + "".join(
        f'int {name}(int) __attribute__(({weak}alias("work")));\n'
        for name, weak in [("__lib_work", ""), ("work64", "weak, ")]))
    box.run("gcc", "-O2", "-shared", "-fPIC", "a.c", "-o", "a.so")
    assert names_in(box, "a.so", [functions_of(box, "a.so")["work"]], "-S", "work64") == ["work"]
    assert json.loads(box.locus("explain", "--json").stdout)["unnamed"] == []


def test_the_local_aliases_of_the_loader_are_not_called_folded(box):
    need("gcc", "readelf")
    (box.path / "a.c").write_text(
        "__attribute__((used)) static void memmove(void) {}\n"
        'static void memcpy(void) __attribute__((used, alias("memmove")));\n')
    box.run("gcc", "-fno-builtin", "-shared", "-fPIC", "a.c", "-o", "a.so")
    assert names_in(box, "a.so", [functions_of(box, "a.so")["memcpy"]])[0] in {"memcpy", "memmove"}
    assert json.loads(box.locus("explain", "--json").stdout)["unnamed"] == []


def write_with_features(box, records, addresses, features, mode=chosen.USER):
    data = b"".join(records) + b"".join(
        chosen.record(chosen.SAMPLE, mode, struct.pack("<QII", ip, chosen.PID, chosen.PID))
        for ip in addresses)
    attr = struct.pack("<IIQQQ", 1, 128, 0, 1, 3).ljust(144, b"\0")
    head = struct.pack("<8s8Q", b"PERFILE2", 104, 144, 104, 144, 248, len(data), 0, 0)
    table, at = b"", 248 + len(data) + 16 * len(features)
    for contents in features.values():
        table += struct.pack("<QQ", at, len(contents))
        at += len(contents)
    bits = sum(1 << number for number in features).to_bytes(32, "little")
    (box.path / "perf.data").write_bytes(
        b"".join([head, bits, attr, data, table, *features.values()]))


PLAIN = (b"/data/app\0" + struct.pack("<IQIQI", 2, 0x2400, 1, 0x2500, 0x40) + b"hot\0"
         + struct.pack("<Q", 0x1400))
MESSAGE = (b"\x0a\x09/data/app\x10\x02\x18\x80\x48" b"\x22\x0a\x08\x80\x4a\x10\x40\x1a\x03hot"
           b"\x32\x03\x08\x80\x28")


@pytest.mark.parametrize("feature, entry", [(128, PLAIN), (132, MESSAGE)], ids=["old", "new"])
def test_symbols_that_simpleperf_embeds(box, feature, entry):
    write_with_features(box, [chosen.mapping("/data/app", offset=0x1000)],
                        [chosen.BASE + 0x510, chosen.BASE + 0x540],
                        {feature: struct.pack("<I", len(entry)) + entry})
    assert script_names(box) == ["hot", "[unknown]"]


def test_the_kallsyms_of_another_kernel(box):
    text = 0xffffffff9a000000
    kernel = chosen.mapping("[kernel.kallsyms]_text", text, 1 << 24, text, chosen.KERNEL)
    release = struct.pack("<I64s", 64, b"4.14.0-elsewhere")
    write_with_features(box, [kernel], [text + 0x234567], {4: release}, chosen.KERNEL)
    done = box.locus("script", "-F", "ip,sym", "--kallsyms", "/proc/kallsyms")
    assert "[unknown]" in done.stdout and "/proc/kallsyms is not used" in done.stderr
    (box.path / "list").write_text("ffffffff81000000 T _text\nffffffff81234500 T guess\n"
                                   "ffffffff81e01234 T _etext\n")
    done = box.locus("script", "-F", "ip,sym", "--kallsyms", "list")
    assert "guess" in done.stdout and "4.14.0-elsewhere" in done.stderr


def lines_after_bolt(box, source, version):
    bolt = sorted(glob.glob("/usr/lib/llvm-*/bin/llvm-bolt"))
    if not bolt:
        pytest.skip("BOLT is not installed")
    (box.path / "a.c").write_text(source + "\nint main(void) { leaf(); }\n")
    box.run("gcc", "-O2", f"-gdwarf-{version}", "-Wl,-q", "a.c", "-o", "a")
    box.run(bolt[0], "a", "-o", "b", "--lite=0", "--update-debug-sections", "--use-gnu-stack")
    chosen.record_file(box, "b", [functions_of(box, "b")["leaf"]])
    return box.locus("report", "--stdio", "-q", "--sort", "srcline")


def test_line_tables_that_bolt_rewrote(box):
    leaf = "__attribute__((noipa)) void leaf(void) { sink = 1; %s }"
    assert "a.c:2" in lines_after_bolt(box, "volatile int sink;\n" + leaf % "", 5).stdout
    (box.path / "a.h").write_text("volatile int sink;\nstatic inline void more(void) { sink++; }")
    source = '#include "a.h"\n' + leaf % "more();"
    assert "a.c:2" in lines_after_bolt(box, source, 4).stdout
    done = lines_after_bolt(box, source, 5)
    assert "a.h" not in done.stdout and ("a.c:2" in done.stdout or "BOLT" in done.stderr)


def test_a_slow_download_of_unknown_length_is_waited_for(box):
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("libdebuginfod is not installed")
    address = functions_of(box, box.cc("linked.c", "app"))["hidden_work"]
    contents = (box.path / "app").read_bytes().ljust(4 << 20, b"\0")
    box.run("strip", "app")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            for at in range(0, len(contents), len(contents) // 32):
                self.wfile.write(contents[at:at + len(contents) // 32])
                time.sleep(0.1)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        box.env.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
                       DEBUGINFOD_TIMEOUT="2", no_proxy="127.0.0.1")
        assert names_in(box, "app", [address]) == ["hidden_work"]


def test_own_lines_pass_over_inlined_library_code(box):
    need("g++", "readelf")
    (box.path / "a.cc").write_text("#include <algorithm>\nextern \"C\" int own(int *a, int n)\n"
                                   "{ return std::count(a, a + n, 7); }\n")
    box.run("g++", "-O2", "-g", "-shared", "-fPIC", "a.cc", "-o", "a.so")
    start = functions_of(box, "a.so")["own"]
    chosen.record_file(box, "a.so", range(start, start + 28))
    report = "report", "--stdio", "-q", "--sort", "srcfile"
    assert ".h" in box.locus(*report).stdout
    assert box.locus(*report, "--own-lines").stdout.split() == ["100.00%", "a.cc"]
