#include "runtime/v8/functions.h"

enum { NAME_LENGTH_MAX = 1024, UTF8_SIZE = 3 * NAME_LENGTH_MAX + 1 };
enum { SOURCE_LENGTH_MAX = 128 << 20, SOURCE_CHUNK = 64 << 10, SCRIPT_BYTES_MAX = 64 << 20 };

/* These offsets are the same in every release that is read. */
enum { SCRIPT_LINE_OFFSET = 24, SCRIPT_ID = 64, DEBUG_INFO_SCRIPT = 24 };
enum { SCOPE_FLAGS = 8, SCOPE_LOCAL_COUNT = 24, SCOPE_INLINE_NAMES_MAX = 74 };
enum { HAS_CLASS_VARIABLE = 1 << 10, HAS_NAME = 3 << 12, HAS_INFERRED_NAME = 1 << 14 };

struct script {
    uint64_t id, source; /* They tell it from a later script at the same address. */
    uint32_t line_offset;
    bool has_lines;
    u32_vec line_ends;
    char *path; /* This is NULL for code from eval. */
};

static void script_free(struct script *script)
{
    vec_cleanup(&script->line_ends);
    free(script->path);
    free(script);
}
DEFINE_CLEANUP(script, script_free)

bool v8_functions_init(struct v8_functions *functions, const struct v8_heap *heap,
                       struct runtime_names *names)
{
    *functions = (struct v8_functions){heap, names, iconv_open("UTF-8//IGNORE", "UTF-16LE")};
    return (intptr_t)functions->to_utf8 != -1;
}

static void forget_scripts(struct v8_functions *functions)
{
    TABLE_EACH (slot, &functions->scripts)
        script_free(table_slot_pointer(slot));
    table_cleanup(&functions->scripts);
    functions->scripts = (struct table){0};
    functions->script_bytes = 0;
}

void v8_functions_cleanup(struct v8_functions *functions)
{
    forget_scripts(functions);
    iconv_close(functions->to_utf8);
}

/* `out` is empty if `string` is no string. */
static struct error *read_name(struct v8_functions *functions, uint64_t string,
                               char out[static UTF8_SIZE])
{
    AUTO(vec) v8_text text = {0};
    bool ok = true;
    TRY(v8_read_string(functions->heap, string, NAME_LENGTH_MAX, &text, &ok));
    char *from = (char *)text.items;
    size_t from_size = text.count * sizeof *text.items, room = UTF8_SIZE - 1;
    if (ok && from_size)
        iconv(functions->to_utf8, &from, &from_size, &out, &room);
    *out = '\0';
    return NULL;
}

/* V8 lists a script's line ends only on demand, so they are counted here, as ECMAScript does. */
static struct error *find_line_ends(const struct v8_heap *heap, struct script *script)
{
    struct v8_characters source;
    if (!v8_flat_string(heap, script->source, &source) || source.count > SOURCE_LENGTH_MAX)
        return NULL;
    AUTO(vec) v8_text text = {0};
    bool ok = true;
    uint16_t previous = 0;
    for (uint32_t at = 0; ok && at < source.count;) {
        text.count = 0;
        TRY(v8_read_characters(heap, &source, at, MIN(source.count - at, SOURCE_CHUNK), &text,
                               &ok));
        VEC_EACH (unit, &text) {
            if (*unit == '\n' ? previous != '\r' : *unit == '\r' || (*unit | 1) == 0x2029)
                TRY_ALLOC(VEC_PUSH(&script->line_ends, at));
            previous = *unit;
            at++;
        }
        ok &= script->line_ends.count < RUNTIME_LINE_LIMIT;
    }
    script->has_lines = ok;
    return NULL;
}

static uint32_t line_at(const struct script *script, int32_t position)
{
    if (!script->has_lines || position < 0)
        return 0;
    size_t low = 0;
    for (size_t high = script->line_ends.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (script->line_ends.items[middle] < (uint32_t)position)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low + 1 + script->line_offset;
}

static struct error *read_script(struct v8_functions *functions, uint64_t object,
                                 struct script *script)
{
    static const char scheme[] = "file://";
    const struct v8_heap *heap = functions->heap;
    char name[UTF8_SIZE];
    TRY(read_name(functions, v8_field(heap, object, heap->layout->script_name), name));
    if (*name) {
        script->path = strdup(name + (strncmp(name, scheme, strlen(scheme)) ? 0 : strlen(scheme)));
        TRY_ALLOC(script->path);
    }
    script->line_offset = (uint32_t)v8_smi(v8_field(heap, object, SCRIPT_LINE_OFFSET));
    TRY(find_line_ends(heap, script));
    functions->script_bytes +=
        sizeof *script + strlen(name) + script->line_ends.capacity * sizeof(uint32_t);
    return NULL;
}

/* `*out` lasts until the next call. */
static struct error *script_at(struct v8_functions *functions, uint64_t object,
                               const struct script **out)
{
    const struct v8_heap *heap = functions->heap;
    uint64_t id = v8_field(heap, object, SCRIPT_ID);
    uint64_t source = v8_field(heap, object, heap->layout->script_source);
    if (functions->script_bytes > SCRIPT_BYTES_MAX)
        forget_scripts(functions);
    struct script *known = table_get_pointer(&functions->scripts, object);
    *out = known;
    if (known && known->id == id && known->source == source)
        return NULL;
    AUTO(script) struct script *script = malloc(sizeof *script);
    TRY_ALLOC(script);
    *script = (struct script){id, source};
    TRY(read_script(functions, object, script));
    TRY_ALLOC(table_put_pointer(&functions->scripts, object, script));
    script_cleanup(&known);
    *out = TAKE(script);
    return NULL;
}

/* What a ScopeInfo says of its function. */
struct scope {
    uint64_t name, inferred_name;
    bool is_function; /* Otherwise it is the top level of a script, a module or an eval. */
    int32_t start;
};

static struct scope read_scope(const struct v8_heap *heap, uint64_t object)
{
    const struct v8_layout *layout = heap->layout;
    /* The flags stopped being a Smi in the release that moved the positions. */
    uint64_t flags =
        v8_field(heap, object, SCOPE_FLAGS) >> (layout->release.scope_positions ? 0 : 32);
    if (!(flags & HAS_INFERRED_NAME))
        return (struct scope){0};
    int64_t locals = v8_smi(v8_field(heap, object, SCOPE_LOCAL_COUNT));
    int64_t index = 1 + (int64_t)layout->scope_locals + locals +
                    (locals > SCOPE_INLINE_NAMES_MAX ? 1 : locals) + !!(flags & HAS_CLASS_VARIABLE);
    struct scope scope = {.is_function = true};
    if (flags & HAS_NAME) {
        scope.name = v8_field(heap, object, index * V8_WORD);
        index += 2;
    }
    scope.inferred_name = v8_field(heap, object, index++ * V8_WORD);
    scope.start =
        v8_smi(v8_field(heap, object, layout->release.scope_positions ?: index * V8_WORD));
    return scope;
}

struct error *v8_function_frame(struct v8_functions *functions, uint64_t shared, int32_t position,
                                uint64_t *frame)
{
    const struct v8_heap *heap = functions->heap;
    const struct v8_layout *layout = heap->layout;
    *frame = 0;
    shared = v8_cast(heap, shared, layout->type.shared);
    uint64_t scope_info = v8_field(heap, shared, layout->shared_name);
    uint64_t holder = v8_field(heap, shared, layout->shared_script);
    if (v8_cast(heap, holder, layout->type.debug_info))
        holder = v8_field(heap, holder, DEBUG_INFO_SCRIPT);
    if (!v8_cast(heap, scope_info, layout->type.scope_info) ||
        !v8_cast(heap, holder, layout->type.script))
        return NULL;

    const struct script *script = NULL;
    TRY(script_at(functions, holder, &script));
    struct scope scope = read_scope(heap, scope_info);
    char name[UTF8_SIZE];
    TRY(read_name(functions, scope.name, name));
    if (!*name)
        TRY(read_name(functions, scope.inferred_name, name));
    const char *nameless = scope.is_function && scope.start ? "(anonymous)" : "(top level)";
    struct runtime_function function = {*name ? name : nameless, script->path ?: "[eval]",
                                        script->path, line_at(script, scope.start)};
    uint32_t id = 0;
    TRY(runtime_names_intern(functions->names, &function, &id));
    *frame = runtime_address(
        id, line_at(script, position == V8_FUNCTION_START ? scope.start : position));
    return NULL;
}
