#include "runtime/v8/owners.h"

#include "base/clock.h"

enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8, SCRIPT_FUNCTIONS = 88, LIST_LENGTH = 16 };
enum { HEAP_PAGE_SIZE = 256 << 10, ROOTS_BEFORE_HEAP = 128 << 10, FIRST_SCRIPTS = 8 };
enum { ENTRIES_MAX = 1 << 20 };
/* Searches take at most a tenth of the time, but may use what the last few seconds have saved. */
enum { REST_FACTOR = 10 };
#define SAVED_TIME_MAX (4 * NS_PER_SECOND)

static uint64_t bytecode_of(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_field(heap, v8_cast(heap, shared, layout->type.shared), SHARED_DATA);
    if (v8_cast(heap, data, layout->type.code))
        data = v8_field(heap, data, layout->release.code_data);
    return v8_bytecode_in(heap, data);
}

uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data)
{
    if (v8_cast(heap, data, heap->layout->type.interpreter_data))
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return v8_cast(heap, data, heap->layout->type.bytecode);
}

uint64_t v8_owner_through(const struct v8_heap *heap, uint64_t function, uint64_t bytecode)
{
    uint64_t shared = v8_field(heap, function, heap->layout->function_shared);
    return bytecode && bytecode_of(heap, shared) == bytecode ? shared : 0;
}

/* A WeakArrayList is laid out as an array whose first element is the count of the others. */
static uint64_t script_in(const struct v8_heap *heap, uint64_t list, int64_t index)
{
    return v8_cast(heap, v8_element(heap, list, 1 + index), heap->layout->type.script);
}

static uint64_t list_at(const struct v8_heap *heap, uint64_t root)
{
    return v8_cast(heap, v8_field(heap, root + V8_TAG, 0), heap->layout->type.weak_list);
}

/* The roots lie before the Heap in its Isolate. Only one of them is a weak list of scripts. */
static uint64_t find_script_root(const struct v8_heap *heap, uint64_t isolate_heap)
{
    for (uint64_t back = V8_WORD; back <= ROOTS_BEFORE_HEAP; back += V8_WORD) {
        uint64_t list = list_at(heap, isolate_heap - back);
        for (int i = 0; list && i < FIRST_SCRIPTS; i++)
            if (script_in(heap, list, i))
                return isolate_heap - back;
    }
    return 0;
}

static struct error *find_scripts(struct v8_owners *owners, const struct v8_heap *heap,
                                  uint64_t object, uint64_t *list)
{
    const struct v8_release *release = &heap->layout->release;
    uint64_t page = object - object % HEAP_PAGE_SIZE;
    if (release->page_metadata)
        page = v8_field(heap, page + V8_TAG, release->page_metadata);
    uint64_t isolate_heap = v8_field(heap, page + V8_TAG, release->page_heap);
    *list = list_at(heap, table_get(&owners->script_lists, isolate_heap));
    uint64_t root = *list ? 0 : find_script_root(heap, isolate_heap);
    if (root) {
        TRY_ALLOC(table_put(&owners->script_lists, isolate_heap, root));
        *list = list_at(heap, root);
    }
    return NULL;
}

static struct error *index_functions(struct v8_owners *owners, const struct v8_heap *heap,
                                     uint64_t list)
{
    int32_t scripts = v8_smi(v8_field(heap, list, LIST_LENGTH));
    int64_t budget = ENTRIES_MAX;
    for (int32_t i = 0; i < scripts && budget-- > 0; i++) {
        uint64_t array = v8_field(heap, script_in(heap, list, i), SCRIPT_FUNCTIONS);
        int32_t count = v8_smi(v8_field(heap, array, V8_ARRAY_LENGTH));
        for (int32_t j = 0; j < count && budget-- > 0; j++) {
            uint64_t shared = v8_element(heap, array, j), bytecode = bytecode_of(heap, shared);
            if (bytecode)
                TRY_ALLOC(table_put(&owners->functions, bytecode, shared));
        }
    }
    return NULL;
}

static uint64_t indexed_owner(const struct v8_owners *owners, const struct v8_heap *heap,
                              uint64_t bytecode)
{
    uint64_t shared = table_get(&owners->functions, bytecode);
    return bytecode_of(heap, shared) == bytecode ? shared : 0;
}

struct error *v8_owner_search(struct v8_owners *owners, const struct v8_heap *heap,
                              uint64_t bytecode, uint64_t *shared)
{
    *shared = indexed_owner(owners, heap, bytecode);
    if (*shared || !bytecode || clock_ns(CLOCK_MONOTONIC) < owners->next_search)
        return NULL;
    if (owners->functions.count > ENTRIES_MAX) {
        v8_owners_cleanup(owners);
        *owners = (struct v8_owners){0};
    }
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID), list = 0;
    TRY(find_scripts(owners, heap, bytecode, &list));
    TRY(index_functions(owners, heap, list));
    uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    owners->next_search =
        MAX(owners->next_search, now - MIN(now, SAVED_TIME_MAX)) + REST_FACTOR * cost;
    *shared = indexed_owner(owners, heap, bytecode);
    return NULL;
}

void v8_owners_cleanup(struct v8_owners *owners)
{
    table_cleanup(&owners->functions);
    table_cleanup(&owners->script_lists);
}
