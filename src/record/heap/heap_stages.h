/* The recorder's stages for `--heap`. */
#pragma once

#include "record/stage.h"

/* Before unwinding, it adds the samples of allocations, and the blocks that other samples use. */
extern const struct stage_type heap_stage;
/* After unwinding, it takes the library's and the allocator's frames off those samples' stacks. */
extern const struct stage_type heap_trim_stage;
