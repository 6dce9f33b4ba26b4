#include "perfdata/catalog.h"

#include "perfdata/event_name.h"
#include "perfdata/format.h"
#include "perfdata/reading/deferred.h"
#include "perfdata/reading/swap.h"

static uint16_t size_of_fields(uint64_t fields)
{
    return (uint16_t)(__builtin_popcountll(fields) * sizeof(uint64_t));
}

static uint16_t offset_after(uint64_t fields)
{
    return sizeof(struct perf_event_header) + size_of_fields(fields);
}

void catalog_lay_out(struct known_event *known)
{
    const struct perf_event_attr *attr = &known->event.attr;
    uint64_t type = attr->sample_type;
    uint64_t trailer = attr->sample_id_all ? type & TRAILER_FIELDS : 0;
    known->fixed_size = offset_after(type & FIXED_FIELDS);
    known->time_offset = type & PERF_SAMPLE_TIME ? offset_after(type & BEFORE_TIME) : 0;
    known->trailer_size = size_of_fields(trailer);
    if (trailer & PERF_SAMPLE_TIME)
        known->time_from_end = size_of_fields(trailer & TRAILER_FROM_TIME);
    known->blank = (struct sample){
        .event = &known->event, .pid = -1, .tid = -1, .cpu = -1, .period = attr->sample_period};
}

/* Events can be told apart only if all have their id in one place, so the first decides. */
static void locate_ids(struct catalog *catalog)
{
    const struct perf_event_attr *attr = &catalog->first->event.attr;
    if (attr->sample_type & PERF_SAMPLE_IDENTIFIER) {
        catalog->id_offset = offset_after(0);
        catalog->id_from_end = sizeof(uint64_t);
    } else if (attr->sample_type & PERF_SAMPLE_ID) {
        catalog->id_offset = offset_after(attr->sample_type & BEFORE_ID);
        catalog->id_from_end = size_of_fields(attr->sample_type & TRAILER_FROM_ID);
    }
    if (!attr->sample_id_all)
        catalog->id_from_end = 0;
}

static void read_attr(struct cursor in, struct perf_event_attr *attr)
{
    memcpy(attr, in.at, MIN(cursor_left(&in), sizeof *attr));
    if (in.swapped)
        swap_attr(attr);
    /* simpleperf's entries can be larger than the attrs in them. */
    if (attr->size >= PERF_ATTR_SIZE_VER0 && attr->size < sizeof *attr)
        memset((uint8_t *)attr + attr->size, 0, sizeof *attr - attr->size);
}

struct error *catalog_add_id(struct catalog *catalog, uint64_t id, struct event *event)
{
    if (++catalog->id_count > LIMIT_EVENT_IDS)
        return error_new(ERROR_LIMIT, "it has over %d event ids, the limit", LIMIT_EVENT_IDS);
    u64_vec *ids = &((struct known_event *)event)->ids;
    TRY_ALLOC(VEC_PUSH(ids, id));
    event->ids = ids->items;
    event->id_count = ids->count;
    TRY_ALLOC(table_put_pointer(&catalog->events_by_id, id, event));
    return NULL;
}

struct error *catalog_add_event(struct catalog *catalog, struct cursor attr, struct cursor ids)
{
    if (catalog->header.events.count == LIMIT_EVENTS)
        return error_new(ERROR_LIMIT, "it has over %d events, the limit", LIMIT_EVENTS);
    struct known_event *known = ARENA_NEW(&catalog->arena, struct known_event);
    TRY_ALLOC(known);
    struct event *event = &known->event;
    read_attr(attr, &event->attr);
    catalog->defers_chains |= attr_take_deferral(&event->attr);
    catalog->lacks_threads |=
        !event->attr.sample_id_all || !(event->attr.sample_type & PERF_SAMPLE_TID);
    catalog_lay_out(known);
    event->index = event->leader = (uint32_t)catalog->header.events.count;
    char name[EVENT_NAME_SIZE];
    TRY_ALLOC(event->name = arena_string(&catalog->arena, event_default_name(&event->attr, name)));
    uint64_t config = hash_pair(event->attr.config, event->attr.type);
    known->same_config = table_get_pointer(&catalog->unnamed, config);
    TRY_ALLOC(table_put_pointer(&catalog->unnamed, config, known));
    TRY_ALLOC(VEC_PUSH(&catalog->header.events, event));
    if (catalog->first)
        locate_ids(catalog);
    else
        catalog->first = known;
    while (cursor_left(&ids) >= sizeof(uint64_t))
        TRY(catalog_add_id(catalog, cursor_u64(&ids), event));
    return NULL;
}

void catalog_name_event(struct event *event, const char *name)
{
    if (!*name)
        return;
    event->name = name;
    ((struct known_event *)event)->named = true;
}

struct error *catalog_name_config(struct catalog *catalog, uint32_t type, uint64_t config,
                                  const char *name, size_t length)
{
    struct known_event *known = table_get_pointer(&catalog->unnamed, hash_pair(config, type));
    if (!known)
        return NULL;
    const char *kept = arena_text(&catalog->arena, name, length);
    TRY_ALLOC(kept);
    for (; known; known = known->same_config)
        if (!known->named)
            catalog_name_event(&known->event, kept);
    table_remove(&catalog->unnamed, hash_pair(config, type));
    return NULL;
}

struct error *catalog_room(struct catalog *catalog, uint64_t size, uint8_t **out)
{
    if (size > LIMIT_HEADER_BYTES - catalog->kept_bytes)
        return error_new(ERROR_LIMIT, "its feature sections are over the limit of %d MiB",
                         LIMIT_HEADER_BYTES >> 20);
    catalog->kept_bytes += size;
    TRY_ALLOC(*out = arena_alloc(&catalog->arena, size + 1));
    return NULL;
}

struct error *catalog_keep(struct catalog *catalog, const void *data, size_t size,
                           struct bytes *out)
{
    uint8_t *room = NULL;
    TRY(catalog_room(catalog, size, &room));
    if (room && size)
        memcpy(room, data, size);
    *out = (struct bytes){room, size};
    return NULL;
}

void catalog_cleanup(struct catalog *catalog)
{
    VEC_EACH (event, &catalog->header.events)
        vec_cleanup(&((struct known_event *)*event)->ids);
    vec_cleanup(&catalog->header.events);
    vec_cleanup(&catalog->header.build_ids);
    vec_cleanup(&catalog->header.command_line);
    vec_cleanup(&catalog->header.features);
    vec_cleanup(&catalog->evidence_pieces);
    vec_cleanup(&catalog->journal);
    vec_cleanup(&catalog->split_record);
    table_cleanup(&catalog->events_by_id);
    table_cleanup(&catalog->unnamed);
    arena_cleanup(&catalog->arena);
}
