#include "cli/recording/descriptor_limit.h"

#include "base/file.h"

#include <sys/resource.h>

static struct rlimit original;
static bool is_raised;

void descriptor_limit_raise(void)
{
    if (is_raised || getrlimit(RLIMIT_NOFILE, &original))
        return;
    is_raised = true;
    char line[32];
    rlim_t most = file_read_line("/proc/sys/fs/nr_open", line, sizeof line)
                      ? strtoull(line, NULL, 10)
                      : original.rlim_max;
    /* Only root may raise the hard limit. */
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most}))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){original.rlim_max, original.rlim_max});
}

void descriptor_limit_restore(void)
{
    if (is_raised)
        setrlimit(RLIMIT_NOFILE, &original);
    is_raised = false;
}
