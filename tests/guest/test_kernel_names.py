"""Names in a relocated kernel, a module and a BPF program, and reasons under kptr_restrict."""
import collections
import json
import re

import pytest

WORK = "dd if=/dev/zero of=/dev/ram0 bs=1M count=200 oflag=direct"
NAMES = "script -F ip,sym,dso -G -i"


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("bpf_loop.c", "bpf_loop", "-static")
    return guest.boot(
        record=f"""modprobe brd rd_size=262144
            cp /mnt/bpf_loop .
            locus record -a -F 500 -o all.data -- sh -c '{WORK}; ./bpf_loop'
            perf record -a -F 500 -N --no-bpf-event -o perf.data -- {WORK}
            cp all.data perf.data /proc/kallsyms /mnt/""",
        ours=f"locus {NAMES} all.data",
        perf_on_ours=f"perf {NAMES} all.data",
        ours_on_perf=f"locus {NAMES} perf.data",
        from_the_list=f"LOCUS_NO_FAST_PATHS=1 locus {NAMES} perf.data",
        reloaded=f"""rmmod brd; modprobe loop; modprobe nbd; modprobe brd
            locus {NAMES} perf.data""",
        unloaded=f"rmmod brd; locus {NAMES} perf.data",
        restrict="echo 2 >/proc/sys/kernel/kptr_restrict",
        zeroed="locus explain --json -i perf.data",
        kept=f"locus {NAMES} all.data",
        hidden="""locus record -a -F 500 -o hidden.data -- dd if=/dev/zero of=/dev/null count=50000
            locus explain --json -i hidden.data""")


def kernel_rows(script):
    """The address, symbol and object of each sample in the kernel."""
    return re.findall(r"^ *(ffff[0-9a-f]{12}) (\S+) \((.*)\)$", script, re.MULTILINE)


def symbols(script, pattern=""):
    return [(ip, name) for ip, name, dso in kernel_rows(script) if re.search(pattern, dso)]


def reasons(explanation):
    return {row["reason"] for row in json.loads(explanation)["unnamed"]}


def test_the_kernel_is_named_as_perf_names_it(guest, steps):
    steps["record"].ok()
    ours = symbols(steps["ours"].ok(), "kernel.kallsyms")
    perfs = dict(symbols(steps["perf_on_ours"].ok(), "kernel.kallsyms"))
    named = [(ip, name) for ip, name in ours if name != "[unknown]"]
    assert len(named) > 0.95 * len(ours)
    # Of two names for one address, perf shows the last.
    addresses = collections.defaultdict(set)
    for address, _, name, *_ in map(str.split, (guest.path / "kallsyms").read_text().splitlines()):
        addresses[name].add(address)
    assert all(addresses[name] & addresses[perfs.get(ip)] for ip, name in named)


def test_queries_give_the_names_of_the_list(steps):
    assert symbols(steps["from_the_list"].ok(), "brd")
    assert steps["ours_on_perf"].ok() == steps["from_the_list"].ok()


def test_a_module_and_an_unloaded_bpf_program(steps):
    names = {name for _, name in symbols(steps["ours"].ok())}
    assert any(name.startswith("brd_") for name in names)
    assert any(re.fullmatch("bpf_prog_[0-9a-f]+_filter_loop", name) for name in names)


@pytest.mark.parametrize("later", ["reloaded", "unloaded"])
def test_a_module_keeps_its_names_after_it_moves_or_goes(steps, later):
    wanted = symbols(steps["ours_on_perf"].ok(), "brd")
    assert wanted and "[unknown]" not in dict(wanted).values()
    assert symbols(steps[later].ok(), "brd") == wanted


def test_hidden_addresses_give_a_reason(steps):
    assert "kernel-hidden" in reasons(steps["zeroed"].ok())
    assert "kernel-hidden" in reasons(steps["hidden"].ok())


def test_a_recording_carries_its_kernel_names(guest, steps):
    wanted = symbols(steps["ours"].ok())
    assert symbols(steps["kept"].ok()) == wanted
    assert symbols(guest.locus(*NAMES.split(), "all.data", "-f").stdout) == wanted


def test_another_machine_needs_the_recorded_kallsyms(guest, steps):
    explained = guest.locus("explain", "--json", "-f", "-i", "perf.data").stdout
    assert "kernel-mismatch" in reasons(explained)
    named = guest.locus(*NAMES.split(), "perf.data", "-f", "--kallsyms", "kallsyms").stdout
    assert symbols(named) == symbols(steps["ours_on_perf"].ok())
