"""Names from ELF files as each linker lays them out, and from debug files wherever they lie."""
import platform
import re
import shutil
import socket
import time
import urllib.request

import pytest

import chosen_addresses as chosen
from chosen_addresses import functions_of, names_in, script_names
from conftest import need

WORK = ["hidden_work", "exported_work", "main"]


def build(box, flags="", output="app", compiler="gcc"):
    need(compiler, "readelf")
    if box.run(compiler, "-xc", "-", "-o", output, *flags.split(), input="int main(){}",
               status=None).returncode:
        pytest.skip(f"{compiler} cannot link with {flags}")
    box.cc("linked.c", output, *flags.split(), compiler=compiler)
    functions = functions_of(box, output)
    return [functions[name] + 1 for name in WORK if name in functions]


def is_unnamed(name):
    return name.startswith(("[unnamed@", "[unknown]"))


@pytest.mark.parametrize("flags", [
    "", "-no-pie", "-static-pie", "-fuse-ld=gold", "-fuse-ld=lld", "-Wl,-z,now",
    "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
    "-m32", "-m32 -no-pie -fno-pie", "-m32 -fcf-protection -Wl,-z,ibtplt", "-m32 -Wl,-z,now",
    "aarch64", "aarch64 -mbranch-protection=standard -no-pie -Wl,-z,force-bti"])
def test_functions_and_stubs_of_each_layout(box, flags):
    tools = "aarch64-linux-gnu-" if flags.startswith("aarch64") else ""
    addresses = build(box, flags.removeprefix("aarch64"), compiler=tools + "gcc")
    assert names_in(box, "app", addresses) == WORK

    # What the source calls, in order, says which stub is which.
    code = box.run(tools + "objdump", "-d", "app").stdout
    calls = {"hidden_work": ["getenv", "puts"], "main": ["chosen_work"]}
    for caller, callees in calls.items():
        if "static" in flags and caller != "main":
            continue
        body = code.split(f"<{caller}>:\n")[1].split("\n\n")[0]
        targets = [int(target, 16) for target, name in
                   re.findall(r"\t(?:call|bl)\s+([0-9a-f]+) <(.*)>", body) if "thunk" not in name]
        ends = [target + inside for target in targets[:len(callees)] for inside in (0, 5)]
        assert names_in(box, "app", ends) == [f"{name}@plt" for name in callees for _ in (0, 5)]


def test_stripped_code_has_a_row_for_each_function(box):
    addresses = build(box, "-rdynamic")
    box.run("strip", "app")
    wanted = [f"[unnamed@{addresses[0] - 1:#x}]", "exported_work", "main"]
    assert names_in(box, "app", addresses) == wanted

    image = bytearray((box.path / "app").read_bytes())
    image[0x28:0x30] = bytes(8)  # no section headers, as after sstrip
    (box.path / "app").write_bytes(image)
    (box.path / "perf.data").touch()  # a file newer than the recording counts as changed
    assert script_names(box) == wanted


def split(box, flags=""):
    """Leaves a stripped app, its app.debug, and a recording."""
    addresses = build(box, flags)
    box.sh("objcopy --only-keep-debug --compress-debug-sections app app.debug; strip app")
    identity = [] if "none" in flags else [
        chosen.build_id(box.path / "app", chosen.build_id_of(box, "app"))]
    chosen.record_file(box, "app", addresses, *identity)
    assert all(map(is_unnamed, script_names(box)))


def move(box, name, target):
    (box.path / target).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(box.path / name, box.path / target)


def cache_folder(box, file="app"):
    digits = chosen.build_id_of(box, file)
    return f".build-id/{digits[:2]}/{digits[2:]}"


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_a_debuglink_is_checked(box, flags):
    split(box, flags)
    box.run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    (box.path / "perf.data").touch()  # a file newer than the recording counts as changed
    move(box, "app.debug", ".debug/app.debug")
    assert script_names(box) == WORK

    build(box, flags + " -DHIDDEN=impostor", output=".debug/app.debug")
    assert all(map(is_unnamed, script_names(box)))


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=md5"])
def test_a_debug_file_is_found_by_build_id_in_a_symfs(box, flags):
    split(box, flags)
    move(box, "app.debug", f"root/usr/lib/debug/{cache_folder(box)}.debug")
    move(box, "app", f"root{box.path}/app")
    assert script_names(box, "--symfs", "root") == WORK


@pytest.mark.parametrize("flags", ["", "-no-pie", "-fuse-ld=lld"])
def test_a_debug_file_in_perfs_cache_serves_alone(box, flags):
    split(box, flags)
    move(box, "app.debug", f".debug/{cache_folder(box)}/debug")
    (box.path / "app").unlink()
    assert script_names(box) == WORK


def test_mini_debuginfo(box):
    need("xz")
    split(box)
    box.sh("strip -g app.debug; xz -0 app.debug;"
           "objcopy --add-section .gnu_debugdata=app.debug.xz app")
    assert script_names(box) == WORK


def wait_for_url(url, server):
    while server.poll() is None:
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
        except OSError:
            time.sleep(0.05)
    pytest.skip("debuginfod does not start here")


def with_debuginfod(box, port, **more):
    return dict(box.env, DEBUGINFOD_URLS=f"http://127.0.0.1:{port}", no_proxy="127.0.0.1", **more)


def test_debuginfod(box):
    need("debuginfod")
    split(box)
    digits = chosen.build_id_of(box, "app")
    move(box, "app.debug", "served/app.debug")
    move(box, "app", "served/app")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = box.start("debuginfod", "-p", port, "-d", ":memory:", "-F", "served")
    try:
        for kind in "executable", "debuginfo":
            wait_for_url(f"http://127.0.0.1:{port}/buildid/{digits}/{kind}", server)
        assert script_names(box, env=with_debuginfod(box, port)) == WORK
    finally:
        server.kill()
        server.wait()


def test_a_silent_debuginfod_is_given_up(box):
    need("debuginfod")
    split(box)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = with_debuginfod(box, silent.getsockname()[1], DEBUGINFOD_TIMEOUT="1")
        done = box.locus("script", "-i", "perf.data", "-F", "ip,sym", env=env)
    assert done.stderr.count("sent nothing for 1 s") == 1
    assert len(done.stdout.splitlines()) == len(WORK)


GO = "package main\n//go:noinline\nfunc work() { println() }\nfunc main() { work() }\n"


@pytest.mark.parametrize("flags", [[], ["-ldflags=-linkmode=external"],
                                   ["-ldflags=-linkmode=external", "-buildmode=pie"]])
def test_stripped_go(box, flags):
    need("go", "gcc")
    (box.path / "main.go").write_text(GO)
    box.run("go", "build", *flags, "-o", "app", "main.go")
    functions = functions_of(box, "app")
    box.run("strip", "app")
    wanted = ["main.work", "main.main", "runtime.mallocgc"]
    assert names_in(box, "app", [functions[name] + 1 for name in wanted]) == wanted


def test_a_vdso_function_takes_the_name_of_its_only_stub(box):
    def function(name, code):
        return f"{name}: .cfi_startproc\n{code}\n.cfi_endproc\n.size {name}, . - {name}\n"

    need("gcc")
    (box.path / "vdso.s").write_text(
        ".globl clock_gettime, time, getcpu\n" + function("own", ".fill 200, 1, 0x90")
        + function("shared", ".fill 200, 1, 0x90") + function("clock_gettime", "jmp own")
        + function("time", "jmp shared") + function("getcpu", "jmp shared"))
    if box.run("gcc", "-shared", "-nostdlib", "-Wl,-soname,linux-vdso.so.1", "vdso.s", "-o", "app",
               status=None).returncode:
        pytest.skip("the stubs are x86 code")
    functions = functions_of(box, "app")
    box.run("strip", "app")
    own, shared = names_in(box, "app", [functions["own"] + 9, functions["shared"] + 9])
    assert own == "clock_gettime" and is_unnamed(shared)


def test_a_vmlinux_is_rebased_and_checked(box):
    text, moved = 0xffffffff81000000, 0x1a200000
    flags = ["-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel", f"-Wl,-Ttext={text:#x}",
             "-Wl,--defsym=_text=main,--unresolved-symbols=ignore-all,-e,main"]
    if platform.machine() != "x86_64":
        pytest.skip("the addresses are those of x86-64")
    box.cc("linked.c", "vmlinux", *flags)
    box.cc("linked.c", "other", "-DHIDDEN=impostor", *flags)
    functions = functions_of(box, "vmlinux")
    chosen.write_recording(box, [
        chosen.build_id("[kernel.kallsyms]", chosen.build_id_of(box, "vmlinux"), chosen.KERNEL),
        chosen.mapping("[kernel.kallsyms]_text", text + moved, 1 << 20, functions["_text"] + moved,
                       chosen.KERNEL)], [functions[name] + moved for name in WORK], chosen.KERNEL)
    assert script_names(box, "--vmlinux", "vmlinux") == WORK
    assert all(map(is_unnamed, script_names(box, "--vmlinux", "other")))
    (box.path / "junk").write_text("neither symbols nor ELF")
    for flag in "--vmlinux", "--kallsyms":
        for file in "junk", "absent":
            assert file in box.locus("script", "-i", "perf.data", flag, file, status=1).stderr


@pytest.mark.parametrize("compress", ["xz", "gzip", "zstd --rm"])
def test_a_compressed_module(box, compress):
    need(compress.split()[0])
    start = 0xffffffffc0100000
    (box.path / "m.s").write_text("".join(
        f'.section {section},"ax"\n.balign 64\n{name}: .fill 10\n.size {name}, 10\n'
        for section, name in [(".text", "hot"), (".init.text", "gone"), (".text.rare", "cold")]))
    box.sh("gcc -c m.s; ld -r --build-id m.o -o m.ko")
    path = box.path / "m.ko"
    chosen.write_recording(box, [
        chosen.build_id(path, chosen.build_id_of(box, path), chosen.KERNEL),
        chosen.mapping(path, start, 4096, 0, chosen.KERNEL)],
        [start + 9, start + 64], chosen.KERNEL)
    box.sh(f"{compress} m.ko")
    assert script_names(box) == ["hot", "cold"]
