/*
 * Steps from a frame in the code cache to its caller, on x86-64, with or without a frame pointer.
 */
#pragma once

#include "runtime/jvm/blobs.h"

/* Appends the frame's runtime addresses and sets the step's outcome. */
void hotspot_step(struct hotspot *jvm, struct blob *blob, struct provider_step *step);
