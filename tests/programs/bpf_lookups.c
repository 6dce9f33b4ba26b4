/* bpf_lookups MS: spends so much CPU time copying a large value out of a BPF map. */
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char value[1 << 16];

int main(int argc, char **argv)
{
    static union bpf_attr create = {.map_type = BPF_MAP_TYPE_ARRAY,
                                    .key_size = 4,
                                    .value_size = sizeof value,
                                    .max_entries = 1};
    static union bpf_attr lookup;
    static unsigned key;
    lookup.map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof create);
    lookup.key = (unsigned long)&key;
    lookup.value = (unsigned long)value;
    clock_t end = clock() + (argc == 2 ? atol(argv[1]) : 0) * (CLOCKS_PER_SEC / 1000);
    do {
        for (int i = 0; i < 100; i++)
            if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof lookup))
                return 1;
    } while (clock() < end);
    return 0;
}
