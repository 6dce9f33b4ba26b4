#include "cli/kept_notes.h"

static void keep(void *context, enum note_level level, const char *text)
{
    struct kept_notes *kept = context;
    note(kept->shown, level, "%s", text);
    if (level == NOTE_DEBUG)
        return;
    pthread_mutex_lock(&kept->lock);
    kept->has_failed |= !intern(&kept->texts, text);
    pthread_mutex_unlock(&kept->lock);
}

static void pass_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    note_progress(((const struct kept_notes *)context)->shown, stage, done, total);
}

void kept_notes_start(struct kept_notes *kept, struct invocation *invocation)
{
    *kept = (struct kept_notes){.invocation = invocation,
                                .shown = invocation->notes,
                                .keeping = {keep, pass_progress, kept},
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    invocation->notes = &kept->keeping;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *kept_notes_list(const struct kept_notes *kept, string_vec *texts)
{
    TRY_ALLOC(!kept->has_failed &&
              VEC_APPEND(texts, kept->texts.by_id.items, kept->texts.by_id.count));
    VEC_SORT(texts, compare_texts);
    return NULL;
}

void kept_notes_cleanup(struct kept_notes *kept)
{
    if (kept->invocation)
        kept->invocation->notes = kept->shown;
    interner_cleanup(&kept->texts);
}
