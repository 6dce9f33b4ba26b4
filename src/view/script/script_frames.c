#include "view/script/script_frames.h"

#include "base/hex_text.h"
#include "machine/attachment.h"
#include "machine/source.h"
#include "view/script/script_fields.h"

enum {
    ADDRESS_WIDTH = 16,
    FRAME_COPY_STEP = 96,
    /* With more text than this a cache starts again, so that memory stays bounded. */
    CACHE_LIMIT = 256 << 20,
};

/* A location, and how far before it the address that is shown lies. */
struct spot {
    const struct location *location;
    unsigned back;
};

static void put_symbol(struct spot spot, const char *inlined, uint32_t fields, struct output *out)
{
    const struct function *function = spot.location->function;
    if (!function && !inlined) {
        output_string(out, "[unknown]");
        return;
    }
    output_printable(out, inlined ? inlined : function_name(function));
    if (function && (fields & SCRIPT_SYMOFF)) {
        output_string(out, "+0x");
        output_hex(out, spot.location->address - spot.back - function->start, 0, ' ');
    }
}

static void put_dso(struct spot spot, const struct frame_style *style, struct output *out)
{
    const struct module *module = spot.location->module;
    output_char(out, '(');
    const char *vmlinux = style->kernel_paths && module->kind == MODULE_KERNEL
                              ? module_naming_options(module)->vmlinux
                              : NULL;
    output_printable(out, vmlinux ? vmlinux : module->path);
    if ((style->fields & SCRIPT_DSOFF) && module->kind != MODULE_UNKNOWN &&
        !spot.location->in_kernel) {
        output_string(out, "+0x");
        output_hex(out, spot.location->offset - spot.back, 0, ' ');
    }
    output_char(out, ')');
}

void script_symbol(const struct location *location, uint32_t fields, struct output *out)
{
    put_symbol((struct spot){location}, NULL, fields, out);
}

void script_dso(const struct location *location, uint32_t fields, struct output *out)
{
    put_dso((struct spot){location}, &(struct frame_style){fields}, out);
}

/* On a line of its own. Without a source line, it is the object and the address in it. */
static void put_source_line(const struct frame_style *style, struct spot spot,
                            const struct source_frame *source, struct output *out)
{
    if (source && source->file) {
        const char *slash = strrchr(source->file, '/');
        output_string(out, "\n  ");
        output_printable(out, slash && !style->full_paths ? slash + 1 : source->file);
        output_char(out, ':');
        output_decimal(out, source->line, 0, ' ');
    } else if (spot.location->module->kind != MODULE_UNKNOWN) {
        output_string(out, "\n  ");
        output_printable(out, spot.location->module->name);
        output_char(out, '[');
        output_hex(out, spot.location->address - spot.back, 0, ' ');
        output_char(out, ']');
    }
}

/* All that follows a frame's address. */
static void put_names(const struct frame_style *style, struct spot spot,
                      const struct source_frame *source, bool inlined, struct output *out)
{
    if (style->fields & SCRIPT_SYM) {
        output_char(out, ' ');
        put_symbol(spot, inlined ? source->function : NULL, style->fields, out);
    }
    if ((style->fields & SCRIPT_DSO) && !inlined) {
        output_char(out, ' ');
        put_dso(spot, style, out);
    }
    if (style->fields & SCRIPT_SRCLINE)
        put_source_line(style, spot, source, out);
    if (inlined)
        output_string(out, " (inlined)");
}

static struct error *put_location(const struct frame_style *style, struct spot spot,
                                  uint64_t address, struct output *out)
{
    const struct source_frames *sources = NULL;
    if (style->inlines || (style->fields & SCRIPT_SRCLINE))
        TRY(location_source(spot.location, &sources));
    uint32_t known = sources ? sources->count : 0;
    if (!style->in_stack) {
        put_names(style, spot, known ? sources->items : NULL, false, out);
        return NULL;
    }
    uint32_t lines = style->inlines && known ? known : 1;
    for (uint32_t i = 0; i < lines; i++) {
        output_char(out, '\t');
        output_hex(out, address - spot.back, ADDRESS_WIDTH, ' ');
        put_names(style, spot, known ? &sources->items[i] : NULL, i + 1 < lines, out);
        output_char(out, '\n');
    }
    return NULL;
}

/* Where the next text starts. Never 0, which marks one that has not been made. */
static uint32_t start_text(struct frame_texts *texts)
{
    if (texts->text.size > CACHE_LIMIT)
        texts->text.size = texts->spans[0].count = texts->spans[1].count = texts->functions.count =
            0;
    output_repeat(&texts->text, 0, !texts->text.size);
    return (uint32_t)texts->text.size;
}

/* In a stack the address is an offset in the object, so the text suits every process. */
__attribute__((noinline)) static struct error *remember(struct frame_texts *texts, struct spot spot)
{
    uint32_t start = start_text(texts);
    uint32_t id = spot.location->id;
    if (id >= texts->spans[spot.back].count)
        TRY_ALLOC(VEC_RESIZE(&texts->spans[spot.back], id + 1));
    TRY(put_location(&texts->style, spot, spot.location->offset, &texts->text));
    TRY(output_flush(&texts->text));
    texts->spans[spot.back].items[id] =
        (struct text_span){start, (uint32_t)(texts->text.size - start)};
    return NULL;
}

/* `id` is that of the location, which need not be fetched for it. */
static inline struct error *put_remembered(struct frame_texts *texts, struct spot spot, uint32_t id,
                                           struct output *out)
{
    if (UNLIKELY(id >= texts->spans[spot.back].count || !texts->spans[spot.back].items[id].start))
        TRY(remember(texts, spot));
    struct text_span span = texts->spans[spot.back].items[id];
    output_bytes(out, texts->text.data + span.start, span.size);
    return NULL;
}

bool frame_style_needs_only_functions(struct frame_style style)
{
    return !style.inlines && !(style.fields & (SCRIPT_DSOFF | SCRIPT_SRCLINE));
}

__attribute__((noinline)) static struct error *remember_function(struct frame_texts *texts,
                                                                 const struct location *location)
{
    struct output *text = &texts->text;
    uint32_t start = start_text(texts);
    if (location->id >= texts->functions.count)
        TRY_ALLOC(VEC_RESIZE(&texts->functions, location->id + 1));
    uint32_t fields = texts->style.fields;
    bool shows_offset = (fields & SCRIPT_SYM) && (fields & SCRIPT_SYMOFF) && location->function;
    if (fields & SCRIPT_SYM) {
        output_char(text, ' ');
        script_symbol(location, 0, text);
        output_string(text, shows_offset ? "+0x" : "");
    }
    uint32_t middle = (uint32_t)text->size;
    if (texts->style.fields & SCRIPT_DSO) {
        output_char(text, ' ');
        put_dso((struct spot){location}, &texts->style, text);
    }
    output_repeat(text, '\n', texts->style.in_stack);
    output_reserve(text, FRAME_COPY_STEP);
    TRY(output_flush(text));
    texts->functions.items[location->id] = (struct function_text){
        start, middle - start, (uint32_t)text->size - middle, shows_offset, location->offset};
    return NULL;
}

/* Samples have far fewer functions than addresses, so only those are remembered. */
static inline struct error *put_in_function(struct frame_texts *texts, const struct frame *frame,
                                            unsigned back, struct output *out)
{
    uint32_t id = frame->location_id;
    if (UNLIKELY(id >= texts->functions.count || !texts->functions.items[id].start))
        TRY(remember_function(texts, frame->location));
    struct function_text text = texts->functions.items[id];
    const char *before = texts->text.data + text.start;
    char *at = output_reserve(out, 1 + 2 * HEX_DIGITS_MAX + text.size_before + text.size_after +
                                       FRAME_COPY_STEP);
    if (UNLIKELY(!at))
        return NULL;
    uint64_t offset = frame->offset - back;
    *at++ = texts->style.in_stack ? '\t' : ' ';
    at = hex_right_aligned(at, texts->style.in_stack ? offset : frame->address);
    at = copy_in_steps(at, before, text.size_before, FRAME_COPY_STEP);
    if (text.shows_offset)
        at = hex_unpadded(at, offset - text.offset);
    at = copy_in_steps(at, before + text.size_before, text.size_after, FRAME_COPY_STEP);
    out->size = (size_t)(at - out->data);
    return NULL;
}

/* It has the shape of a frame, so what parses stacks shows it as their root. */
static void put_cut(const struct frame_style *style, enum stack_end end, struct output *out)
{
    if (stack_is_cut(end) && (style->fields & SCRIPT_SYM))
        output_printf(out, "\t%*d [cut:%s]%s\n", ADDRESS_WIDTH, 0, stack_end_name(end),
                      style->fields & SCRIPT_DSO ? " ([unknown])" : "");
}

/* perf shows an unwound caller at the last byte of its call. */
static inline unsigned bytes_back(const struct stack *stack, const struct frame *frame)
{
    return stack->end != STACK_AS_RECORDED && frame->type == FRAME_RETURN && !frame->in_kernel;
}

/* A tight loop lets memory fetch many at once. */
static void fetch_texts(const struct frame_texts *texts, const struct stack *stack)
{
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        uint32_t id = frame->location_id, start = 0;
        unsigned back = bytes_back(stack, frame);
        if (frame->is_of_function && id < texts->functions.count)
            start = texts->functions.items[id].start;
        else if (!frame->is_of_function && id < texts->spans[back].count)
            start = texts->spans[back].items[id].start;
        prefetch((const void *)((uintptr_t)texts->text.data + start));
        prefetch((const void *)((uintptr_t)texts->text.data + start + CACHE_LINE));
    }
}

struct error *script_stack(struct frame_texts *texts, const struct stack *stack, struct output *out)
{
    /* When dsoff gives the offset, the address is the virtual one. */
    bool shows_virtual = texts->style.fields & SCRIPT_DSOFF;
    fetch_texts(texts, stack);
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        struct spot spot = {frame->location, bytes_back(stack, frame)};
        if (frame->is_of_function)
            TRY(put_in_function(texts, frame, spot.back, out));
        else if (UNLIKELY(shows_virtual))
            TRY(put_location(&texts->style, spot, frame->address, out));
        else
            TRY(put_remembered(texts, spot, frame->location_id, out));
    }
    put_cut(&texts->style, stack->end, out);
    return NULL;
}

struct error *script_ip(struct frame_texts *texts, const struct hit *hit, struct output *out)
{
    struct frame frame = {hit->sample.ip, hit->location, hit->location_id, .offset = hit->offset};
    if (hit->is_of_function)
        return put_in_function(texts, &frame, 0, out);
    output_char(out, ' ');
    output_hex(out, frame.address, ADDRESS_WIDTH, ' ');
    return put_remembered(texts, (struct spot){frame.location}, frame.location_id, out);
}

void frame_texts_cleanup(struct frame_texts *texts)
{
    output_cleanup(&texts->text);
    vec_cleanup(&texts->spans[0]);
    vec_cleanup(&texts->spans[1]);
    vec_cleanup(&texts->functions);
}
