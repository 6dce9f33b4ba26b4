#include "object/lisp/heap.h"

#include "base/output.h"
#include "base/sort.h"
#include "base/utf8.h"

enum { SEARCH_STEP = 4096, SEARCH_LIMIT = 2 << 20, CHARACTERS_MAX = 1024 };

void lisp_heap_cleanup(struct lisp_heap *heap)
{
    arena_cleanup(&heap->arena);
    table_cleanup(&heap->described);
    table_cleanup(&heap->saved_packages);
}

uint64_t lisp_word(const struct lisp_heap *heap, uint64_t address)
{
    uint64_t word = 0;
    return heap->read(heap->context, address, &word, sizeof word) ? word : 0;
}

bool lisp_find_extent(const struct lisp_heap *heap, uint64_t pc, struct code_extent *out)
{
    uint8_t page[SEARCH_STEP];
    uint64_t end = (pc | LISP_TAG_MASK) + 1;
    for (size_t searched = 0; end && searched < SEARCH_LIMIT; searched += SEARCH_STEP) {
        uint64_t start = (end - 1) / SEARCH_STEP * SEARCH_STEP;
        if (!heap->read(heap->context, start, page, end - start))
            return false;
        for (; end > start; end -= LISP_ALIGNMENT)
            if (page[end - LISP_ALIGNMENT - start] == heap->dialect->header_tag &&
                heap->dialect->extent_at(heap, end - LISP_ALIGNMENT, out))
                return pc >= out->text && pc < out->end;
    }
    return false;
}

struct error *lisp_describe(struct lisp_heap *heap, const struct code_extent *extent,
                            const struct lisp_code **out)
{
    uint64_t key = hash_pair(extent->start, extent->identity);
    *out = table_get_pointer(&heap->described, key);
    if (*out && (*out)->extent.start == extent->start)
        return NULL;
    *out = NULL;
    struct lisp_code code = {.extent = *extent};
    AUTO(vec) lisp_function_vec functions = {0};
    /* cppcheck-suppress returnDanglingLifetime */
    TRY(heap->dialect->describe(heap, &code, &functions));
    if (!functions.count)
        return NULL;
    code.function_count = functions.count;
    TRY_ALLOC(code.functions = arena_copy(&heap->arena, functions.items,
                                          functions.count * sizeof *functions.items));
    const struct lisp_code *kept = arena_copy(&heap->arena, &code, sizeof code);
    TRY_ALLOC(kept && table_put_pointer(&heap->described, key, kept));
    *out = kept;
    return NULL;
}

const struct lisp_function *lisp_function_at(const struct lisp_code *code, uint64_t pc)
{
    size_t count =
        count_at_or_below(code->functions, code->function_count, sizeof *code->functions, pc);
    return count && pc < code->functions[count - 1].end ? &code->functions[count - 1] : NULL;
}

bool lisp_print_characters(const struct lisp_heap *heap, uint64_t address, uint64_t length,
                           size_t width, struct output *out)
{
    uint8_t bytes[CHARACTERS_MAX * sizeof(uint32_t)];
    length = MIN(length, CHARACTERS_MAX);
    if (!heap->read(heap->context, address, bytes, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, bytes + i * width, width);
        char encoded[UTF8_SIZE_MAX];
        output_bytes(out, encoded, utf8_encode(character, encoded));
    }
    return true;
}

struct error *lisp_keep_text(struct lisp_heap *heap, struct output *out, const char **text)
{
    const char *written = output_text(out);
    TRY_ALLOC(written && (*text = arena_string(&heap->arena, written)));
    return NULL;
}
