#include "view/text/report_tasks.h"

#include <inttypes.h>
#include <sys/mman.h>

/* Deeper threads are indented no further, so that a long line of forks stays readable. */
enum { MAPPING_INDENT = 32, DEEPEST_INDENT = 256 };

static void mappings_text(const struct task_tree *tree, const struct moment *moment, int indent,
                          struct output *out)
{
    for (const struct mapping *at = moment_latest_mapping_from(moment, 0); at;
         at = moment_latest_mapping_from(moment, at->end)) {
        output_printf(out, "%*s%" PRIx64 "-%" PRIx64 " %c%c%c%c %08" PRIx64 " %" PRIu64 " ", indent,
                      "", at->start, at->end, at->prot & PROT_READ ? 'r' : '-',
                      at->prot & PROT_WRITE ? 'w' : '-', at->prot & PROT_EXEC ? 'x' : '-',
                      at->flags & MAP_SHARED ? 's' : 'p', at->offset, task_tree_inode(tree, at));
        output_printable(out, at->module->path);
        output_char(out, '\n');
    }
}

void task_tree_text(const struct task_tree *tree, bool with_mappings, struct output *out)
{
    output_printf(out, "# %8s %8s %8s  %s\n", "pid", "tid", "ppid", "comm");
    VEC_EACH (listed, &tree->tasks) {
        int indent = (int)MIN(listed->depth, DEEPEST_INDENT);
        output_printf(out, "  %8d %8d %8d |%*s", listed->pid, listed->tid, listed->parent_tid,
                      indent, "");
        output_printable(out, listed->task.comm);
        output_char(out, '\n');
        if (with_mappings && listed->task.moment.process)
            mappings_text(tree, &listed->task.moment, MAPPING_INDENT + indent, out);
    }
}
