"""Stacks that perf records on an aarch64 machine, unwound on the host."""
import collections
import re

import pytest

CROSS = "aarch64-linux-gnu-gcc"
TO_START = r" main( \S+){1,3} _start"
CASES = {
    "signal": ("dwarf", "interrupted", r"spin burn handler( \S+){2,5} interrupted" + TO_START),
    "realigned": ("dwarf", "realigned", "spin burn realigned" + TO_START),
    "frameless_leaf": ("fp", "plain", "spin burn plain" + TO_START),
}


@pytest.fixture(scope="module")
def steps(guest):
    guest.cc("chains.c", "chains", "-static", "-pthread", "-mbranch-protection=standard",
             "-DBURN_MS=1000", compiler=CROSS)
    return guest.boot(arch="aarch64", **{
        name: f"perf record -e cpu-clock:u -F 100 --call-graph {graph} -o {name}.data "
              f"/mnt/chains {kind}; cp {name}.data /mnt"
        for name, (graph, kind, _) in CASES.items()})


@pytest.mark.parametrize("name", CASES)
def test_known_chains(guest, steps, name):
    steps[name].ok()
    guest.sh("mkdir -p root/mnt; cp chains root/mnt")
    text = guest.locus("script", "-f", "-i", f"{name}.data", "--symfs", "root", "--no-inline",
                       "-F", "ip,sym").stdout
    chains = collections.Counter(" ".join(re.findall(r"(?m)^\s+\w+ (.*)$", block))
                                 for block in text.split("\n\n"))
    in_spin = [chain for chain in chains if chain.startswith("spin")]
    assert in_spin and all(re.fullmatch(CASES[name][2], chain) for chain in in_spin), chains
