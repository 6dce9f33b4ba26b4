""".NET with no setting for profilers. tools/install-conda-packages installs it."""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import tempfile

import pytest

from conftest import LOCUS, PROGRAMS, need, need_perf_events, need_root
from live_runtimes import (CONDA, CONTAINER, child_of, folded_stacks, kill_once_it_shows,
                           record_while_it_works, running, share, unread_runtimes, wait_until)

ROOTS = [*sorted(CONDA.glob("dotnet-*/lib/dotnet")),
         *(pathlib.Path(path).resolve().parent for path in [shutil.which("dotnet")] if path)]
SETTINGS = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
LIBRARIES = ["Private.CoreLib", "Runtime", "Console", "Diagnostics.Process",
             "ComponentModel.Primitives"]


@pytest.fixture(scope="module")
def assembly(module_box):
    """The compiler is run directly, which needs no project and fetches nothing."""
    compilers = [(root, path) for root in ROOTS
                 for path in root.glob("sdk/*/Roslyn/bincore/csc.dll")]
    if not compilers:
        pytest.skip("there is no .NET SDK; tools/install-conda-packages installs one")
    root, compiler = compilers[0]
    framework = min(root.glob("shared/Microsoft.NETCore.App/*"))
    module_box.run(root / "dotnet", "exec", compiler, "-nologo", "-optimize", "-out:Pairs.dll",
                   *(f"-r:{framework}/System.{name}.dll" for name in LIBRARIES),
                   PROGRAMS / "Pairs.cs", env={**module_box.env, **SETTINGS})
    (module_box.path / "Pairs.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "rollForward": "LatestMajor",
        "framework": {"name": "Microsoft.NETCore.App", "version": framework.name}}}))
    return module_box.path / "Pairs.dll"


@pytest.fixture(params=ROOTS or [None], ids=lambda root: root and root.parts[-3:][0])
def pairs(request, assembly, box):
    """The command, less its CPU seconds. A socket needs a short path."""
    need_perf_events()
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        box.env.update(SETTINGS, TMPDIR=directory)
        yield [request.param / "dotnet", "exec", assembly]


def remove_maps(pid):
    for name in f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump":
        pathlib.Path("/tmp", name).unlink(missing_ok=True)


@contextlib.contextmanager
def running_dotnet(box, pairs, **settings):
    with running(box, *pairs, 100, env={**box.env, **settings}) as process:
        try:
            yield process
        finally:
            remove_maps(process.pid)


def writes_map(pid):
    return any(os.path.realpath(link).endswith(f"perf-{pid}.map")
               for link in pathlib.Path(f"/proc/{pid}/fd").iterdir())


def assert_pairs(box):
    stacks = folded_stacks(box)
    inner = share(stacks, "Inner_")
    assert inner > 0.6
    whole = r"^(?!.*\[cut).*coreclr_execute.*::Main[^;]*;[^;]*Outer_(\d)[^;]*;[^;]*Inner_\1"
    assert share(stacks, whole) >= 0.97 * inner
    assert share(stacks, r"Outer_(\d).*Inner_(?!\1)") <= 0.002


def test_launched(box, pairs):
    box.locus("record", "-g", "-F", "1000", "-o", "perf.data", "--", *pairs, 1)
    pid = box.locus("script", "-i", "perf.data", "-F", "pid", "-G").stdout.split()[0]
    assert not pathlib.Path(f"/tmp/jit-{pid}.dump").exists()
    remove_maps(pid)
    assert_pairs(box)


def test_attached_twice_with_the_map_off_afterwards(box, pairs):
    def stop_once_the_map_is_on(recorder):
        try:
            wait_until(lambda: writes_map(process.pid))
        finally:
            recorder.terminate()

    with running_dotnet(box, pairs) as process:
        assert "has a runtime that can be read" in box.locus("doctor", "-p", process.pid).stdout
        assert not writes_map(process.pid)
        record_while_it_works(box, process.pid)
        assert share(folded_stacks(box), "Inner_") > 0.6
        wait_until(lambda: not writes_map(process.pid))
        record_while_it_works(box, process.pid, "-g", stop=stop_once_the_map_is_on)
        assert_pairs(box)
        wait_until(lambda: not writes_map(process.pid))
        assert process.poll() is None
        need("perf")
        assert "coreclr_execute_assembly" in box.run("perf", "script", "-i", "perf.data").stdout


def test_many_recordings_leak_few_descriptors(box, pairs):
    with running_dotnet(box, pairs) as process:
        for _ in range(10):
            with box.start(LOCUS, "record", "-q", "-o", "perf.data", "-p", process.pid) as recorder:
                try:
                    wait_until(lambda: writes_map(process.pid))
                finally:
                    recorder.terminate()
            wait_until(lambda: not writes_map(process.pid))
        assert pathlib.Path(f"/proc/{process.pid}/maps").read_text().count(".dump") <= 8


def test_the_users_own_map_stays_on(box, pairs):
    with running_dotnet(box, pairs, DOTNET_PerfMapEnabled="3") as process:
        record_while_it_works(box, process.pid, "-g")
        assert_pairs(box)
        assert writes_map(process.pid)


def test_in_a_container_with_its_own_tmp(box, pairs):
    need_root("namespaces")
    root = pairs[0].parent
    # Descriptors keep the runtime and the program in reach, wherever they lie.
    script = f"""exec 3<{root} 4<{pairs[2].parent}; mount -t tmpfs none /tmp; cd /tmp
        mkdir runtime; mount -c --bind /proc/self/fd/3 runtime; cp /proc/self/fd/4/Pairs.* .
        TMPDIR= exec runtime/dotnet exec Pairs.dll 100"""
    with running(box, *CONTAINER, "sh", "-ec", script) as process:
        record_while_it_works(box, child_of(process.pid), "-g")
    assert_pairs(box)


def test_names_survive_a_killed_recorder(box, pairs):
    with running_dotnet(box, pairs) as process:
        record_while_it_works(box, process.pid, "-g", stop=kill_once_it_shows(box, "Inner_1"))
    assert_pairs(box)


def test_a_stopped_process_does_not_hold_the_recorder(box, pairs):
    def stop(recorder):
        process.send_signal(signal.SIGSTOP)
        recorder.terminate()
        recorder.wait(60)

    with running_dotnet(box, pairs) as process:
        record_while_it_works(box, process.pid, stop=stop)
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: not writes_map(process.pid))
        assert process.poll() is None


def test_without_its_socket(box, pairs):
    with running_dotnet(box, pairs, DOTNET_EnableDiagnostics="0") as process:
        record_while_it_works(box, process.pid)
        assert "DOTNET_EnableDiagnostics=0" in box.locus("doctor", "-p", process.pid).stdout
    [notice] = unread_runtimes(box)
    assert (notice["runtime"], notice["reason"]) == (".NET", "runtime-refused")
