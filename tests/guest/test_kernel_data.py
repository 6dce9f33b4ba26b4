"""The names of the kernel's own variables."""
import re

import pytest

REPORT = "report --stdio -q --mem-mode -s symbol_daddr,dso_daddr"


@pytest.fixture(scope="module")
def steps(guest):
    return guest.boot(
        record="""address=$(grep -w total_forks /proc/kallsyms | cut -d' ' -f1)
            locus record -a -d -e mem:0x$address/8:w -o data.data -- sh -c 'ls; ls; ls' >/dev/null
            cp data.data /mnt/""",
        report=f"locus {REPORT} -i data.data")


def test_a_kernel_variable_is_named_there_and_elsewhere(guest, steps):
    steps["record"].ok()
    for text in steps["report"].ok(), guest.locus(*REPORT.split(), "-f", "-i", "data.data").stdout:
        assert re.search(r"100.00% +\[k\] total_forks\+0x0 +\[kernel.kallsyms\]", text)
