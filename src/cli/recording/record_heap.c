#include "cli/recording/record_heap.h"

#include "cli/recording/record_setup.h"
#include "preload/protocol.h"

#define PRELOAD_VARIABLE "LD_PRELOAD"

/* The command is forked at once, so the variables need to be set only for that moment. */
struct error *subject_open_with_heap(struct target *target, const struct target_options *options,
                                     const struct invocation *invocation, bool stdout_to_stderr,
                                     struct heap_options *heap)
{
    /* Beside -p or -t, a command only sets the duration. */
    if (!heap_options_are_set(heap) || !invocation->argc || options->pids || options->tids)
        return subject_open(target, options, invocation, stdout_to_stderr);
    AUTO(output) struct output preload = {0}, settings = {0};
    TRY(heap_options_environment(heap, &preload, &settings));
    TRY_ALLOC(!setenv(PRELOAD_VARIABLE, preload.data, true) &&
              !setenv(HEAP_VARIABLE, settings.data, true));
    struct error *error = subject_open(target, options, invocation, stdout_to_stderr);
    unsetenv(PRELOAD_VARIABLE);
    unsetenv(HEAP_VARIABLE);
    return error;
}
