#include "debuginfo/types.h"

#include <inttypes.h>

enum { SHARERS_SHOWN = 4 };

static bool is_qualifier(int tag)
{
    return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_atomic_type ||
           tag == DW_TAG_restrict_type;
}

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || is_reference(tag);
}

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_peel(Dwarf_Die *type, Dwarf_Die *out)
{
    *out = *type;
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX; depth++) {
        int tag = dwarf_tag(out);
        bool is_stub = dwarf_hasattr(out, DW_AT_signature);
        if (!is_stub && tag != DW_TAG_typedef && !is_qualifier(tag))
            return true;
        if (!die_reference(out, is_stub ? DW_AT_signature : DW_AT_type, out))
            return false;
    }
    return false;
}

/* Of an index whose range gives none: 0 in C, 1 in Fortran. */
static uint64_t default_lower_bound(Dwarf_Die *array)
{
    Dwarf_Die unit;
    Dwarf_Sword bound = 0;
    if (dwarf_diecu(array, &unit, NULL, NULL))
        dwarf_default_lower_bound(dwarf_srclang(&unit), &bound);
    return (uint64_t)bound;
}

void array_shape_read(Dwarf_Die *array, struct array_shape *out)
{
    uint64_t ordering = DW_ORD_row_major, usual_first = default_lower_bound(array);
    die_unsigned(array, DW_AT_ordering, &ordering);
    *out = (struct array_shape){.is_column_major = ordering == DW_ORD_col_major,
                                .is_dense = !dwarf_hasattr(array, DW_AT_data_location) &&
                                            !dwarf_hasattr(array, DW_AT_byte_stride) &&
                                            !dwarf_hasattr(array, DW_AT_bit_stride)};
    DIE_EACH_CHILD (range, array) {
        if (dwarf_tag(range) != DW_TAG_subrange_type || out->count == DIMENSIONS_MAX)
            continue;
        uint64_t length = 0, first = usual_first;
        bool has_first = die_unsigned(range, DW_AT_lower_bound, &first) ||
                         !dwarf_hasattr(range, DW_AT_lower_bound);
        out->is_dense &= has_first && !dwarf_hasattr(range, DW_AT_byte_stride);
        if (!die_unsigned(range, DW_AT_count, &length) &&
            die_unsigned(range, DW_AT_upper_bound, &length))
            length += 1 - first;
        out->firsts[out->count] = first;
        out->lengths[out->count++] = length;
    }
}

uint64_t array_shape_step(const struct array_shape *shape, unsigned dimension)
{
    uint64_t elements = shape->is_dense;
    for (unsigned i = 0; i < shape->count; i++)
        if (shape->is_column_major ? i < dimension : i > dimension)
            elements *= shape->lengths[i];
    return elements;
}

uint64_t type_size(Dwarf_Die *type)
{
    uint64_t elements = 1, size = 0;
    Dwarf_Die bare = *type;
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX && type_peel(&bare, &bare); depth++) {
        if (dwarf_tag(&bare) != DW_TAG_array_type)
            return dwarf_aggregate_size(&bare, &size) ? 0 : size * elements;
        struct array_shape shape;
        array_shape_read(&bare, &shape);
        for (unsigned i = 0; i < shape.count; i++)
            elements *= shape.lengths[i];
        if (!shape.is_dense || !die_reference(&bare, DW_AT_type, &bare))
            break;
    }
    return 0;
}

const char *type_keyword(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_structure_type     ? "struct "
           : tag == DW_TAG_class_type       ? "class "
           : tag == DW_TAG_union_type       ? "union "
           : tag == DW_TAG_enumeration_type ? "enum "
                                            : "";
}

static void format_named(Dwarf_Die *type, struct output *out)
{
    const char *nameless = dwarf_tag(type) == DW_TAG_subroutine_type ? "(function)" : "(anonymous)";
    output_printf(out, "%s%s", type_keyword(type), die_name(type) ?: nameless);
}

static void format(Dwarf_Die *type, unsigned depth, struct output *out)
{
    Dwarf_Die inner;
    int tag = dwarf_tag(type);
    bool is_stub = dwarf_hasattr(type, DW_AT_signature);
    bool is_derived = is_qualifier(tag) || is_pointer(tag) || tag == DW_TAG_array_type;
    if (depth == TYPE_DEPTH_MAX || (!is_stub && (!is_derived || die_name(type)))) {
        format_named(type, out);
        return;
    }
    if (die_reference(type, is_stub ? DW_AT_signature : DW_AT_type, &inner))
        format(&inner, depth + 1, out);
    else
        output_string(out, "void");
    if (is_pointer(tag)) {
        bool follows_star = out->size && out->data[out->size - 1] == '*';
        output_printf(out, "%s%c", follows_star ? "" : " ", tag == DW_TAG_pointer_type ? '*' : '&');
    }
    struct array_shape shape = {0};
    if (tag == DW_TAG_array_type)
        array_shape_read(type, &shape);
    for (unsigned i = 0; i < shape.count; i++)
        output_printf(out, "[%.0" PRIu64 "]", shape.lengths[i]);
}

void type_format(Dwarf_Die *type, struct output *out)
{
    format(type, 0, out);
}

bool type_pointee(Dwarf_Die *type, Dwarf_Die *pointee)
{
    Dwarf_Die bare;
    return type_peel(type, &bare) && is_pointer(dwarf_tag(&bare)) &&
           die_reference(&bare, DW_AT_type, pointee) && type_peel(pointee, &bare) &&
           dwarf_tag(&bare) != DW_TAG_subroutine_type;
}

/* The insides of the atomics of C++ and Rust mean nothing to their users. */
static bool is_atomic_wrapper(Dwarf_Die *record)
{
    static const char *const prefixes[] = {
        "atomic<",   "atomic_flag", "__atomic_base<", "Atomic<",  "AtomicBool", "AtomicPtr<",
        "AtomicUs",  "AtomicIs",    "AtomicU8",       "AtomicI8", "AtomicU16",  "AtomicI16",
        "AtomicU32", "AtomicI32",   "AtomicU64",      "AtomicI64"};
    const char *name = die_name(record);
    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

bool type_has_fields(Dwarf_Die *type)
{
    Dwarf_Die bare;
    return type_peel(type, &bare) && is_record(dwarf_tag(&bare)) && !is_atomic_wrapper(&bare);
}

bool member_offset(Dwarf_Die *member, uint64_t *offset)
{
    if (dwarf_tag(member) != DW_TAG_member && dwarf_tag(member) != DW_TAG_inheritance)
        return false;
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
        return !dwarf_hasattr(member, DW_AT_declaration);
    if (!dwarf_formudata(&attribute, offset))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) || count != 1 ||
        operations[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = operations[0].number;
    return true;
}

static bool is_big_endian(Dwarf_Die *die)
{
    const char *identity = elf_getident(dwarf_getelf(dwarf_cu_getdwarf(die->cu)), NULL);
    return identity && identity[EI_DATA] == ELFDATA2MSB;
}

bool member_bits(Dwarf_Die *member, uint64_t *first, uint64_t *count)
{
    if (!die_unsigned(member, DW_AT_bit_size, count))
        return false;
    if (die_unsigned(member, DW_AT_data_bit_offset, first))
        return true;
    /* The older form, which clang still writes, counts from the top bit of a word of storage. */
    uint64_t start = 0, from_top = 0, word = 0;
    Dwarf_Die type;
    member_offset(member, &start);
    *first = start * CHAR_BIT;
    if (!die_unsigned(member, DW_AT_bit_offset, &from_top))
        return true;
    if (!die_unsigned(member, DW_AT_byte_size, &word) && die_reference(member, DW_AT_type, &type))
        word = type_size(&type);
    *first += is_big_endian(member) ? from_top : word * CHAR_BIT - from_top - *count;
    return true;
}

/* An empty class has a size of 1, but shares its place with what follows. */
static bool is_empty_class(Dwarf_Die *type, unsigned *visits_left)
{
    Dwarf_Die record, base;
    if (!type_peel(type, &record) || !is_record(dwarf_tag(&record)) || !*visits_left)
        return false;
    --*visits_left;
    DIE_EACH_CHILD (child, &record) {
        int tag = dwarf_tag(child);
        uint64_t offset = 0;
        if (tag == DW_TAG_variant_part || (tag == DW_TAG_member && member_offset(child, &offset)) ||
            (tag == DW_TAG_inheritance && die_reference(child, DW_AT_type, &base) &&
             !is_empty_class(&base, visits_left)))
            return false;
    }
    return true;
}

/* Whether `member` holds the byte at `offset` of its record, and if so where. */
static bool member_holds(Dwarf_Die *member, uint64_t offset, struct type_place *inside)
{
    uint64_t start = 0, first_bit = 0, bit_count = 0;
    Dwarf_Die bare;
    if (!member_offset(member, &start) || !die_reference(member, DW_AT_type, &inside->type) ||
        !type_peel(&inside->type, &bare))
        return false;
    uint64_t size = type_size(&bare);
    if (member_bits(member, &first_bit, &bit_count)) {
        start = first_bit / CHAR_BIT;
        size = (first_bit % CHAR_BIT + bit_count + CHAR_BIT - 1) / CHAR_BIT;
    }
    if (size == 1 && is_empty_class(&bare, &(unsigned){TYPE_DEPTH_MAX}))
        return false;
    inside->offset = offset - start;
    bool is_open_ended = !size && dwarf_tag(&bare) == DW_TAG_array_type;
    return offset >= start && (inside->offset < size || is_open_ended);
}

static void append(struct output *path, const char *separator, const char *name)
{
    if (path && name)
        output_printf(path, "%s%s", separator, name);
}

/* Bit fields, and the members of an anonymous union, share bytes: ".ready|closed". */
static void append_sharers(Dwarf_Die *record, uint64_t offset, struct output *path)
{
    unsigned shown = 0;
    struct type_place inside;
    DIE_EACH_CHILD (member, record)
        if (shown < SHARERS_SHOWN && die_name(member) && member_holds(member, offset, &inside))
            append(path, shown++ ? "|" : ".", die_name(member));
}

/* False if no single member holds the place. */
static bool enter_record(Dwarf_Die *record, struct type_place *place, bool *is_named,
                         struct output *path)
{
    struct type_place inside = *place, found = *place;
    const char *name = NULL;
    unsigned count = 0;
    bool is_union = dwarf_tag(record) == DW_TAG_union_type, found_base = false;
    DIE_EACH_CHILD (member, record) {
        if (!member_holds(member, place->offset, &inside))
            continue;
        /* A class may put members in the padding at the end of its base. */
        count = found_base ? 1 : count + 1;
        found_base = dwarf_tag(member) == DW_TAG_inheritance;
        found = inside;
        name = die_name(member);
    }
    if (count > 1 && !(is_union && *is_named))
        append_sharers(record, place->offset, path);
    if (count != 1)
        return false;
    append(path, ".", name);
    *place = found;
    *is_named = name;
    return true;
}

static bool enter_array(Dwarf_Die *array, struct type_place *place, struct output *path)
{
    struct type_place inside = *place;
    struct array_shape shape;
    uint64_t indexes[DIMENSIONS_MAX] = {0};
    bool varies[DIMENSIONS_MAX] = {0};
    array_shape_read(array, &shape);
    if (!die_reference(array, DW_AT_type, &inside.type))
        return false;
    for (unsigned nth = 0; nth < shape.count; nth++) {
        unsigned i = shape.is_column_major ? shape.count - 1 - nth : nth;
        uint64_t step = array_shape_step(&shape, i) * type_size(&inside.type);
        if (!step)
            return false;
        varies[i] = inside.stride;
        indexes[i] = shape.firsts[i] + inside.offset / step;
        inside.offset %= step;
        if (inside.stride % step == 0)
            inside.stride = 0;
    }
    for (unsigned i = 0; path && i < shape.count; i++) {
        if (varies[i])
            output_string(path, "[]");
        else
            output_printf(path, "[%" PRId64 "]", (int64_t)indexes[i]);
    }
    *place = inside;
    return true;
}

bool type_find_field(const struct type_place *place, struct output *path, struct type_place *field)
{
    size_t path_size = path ? path->size : 0;
    bool is_named = true;
    Dwarf_Die bare;
    *field = *place;
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX && type_peel(&field->type, &bare); depth++) {
        bool entered = dwarf_tag(&bare) == DW_TAG_array_type
                           ? enter_array(&bare, field, path)
                           : type_has_fields(&bare) && enter_record(&bare, field, &is_named, path);
        if (!entered)
            break;
    }
    if (!field->stride && (int64_t)place->offset >= 0 && field->offset < type_size(&field->type))
        return true;
    if (path)
        path->size = path_size;
    return false;
}
