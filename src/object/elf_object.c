#include "object/elf_object.h"

#include "base/workers.h"
#include "object/elf_files.h"
#include "object/file_search.h"
#include "object/go_pclntab.h"
#include "object/plt.h"
#include "object/symbol_table.h"
#include "object/vdso.h"

#include <inttypes.h>

/* What is loaded on first need. The symbol tables come first, the best before the others. */
enum part {
    PART_SYMTAB,
    PART_DEBUG_SYMTAB,
    PART_MINI_SYMTAB,
    PART_DYNSYM,
    TABLE_COUNT,
    PART_DEBUG_FILE = TABLE_COUNT,
    PART_SHARED_DEBUG_FILE,
    PART_PLT,
    PART_GO,
    PART_EH_FRAME,
    PART_DEBUG_FRAME,
    PART_COUNT
};

struct elf_object {
    struct elf_image *main, *debug, *shared_debug, *mini;
    struct file_origin origin;
    pthread_mutex_t lock; /* recursive, since one part may need another */
    atomic_uint loaded;   /* a bit for each part */
    struct symbol_table tables[TABLE_COUNT];
    plt_stub_vec plt;
    struct go_pclntab go;
    struct frame_table eh_frame, debug_frame;
    struct arena names;
};

static const struct search_paths nowhere;

/* Takes `image`. */
static struct error *object_new(struct elf_image *image, const char *path, int root_fd,
                                const struct search_paths *search, struct elf_object **out)
{
    AUTO(elf_object) struct elf_object *object = calloc(1, sizeof *object);
    if (!object) {
        elf_image_close(image);
        return error_no_memory();
    }
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&object->lock, &recursive);
    object->main = image;
    object->origin = (struct file_origin){search ? search : &nowhere, NULL, root_fd};
    TRY_ALLOC(object->origin.path = arena_string(&object->names, path ? path : image->path));
    *out = TAKE(object);
    return NULL;
}

struct error *elf_object_open_member(int fd, const char *path, const struct zip_member *member,
                                     int root_fd, const struct search_paths *search,
                                     struct elf_object **out)
{
    struct elf_image *image = NULL;
    struct error *error = elf_image_open_member(fd, path, member, &image);
    close(fd);
    return error ? error : object_new(image, path, root_fd, search, out);
}

struct error *elf_object_open_fd(int fd, const char *path, int root_fd,
                                 const struct search_paths *search, struct elf_object **out)
{
    return elf_object_open_member(fd, path, &(struct zip_member){0}, root_fd, search, out);
}

struct error *elf_object_open(const char *path, const struct search_paths *search,
                              struct elf_object **out)
{
    int fd = -1;
    TRY(file_open_regular(path, &fd));
    return elf_object_open_fd(fd, path, -1, search, out);
}

struct error *elf_object_open_memory(struct bytes image, const char *name,
                                     const struct search_paths *search, struct elf_object **out)
{
    struct elf_image *copy = NULL;
    TRY(elf_image_open_memory(image, name, &copy));
    return object_new(copy, name, -1, search, out);
}

struct error *elf_object_find(const struct build_id *id, const char *path,
                              const struct search_paths *search, struct elf_object **out)
{
    *out = NULL;
    struct file_origin origin = {search ? search : &nowhere, path, -1};
    struct elf_image *image = NULL;
    TRY(find_by_build_id(&origin, id, &image));
    return image ? object_new(image, path, -1, search, out) : NULL;
}

void elf_object_close(struct elf_object *object)
{
    if (!object)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        symbol_table_cleanup(&object->tables[i]);
    vec_cleanup(&object->plt);
    frame_table_cleanup(&object->eh_frame);
    frame_table_cleanup(&object->debug_frame);
    elf_image_close(object->main);
    elf_image_close(object->debug);
    elf_image_close(object->shared_debug);
    elf_image_close(object->mini);
    arena_cleanup(&object->names);
    pthread_mutex_destroy(&object->lock);
    free(object);
}

void elf_object_detach(struct elf_object *object)
{
    object->loaded = UINT_MAX;
    elf_image_detach(object->main);
    elf_image_detach(object->debug);
    elf_image_detach(object->shared_debug);
}

const char *elf_object_path(const struct elf_object *object)
{
    return object->main->path;
}

enum arch elf_object_arch(const struct elf_object *object)
{
    return arch_from_elf(object->main->machine);
}

const struct build_id *elf_object_build_id(const struct elf_object *object)
{
    return &object->main->build_id;
}

struct bytes elf_object_image(const struct elf_object *object)
{
    return object->main->bytes;
}

const struct segment *elf_object_segments(const struct elf_object *object, size_t *count)
{
    *count = object->main->segment_count;
    return object->main->segments;
}

struct bytes elf_object_bytes_at(const struct elf_object *object, uint64_t address)
{
    return elf_image_bytes_at(object->main, address);
}

struct elf_image *elf_object_main_file(const struct elf_object *object)
{
    return object->main;
}

/* Loading the parts */

static struct error *need(struct elf_object *object, enum part part);

static struct error *index_symtab(struct symbol_table *table, const struct elf_image *image,
                                  enum symbol_source source)
{
    struct elf_symbols symbols =
        elf_symbols_in(image, elf_image_section_of_type(image, SHT_SYMTAB));
    return symbol_table_build(table, &symbols, source);
}

static struct error *load_symtab(struct elf_object *object)
{
    return index_symtab(&object->tables[PART_SYMTAB], object->main, SOURCE_SYMTAB);
}

static struct error *load_debug_symtab(struct elf_object *object)
{
    TRY(need(object, PART_DEBUG_FILE));
    return index_symtab(&object->tables[PART_DEBUG_SYMTAB], object->debug, SOURCE_DEBUG_FILE);
}

static struct error *load_mini_symtab(struct elf_object *object)
{
    const struct elf_section *section = elf_image_section(object->main, ".gnu_debugdata");
    if (section && !object->mini) {
        struct error *error = elf_image_open_memory(section->stored, section->name, &object->mini);
        if (error)
            return error_wrap(error, "%s", object->main->path);
    }
    return index_symtab(&object->tables[PART_MINI_SYMTAB], object->mini, SOURCE_MINI_DEBUGINFO);
}

static struct error *load_dynsym(struct elf_object *object)
{
    struct elf_symbols symbols = elf_symbols_dynamic(object->main);
    return symbol_table_build(&object->tables[PART_DYNSYM], &symbols, SOURCE_DYNSYM);
}

static bool has_dwarf(const struct elf_image *image)
{
    return elf_image_section(image, ".debug_info") || elf_image_section(image, ".debug_line");
}

static struct error *load_debug_file(struct elf_object *object)
{
    if (has_dwarf(object->main) && elf_image_section_of_type(object->main, SHT_SYMTAB))
        return NULL;
    return find_debug_file(&object->origin, object->main, &object->debug);
}

static struct error *load_shared_debug_file(struct elf_object *object)
{
    struct elf_image *debug = NULL;
    TRY(elf_object_debug_file(object, &debug));
    return find_shared_debug_file(&object->origin, debug, &object->shared_debug);
}

static struct error *load_plt(struct elf_object *object)
{
    vec_cleanup(&object->plt);
    return plt_read(object->main, &object->plt);
}

static struct error *load_go(struct elf_object *object)
{
    go_pclntab_open(object->main, &object->go);
    return NULL;
}

static struct frame_section frames_at(const struct elf_image *image, uint64_t address)
{
    return (struct frame_section){
        .bytes = address ? elf_image_bytes_at(image, address) : (struct bytes){0},
        .address = address,
        .address_size = image->is_64 ? sizeof(uint64_t) : sizeof(uint32_t),
        .swapped = image->swapped,
    };
}

static struct error *load_eh_frame(struct elf_object *object)
{
    const struct elf_image *image = object->main;
    struct frame_section header = frames_at(image, image->eh_frame_header.address);
    struct frame_section frames = frames_at(image, eh_frame_address(&header));
    const struct elf_section *section = elf_image_section(image, ".eh_frame");
    /* The pointers in a relocatable file have not been filled in. */
    if (section && !frames.bytes.size && image->type != ET_REL) {
        frames.bytes = section->stored;
        frames.address = section->address;
    }
    frame_table_cleanup(&object->eh_frame);
    return frame_table_init(&object->eh_frame, &frames, header.bytes, header.address);
}

static struct error *load_debug_frame(struct elf_object *object)
{
    struct elf_image *image = object->main;
    if (!elf_image_section(image, ".debug_frame")) {
        TRY(need(object, PART_DEBUG_FILE));
        image = object->debug;
    }
    if (!image || image->type == ET_REL)
        return NULL;
    struct frame_section frames = frames_at(image, 0);
    frames.is_debug_frame = true;
    TRY(elf_image_contents(image, elf_image_section(image, ".debug_frame"), &frames.bytes));
    frame_table_cleanup(&object->debug_frame);
    return frame_table_init(&object->debug_frame, &frames, (struct bytes){0}, 0);
}

/* A damaged part is noted and stays empty, so that the others still give their names. */
static struct error *need(struct elf_object *object, enum part part)
{
    static struct error *(*const loaders[PART_COUNT])(struct elf_object *) = {
        [PART_SYMTAB] = load_symtab,
        [PART_DEBUG_SYMTAB] = load_debug_symtab,
        [PART_MINI_SYMTAB] = load_mini_symtab,
        [PART_DYNSYM] = load_dynsym,
        [PART_DEBUG_FILE] = load_debug_file,
        [PART_SHARED_DEBUG_FILE] = load_shared_debug_file,
        [PART_PLT] = load_plt,
        [PART_GO] = load_go,
        [PART_EH_FRAME] = load_eh_frame,
        [PART_DEBUG_FRAME] = load_debug_frame,
    };
    if (LIKELY(object->loaded >> part & 1))
        return NULL;
    HOLD(&object->lock);
    struct error *error = object->loaded >> part & 1 ? NULL : loaders[part](object);
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    if (error) {
        note(object->origin.search->notes, NOTE_WARNING, "%s", error->message);
        error_free(error);
    }
    object->loaded |= 1U << part;
    return NULL;
}

struct error *elf_object_debug_file(struct elf_object *object, struct elf_image **out)
{
    *out = object->main;
    if (has_dwarf(object->main))
        return NULL;
    *out = NULL;
    TRY(need(object, PART_DEBUG_FILE));
    *out = object->debug;
    return NULL;
}

struct error *elf_object_shared_debug_file(struct elf_object *object, struct elf_image **out)
{
    TRY(need(object, PART_SHARED_DEBUG_FILE));
    *out = object->shared_debug;
    return NULL;
}

struct error *elf_object_eh_frame(struct elf_object *object, const struct frame_table **out)
{
    *out = &object->eh_frame;
    return need(object, PART_EH_FRAME);
}

struct error *elf_object_debug_frame(struct elf_object *object, const struct frame_table **out)
{
    *out = &object->debug_frame;
    return need(object, PART_DEBUG_FRAME);
}

/* Naming addresses */

typedef bool table_query(const struct symbol_table *table, uint64_t address, struct symbol *out);

static struct error *ask_tables(struct elf_object *object, table_query *query, uint64_t address,
                                struct symbol *out)
{
    *out = (struct symbol){0};
    for (enum part part = 0; part < TABLE_COUNT; part++) {
        TRY(need(object, part));
        if (query(&object->tables[part], address, out))
            break;
    }
    return NULL;
}

static struct error *name_stub(struct elf_object *object, struct plt_stub *stub)
{
    struct symbol callee = {.name = stub->callee};
    if (!callee.name)
        TRY(ask_tables(object, symbol_table_ifunc, stub->resolver, &callee));
    if (callee.name)
        stub->name =
            arena_printf(&object->names, "%.*s@plt", (int)strcspn(callee.name, "@"), callee.name);
    else
        stub->name = arena_printf(&object->names, "*ABS*+0x%" PRIx64 "@plt", stub->resolver);
    return stub->name ? NULL : error_no_memory();
}

static struct error *plt_symbol(struct elf_object *object, const struct elf_section *section,
                                uint64_t address, struct symbol *out)
{
    TRY(need(object, PART_PLT));
    size_t found =
        count_at_or_below(object->plt.items, object->plt.count, sizeof(struct plt_stub), address);
    struct plt_stub *stub = found ? &object->plt.items[found - 1] : NULL;
    if (stub && address - stub->start < stub->size) {
        HOLD(&object->lock);
        if (!stub->name)
            TRY(name_stub(object, stub));
        *out = (struct symbol){stub->start, stub->size, stub->name, SOURCE_PLT};
        return NULL;
    }
    /* What lies between stubs, such as the call of the dynamic linker, has the section's name. */
    uint64_t start = MAX(section->address, stub ? stub->start + stub->size : 0);
    uint64_t end = section->address + section->size;
    if (object->plt.items && found < object->plt.count)
        end = MIN(end, object->plt.items[found].start);
    *out = (struct symbol){start, end - start, section->name, SOURCE_PLT};
    return NULL;
}

struct error *elf_object_symbol(struct elf_object *object, uint64_t address, struct symbol *out)
{
    *out = (struct symbol){0};
    const struct elf_section *plt = plt_section_at(object->main, address);
    if (plt)
        return plt_symbol(object, plt, address, out);
    TRY(ask_tables(object, symbol_table_find, address, out));
    if (!out->source) {
        TRY(need(object, PART_GO));
        go_pclntab_find(&object->go, address, out);
    }
    return NULL;
}

struct error *elf_object_guess(struct elf_object *object, uint64_t address, struct symbol *out)
{
    TRY(ask_tables(object, symbol_table_label, address, out));
    TRY(need(object, PART_EH_FRAME));
    uint64_t start = 0;
    uint64_t end = 0;
    bool in_entry = frame_table_span(&object->eh_frame, address, &start, &end);
    if (out->source && out->start >= start) {
        out->size = MIN(out->size, end - out->start);
        return NULL;
    }
    *out = (struct symbol){0};
    if (!in_entry)
        return NULL;
    TRY(need(object, PART_DYNSYM));
    const char *name = vdso_stub_name(&object->tables[PART_DYNSYM], start);
    *out = (struct symbol){start, end - start, name, name ? SOURCE_JUMP_STUB : SOURCE_UNWIND_ENTRY};
    return NULL;
}

struct error *elf_object_aliases(struct elf_object *object, const struct symbol *symbol,
                                 string_vec *names)
{
    for (enum part part = 0; part < TABLE_COUNT; part++)
        if (object->loaded >> part & 1 && object->tables[part].source == symbol->source)
            return symbol_table_aliases(&object->tables[part], symbol, names);
    return NULL;
}

uint64_t elf_object_next_start(const struct elf_object *object, uint64_t address)
{
    uint64_t next = UINT64_MAX;
    for (enum part part = 0; part < TABLE_COUNT; part++)
        if (object->loaded >> part & 1)
            next = symbol_table_next_start(&object->tables[part], address, next);
    return next;
}

struct error *elf_object_symbol_named(struct elf_object *object, const char *name,
                                      struct symbol *out)
{
    *out = (struct symbol){0};
    for (enum part part = 0; part < TABLE_COUNT; part++) {
        TRY(need(object, part));
        if (symbol_table_named(&object->tables[part], name, out))
            return NULL;
    }
    TRY(need(object, PART_GO));
    for (uint64_t row = 0; row < object->go.count; row++)
        if (go_pclntab_function(&object->go, row, out) && !strcmp(out->name, name))
            return NULL;
    *out = (struct symbol){0};
    return NULL;
}

struct error *elf_object_each_symbol(struct elf_object *object, symbol_visitor *visit,
                                     void *context)
{
    for (enum part part = 0; part < TABLE_COUNT; part++) {
        TRY(need(object, part));
        TRY(symbol_table_each(&object->tables[part], visit, context));
        if (part <= PART_DEBUG_SYMTAB && object->tables[part].sized.count)
            return NULL; /* a full symtab holds all that the others do */
    }
    TRY(need(object, PART_GO));
    for (uint64_t row = 0; row < object->go.count; row++) {
        struct symbol symbol;
        if (!go_pclntab_function(&object->go, row, &symbol))
            continue;
        /* cppcheck-suppress returnDanglingLifetime */
        TRY(visit(context, &symbol, SYMBOL_FUNCTION));
    }
    return NULL;
}
