/*
 * hot_functions FILE: prints the ten functions with the most samples in a recording.
 * Build it with: cc hot_functions.c $(pkg-config --cflags --libs locus)
 */
#include <locus/locus.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_NAMES = 1 << 20 };

static struct row {
    const char *name;
    long samples;
} rows[MOST_NAMES];
static long row_count, total;

static int count_sample(void *context, const struct locus_sample *sample)
{
    (void)context;
    const char *name = locus_location_name(sample->location);
    ENTRY wanted = {(char *)(name ? name : locus_location_module(sample->location)), NULL};
    ENTRY *entry = row_count < MOST_NAMES ? hsearch(wanted, ENTER) : NULL;
    if (!entry)
        return 1;
    if (!entry->data) {
        rows[row_count].name = wanted.key;
        entry->data = &rows[row_count++];
    }
    ((struct row *)entry->data)->samples++;
    total++;
    return 0;
}

static int hottest_first(const void *a, const void *b)
{
    return (int)(((const struct row *)b)->samples - ((const struct row *)a)->samples);
}

int main(int argc, char **argv)
{
    struct locus_recording *recording = NULL;
    struct locus_error *error =
        locus_recording_open(argc > 1 ? argv[1] : "perf.data", NULL, &recording);
    if (!error && hcreate(MOST_NAMES))
        error = locus_recording_each_sample(recording, count_sample, NULL);
    if (error)
        fprintf(stderr, "%s\n", locus_error_message(error));
    qsort(rows, row_count, sizeof *rows, hottest_first);
    for (long i = 0; i < row_count && i < 10; i++)
        printf("%6.2f%%  %s\n", 100.0 * rows[i].samples / total, rows[i].name);
    locus_recording_close(recording);
    locus_error_free(error);
    return error != NULL;
}
