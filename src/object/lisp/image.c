#include "object/lisp/image.h"

#include "base/cursor.h"
#include "base/workers.h"
#include "object/lisp/sbcl_objects.h"

enum { CORE_MAGIC = 0x5342434c, CORE_PAGE = 32768, ENTRY_END = 0xf00, ENTRY_DIRECTORY = 0xf15 };
enum { SPACE_COMPRESSED = 8, SPACES_MAX = 8, WORD = sizeof(uint64_t) };

/* A part of the heap, with the address that it had when it was saved. */
struct space {
    uint64_t address, offset, size;
};

struct lisp_image {
    struct file_view file;
    struct space spaces[SPACES_MAX];
    size_t space_count;
    pthread_mutex_t lock;
    struct lisp_heap heap;
};

static bool read_image(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct lisp_image *image = context;
    for (const struct space *space = image->spaces; space < image->spaces + image->space_count;
         space++) {
        uint64_t within = address - space->address;
        if (within < space->size && size <= space->size - within) {
            memcpy(buffer, image->file.data + space->offset + within, size);
            return true;
        }
    }
    return false;
}

static struct cursor cursor_at(const struct file_view *file, uint64_t offset)
{
    struct cursor in = cursor_over(file->data, file->size);
    cursor_take(&in, offset);
    return in;
}

/* An executable ends with the offset of its core, and the magic number. */
static uint64_t core_offset(const struct file_view *file)
{
    struct cursor first = cursor_at(file, 0), last = cursor_at(file, file->size - (size_t)2 * WORD);
    uint64_t offset = cursor_u64(&last);
    return cursor_u64(&first) != CORE_MAGIC && cursor_u64(&last) == CORE_MAGIC ? offset : 0;
}

static void read_directory(struct lisp_image *image, struct cursor *in, uint64_t core)
{
    while (cursor_left(in) && image->space_count < SPACES_MAX) {
        uint64_t id = cursor_u64(in), words = cursor_u64(in), page = cursor_u64(in);
        struct space space = {cursor_u64(in), core + (page + 1) * CORE_PAGE, words * WORD};
        cursor_u64(in);
        struct cursor data = cursor_at(&image->file, space.offset);
        if (!in->overrun && !(id & SPACE_COMPRESSED) && cursor_take(&data, space.size) &&
            !data.overrun)
            image->spaces[image->space_count++] = space;
    }
}

static void read_header(struct lisp_image *image)
{
    uint64_t core = core_offset(&image->file);
    struct cursor in = cursor_at(&image->file, core);
    if (cursor_u64(&in) != CORE_MAGIC)
        return;
    for (uint64_t type = 0; type != ENTRY_END && type != ENTRY_DIRECTORY && !in.overrun;) {
        type = cursor_u64(&in);
        struct cursor entry = cursor_slice(&in, (cursor_u64(&in) - 2) * WORD);
        if (type == ENTRY_DIRECTORY)
            read_directory(image, &entry, core);
    }
}

/* Returns the next structure whose second slot could be a package's number, or 0 at the end. */
static uint64_t next_candidate(const struct lisp_image *image, size_t *index, uint64_t *at)
{
    enum { INSTANCE_TAG = 3, PACKAGE_SLOTS_MIN = 12 };
    for (; *index < image->space_count; ++*index, *at = 0) {
        const struct space *space = &image->spaces[*index];
        while (*at < space->size) {
            uint64_t object = space->address + *at + INSTANCE_TAG;
            uint8_t widetag = image->file.data[space->offset + *at];
            *at += LISP_ALIGNMENT;
            if (widetag == SBCL_INSTANCE && sbcl_slot(&image->heap, object, PACKAGE_SLOTS_MIN) &&
                sbcl_slot(&image->heap, object, SBCL_PACKAGE_ID) <= 2 * UINT16_MAX)
                return object;
        }
    }
    return 0;
}

static bool is_keyword_package(const struct lisp_heap *heap, uint64_t object)
{
    AUTO(output) struct output name = {0};
    return sbcl_print_string(heap, sbcl_slot(heap, object, SBCL_PACKAGE_NAME), &name) &&
           !strcmp(output_text(&name) ?: "", "KEYWORD");
}

/* SBCL lists its packages only when it starts, so this takes all objects of the type of one. */
static struct error *find_packages(struct lisp_image *image)
{
    enum { LAYOUT_SHIFT = 32 };
    struct lisp_heap *heap = &image->heap;
    size_t index = 0;
    uint64_t at = 0, object = 0;
    while ((object = next_candidate(image, &index, &at)) && !is_keyword_package(heap, object))
        continue;
    uint64_t layout = sbcl_word(heap, object, 0) >> LAYOUT_SHIFT;
    for (index = at = 0; layout && (object = next_candidate(image, &index, &at));)
        if (sbcl_word(heap, object, 0) >> LAYOUT_SHIFT == layout)
            TRY_ALLOC(table_put(&heap->saved_packages,
                                sbcl_slot(heap, object, SBCL_PACKAGE_ID) >> 1, object));
    return NULL;
}

struct error *lisp_image_open(struct file_view *file, struct lisp_image **out)
{
    *out = NULL;
    AUTO(lisp_image) struct lisp_image *image = malloc(sizeof *image);
    TRY_ALLOC(image);
    *image = (struct lisp_image){.file = *file,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .heap = {&sbcl_dialect, read_image, image}};
    *file = (struct file_view){0};
    read_header(image);
    if (!image->space_count)
        return NULL;
    TRY(find_packages(image));
    *out = TAKE(image);
    return NULL;
}

void lisp_image_close(struct lisp_image *image)
{
    lisp_heap_cleanup(&image->heap);
    file_view_cleanup(&image->file);
    pthread_mutex_destroy(&image->lock);
    free(image);
}

struct error *lisp_image_symbol(struct lisp_image *image, uint64_t offset, struct symbol *out)
{
    HOLD(&image->lock);
    for (const struct space *space = image->spaces; space < image->spaces + image->space_count;
         space++) {
        uint64_t bias = space->address - space->offset;
        struct code_extent extent;
        if (offset - space->offset >= space->size ||
            !lisp_find_extent(&image->heap, offset + bias, &extent))
            continue;
        const struct lisp_code *code = NULL;
        TRY(lisp_describe(&image->heap, &extent, &code));
        const struct lisp_function *function = code ? lisp_function_at(code, offset + bias) : NULL;
        if (function)
            *out = (struct symbol){function->start - bias, function->end - function->start,
                                   function->name, SOURCE_LISP_IMAGE};
    }
    return NULL;
}
