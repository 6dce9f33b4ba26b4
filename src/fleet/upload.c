#include "fleet/upload.h"

/* The server makes a part of each insert, so it likes few. It also takes only 100 days in one. */
enum { FULL_SIZE = 8 << 20, FULL_FILES = 48 };

bool batch_is_full(const struct batch *batch, size_t files)
{
    return files >= FULL_FILES || batch_size(batch) >= FULL_SIZE;
}

static struct error *run(struct server *server, struct output *statement, struct bytes rows)
{
    TRY_ALLOC(output_text(statement));
    statement->size = 0;
    return server_change(server, statement->data, rows);
}

static struct error *create_tables(struct server *server)
{
    AUTO(output) struct output sql = {0};
    output_printf(&sql, "CREATE DATABASE IF NOT EXISTS `%s`", server->url.database);
    /* A user may have the right to make tables but no database. Otherwise the next step fails. */
    TRY(error_if_fatal(run(server, &sql, (struct bytes){0})));
    for (enum table_kind kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table_schema *table = table_schema(kind);
        output_printf(&sql,
                      "CREATE TABLE IF NOT EXISTS `%s`.%s (%s) ENGINE = ReplacingMergeTree() "
                      "PARTITION BY day ORDER BY %s SETTINGS index_granularity = 256",
                      server->url.database, table->name, table->columns, table->order);
        TRY(run(server, &sql, (struct bytes){0}));
    }
    return NULL;
}

/* The columns are named, so that a table may have more of them. */
static struct error *insert(struct server *server, const struct table_schema *table,
                            struct bytes rows)
{
    AUTO(output) struct output sql = {0};
    output_printf(&sql, "INSERT INTO `%s`.%s (", server->url.database, table->name);
    for (const char *column = table->columns; column; column = strchr(column + 1, ','))
        output_bytes(&sql, column, 2 + strcspn(column + 2, " "));
    output_string(&sql, ") FORMAT RowBinary");
    return run(server, &sql, rows);
}

static struct error *insert_all(const struct batch *batch, struct server *server)
{
    for (enum table_kind kind = 0; kind < TABLE_COUNT; kind++) {
        TRY_ALLOC(!batch->rows[kind].failure);
        if (batch->rows[kind].size)
            TRY(insert(server, table_schema(kind), rows_bytes(&batch->rows[kind])));
    }
    return NULL;
}

struct error *batch_send(const struct batch *batch, struct server *server)
{
    struct error *error = insert_all(batch, server);
    if (!error || error->kind != ERROR_NOT_FOUND)
        return error;
    error_free(error);
    TRY(create_tables(server));
    return insert_all(batch, server);
}
