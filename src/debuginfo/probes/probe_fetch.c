#include "debuginfo/probes/probe_fetch.h"

#include "debuginfo/frame_rule.h"
#include "debuginfo/types.h"
#include "object/elf_files.h"

#include <ctype.h>
#include <limits.h>

/* An expression that has been read up to some member. */
struct path {
    const struct variable_scope *scope;
    Dwarf_Die variable, type;
    unsigned dimension; /* how many of an array's have been indexed */
    bool is_located;    /* until then, members only add to `offset` */
    int64_t offset;     /* within the variable; afterwards, what must be added to the value */
    struct fetch *fetch;
};

static int64_t add_wrapping(int64_t first, uint64_t second)
{
    return (int64_t)((uint64_t)first + second);
}

static void load(struct path *path)
{
    struct fetch *fetch = path->fetch;
    if (fetch->load_count == FETCH_LOADS_MAX || fetch->base == FETCH_CONSTANT)
        fetch->base = FETCH_UNAVAILABLE;
    else
        fetch->offsets[fetch->load_count++] = path->offset;
    path->offset = 0;
}

static void start_at(struct path *path, enum fetch_base base, uint64_t number, uint64_t offset)
{
    path->fetch->base = base;
    path->fetch->number = number;
    path->offset = (int64_t)offset;
}

static struct error *start_at_cfa(struct path *path)
{
    const struct frame_table *tables[2] = {0};
    TRY(elf_object_eh_frame(path->scope->finder->object, &tables[0]));
    TRY(elf_object_debug_frame(path->scope->finder->object, &tables[1]));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct frame_entry entry;
        struct frame_rule_buffer found;
        if (frame_table_find(tables[i], path->scope->address, &entry) &&
            frame_rule_at(&tables[i]->section, &entry, path->scope->address, &found) &&
            found.rule.cfa.kind == VALUE_IN_REGISTER)
            start_at(path, FETCH_REGISTER, found.rule.cfa.source, (uint64_t)found.rule.cfa.offset);
    }
    return NULL;
}

/* Handles the operations that name a register, with or without an offset. */
static bool start_at_register(struct path *path, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        start_at(path, FETCH_REGISTER, atom - DW_OP_reg0, 0);
    else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        start_at(path, FETCH_REGISTER, atom - DW_OP_breg0, operation->number);
    else if (atom == DW_OP_regx || atom == DW_OP_bregx)
        start_at(path, FETCH_REGISTER, operation->number,
                 atom == DW_OP_bregx ? operation->number2 : 0);
    else
        return false;
    return true;
}

static struct error *start_at_frame(struct path *path, uint64_t offset)
{
    Dwarf_Die host = path->scope->host;
    Dwarf_Attribute base;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!dwarf_attr(&host, DW_AT_frame_base, &base) ||
        dwarf_getlocation_addr(&base, path->scope->address, &operations, &count, 1) <= 0 ||
        count != 1)
        return NULL;
    if (!start_at_register(path, operations) && operations->atom == DW_OP_call_frame_cfa)
        TRY(start_at_cfa(path));
    path->offset = add_wrapping(path->offset, offset);
    return NULL;
}

static struct error *start(struct path *path, Dwarf_Attribute *location, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    Dwarf_Attribute indexed;
    Dwarf_Addr address = 0;
    if (atom == DW_OP_fbreg)
        return start_at_frame(path, operation->number);
    if (atom == DW_OP_addr)
        start_at(path, FETCH_ADDRESS, operation->number, 0);
    else if ((atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index) &&
             !dwarf_getlocation_attr(location, operation, &indexed) &&
             !dwarf_formaddr(&indexed, &address))
        start_at(path, FETCH_ADDRESS, address, 0);
    else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        start_at(path, FETCH_CONSTANT, atom - DW_OP_lit0, 0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        start_at(path, FETCH_CONSTANT, operation->number, 0);
    else
        start_at_register(path, operation);
    return NULL;
}

/* Runs one piece of a location, which has no DW_OP_piece, and moves `within` bytes into it. */
static struct error *run_piece(struct path *path, Dwarf_Attribute *location,
                               const Dwarf_Op *operations, size_t count, int64_t within)
{
    if (!count)
        return NULL;
    TRY(start(path, location, operations));
    unsigned atom = operations->atom;
    bool is_value = (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx;
    for (size_t i = 1; i < count; i++) {
        if (operations[i].atom == DW_OP_stack_value)
            is_value = true;
        else if (operations[i].atom == DW_OP_plus_uconst)
            path->offset = add_wrapping(path->offset, operations[i].number);
        else if (operations[i].atom == DW_OP_deref)
            load(path);
        else if (operations[i].atom != DW_OP_GNU_uninit)
            path->fetch->base = FETCH_UNAVAILABLE;
    }
    if (is_value && within)
        path->fetch->base = FETCH_UNAVAILABLE;
    if (!is_value) {
        path->offset = add_wrapping(path->offset, (uint64_t)within);
        load(path);
    }
    return NULL;
}

/* Waits until the member is known, because a structure may be in several pieces. */
static struct error *locate(struct path *path)
{
    if (path->is_located)
        return NULL;
    int64_t within = path->offset;
    path->is_located = true;
    path->offset = 0;
    Dwarf_Attribute location;
    Dwarf_Sword constant = 0;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!dwarf_attr_integrate(&path->variable, DW_AT_location, &location)) {
        if (!within && dwarf_attr_integrate(&path->variable, DW_AT_const_value, &location)) {
            /* Only sdata is signed, however narrow the form. */
            bool is_signed = dwarf_whatform(&location) == DW_FORM_sdata;
            if (is_signed ? !dwarf_formsdata(&location, &constant)
                          : !dwarf_formudata(&location, (Dwarf_Word *)&constant))
                start_at(path, FETCH_CONSTANT, (uint64_t)constant, 0);
        }
        return NULL;
    }
    if (dwarf_getlocation_addr(&location, path->scope->address, &operations, &count, 1) <= 0)
        return NULL;
    size_t first = 0, end = 0;
    for (; end < count; end++) {
        if (operations[end].atom != DW_OP_piece)
            continue;
        if ((uint64_t)within < operations[end].number)
            break;
        within = add_wrapping(within, -operations[end].number);
        first = end + 1;
    }
    bool is_split = end < count && dwarf_tag(&path->type) == DW_TAG_base_type &&
                    (uint64_t)within + type_size(&path->type) > operations[end].number;
    return is_split ? NULL : run_piece(path, &location, operations + first, end - first, within);
}

static void move_within(struct path *path, uint64_t offset)
{
    struct fetch *fetch = path->fetch;
    if (!path->is_located)
        path->offset = add_wrapping(path->offset, offset);
    else if (fetch->load_count)
        fetch->offsets[fetch->load_count - 1] =
            add_wrapping(fetch->offsets[fetch->load_count - 1], offset);
}

/* Replaces `die` by its type, without typedefs and qualifiers. False for void. */
static bool to_type(Dwarf_Die *die)
{
    return die_reference(die, DW_AT_type, die) && type_peel(die, die);
}

static struct error *follow_pointer(struct path *path)
{
    TRY(locate(path));
    load(path);
    if (!to_type(&path->type))
        return error_new(ERROR_USAGE, "it goes through a pointer to void");
    return NULL;
}

/* Also looks in base classes and in members that have no name, and adds their offsets up. */
static bool find_member(Dwarf_Die *type, const char *name, size_t length, unsigned depth,
                        Dwarf_Die *member, uint64_t *offset)
{
    DIE_EACH_CHILD (child, type) {
        uint64_t own = 0;
        if (!member_offset(child, &own))
            continue;
        const char *own_name = die_name(child);
        Dwarf_Die inner = *child;
        if (own_name && !strncmp(own_name, name, length) && !own_name[length]) {
            *member = *child;
            return true;
        }
        if (!own_name && depth < TYPE_DEPTH_MAX && to_type(&inner) &&
            find_member(&inner, name, length, depth + 1, member, offset)) {
            *offset += own;
            return true;
        }
    }
    return false;
}

/* Returns the offset of the member, or of the word with its bits on a little-endian machine. */
static uint64_t place_member(struct fetch *fetch, Dwarf_Die *member, uint64_t size)
{
    uint64_t width = 0, first = 0;
    if (!member_bits(member, &first, &width) || !size)
        return member_offset(member, &first) ? first : 0;
    uint64_t word = first / CHAR_BIT / size * size;
    fetch->bit_width = (unsigned)width;
    fetch->bit_offset = (unsigned)(first - word * CHAR_BIT);
    if (fetch->bit_offset + width > size * CHAR_BIT)
        fetch->base = FETCH_UNAVAILABLE;
    return word;
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static struct error *take_member(struct path *path, const char **at)
{
    bool has_arrow = **at == '-';
    *at += has_arrow ? 2 : 1;
    int length = (int)name_length(*at), tag = dwarf_tag(&path->type);
    if (has_arrow != (tag == DW_TAG_pointer_type))
        return error_new(ERROR_USAGE, "write %s before %.*s", has_arrow ? "." : "->", length, *at);
    if (has_arrow)
        TRY(follow_pointer(path));
    Dwarf_Die member;
    uint64_t offset = 0;
    if (!find_member(&path->type, *at, (size_t)length, 0, &member, &offset))
        return error_new(ERROR_USAGE, "%s has no member '%.*s'",
                         die_name(&path->type) ? die_name(&path->type) : "its type", length, *at);
    *at += length;
    path->type = member;
    if (!to_type(&path->type))
        return error_new(ERROR_FORMAT, "a member has no type");
    move_within(path, offset + place_member(path->fetch, &member, type_size(&path->type)));
    return NULL;
}

static struct error *take_index(struct path *path, const char **at)
{
    char *end = NULL;
    uint64_t index = (uint64_t)strtoll(*at + 1, &end, 0);
    if (end == *at + 1 || *end != ']')
        return error_new(ERROR_USAGE, "an index must be a number");
    *at = end + 1;
    int tag = dwarf_tag(&path->type);
    if (tag == DW_TAG_pointer_type) {
        TRY(follow_pointer(path));
        move_within(path, index * type_size(&path->type));
        return NULL;
    }
    Dwarf_Die element = path->type;
    if (tag != DW_TAG_array_type || !to_type(&element))
        return error_new(ERROR_USAGE, "only an array or a pointer takes an index");
    struct array_shape shape;
    array_shape_read(&path->type, &shape);
    if (!shape.is_dense)
        return error_new(ERROR_USAGE, "the array's layout is known only at run time");
    unsigned dimension = path->dimension++;
    move_within(path, (index - shape.firsts[dimension]) * array_shape_step(&shape, dimension) *
                          type_size(&element));
    if (path->dimension >= shape.count) {
        path->type = element;
        path->dimension = 0;
    }
    return NULL;
}

static void describe_value(Dwarf_Die *type, struct fetch *fetch)
{
    int tag = dwarf_tag(type);
    uint64_t size = type_size(type), encoding = 0;
    Dwarf_Die number = *type;
    if (tag == DW_TAG_enumeration_type)
        to_type(&number);
    die_unsigned(&number, DW_AT_encoding, &encoding);
    bool is_scalar =
        tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_pointer_type;
    if (!is_scalar || size > sizeof(uint64_t) || __builtin_popcountll(size) != 1) {
        fetch->kind = FETCH_AGGREGATE;
        return;
    }
    fetch->size = (unsigned)size;
    if (tag == DW_TAG_pointer_type || encoding == DW_ATE_float)
        fetch->kind = FETCH_OPAQUE;
    else if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
        fetch->kind = FETCH_SIGNED;
}

static struct error *end_as_string(struct path *path)
{
    Dwarf_Die element = path->type;
    int tag = dwarf_tag(&path->type);
    if ((tag != DW_TAG_pointer_type && tag != DW_TAG_array_type) ||
        (to_type(&element) && type_size(&element) != 1))
        return error_new(ERROR_USAGE, "a string must be a pointer to char or an array of char");
    if (tag == DW_TAG_pointer_type)
        load(path);
    if (!path->fetch->load_count)
        path->fetch->base = FETCH_UNAVAILABLE;
    return NULL;
}

struct error *variable_fetch(const struct variable_scope *scope, const char *expression,
                             bool as_string, struct fetch *out)
{
    *out = (struct fetch){0};
    struct path path = {scope, .fetch = out};
    size_t length = name_length(expression);
    if (!variable_named(scope, expression, length, &path.variable))
        return error_new(ERROR_NOT_FOUND, "there is no variable '%.*s'", (int)length, expression);
    path.type = path.variable;
    if (!to_type(&path.type))
        return error_new(ERROR_FORMAT, "the variable has no type");

    for (const char *at = expression + length;;) {
        if (is_reference(dwarf_tag(&path.type)))
            TRY(follow_pointer(&path));
        if (!*at)
            break;
        if (*at == '[')
            TRY(take_index(&path, &at));
        else if (*at == '.' || !strncmp(at, "->", 2))
            TRY(take_member(&path, &at));
        else
            return error_new(ERROR_USAGE, "'%s' is none of ->MEMBER, .MEMBER and [INDEX]", at);
    }
    TRY(locate(&path));
    describe_value(&path.type, out);
    if (as_string)
        TRY(end_as_string(&path));
    /* The kernel adds only on the way to a load. */
    if (path.offset || (out->base == FETCH_ADDRESS && !out->load_count))
        out->base = FETCH_UNAVAILABLE;
    return NULL;
}
