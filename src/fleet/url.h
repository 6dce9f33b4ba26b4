/* The URL of a ClickHouse server, with the samples that it chooses, and the labels of uploads. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* Of the conditions on one key, one of the plain and all of the negated must hold. */
struct condition {
    const char *key, *value;
    bool is_negated;
};

/* Zeroed is empty. */
struct fleet_url {
    const char *server;   /* This is the URL up to its question mark. */
    const char *database; /* It has only letters, digits and underscores. */
    uint32_t from, to;    /* These are seconds since 1970, and `to` is not included. */
    VEC(struct condition) conditions;
    struct arena arena;
};

bool is_fleet_url(const char *text);
/* Refuses a URL that holds credentials. No error repeats a part that could be one. */
struct error *fleet_url_parse(struct fleet_url *url, const char *text);
/* Does the same, and refuses times and conditions too. */
struct error *fleet_url_parse_for_upload(struct fleet_url *url, const char *text);
void fleet_url_cleanup(struct fleet_url *url);

/* Returns true for "host", "comm" and "event", which have columns of their own. */
bool key_is_column(const char *key);
/* Checks that each is KEY=VALUE, with a key of its own that a URL can ask for, and sorts them. */
struct error *labels_prepare(string_vec *labels);
