#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_PAGE = 1024, LARGEST_PAGE = 1 << 20 };

struct arena_page {
    struct arena_page *previous;
    uint64_t data[];
};

static void *add_page(struct arena *arena, size_t size, bool zeroed)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    struct arena_page *page = zeroed ? calloc(1, sizeof *page + size) : malloc(sizeof *page + size);
    if (!page)
        return NULL;
    page->previous = arena->pages;
    arena->pages = page;
    return page->data;
}

void *arena_reserve(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = size ? ALIGN_UP(size, 8) : 8;
    if (size > arena->left) {
        size_t page_size = MAX(FIRST_PAGE, MIN(arena->page_size * 2, LARGEST_PAGE));
        if (size > page_size / 2)
            return add_page(arena, size, false);
        uint8_t *page = add_page(arena, page_size, false);
        if (!page)
            return NULL;
        arena->next = page;
        arena->left = arena->page_size = page_size;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    /* Fresh pages are zero already, and a size that a file only claims must cost nothing. */
    if (size >= LARGEST_PAGE)
        return add_page(arena, size, true);
    void *memory = arena_reserve(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_reserve(arena, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_reserve(arena, length + 1);
    if (copy)
        copy[length] = 0;
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return arena_text(arena, string, strlen(string));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : arena_reserve(arena, (size_t)length + 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_cleanup(struct arena *arena)
{
    while (arena->pages) {
        struct arena_page *previous = arena->pages->previous;
        free(arena->pages);
        arena->pages = previous;
    }
    *arena = (struct arena){0};
}
