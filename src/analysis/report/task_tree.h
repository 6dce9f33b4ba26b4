/* Lists a recording's threads under those that started them, with their last names and mappings. */
#pragma once

#include "session/session.h"

struct listed_task {
    int32_t pid, tid, parent_tid; /* The last is -1 if the recording does not tell. */
    uint32_t depth;
    struct task task; /* This is as of the last record that tells of the thread. */
};

/* A zeroed tree is empty. It borrows from its session. */
struct task_tree {
    VEC(struct listed_task) tasks; /* Each comes after its parent, and siblings go by tid. */
    struct table inodes;
};

struct error *task_tree_read(struct session *session, struct task_tree *tree);
void task_tree_cleanup(struct task_tree *tree);

/* Returns the inode that a mapping's record gave, or 0. */
uint64_t task_tree_inode(const struct task_tree *tree, const struct mapping *mapping);
