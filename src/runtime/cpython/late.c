#include "runtime/cpython/late.h"

#include "base/clock.h"
#include "base/sort.h"

enum { KNOWN_CODES_MAX = 1 << 16, BYTECODE_SIZE_MAX = 1 << 22, UNIT = 2, WORD = sizeof(uint64_t) };
/* A code object is looked for at most this far before an instruction. */
enum { SEARCH_BACK = 16384, LOWEST_ADDRESS = 65536 };
/* Where code has been freed or replaced, other code names nothing for so long. */
#define DISTRUST_FOR NS_PER_SECOND
#define HIGHEST_ADDRESS (UINT64_C(1) << 47)

void late_reader_cleanup(struct late_reader *late)
{
    python_codes_cleanup(&late->codes);
    vec_cleanup(&late->known);
}

static size_t count_starting_by(const struct late_reader *late, uint64_t address)
{
    return count_at_or_below(late->known.items, late->known.count, sizeof *late->known.items,
                             address);
}

static struct known_code *known_around(const struct late_reader *late, uint64_t pointer)
{
    size_t count = count_starting_by(late, pointer);
    struct known_code *known = count ? &late->known.items[count - 1] : NULL;
    return known && pointer < known->end ? known : NULL;
}

static bool is_in_bytecode(const struct known_code *known, uint64_t pointer)
{
    return known && pointer - known->bytecode <= known->size;
}

static bool is_unchanged(const struct late_reader *late, struct known_code *known)
{
    if (has_code(late->walker, known->address, known->digest))
        return true;
    known->since = clock_ns(late->clock) + DISTRUST_FOR;
    return false;
}

/* Keeps what is at `address`, if that is a code object, in place of any that it overlaps. */
static struct error *learn(struct late_reader *late, uint64_t address)
{
    struct walker *walker = late->walker;
    if (!read_lone_code(walker, address))
        return NULL;
    struct known_code code = {address, address + 1, walker->code.digest, walker->code.bytecode,
                              walker->code.units * UNIT};
    if (walker->python.layout.minor < 11) {
        code.size = read_word(walker, code.bytecode + OBJECT_SIZE);
        code.bytecode += BYTES_DATA;
    } else {
        code.end = code.bytecode + code.size;
    }
    const struct known_code *old = known_around(late, address);
    if (code.size > BYTECODE_SIZE_MAX || code.end <= address || (old && old->digest == code.digest))
        return NULL;
    if (late->known.count == KNOWN_CODES_MAX)
        late->known.count = 0;
    TRY_ALLOC(VEC_RESERVE(&late->known, late->known.count + 1));
    struct known_code *all = late->known.items;
    size_t after = count_starting_by(late, code.end - 1), first = after;
    while (first && all[first - 1].end > address)
        first--;
    memmove(all + first + 1, all + after, (late->known.count - after) * sizeof *all);
    code.last_read = clock_ns(late->clock);
    code.since = code.last_read + (first < after ? DISTRUST_FOR : 0);
    code.allowance = 1;
    all[first] = code;
    late->known.count += first + 1 - after;
    return NULL;
}

/* From 3.11, bytecode lies at the end of its code object. */
static struct error *learn_around(struct late_reader *late, uint64_t pointer)
{
    enum { STEP = 512 };
    uint64_t words[STEP / WORD], end = pointer / STEP * STEP + STEP;
    for (uint64_t block = end - STEP; block >= LOWEST_ADDRESS && end - block <= SEARCH_BACK;
         block -= STEP) {
        if (!remote_read(late->walker->memory, block, words, STEP))
            break;
        for (size_t i = COUNT_OF(words); i--;)
            if (words[i] == late->walker->python.code_type && block + i * WORD < pointer)
                return learn(late, block + i * WORD - OBJECT_TYPE);
    }
    return NULL;
}

/* Before 3.12, the loop keeps the address of its code object or, in 3.11, of its bytecode. */
static struct error *learn_from(struct late_reader *late, const uint64_t *words, size_t count)
{
    const struct python_layout *layout = &late->walker->python.layout;
    if (layout->minor >= 12)
        return learn_around(late, words[late->instruction_register]);
    for (size_t i = 0; i < count; i++)
        if (words[i] >= LOWEST_ADDRESS && words[i] < HIGHEST_ADDRESS && words[i] % WORD == 0)
            TRY(learn(late, words[i] - (layout->minor == 11 ? layout->code_bytecode : 0)));
    return NULL;
}

/*
 * Before 3.11, functions may share their bytecode. The loop also holds its code object's address,
 * but stale addresses lie in its frame too.
 */
static struct known_code *find_held(const struct late_reader *late, const uint64_t *words,
                                    size_t count, uint64_t pointer)
{
    struct known_code *found = NULL;
    for (size_t i = 0; i < count; i++) {
        struct known_code *code = known_around(late, words[i]);
        if (!is_in_bytecode(code, pointer))
            continue;
        if (found && found != code)
            return NULL;
        found = code;
    }
    return found;
}

/*
 * Around many calls, 3.11's loop spills its instruction pointer. Stale pointers lie in its frame
 * too, but only the running code has that of its first instruction beside one to a later one.
 */
static struct known_code *find_spilled(const struct late_reader *late, const uint64_t *words,
                                       size_t count, uint64_t *pointer)
{
    struct known_code *found = NULL;
    for (size_t i = SAVED_REGISTERS; i < count; i++) {
        struct known_code *code = known_around(late, words[i]);
        if (!code || code->bytecode != words[i] || code == found)
            continue;
        for (size_t j = 0; j < count; j++) {
            if (words[j] == code->bytecode || !is_in_bytecode(code, words[j]))
                continue;
            if (found && found != code)
                return NULL;
            /* Of two places in the code, either may be the stale one. */
            *pointer = !found || *pointer == words[j] ? words[j] : 0;
            found = code;
        }
    }
    return found;
}

/* Finds the running code among the known ones. `*pointer` may become another, or 0 if unknown. */
static struct error *find_code(struct late_reader *late, const uint64_t *words, size_t count,
                               uint64_t *pointer, struct known_code **out)
{
    uint32_t minor = late->walker->python.layout.minor;
    if (minor >= 11) {
        /* After a last instruction, the pointer is just beyond the object. */
        *out = known_around(late, *pointer - 1);
        if (is_in_bytecode(*out, *pointer))
            return NULL;
        /* Unless the running code is known, a stale pair of pointers could pass for it. */
        TRY(minor == 11 ? learn_from(late, words, count) : NULL);
        *out = minor == 11 ? find_spilled(late, words, count, pointer) : NULL;
        return NULL;
    }
    *out = find_held(late, words, count, *pointer);
    if (*out && read_word(late->walker, (*out)->bytecode - BYTES_DATA) != 1) {
        /* The bytecode has more references, so a code object that is not known yet may share it. */
        TRY(learn_from(late, words, count));
        *out = find_held(late, words, count, *pointer);
    }
    return NULL;
}

/* As a call of the loop begins and ends, its registers are still or again those of the next out. */
static bool has_outer_pointer(const struct native_stack *stack, const struct native_frame *call,
                              unsigned index)
{
    const struct native_frame *outer = call->is_caller ? NULL : native_outer_call(stack, call);
    return outer && outer->registers[index] == call->registers[index];
}

/*
 * Code must have been in its place both before and after the sample. A program that keeps compiling
 * the same few sources could even so have had other code there between two reads, but not between
 * many. So each further read doubles the number of samples that the code may name.
 */
static bool may_name(const struct late_reader *late, struct known_code *code, uint64_t time)
{
    if (time < code->since)
        return false;
    if (time > code->last_read) {
        code->last_read = clock_ns(late->clock);
        code->allowance = MIN(2 * code->allowance, UINT64_MAX / 2);
    }
    bool is_allowed = code->named < code->allowance;
    code->named += is_allowed;
    return is_allowed;
}

struct error *late_name_call(struct late_reader *late, const struct native_stack *stack,
                             const struct native_frame *call, uint64_t time, uint64_t *address)
{
    *address = FRAME_UNPROVED;
    unsigned index = late->instruction_register;
    if (index >= SAVED_REGISTERS || has_outer_pointer(stack, call, index))
        return NULL;
    uint64_t words[FRAME_WORDS_MAX], pointer = call->registers[index];
    size_t count = native_frame_words(stack, call, words);
    struct known_code *code = NULL;
    TRY(find_code(late, words, count, &pointer, &code));
    if (!code || !is_unchanged(late, code))
        return learn_from(late, words, count);
    if (!may_name(late, code, time))
        return NULL;
    python_codes_trim(&late->codes);
    struct walk_frame frame = {code->address, code->digest,
                               .position = (int64_t)(pointer - code->bytecode) - UNIT};
    TRY(python_codes_name(&late->codes, late->names, late->walker, &frame, address));
    if (!pointer && is_runtime_address(*address))
        *address = runtime_address(runtime_address_id(*address), 0);
    return NULL;
}

static bool stack_is_unchanged(struct remote *memory, const struct frame_state *state)
{
    uint8_t now[4096];
    for (size_t done = 0; done < state->stack.size; done += sizeof now) {
        size_t size = MIN(sizeof now, state->stack.size - done);
        if (!remote_read_now(memory, state->stack_address + done, now, size) ||
            memcmp(now, state->stack.data + done, size) != 0)
            return false;
    }
    return state->stack.size;
}

/* A thread that runs no Python has no state, and the search then finds that of another. */
static bool is_on_stack(const struct walker *walker, const struct python_walk *walk,
                        const struct frame_state *state)
{
    uint64_t anchor = 0;
    for (size_t i = 0; i < walk->count && !anchor; i++)
        anchor = walk->frames[i].anchor;
    if (walker->python.layout.minor >= 11)
        return anchor - state->stack_address < state->stack.size;
    return anchor && memmem(state->stack.data, state->stack.size, &anchor, sizeof anchor);
}

struct error *late_walk_blocked(struct late_reader *late, const struct native_stack *stack,
                                python_frame_vec *frames, bool *is_found)
{
    struct walker *walker = late->walker;
    *is_found = false;
    if (!stack_is_unchanged(walker->memory, &stack->state))
        return NULL;
    AUTO(heap) struct python_walk *walk = calloc(1, sizeof *walk);
    TRY_ALLOC(walk);
    remote_refresh(walker->memory);
    begin_search(walker, stack->state.stack_address);
    for (size_t i = 0; i < WALK_THREADS_MAX && search_step(walker);)
        i++;
    for (size_t i = 0; i < WALK_STEPS_MAX && walk_step(walker, walk);)
        i++;
    *is_found = is_on_stack(walker, walk, &stack->state) &&
                stack_is_unchanged(walker->memory, &stack->state);
    python_codes_trim(&late->codes);
    return *is_found ? python_codes_name_walk(&late->codes, late->names, walker, walk, frames)
                     : NULL;
}
