/* Steps from a Lisp frame to its caller. Both systems keep a frame pointer, except around calls. */
#pragma once

#include "runtime/remote.h"
#include "unwind/provider.h"

enum lisp_code_kind {
    LISP_UNKNOWN,
    LISP_FUNCTION,
    LISP_ASSEMBLY,   /* A routine of SBCL's that may have no frame. */
    LISP_TRAMPOLINE, /* A jump on the way from a call to its function. */
    LISP_CALLBACK,   /* What C calls in order to reach a function of SBCL's. */
};

enum step_outcome sbcl_step(struct remote *memory, struct provider_step *step,
                            enum lisp_code_kind kind);
enum step_outcome ccl_step(struct remote *memory, struct provider_step *step,
                           enum lisp_code_kind kind);

/* Tells what is at an address that lies in no code object. */
enum lisp_code_kind sbcl_stub_at(struct remote *memory, uint64_t pc);
