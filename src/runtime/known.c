#include "runtime/known.h"

#include "runtime/cpython/cpython.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/jvm/jvm.h"
#include "runtime/lisp/lisp.h"
#include "runtime/v8/v8.h"

/* These have no reader, so all that is known of them is said in a notice. */
static const struct runtime ruby = {"Ruby", "ruby_init"};
static const struct runtime php = {"PHP", "zend_execute_scripts"};
static const struct runtime perl = {"Perl", "Perl_runops_standard"};
static const struct runtime lua = {"Lua", "lua_gettop"};

const struct runtime *const *known_runtimes(void)
{
    static const struct runtime *const runtimes[] = {
        &cpython_runtime,
        &v8_runtime,
        &dotnet_runtime,
        &jvm_runtime,
        &sbcl_runtime,
        &ccl_runtime,
        &ruby,
        &php,
        &perl,
        &lua,
        NULL,
    };
    _Static_assert(COUNT_OF(runtimes) <= RUNTIMES_MAX, "a mask of runtimes has too few bits");
    return runtimes;
}
