#include "analysis/explain/runtime_advice.h"

#include "analysis/explain/unnamed.h"

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

struct error *notice_rows(const struct machine *machine, notice_row_vec *rows)
{
    AUTO(table) struct table numbers = {0};
    size_t count = 0;
    const struct runtime_notice *notices = machine_runtime_notices(machine, &count);
    for (size_t i = 0; i < count; i++) {
        const struct runtime_notice *notice = &notices[i];
        uint64_t key = hash_pair(hash_pair(hash_text(notice->runtime), hash_text(notice->detail)),
                                 notice->reason);
        if (!table_get(&numbers, key))
            TRY_ALLOC(VEC_PUSH(rows, (struct notice_row){notice}) &&
                      table_put(&numbers, key, rows->count));
        rows->items[table_get(&numbers, key) - 1].processes++;
    }
    return NULL;
}

/* What is particular to one runtime. NULL leaves the reason's usual text. */
static const struct special_case {
    const char *runtime;
    enum reason reason;
    const char *meaning, *fix;
} special_cases[] = {
    {"Ruby", REASON_RUNTIME_UNSUPPORTED,
     .fix = "For Ruby methods use rbspy or stackprof. From Ruby 3.3, --yjit-perf names the "
            "compiled ones here."},
    {"PHP", REASON_RUNTIME_UNSUPPORTED,
     .fix = "For PHP functions use phpspy or Excimer. With the JIT on, -d opcache.jit_debug=16 "
            "names the compiled ones here."},
    {"Perl", REASON_RUNTIME_UNSUPPORTED, .fix = "For Perl subroutines use Devel::NYTProf."},
    {"Lua", REASON_RUNTIME_UNSUPPORTED,
     .fix = "For Lua functions use a profiler inside the program, such as LuaJIT's -jp."},
    {"Node.js", REASON_RUNTIME_VERSION,
     .fix = "Use Node.js 18, 20, 22 or 24 on x86-64, or start it with --perf-prof."},
    {".NET", REASON_RUNTIME_VERSION,
     .fix = "Use .NET 8 or later on x86-64, or start it with DOTNET_PerfMapEnabled=1."},
    {".NET", REASON_RUNTIME_REFUSED, "The runtime could not be asked for its perf map.",
     "Record as root or as the process's own user, and do not set DOTNET_EnableDiagnostics=0. Or "
     "start it with DOTNET_PerfMapEnabled=1."},
};

static struct special_case special_case_of(const struct runtime_notice *notice)
{
    for (size_t i = 0; i < COUNT_OF(special_cases); i++)
        if (special_cases[i].reason == notice->reason &&
            !strcmp(special_cases[i].runtime, notice->runtime))
            return special_cases[i];
    return (struct special_case){0};
}

static const struct module any_runtime = {.kind = MODULE_RUNTIME, .path = "", .name = ""};

void notice_describe(struct output *out, const struct runtime_notice *notice)
{
    const char *meaning = special_case_of(notice).meaning;
    if (meaning)
        output_string(out, meaning);
    else
        unnamed_describe(out, &any_runtime, notice->reason);
}

void notice_advise(struct output *out, const struct runtime_notice *notice)
{
    const char *fix = special_case_of(notice).fix;
    if (fix)
        output_string(out, fix);
    else
        unnamed_advise(out, &any_runtime, notice->reason);
}
