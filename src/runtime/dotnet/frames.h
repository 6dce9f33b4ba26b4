/*
 * Unwinds .NET's managed code, which has no tables that ELF tools read. Most methods keep a frame
 * pointer. But leaves do not, and a method that was replaced inside a loop shares its frame with
 * the one before it, so the way out of each frame is read from its epilogue.
 */
#pragma once

#include "base/table.h"
#include "runtime/remote.h"
#include "unwind/provider.h"

/* Start with `{.memory = memory}`. */
struct dotnet_frames {
    struct remote *memory;
    struct table rules; /* The key is an instruction's address. */
};

/* Leaves `step` alone unless its frame is managed code. */
struct error *dotnet_frames_step(struct dotnet_frames *frames, struct provider_step *step);
void dotnet_frames_cleanup(struct dotnet_frames *frames);
