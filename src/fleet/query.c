#include "fleet/query.h"

#include "base/clock.h"
#include "fleet/schema.h"

#include <inttypes.h>

/* In hexadecimal, no text can be taken for SQL. */
static void put_hex(struct output *sql, const char *text)
{
    for (; *text; text++)
        output_hex(sql, (unsigned char)*text, 2, '0');
}

static void put_test(struct output *sql, const struct condition *condition)
{
    if (key_is_column(condition->key)) {
        output_printf(sql, "(%s = unhex('", condition->key);
    } else {
        output_string(sql, "has(labels, unhex('");
        put_hex(sql, condition->key);
        put_hex(sql, "=");
    }
    put_hex(sql, condition->value);
    output_string(sql, "'))");
}

/* A condition that is not negated is put with the others on its key. */
static void put_condition(struct output *sql, const struct fleet_url *url,
                          const struct condition *condition)
{
    if (condition->is_negated) {
        output_string(sql, " AND NOT ");
        put_test(sql, condition);
        return;
    }
    bool is_first = true;
    VEC_EACH (other, &url->conditions) {
        if (other->is_negated || strcmp(other->key, condition->key) != 0)
            continue;
        if (other < condition)
            return;
        output_string(sql, is_first ? " AND (" : " OR ");
        put_test(sql, other);
        is_first = false;
    }
    output_char(sql, ')');
}

static void put_days(struct output *sql, uint64_t first_second, uint64_t last_second)
{
    output_printf(sql, "day >= toDate(%" PRIu64 ") AND day <= toDate(%" PRIu64 ")",
                  first_second / SECONDS_PER_DAY, last_second / SECONDS_PER_DAY);
}

/* LIMIT BY counts a row once, whichever parts, shards and labels its copies have. */
static void put_chosen_rows(struct output *sql, const struct fleet_url *url, const char *columns)
{
    output_printf(sql, " FROM (SELECT segment, part, event, time, %s FROM `%s`.samples PREWHERE ",
                  columns, url->database);
    put_days(sql, url->from, url->to - 1);
    output_printf(sql, " AND time >= toDateTime(%" PRIu32 ") AND time < toDateTime(%" PRIu32 ")",
                  url->from, url->to);
    VEC_EACH (condition, &url->conditions)
        put_condition(sql, url, condition);
    output_string(sql, " LIMIT 1 BY segment, part)");
}

static struct error *ask(struct query *query, struct output *sql, const struct bytes *ids,
                         struct output *answer)
{
    output_string(sql, " FORMAT RowBinary");
    TRY_ALLOC(output_text(sql));
    return server_select(&query->server, sql->data, ids, answer);
}

static struct error *blame(const struct query *query, struct error *error)
{
    return error ? error_wrap(error, "%s", query->server.url.server) : NULL;
}

struct error *query_open(struct query *query, const struct session_options *options)
{
    AUTO(output) struct output sql = {0}, answer = {0};
    output_string(&sql, "SELECT event, min(event_type), min(event_config), max(event_flags), "
                        "toUInt32(min(time)), toUInt32(max(time)), sum(lost)");
    put_chosen_rows(&sql, &query->server.url,
                    "event_index, event_type, event_config, event_flags, lost");
    output_string(&sql, " GROUP BY event ORDER BY min(event_index), count() DESC, event");
    struct error *error = ask(query, &sql, NULL, &answer);
    if (error && error->kind == ERROR_NOT_FOUND)
        return error_wrap(error, "nothing has been uploaded to the database %s",
                          query->server.url.database);
    TRY(error);
    return blame(query, answers_read_events(&query->answers, rows_bytes(&answer), *options));
}

static struct error *read_sums(struct query *query, const struct profile_options *options)
{
    AUTO(output) struct output sql = {0}, answer = {0};
    /* Without a quantum, every time is rounded down to 0. */
    uint64_t quantum = options->time_quantum ?: UINT64_MAX;
    output_printf(&sql,
                  "SELECT event, comm, slot, stack, sum(samples), sum(period) FROM (SELECT event, "
                  "comm, stacks, periods, %s AS numbers, toUInt64(intDiv(toUInt64(time) * %" PRIu64
                  ", %" PRIu64 ") * %" PRIu64 ") AS slot",
                  options->counts_blocks ? "if(empty(blocks), counts, blocks)" : "counts",
                  NS_PER_SECOND, quantum, quantum);
    put_chosen_rows(&sql, &query->server.url, "comm, stacks, counts, periods, blocks");
    output_string(&sql, ") ARRAY JOIN stacks AS stack, numbers AS samples, periods AS period "
                        "GROUP BY event, comm, slot, stack");
    TRY(ask(query, &sql, NULL, &answer));
    return blame(query, answers_read_sums(&query->answers, rows_bytes(&answer)));
}

static struct error *look_up(struct query *query, enum table_kind kind, const char *columns,
                             const u64_vec *ids,
                             struct error *(*read)(struct answers *answers, struct bytes rows))
{
    AUTO(output) struct output sql = {0}, wanted = {0}, answer = {0};
    VEC_EACH (id, ids)
        row_number(&wanted, *id, sizeof *id);
    TRY_ALLOC(!wanted.failure);
    const struct session_totals *totals = session_totals(query->answers.session);
    output_printf(&sql, "SELECT id, %s FROM `%s`.%s PREWHERE ", columns, query->server.url.database,
                  table_schema(kind)->name);
    put_days(&sql, totals->first_time / NS_PER_SECOND, totals->last_time / NS_PER_SECOND);
    output_string(&sql, " AND id IN wanted LIMIT 1 BY id");
    struct bytes table = rows_bytes(&wanted);
    if (ids->count)
        TRY(ask(query, &sql, &table, &answer));
    return blame(query, read(&query->answers, rows_bytes(&answer)));
}

struct error *query_add_to(struct query *query, struct profile *profile, const struct notes *notes)
{
    struct answers *answers = &query->answers;
    struct fleet_url *url = &query->server.url;
    TRY(sums_check_options(&profile->options));
    /* Uploads go on meanwhile, and the session's times must cover what is read. */
    const struct session_totals *totals = session_totals(answers->session);
    url->from = (uint32_t)(totals->first_time / NS_PER_SECOND);
    url->to = (uint32_t)(totals->last_time / NS_PER_SECOND) + 1;
    TRY(read_sums(query, &profile->options));
    TRY(look_up(query, TABLE_STACKS, "sampled, frames", &answers->stack_ids, answers_read_stacks));
    TRY(look_up(query, TABLE_FRAMES,
                "symbol, inlined, object, path, unhex(build_id), kind, source, reason, in_kernel, "
                "address",
                &answers->frame_ids, answers_read_frames));
    if (answers->missing)
        note(notes, NOTE_WARNING,
             "%s lacks %zu of the stacks and frames that its samples refer to; a replica may be "
             "behind, or some of its tables may have lost a day",
             url->server, answers->missing);
    return profile_add_sums(profile, answers->session, &answers->sums);
}

void query_cleanup(struct query *query)
{
    server_cleanup(&query->server);
    answers_cleanup(&query->answers);
}
