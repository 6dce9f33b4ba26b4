/* The stacks of waits, wakers and stalls, by their functions' names, and the sites of waits. */
#pragma once

#include "analysis/profile/tuples.h"
#include "analysis/waits/causes.h"
#include "base/intern.h"
#include "session/session.h"

/* These are the user frames, or the kernel's for a thread that has no others. */
struct named_stack {
    const char *const *frames; /* The innermost is first. Equal names are equal pointers. */
    uint32_t count;
    uint32_t own;     /* This is the first frame of a runtime's, or of the program's own, or 0. */
    uint32_t startup; /* So many of the outermost frames only start the thread. */
};

/* What a sample's whole stack tells. */
struct stack_facts {
    uint32_t names;              /* This is the id of its named stack. */
    const char *kernel_function; /* It called the scheduler. It may be NULL. */
    struct clue kernel, library; /* The library's frames are those below the program's own. */
    struct clue program;         /* This is of the program's few innermost frames. */
};

/* Waits with the same cause, object and user frames are of one site. */
struct wait_site {
    enum wait_cause cause;
    const char *object;          /* This names a lock. Otherwise it is empty. */
    const char *kernel_function; /* It may be NULL. */
    uint32_t stack;
    bool has_holder; /* It is a lock that its waker held. */
};

enum { NO_STACK = 0, NO_SITE = 0 };

/* After wait_stacks_init, NO_STACK is a stack with no frames and NO_SITE is a site with that. */
struct wait_stacks {
    VEC(struct named_stack) named;
    VEC(struct wait_site) sites;
    /* The rest is private. */
    struct stack_table table;
    VEC(struct stack_facts) facts;
    VEC(struct named_function) functions; /* by the location's id */
    struct interner names, frame_lists;
    struct tuples site_keys;
    struct arena arena;
    struct output text;
    string_vec frames;
};

struct error *wait_stacks_init(struct wait_stacks *stacks);
void wait_stacks_cleanup(struct wait_stacks *stacks);

struct error *wait_stacks_add(struct wait_stacks *stacks, const struct hit *hit,
                              struct stack_facts *out);
/* Takes a sample of a thread as it blocked. `flags` are those of a wait's weight, or 0. */
struct error *wait_stacks_add_site(struct wait_stacks *stacks, const struct hit *hit,
                                   uint64_t flags, uint32_t *site);
enum wait_cause stack_facts_cause(const struct stack_facts *facts);

/* Returns the name of the program's own frame, or NULL if the stack is empty. */
static inline const char *named_stack_own_frame(const struct named_stack *stack)
{
    return stack->count ? stack->frames[stack->own] : NULL;
}

/* Orders stacks by their names, so that output does not depend on ids. */
int named_stack_compare(const struct named_stack *a, const struct named_stack *b);
