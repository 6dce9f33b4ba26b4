#include "view/export/gzip.h"

#include <libdeflate.h>

enum { FASTEST_LEVEL = 1 };

struct error *gzip_append(struct output *plain, struct output *out)
{
    TRY_ALLOC(output_text(plain));
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    TRY_ALLOC(compressor);
    size_t room = libdeflate_gzip_compress_bound(compressor, plain->size);
    char *at = output_reserve(out, room);
    if (at)
        out->size += libdeflate_gzip_compress(compressor, plain->data, plain->size, at, room);
    libdeflate_free_compressor(compressor);
    return output_flush(out);
}
