#include "runtime/cpython/layouts.h"

#include "base/cursor.h"

enum { OLDEST_MINOR = 9 };

/*
 * These are for 64-bit builds, in the order of struct python_layout. From 3.13, each number is not
 * the offset itself but its place in _Py_DebugOffsets.
 */
static const struct python_layout layouts[] = {
    {9, 32, 0, 8, 8, 176, 24, 0, 24, 32, 104, 0, 112, 104, 40, 120, 48, 48},
    {10, 32, 0, 8, 8, 176, 24, 0, 24, 32, 96, 0, 112, 104, 40, 120, 48, 48},
    {11, 40, 0, 16, 8, 152, 56, 8, 48, 32, 56, 68, 128, 112, 72, 136, 184, 48},
    {12, 40, 0, 72, 8, 136, 56, 0, 8, 0, 56, 70, 128, 112, 68, 136, 192, 40},
    {13, 40, 64, 72, 168, 192, 184, 0, 232, 240, 248, 264, 296, 280, 312, 304, 344, 560},
    {14, 40, 64, 72, 192, 216, 208, 0, 256, 264, 272, 288, 336, 320, 352, 344, 384, 640},
};

/* Replaces a place in _Py_DebugOffsets with the offset that is stored there. */
static bool look_up(struct bytes offsets, uint32_t *field, uint32_t most)
{
    struct cursor in = cursor_over(offsets.data, offsets.size);
    cursor_take(&in, *field);
    uint64_t offset = cursor_u64(&in);
    *field = (uint32_t)offset;
    return !in.overrun && offset <= most;
}

static const char *read_debug_offsets(struct bytes offsets, struct python_layout *layout)
{
    static const char cookie[] = "xdebugpy";
    struct cursor in = cursor_over(offsets.data, offsets.size);
    const uint8_t *start = cursor_take(&in, strlen(cookie));
    cursor_u64(&in);
    bool is_free_threaded = cursor_u64(&in);
    if (in.overrun || memcmp(start, cookie, strlen(cookie)) != 0)
        return "without debug offsets";
    if (is_free_threaded)
        return "free-threaded";
    uint32_t *far[] = {&layout->runtime_interpreters, &layout->interpreter_next,
                       &layout->interpreter_threads};
    uint32_t *near[] = {&layout->thread_next,     &layout->thread_id,  &layout->thread_frame,
                        &layout->frame_previous,  &layout->frame_code, &layout->frame_position,
                        &layout->frame_mark,      &layout->code_name,  &layout->code_file,
                        &layout->code_first_line, &layout->code_lines, &layout->code_bytecode,
                        &layout->ascii_size};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(far); i++)
        ok &= look_up(offsets, far[i], UINT32_MAX);
    for (size_t i = 0; i < COUNT_OF(near); i++)
        ok &= look_up(offsets, near[i], FIELD_OFFSET_MAX);
    /* The walk reads each object up to the field that it takes for the last. */
    ok &= MAX(layout->thread_next, layout->thread_frame) < layout->thread_id &&
          MAX(MAX(layout->frame_previous, layout->frame_code), layout->frame_position) <
              layout->frame_mark &&
          MAX(MAX(layout->code_name, layout->code_file), layout->code_first_line) <
              layout->code_lines;
    return ok ? NULL : "with unexpected debug offsets";
}

const char *python_layout_of(uint32_t minor, struct bytes runtime, struct python_layout *out)
{
    *out = (struct python_layout){.minor = minor};
    if (minor - OLDEST_MINOR >= COUNT_OF(layouts))
        return "not one of 3.9 to 3.14";
    *out = layouts[minor - OLDEST_MINOR];
    return minor < FIRST_WITH_DEBUG_OFFSETS ? NULL : read_debug_offsets(runtime, out);
}
