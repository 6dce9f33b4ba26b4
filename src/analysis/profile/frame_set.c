#include "analysis/profile/frame_set.h"

#include "analysis/profile/tuples.h"

/* In a key, in place of the id of an object's name. */
enum { ANY_OBJECT = INT32_MAX, NOT_CODE = INT32_MAX - 1 };

static const char UNNAMED[] = "[unnamed]";

struct matcher {
    struct frame_set *set;
    const struct profile *profile;
    struct table object_counts, build_counts; /* how many recordings have each */
};

static void matcher_cleanup(struct matcher *matcher)
{
    table_cleanup(&matcher->object_counts);
    table_cleanup(&matcher->build_counts);
}

const char *module_lasting_name(const struct module *module)
{
    return module->kind == MODULE_GENERATED ? "[JIT]" : module->name;
}

static uint64_t build_key(const struct module *module)
{
    return hash_bytes(module->build_id.bytes, MIN(module->build_id.size, BUILD_ID_RECORDED));
}

/* A count stops growing at the first recording that lacks its key. */
static bool count_recording(struct table *counts, uint64_t key, size_t recording)
{
    return table_get(counts, key) != recording || table_put(counts, key, recording + 1);
}

static struct error *count_objects(struct matcher *matcher)
{
    for (size_t i = 0; i < matcher->profile->sessions.count; i++) {
        const struct machine *machine = session_machine(matcher->profile->sessions.items[i]);
        for (uint32_t id = 0; id < machine_module_count(machine); id++) {
            const struct module *module = machine_module(machine, id);
            const char *name = intern(&matcher->set->texts, module_lasting_name(module));
            TRY_ALLOC(name && count_recording(&matcher->object_counts, interned_id(name), i));
            if (module->build_id.size)
                TRY_ALLOC(count_recording(&matcher->build_counts, build_key(module), i));
        }
    }
    return NULL;
}

static bool is_in_all(const struct matcher *matcher, const struct table *counts, uint64_t key)
{
    return table_get(counts, key) == matcher->profile->sessions.count;
}

/* Without what compilers append to the copies that they make of a function. */
static size_t lasting_length(const char *name)
{
    static const char *const suffixes[] = {" [clone .",  ".constprop.", ".isra.",   ".part.",
                                           ".lto_priv.", ".llvm.",      ".__uniq.", ".cold."};
    static const char COLD[] = ".cold";
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        /* The number tells a suffix from a Go package that is called "part". */
        if (found && (found[0] != '.' || strspn(found + strlen(suffixes[i]), "0123456789")))
            length = MIN(length, (size_t)(found - name));
    }
    bool is_cold =
        length > strlen(COLD) && !memcmp(name + length - strlen(COLD), COLD, strlen(COLD));
    return is_cold ? length - strlen(COLD) : length;
}

/* Interns "JS:f a.js" for V8's "JS:*f a.js:12:3", whose tier and position come and go. */
static const char *lasting_script_name(struct interner *texts, const char *name)
{
    size_t kind = strcspn(name, ": ");
    size_t end = strlen(name);
    for (int numbers = 0; numbers < 2; numbers++) {
        const char *colon = memrchr(name, ':', end);
        size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
        if (digits && colon + 1 + digits == name + end && colon > name + kind)
            end = (size_t)(colon - name);
    }
    if (name[kind] != ':' || !strchr(name, ' ') || !name[end])
        return intern(texts, name);
    size_t rest = kind + 1 + MIN(strspn(name + kind + 1, "~^+*"), 1);
    AUTO(output) struct output lasting = {0};
    output_bytes(&lasting, name, kind + 1);
    output_bytes(&lasting, name + rest, end - MIN(rest, end));
    return output_text(&lasting) ? intern(texts, lasting.data) : NULL;
}

static struct error *find_or_add(struct frame_set *set, struct named_frame frame, uint32_t scope,
                                 uint32_t *id)
{
    TRY_ALLOC(frame.name);
    uint64_t key = pack_pair(interned_id(frame.name), scope);
    uint64_t known = table_get(&set->by_key, key);
    *id = (uint32_t)(known ? known - 1 : set->all.count);
    TRY_ALLOC(known || (VEC_PUSH(&set->all, frame) && table_put(&set->by_key, key, *id + 1)));
    return NULL;
}

static struct error *match_across_builds(struct matcher *matcher, struct named_frame frame,
                                         uint32_t *id)
{
    struct interner *texts = &matcher->set->texts;
    const struct profile_function *function = frame.function;
    const struct module *module = function->module->module;
    TRY_ALLOC(frame.object = intern(texts, module_lasting_name(module)));
    uint32_t scope = interned_id(frame.object);
    if (function->kind == FRAME_UNNAMED) {
        bool has_moved =
            !function->symbol || !is_in_all(matcher, &matcher->build_counts, build_key(module));
        frame.name = intern(texts, has_moved ? UNNAMED : frame.name);
    } else {
        frame.name = function->kind == FRAME_GENERATED
                         ? lasting_script_name(texts, frame.name)
                         : intern_text(texts, frame.name, lasting_length(frame.name));
        /* So that app-1.0 is compared with app-1.1. */
        if (!is_in_all(matcher, &matcher->object_counts, scope))
            scope = ANY_OBJECT;
    }
    return find_or_add(matcher->set, frame, scope, id);
}

static struct error *join_address(struct frame_set *set, struct named_frame frame, uint32_t *id)
{
    const struct profile_module *module = frame.function->module;
    AUTO(output) struct output name = {0};
    if (module->module->kind == MODULE_UNKNOWN)
        output_string(&name, UNNAMED);
    else
        output_printf(&name, "[unnamed in %s]", frame.object);
    TRY_ALLOC(output_text(&name));
    frame.name = intern(&set->texts, name.data);
    return find_or_add(set, frame, module->id * REASON_COUNT + frame.function->reason, id);
}

/* Mangled names that differ only after a dot are copies of one function. */
static bool are_overloads(const struct profile_function *a, const struct profile_function *b)
{
    if (a->module != b->module || !is_mangled(a->symbol->raw_name))
        return false;
    size_t length = strcspn(a->symbol->raw_name, ".");
    return length != strcspn(b->symbol->raw_name, ".") ||
           memcmp(a->symbol->raw_name, b->symbol->raw_name, length) != 0;
}

/*
 * Gives the end of the functions that have the name of the one at `start`. They lie side by side.
 */
static size_t end_of_namesakes(const struct profile *profile, size_t start, bool *is_overloaded)
{
    const char *name = profile_function_name(profile->functions.items[start]);
    const struct profile_function *last = NULL;
    size_t end = start;
    for (*is_overloaded = false; end < profile->functions.count; end++) {
        const struct profile_function *function = profile->functions.items[end];
        if (end > start && strcmp(profile_function_name(function), name) != 0)
            break;
        if (function->text)
            continue;
        *is_overloaded |= last && are_overloads(last, function);
        last = function;
    }
    return end;
}

static struct error *add_parameters(struct frame_set *set, struct named_frame *frame)
{
    AUTO(heap) char *whole = demangle(frame->function->symbol->raw_name, true);
    TRY_ALLOC(!whole || (frame->name = intern(&set->texts, whole)));
    return NULL;
}

struct error *frame_set_fill(struct frame_set *set, const struct profile *profile,
                             enum frame_matching matching)
{
    AUTO(matcher) struct matcher matcher = {set, profile};
    if (matching == MATCH_ACROSS_BUILDS)
        TRY(count_objects(&matcher));
    TRY_ALLOC(VEC_RESIZE(&set->of_function, profile->functions.count));
    bool is_overloaded = false;
    for (size_t i = 0, end = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = profile->functions.items[i];
        struct named_frame frame = {profile_function_name(function),
                                    function->module ? function->module->module->name : "",
                                    function};
        if (i == end)
            end = end_of_namesakes(profile, i, &is_overloaded);
        if (is_overloaded && !function->text)
            TRY(add_parameters(set, &frame));
        uint32_t *id = &set->of_function.items[i];
        if (matching == MATCH_ACROSS_BUILDS && function->module) {
            TRY(match_across_builds(&matcher, frame, id));
        } else if (matching == MATCH_JOINING_ADDRESSES && function->module &&
                   function->kind == FRAME_UNNAMED && !function->symbol) {
            TRY(join_address(set, frame, id));
        } else if (matching == MATCH_BY_NAME) {
            frame.name = intern(&set->texts, frame.name);
            TRY(find_or_add(set, frame, ANY_OBJECT, id));
        } else {
            *id = (uint32_t)set->all.count;
            TRY_ALLOC(VEC_PUSH(&set->all, frame));
        }
    }
    return NULL;
}

struct error *frame_set_label(struct frame_set *set, const char *name, uint32_t *frame)
{
    return find_or_add(set, (struct named_frame){intern(&set->texts, name), ""}, NOT_CODE, frame);
}

void frame_set_cleanup(struct frame_set *set)
{
    vec_cleanup(&set->all);
    vec_cleanup(&set->of_function);
    interner_cleanup(&set->texts);
    table_cleanup(&set->by_key);
}
