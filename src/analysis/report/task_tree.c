#include "analysis/report/task_tree.h"

#include "base/sort.h"

/* Links count from 1, and node 0 stands above the threads whose parent is unknown. */
struct node {
    struct listed_task listed;
    uint64_t time;
    uint32_t parent, first_child, next_sibling;
};

struct reader {
    struct task_tree *tree;
    VEC(struct node) nodes;
    struct table by_tid; /* It holds the latest thread of each tid. */
};

static void reader_cleanup(struct reader *reader)
{
    vec_cleanup(&reader->nodes);
    table_cleanup(&reader->by_tid);
}

static uint64_t inode_key(const char *path)
{
    return hash_bytes(path, strlen(path));
}

/* Gives the thread's node, which is added if it is unknown or `is_new`. */
static struct error *meet(struct reader *reader, int32_t pid, int32_t tid, bool is_new,
                          uint32_t *id)
{
    *id = is_new ? 0 : (uint32_t)table_get(&reader->by_tid, (uint32_t)tid);
    if (*id)
        return NULL;
    *id = (uint32_t)reader->nodes.count;
    TRY_ALLOC(VEC_PUSH(&reader->nodes, (struct node){{pid, tid, -1}}) &&
              table_put(&reader->by_tid, (uint32_t)tid, *id));
    return NULL;
}

static struct error *note_thread(struct reader *reader, int32_t pid, int32_t tid,
                                 const struct task *task)
{
    uint32_t id = 0;
    if (pid == -1)
        return NULL;
    TRY(meet(reader, pid, tid, false, &id));
    reader->nodes.items[id].time = task->moment.time;
    return NULL;
}

static struct error *note_fork(struct reader *reader, const struct task_record *fork)
{
    uint32_t parent = 0, child = 0;
    if (fork->parent_tid == -1 || fork->parent_tid == fork->tid)
        return NULL;
    TRY(meet(reader, fork->parent_pid, fork->parent_tid, false, &parent));
    TRY(meet(reader, fork->pid, fork->tid, true, &child));
    reader->nodes.items[child].parent = parent;
    reader->nodes.items[child].listed.parent_tid = fork->parent_tid;
    return NULL;
}

static struct error *read_side(void *context, UNUSED const struct perf_event_header *record,
                               const struct side_record *decoded, const struct task *task,
                               UNUSED struct output *out)
{
    struct reader *reader = context;
    const struct mmap_record *mmap = &decoded->mmap;
    switch (decoded->type) {
    case PERF_RECORD_FORK:
        TRY(note_fork(reader, &decoded->task));
        return note_thread(reader, decoded->task.pid, decoded->task.tid, task);
    case PERF_RECORD_COMM:
        return note_thread(reader, decoded->comm.pid, decoded->comm.tid, task);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        TRY_ALLOC(!mmap->inode ||
                  table_put(&reader->tree->inodes, inode_key(mmap->path), mmap->inode));
        return note_thread(reader, mmap->pid, mmap->tid, task);
    default:
        return NULL;
    }
}

static struct error *read_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    return note_thread(context, hit->sample.pid, hit->sample.tid, &hit->task);
}

static struct error *link_children(struct reader *reader)
{
    struct node *nodes = reader->nodes.items;
    AUTO(vec) VEC(struct keyed) order = {0};
    for (size_t i = 1; i < reader->nodes.count; i++)
        TRY_ALLOC(VEC_PUSH(&order, (struct keyed){(uint32_t)nodes[i].listed.tid, i}));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    for (size_t i = order.count; i--;) {
        struct node *node = &nodes[order.items[i].value];
        node->next_sibling = nodes[node->parent].first_child;
        nodes[node->parent].first_child = (uint32_t)order.items[i].value;
    }
    return NULL;
}

struct error *task_tree_read(struct session *session, struct task_tree *tree)
{
    AUTO(reader) struct reader reader = {tree};
    TRY_ALLOC(VEC_RESIZE(&reader.nodes, 1));
    /* perf lists the idle task whether or not it was sampled. */
    TRY(note_thread(&reader, 0, 0, &(struct task){0}));
    TRY(session_visit(session, &(struct visitor){.order = VISIT_SERIAL,
                                                 .hit = read_hit,
                                                 .side = read_side,
                                                 .context = &reader}));
    TRY(link_children(&reader));
    struct node *nodes = reader.nodes.items;
    for (uint32_t at = nodes->first_child; at;) {
        struct listed_task *listed = &nodes[at].listed;
        listed->depth = nodes[at].parent ? nodes[nodes[at].parent].listed.depth + 1 : 0;
        TRY(machine_task(session_machine(session), listed->pid, listed->tid, nodes[at].time,
                         &listed->task));
        TRY_ALLOC(VEC_PUSH(&tree->tasks, *listed));
        uint32_t next = nodes[at].first_child;
        for (; !next && at; at = nodes[at].parent)
            next = nodes[at].next_sibling;
        at = next;
    }
    return NULL;
}

void task_tree_cleanup(struct task_tree *tree)
{
    vec_cleanup(&tree->tasks);
    table_cleanup(&tree->inodes);
}

uint64_t task_tree_inode(const struct task_tree *tree, const struct mapping *mapping)
{
    return table_get(&tree->inodes, inode_key(mapping->module->path));
}
