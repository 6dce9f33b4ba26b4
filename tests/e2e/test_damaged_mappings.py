"""Damage that takes a mapping record must not leave the earlier library's name as certain."""
import json

import pytest
from conftest import need, need_perf_events

SOURCE = r"""
#include <dlfcn.h>
#include <time.h>
static void __attribute__((noinline)) burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (volatile int i = 0; i < 100000; i++);
}
#ifdef NAME
void work(void) { burn(); }
#else
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        ((void (*)(void))dlsym(library, "work"))();
        dlclose(library);
    }
    burn();
}
#endif
"""


@pytest.mark.parametrize("repaired", [False, True])
def test_a_library_that_may_have_been_replaced_is_in_doubt(box, repaired):
    need_perf_events()
    need("gcc")
    (box.path / "a.c").write_text(SOURCE)
    box.sh("gcc -O1 a.c -o app; gcc -O1 -DNAME -shared -fPIC a.c -o earlier.so;"
           "gcc -O1 -DNAME -shared -fPIC -Dburn=other a.c -o later.so")
    box.locus("record", "-e", "cpu-clock:u", "-o", "perf.data", "./app", "./earlier.so",
              "./later.so")

    def certain():
        rows = json.loads(box.locus("report", "--json", "-s", "dso").stdout)["events"][0]["rows"]
        counts = {row["dso"]: row["samples"] for row in rows}
        for row in json.loads(box.locus("explain", "--json").stdout)["unnamed"]:
            name = (row["object"] or "").rpartition("/")[2]
            counts[name] = counts.get(name, 0) - row["samples"]
        return counts

    whole = certain()
    contents = (box.path / "perf.data").read_bytes()
    path = bytes(box.path / "later.so")
    (box.path / "perf.data").write_bytes(contents.replace(path, bytes(len(path)), 1))
    assert "is damaged" in box.locus("report", "--stdio").stderr
    if repaired:
        box.sh("$LOCUS repair -o sound; mv sound perf.data")
    left = certain()
    assert left["earlier.so"] <= whole["earlier.so"]
    assert left["app"] > 0.7 * whole["app"]
