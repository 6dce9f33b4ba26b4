/* Keeps an output from destroying a recording that is already at its path. */
#pragma once

#include "base/file.h"

/* Fails with ERROR_USAGE if `path` is a recording, or a gzip or zstd copy of one. */
struct error *overwrite_refuse(const char *path);
/*
 * The draft must itself be a recording. If its path holds one, that will be renamed to PATH.old
 * when the draft is committed. It fails if PATH.old is `input`.
 */
struct error *overwrite_keep_old(struct file_draft *draft, const char *input);
