#include "perfdata/reading/overwrite.h"

#include "perfdata/format.h"
#include "perfdata/reading/packed_copy.h"

static bool is_recording(const char *path)
{
    AUTO(file_view) struct file_view file = {0};
    error_free(strcmp(path, "-") != 0 ? file_view_open(&file, path) : NULL);
    uint64_t magic = packed_copy_first_word((struct bytes){file.data, file.size});
    return magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC) ||
           !memcmp(&magic, FILE_MAGIC_V1, sizeof magic);
}

struct error *overwrite_refuse(const char *path)
{
    if (!is_recording(path))
        return NULL;
    return error_new(ERROR_USAGE,
                     "%s is a recording, and would be lost; choose another output, or remove it "
                     "first. To read it, use -i",
                     path);
}

struct error *overwrite_keep_old(struct file_draft *draft, const char *input)
{
    return draft->temporary && is_recording(draft->path) ? file_draft_keep_old(draft, input) : NULL;
}
