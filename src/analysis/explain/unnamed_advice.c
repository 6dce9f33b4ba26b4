/* What each reason means, and what to do about it. */
#include "analysis/explain/unnamed.h"

static bool is_in_kernel(const struct module *module)
{
    return module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE;
}

void unnamed_describe(struct output *out, const struct module *module, enum reason reason)
{
    static const char *const meanings[REASON_COUNT] = {
        [REASON_NONE] = "It has a name.",
        [REASON_NO_MAPPING] = "The recording has no mapping at this address and time.",
        [REASON_NO_JIT_MAP] = "The code was generated or loaded from an image, and no perf map or "
                              "jitdump of the process covers it.",
        [REASON_STRIPPED] = "The file has no symbol here, and no debug file was found.",
        [REASON_FILE_MISSING] = "The file that was mapped is not here.",
        [REASON_FILE_CHANGED] = "The file at this path is not the one that was mapped.",
        [REASON_KERNEL_HIDDEN] = "The kernel's addresses were hidden from the user.",
        [REASON_KERNEL_MISMATCH] = "The kernel symbols at hand are of another kernel or boot.",
        [REASON_AMBIGUOUS] =
            "The address may have had other code at that time: it was being reused, its file was "
            "being overwritten, or records were lost. The likeliest name is shown.",
        [REASON_RUNTIME_VERSION] =
            "This version or build of the runtime is not one that locus reads.",
        [REASON_RUNTIME_REFUSED] =
            "The kernel refused to let the recorder read the process's memory.",
        [REASON_RUNTIME_UNSUPPORTED] = "locus does not read this interpreter, so its stacks show "
                                       "only the interpreter's own functions.",
        [REASON_RUNTIME_UNPROVED] = "The runtime's memory had changed or gone by the time it was "
                                    "read, so these frames could not be proved.",
        [REASON_FOLDED] = "Several functions share this code, because they were identical or are "
                          "aliases. One name stands for them all.",
    };
    bool is_gap = reason == REASON_STRIPPED && is_in_kernel(module);
    output_string(out, is_gap ? "The kernel lists no symbol here." : meanings[reason]);
}

static void advise_on_stripped(struct output *out, const struct module *module)
{
    char id[BUILD_ID_TEXT_SIZE];
    build_id_format(&module->build_id, id);
    if (is_in_kernel(module))
        output_string(out, "Pass the kernel's image with --vmlinux FILE.");
    else if (module->build_id.size > 1)
        output_printf(out,
                      "Install its debug package, set DEBUGINFOD_URLS, or put an unstripped copy "
                      "at /usr/lib/debug/.build-id/%.2s/%s.debug; then report again. For your own "
                      "program, link without -s and do not strip it.",
                      id, id + 2);
    else
        output_string(out, "Link it without -s, do not strip it, and record again.");
}

static void advise_on_absent_file(struct output *out, const struct module *module)
{
    char id[BUILD_ID_TEXT_SIZE];
    output_string(out, "Put the file that ran");
    if (module->build_id.size)
        output_printf(out, " (build id %s)", build_id_format(&module->build_id, id));
    output_printf(out,
                  " at DIR%s%s and pass --symfs DIR. Or record again with locus, which stores the "
                  "names in the recording.",
                  module->path[0] == '/' ? "" : "/", module->path);
}

void unnamed_advise(struct output *out, const struct module *module, enum reason reason)
{
    static const char *const fixes[REASON_COUNT] = {
        [REASON_NO_MAPPING] =
            "Record again with locus, which also sees mappings that have no record; if records "
            "were lost, with a larger -m. Addresses inside a virtual machine need a recording made "
            "there.",
        [REASON_NO_JIT_MAP] =
            "For Java, Node.js, .NET, Python and Lisp, record with `locus record`, which reads "
            "them "
            "with no flag; `locus doctor -p PID` says if it cannot. For other generated code, have "
            "the program write /tmp/perf-PID.map (WebAssembly in Node.js: --perf-prof).",
        [REASON_KERNEL_HIDDEN] =
            "Run `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1` as root and record "
            "again, or record as root with kernel.kptr_restrict below 2.",
        [REASON_KERNEL_MISMATCH] =
            "Copy /proc/kallsyms, as root, from the recorded machine before it reboots, and pass "
            "--kallsyms FILE; or pass that kernel's image with --vmlinux FILE.",
        [REASON_AMBIGUOUS] =
            "Record with locus, and leave the recorder a free CPU. Have a runtime flush its perf "
            "map after each line, or write a jitdump. If records were lost, use a larger -m.",
        [REASON_RUNTIME_VERSION] = "Use a version that the manual's page on runtimes lists, or "
                                   "have the runtime write a perf map or a jitdump.",
        [REASON_RUNTIME_REFUSED] =
            "Record as root or as the process's own user. If kernel.yama.ptrace_scope is not 0, "
            "have locus start the command, or give it CAP_SYS_PTRACE.",
        [REASON_RUNTIME_UNSUPPORTED] = "Use the language's own profiler for its functions, or have "
                                       "its JIT write /tmp/perf-PID.map.",
        [REASON_RUNTIME_UNPROVED] =
            "For Python, record as root or with CAP_BPF and CAP_PERFMON. Otherwise leave the "
            "recorder a free CPU, so that it reads the process sooner.",
        [REASON_FOLDED] =
            "The callers tell which was meant. To keep them apart, link without --icf, and compile "
            "with -fno-ipa-icf (gcc) or -Zmerge-functions=disabled (rustc).",
    };
    if (reason == REASON_STRIPPED)
        advise_on_stripped(out, module);
    else if (reason == REASON_FILE_MISSING || reason == REASON_FILE_CHANGED)
        advise_on_absent_file(out, module);
    else if (fixes[reason])
        output_string(out, fixes[reason]);
}

void caller_advise(struct output *out, const struct module *module, enum reason reason)
{
    if (reason == REASON_NO_MAPPING)
        output_string(out, "Such a caller is most often data that was taken for a frame, in code "
                           "without frame pointers. Record with -g, or build with "
                           "-fno-omit-frame-pointer.");
    else
        unnamed_advise(out, module, reason);
}

static const struct {
    const char *meaning, *fix;
} cuts[STACK_END_COUNT] = {
    [STACK_CUT_NO_BYTES] = {"The stack is deeper than the bytes that were recorded of it.",
                            "Record more of it, as with --call-graph dwarf,65528."},
    [STACK_CUT_NO_RULE] = {"The last frame's code has no unwind information.",
                           "Build it with -fasynchronous-unwind-tables or with frame pointers, or "
                           "install its debug package."},
    [STACK_CUT_NO_FILE] =
        {"The last frame's file is missing or has changed, and unwinding needs it.",
         "Pass --symfs DIR or an unpacked `locus archive`; or record with "
         "-g, which unwinds at once."},
    [STACK_CUT_CORRUPT] = {"The last frame's unwind information leads to no caller.",
                           "Check the .cfi directives of assembly code there."},
    [STACK_CUT_ALTERNATE] = {"A signal handler ran on an alternate stack, and the stack that it "
                             "interrupted was not copied.",
                             "Record with -g, which reads that stack while a handler lasts, and "
                             "build with -fno-omit-frame-pointer for handlers that are brief."},
    [STACK_CUT_LIMIT] = {"The stack has more frames than are kept.",
                         "For frame pointers, raise kernel.perf_event_max_stack."},
};

void cut_describe(struct output *out, enum stack_end end)
{
    if (cuts[end].meaning)
        output_string(out, cuts[end].meaning);
}

void cut_advise(struct output *out, enum stack_end end)
{
    if (cuts[end].fix)
        output_string(out, cuts[end].fix);
}

void inference_describe(struct output *out)
{
    output_string(out, "HotSpot records what is inlined only at calls and safepoints, so these are "
                       "taken from the next one. The compiled method and its callers are certain.");
}

void inference_advise(struct output *out)
{
    output_string(out, "With -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints, the next "
                       "record is never more than a few instructions away.");
}
