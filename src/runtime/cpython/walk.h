/*
 * The walk over one thread's Python frames. It is compiled both into the BPF program and into
 * locus, so it calls nothing but `read_target`, and each loop is a step that its caller repeats.
 * The masks and second checks of sizes are for the BPF verifier.
 */
#pragma once

#include "runtime/cpython/layout.h"

#include <stdbool.h>
#include <stddef.h>

#define WALK_INLINE static inline __attribute__((always_inline))

/* The BPF program's scratch space sets these limits. */
enum { WALK_FRAMES_MAX = 1000, WALK_THREADS_MAX = 4096, TEXT_MAX = 1024, LINE_TABLE_MAX = 28000 };

enum message_kind { MESSAGE_WALK, MESSAGE_CODE };

struct walk_frame {
    uint64_t code;   /* This is the code object's address. */
    uint64_t digest; /* It tells this code object from others that have had that address. */
    /*
     * One call of the evaluation loop runs a segment of frames, and the outermost has an anchor.
     * That is an address within the call's native frame or, before 3.11, the Python frame's own.
     */
    uint64_t anchor;
    int64_t position; /* This is the instruction's offset in the bytecode, or negative before it. */
};

struct python_walk {
    uint32_t kind, tid;
    uint64_t started, ended; /* These are on CLOCK_MONOTONIC. */
    uint64_t runtime;
    uint64_t sp, pc;   /* These are the thread's user registers. */
    uint32_t count;    /* The innermost frame is the first. */
    uint32_t is_whole; /* If not, the frames are too many or were being linked. */
    struct walk_frame frames[WALK_FRAMES_MAX];
};

struct text_copy {
    uint32_t size, width; /* Both count bytes: of the whole, and of one character. */
    uint8_t bytes[TEXT_MAX];
};

/* What names a code object and its lines. */
struct code_copy {
    uint32_t kind, minor;
    uint64_t digest;
    int32_t first_line;
    uint32_t lines_size;
    struct text_copy name, file;
    uint8_t lines[LINE_TABLE_MAX];
};

struct code_object {
    uint64_t digest, name, file, lines;
    uint64_t
        bytecode;   /* This is the address of the first instruction or, before 3.11, its bytes. */
    uint64_t units; /* From 3.11, the bytecode has so many units of two bytes. */
    int32_t first_line;
};

/* A code object stays as it is during a walk, so recursion need not read it again. */
struct met_code {
    uint64_t walk, address, digest;
};

enum { MET_CODES = 64 };

struct walker {
    struct python python;
    struct remote *memory;
    uint64_t interpreter, thread; /* The search for a thread state has come so far. */
    uint64_t wanted_id, found_id, found_thread;
    uint64_t frame, cframe; /* The walk goes on here. */
    struct code_object code;
    uint64_t file_digest; /* This is of `code.file`. */
    uint64_t walks;       /* So many have begun. */
    struct met_code met[MET_CODES];
    uint8_t object[FIELD_OFFSET_MAX + 1 + sizeof(uint64_t)];
};

/* These parts of an object are the same in every version. */
enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16, BYTES_DATA = 32 };
enum { TEXT_HASH = 24, TEXT_STATE = 32, WIDE_TEXT_EXTRA = 16 };

#ifdef __bpf__
WALK_INLINE bool read_target(struct walker *walker, uint64_t address, void *buffer, uint64_t size)
{
    return bpf_probe_read_user(buffer, size, (const void *)address) == 0;
}
#else
#include "runtime/remote.h"

WALK_INLINE bool read_target(struct walker *walker, uint64_t address, void *buffer, uint64_t size)
{
    return remote_read(walker->memory, address, buffer, size);
}
#endif

/* Returns 0 if the word cannot be read. */
WALK_INLINE uint64_t read_word(struct walker *walker, uint64_t address)
{
    uint64_t word = 0;
    return read_target(walker, address, &word, sizeof word) ? word : 0;
}

WALK_INLINE uint64_t at_most(uint64_t value, uint64_t most)
{
    __asm__ volatile("" : "+r"(value));
    return value < most ? value : most;
}

/* Reads an object up to the end of the word at `last`, for `field` to pick from. */
WALK_INLINE bool read_object(struct walker *walker, uint64_t address, uint32_t last)
{
    return read_target(walker, address, walker->object,
                       (last & FIELD_OFFSET_MAX) + sizeof(uint64_t));
}

WALK_INLINE uint64_t field(const struct walker *walker, uint32_t offset)
{
    typedef uint64_t __attribute__((may_alias, aligned(1))) word;
    return *(const word *)(walker->object + (offset & FIELD_OFFSET_MAX));
}

WALK_INLINE uint64_t mix(uint64_t digest, uint64_t value)
{
    digest = (digest ^ value) * 0x9e3779b97f4a7c15ULL;
    return digest ^ digest >> 32;
}

/* Finds the characters of a compact string. Returns 0 for anything else. */
WALK_INLINE uint64_t find_text(struct walker *walker, uint64_t text, uint64_t *size,
                               uint32_t *width)
{
    const struct python_layout *layout = &walker->python.layout;
    if (!read_object(walker, text, TEXT_STATE))
        return 0;
    uint64_t state = field(walker, TEXT_STATE);
    bool is_compact = state >> 5 & 1, is_ascii = state >> 6 & 1;
    *width = state >> 2 & 7;
    *size = field(walker, OBJECT_SIZE) * *width;
    uint32_t extra = WIDE_TEXT_EXTRA + (layout->minor < 12 ? sizeof(uint64_t) : 0);
    return is_compact ? text + layout->ascii_size + (is_ascii ? 0 : extra) : 0;
}

/*
 * Addresses are reused so readily that the characters must count too: by the string's own hash, or
 * if it has none yet, by the last ones, which differ most.
 */
WALK_INLINE uint64_t digest_text(struct walker *walker, uint64_t text)
{
    enum { TAIL_WORDS = 4 };
    uint64_t size = 0, tail[TAIL_WORDS] = {0};
    uint32_t width = 0;
    uint64_t start = find_text(walker, text, &size, &width), digest = mix(text, size);
    uint64_t hash = field(walker, TEXT_HASH);
    if (start && hash != UINT64_MAX)
        return mix(digest, hash);
    if (start && read_target(walker, start + size - sizeof tail, tail, sizeof tail))
        for (int i = 0; i < TAIL_WORDS; i++)
            digest = mix(digest, tail[i]);
    return digest;
}

/* Fills `walker->code`. Returns false unless a live code object is at `address`. */
WALK_INLINE bool read_code(struct walker *walker, uint64_t address)
{
    const struct python_layout *layout = &walker->python.layout;
    struct code_object *code = &walker->code;
    if (!read_object(walker, address, layout->code_lines) ||
        field(walker, OBJECT_TYPE) != walker->python.code_type)
        return false;
    /* A freed object has a link or 0 in place of its reference count. */
    uint64_t references = field(walker, 0), file = field(walker, layout->code_file);
    if (!(uint32_t)references || (uint16_t)(references >> 32))
        return false;
    bool has_same_file = code->file == file;
    code->file = file;
    code->name = field(walker, layout->code_name);
    code->lines = field(walker, layout->code_lines);
    code->first_line = (int32_t)field(walker, layout->code_first_line);
    code->units = field(walker, OBJECT_SIZE);
    code->bytecode =
        layout->minor < 11 ? field(walker, layout->code_bytecode) : address + layout->code_bytecode;
    if (!has_same_file)
        walker->file_digest = digest_text(walker, file);
    uint64_t digest = mix(mix(mix(address, code->lines), code->units), (uint32_t)code->first_line);
    code->digest = mix(mix(digest, walker->file_digest), digest_text(walker, code->name)) | 1;
    return true;
}

/* Does so outside a walk, where the last file's name may have been freed since. */
WALK_INLINE bool read_lone_code(struct walker *walker, uint64_t address)
{
    walker->code.file = 0;
    return read_code(walker, address);
}

WALK_INLINE bool has_code(struct walker *walker, uint64_t address, uint64_t digest)
{
    return read_lone_code(walker, address) && walker->code.digest == digest;
}

WALK_INLINE bool copy_text(struct walker *walker, uint64_t text, struct text_copy *out)
{
    uint64_t size = 0, start = find_text(walker, text, &size, &out->width);
    out->size = size = at_most(size, sizeof out->bytes);
    return start && read_target(walker, start, out->bytes, size);
}

/* Copies what `walker->code` leads to. Long texts and tables lose their ends. */
WALK_INLINE bool copy_code(struct walker *walker, struct code_copy *out)
{
    const struct code_object *code = &walker->code;
    out->kind = MESSAGE_CODE;
    out->minor = walker->python.layout.minor;
    out->digest = code->digest;
    out->first_line = code->first_line;
    if (!copy_text(walker, code->name, &out->name) || !copy_text(walker, code->file, &out->file))
        return false;
    uint64_t size = at_most(read_word(walker, code->lines + OBJECT_SIZE), sizeof out->lines);
    out->lines_size = size;
    return read_target(walker, code->lines + BYTES_DATA, out->lines, size);
}

/* A thread's id is its pthread_t, which is its thread pointer and lies just above its stack. */
WALK_INLINE void begin_search(struct walker *walker, uint64_t wanted_id)
{
    const struct python *python = &walker->python;
    walker->interpreter = read_word(walker, python->runtime + python->layout.runtime_interpreters);
    walker->thread = walker->frame = walker->cframe = walker->code.file = 0;
    walker->wanted_id = wanted_id;
    walker->found_id = 0;
    walker->walks++;
}

/*
 * Looks at one more thread state, for the running one whose id is the nearest at or above the
 * wanted one, or else for the oldest. Returns whether to go on.
 */
WALK_INLINE bool search_step(struct walker *walker)
{
    const struct python_layout *layout = &walker->python.layout;
    if (!walker->thread) {
        if (!walker->interpreter)
            return false;
        walker->thread = read_word(walker, walker->interpreter + layout->interpreter_threads);
        walker->interpreter = read_word(walker, walker->interpreter + layout->interpreter_next);
        return true;
    }
    if (!read_object(walker, walker->thread, layout->thread_id))
        return false;
    uint64_t thread = walker->thread;
    walker->thread = field(walker, layout->thread_next);
    uint64_t id = field(walker, layout->thread_id), wanted = walker->wanted_id;
    if (walker->found_id >= wanted && (id < wanted || id >= walker->found_id))
        return true;
    uint64_t cframe = field(walker, layout->thread_frame), frame = cframe;
    if (layout->minor == 11 || layout->minor == 12)
        frame = read_word(walker, cframe + layout->cframe_frame);
    if (!frame)
        return true;
    walker->found_id = id;
    walker->found_thread = thread;
    walker->cframe = cframe;
    walker->frame = frame;
    return id != wanted;
}

/* Steps from a 3.11 frame that began a call of the loop. Returns false if the links disagree. */
WALK_INLINE bool leave_cframe(struct walker *walker)
{
    uint32_t offset = walker->python.layout.cframe_frame;
    walker->cframe = read_word(walker, walker->cframe + offset + sizeof(uint64_t));
    return read_word(walker, walker->cframe + offset) == walker->frame;
}

/* Reads one more frame. Returns whether to go on. `walk` starts with no frames, and not whole. */
WALK_INLINE bool walk_step(struct walker *walker, struct python_walk *walk)
{
    enum { FIRST_SHIM_OWNER = 3, REFERENCE_TAGS = 3 };
    const struct python_layout *layout = &walker->python.layout;
    uint64_t address = walker->frame, count = at_most(walk->count, WALK_FRAMES_MAX);
    if (!address) {
        uint64_t last = at_most(count - 1, WALK_FRAMES_MAX - 1);
        walk->is_whole = !count || walk->frames[last].anchor;
        return false;
    }
    uint32_t last_field = layout->minor < 11 ? layout->frame_position : layout->frame_mark - 7;
    if (!read_object(walker, address, last_field))
        return false;
    walker->frame = field(walker, layout->frame_previous);
    uint8_t mark = walker->object[layout->frame_mark & FIELD_OFFSET_MAX];
    if (layout->minor >= 12 && mark >= FIRST_SHIM_OWNER) {
        struct walk_frame *inner = &walk->frames[at_most(count - 1, WALK_FRAMES_MAX - 1)];
        if (count && !inner->anchor)
            inner->anchor = address;
        return true;
    }
    uint64_t code = field(walker, layout->frame_code) & ~(uint64_t)REFERENCE_TAGS;
    uint64_t position = field(walker, layout->frame_position);
    struct met_code *met = &walker->met[mix(0, code) % MET_CODES];
    if (count >= WALK_FRAMES_MAX)
        return false;
    if (met->walk != walker->walks || met->address != code) {
        if (!read_code(walker, code))
            return false;
        *met = (struct met_code){walker->walks, code, walker->code.digest};
    }
    struct walk_frame *frame = &walk->frames[at_most(count, WALK_FRAMES_MAX - 1)];
    frame->code = code;
    frame->digest = met->digest;
    if (layout->minor < 11) {
        frame->position = (int64_t)(int32_t)position * (layout->minor == 10 ? 2 : 1);
        frame->anchor = address;
    } else {
        frame->position = (int64_t)(position - code - layout->code_bytecode);
        frame->anchor = layout->minor == 11 && mark ? walker->cframe : 0;
        if (frame->anchor && !leave_cframe(walker))
            return false;
    }
    walk->count = count + 1;
    return true;
}

/* A step reads a frame or a shim, and a last one finds the end. */
enum { WALK_STEPS_MAX = 2 * WALK_FRAMES_MAX + 1 };

/* What the BPF program is told. */
struct walk_settings {
    uint64_t namespace_inode; /* This is the pid namespace of the samples' tids. */
    uint64_t epoch;           /* When this changes, each code object is sent again. */
};

/*
 * The program knows a process by its memory descriptor. Where the code and the stack start is the
 * same in a fork, and changes with exec. The sizes of the code and data tell an executable that is
 * itself CPython, so its later runs are walked from their first sample. The addresses in their
 * `struct python` count from the start of the code.
 */
struct process_key {
    uint64_t start_code, start_stack, code_size, data_size;
};
