/* Stands in for export_pprof.c in a build without protobuf-c. */
#include "view/export/export.h"

struct error *export_pprof(UNUSED const struct profile *profile,
                           UNUSED const struct export_options *options, UNUSED struct output *out)
{
    return error_new(ERROR_UNSUPPORTED,
                     "this locus was built without protobuf-c, which the pprof format needs");
}
