#include "cli/registry.h"

#include "base/arena.h"
#include "cli/suggest.h"

/* The linker defines these around what REGISTER_COMMAND puts in the section. */
extern const struct command *const __start_locus_commands[];
extern const struct command *const __stop_locus_commands[];

/* As in perf, `mem rec` is `mem record`. */
enum { SHORTEST_SUBCOMMAND = 3 };

const struct absent_command absent_commands[] = {
    {"bench", "It has no benchmarks; time your own with `locus stat -r`"},
    {"check", "`locus version --build-options` lists its features, and `locus doctor` tests them"},
    {"config", "It reads no configuration; give options on the command line"},
    {"daemon", "Run `locus record --switch-output --control` as a service"},
    {"ftrace", "`locus probe` and `locus trace` follow functions and system calls"},
    {"iostat", "`locus stat -a -e` counts the uncore events that `locus list pmu` shows"},
    {"kmem", "Use `locus record -g -e 'kmem:*'`"},
    {"kvm", "Use `locus record -e 'kvm:*'`, or an event with :G for the time in guests"},
    {"kwork", "Use `locus record -e 'irq:*,workqueue:*'`"},
    {"lock info", "`locus report --tasks` lists the threads"},
    {"lock report", "`locus lock contention` sums the waits for each lock"},
    {"lock script", "`locus script` prints the events"},
    {"sched map", "`locus sched timehist` lists what ran on each CPU"},
    {"sched replay", "`locus sched timehist` shows what ran, but nothing runs it again"},
    {"sched script", "`locus script` prints the events"},
    {"sched stats", "`locus sched latency` sums each thread's waits for a CPU"},
    {"script record", "No scripts are run. Use `locus record`, or `locus flame` for a flame graph"},
    {"script report", "No scripts are run. Use `locus report`, or `locus flame` for a flame graph"},
    {"test", "`locus doctor` checks what this machine allows"},
    {"timechart", "`locus export --format firefox` gives a timeline"},
    {0},
};

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct command *const *)a)->name,
                  (*(const struct command *const *)b)->name);
}

struct error *registry_list(command_vec *commands)
{
    size_t size = (uintptr_t)__stop_locus_commands - (uintptr_t)__start_locus_commands;
    for (size_t i = 0; i < size / sizeof(void *); i++)
        TRY_ALLOC(VEC_PUSH(commands, __start_locus_commands[i]));
    VEC_SORT(commands, compare_names);
    return NULL;
}

const char *subcommand_name(const struct command *command, const char *parent)
{
    size_t length = strlen(parent);
    bool matches = !strncmp(command->name, parent, length) && command->name[length] == ' ';
    return matches ? command->name + length + 1 : NULL;
}

static void remove_word(char **word)
{
    for (; *word; word++)
        word[0] = word[1];
}

static const struct command *find_subcommand(command_vec *commands, const char *parent,
                                             const char *word)
{
    size_t length = strlen(word);
    VEC_EACH (command, commands) {
        const char *name = subcommand_name(*command, parent);
        if (name && length >= SHORTEST_SUBCOMMAND && !strncmp(name, word, length))
            return *command;
    }
    return NULL;
}

/* Fails only if the first word, or the first two, name a command of perf's that we lack. */
static struct error *refuse_absent(char **words)
{
    size_t length = strlen(words[0]);
    for (const struct absent_command *absent = absent_commands; absent->name; absent++) {
        if (strncmp(absent->name, words[0], length) != 0)
            continue;
        const char *rest = absent->name + length;
        if (!*rest || (*rest == ' ' && words[1] && !strcmp(rest + 1, words[1])))
            return error_new(ERROR_USAGE,
                             "%s is a command of perf's that locus does not have.\n%s.",
                             absent->name, absent->advice);
    }
    return NULL;
}

static struct error *refuse_unknown(command_vec *commands, const char *typed)
{
    size_t length = strlen(typed);
    AUTO(arena) struct arena arena = {0};
    struct suggestion suggestion = {.typed = typed, .typed_length = length};
    VEC_EACH (command, commands) {
        const char *name = arena_text(&arena, (*command)->name, strcspn((*command)->name, " "));
        TRY_ALLOC(name);
        suggestion_consider(&suggestion, name);
    }
    if (suggestion.best)
        return error_new(ERROR_USAGE, "'%s' is not a command. Did you mean `locus %s`?", typed,
                         suggestion.best);
    return error_new(ERROR_USAGE, "'%s' is not a command. See `locus help`.", typed);
}

/* Fails only if the word is close to a subcommand's name. */
static struct error *refuse_near_miss(command_vec *commands, const char *parent, const char *typed)
{
    struct suggestion suggestion = {.typed = typed, .typed_length = strlen(typed)};
    VEC_EACH (command, commands) {
        const char *name = subcommand_name(*command, parent);
        if (name)
            suggestion_consider(&suggestion, name);
    }
    if (!suggestion.best)
        return NULL;
    return error_new(ERROR_USAGE, "%s has no subcommand '%s'. Did you mean `locus %s %s`?", parent,
                     typed, parent, suggestion.best);
}

struct error *registry_find(char **words, const struct command **out)
{
    AUTO(vec) command_vec commands = {0};
    TRY(refuse_absent(words));
    TRY(registry_list(&commands));
    const struct command *found = NULL;
    bool is_parent = false;
    VEC_EACH (command, &commands) {
        if (!strcmp((*command)->name, words[0]))
            found = *command;
        is_parent |= subcommand_name(*command, words[0]) != NULL;
    }
    if (!found && !is_parent)
        return refuse_unknown(&commands, words[0]);
    /* Options may come between the two names, as in `mem -t load report`. */
    for (char **word = words + 1; *word && strcmp(*word, "--") != 0; word++) {
        const struct command *subcommand = find_subcommand(&commands, words[0], *word);
        if (subcommand) {
            found = subcommand;
            remove_word(word);
        }
        if (found)
            break;
    }
    if (found)
        remove_word(words);
    else if (words[1])
        TRY(refuse_near_miss(&commands, words[0], words[1]));
    *out = found;
    return NULL;
}
