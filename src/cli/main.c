/* Finds the command, parses its options, runs it, and turns its error into an exit status. */
#include "cli/help.h"
#include "cli/perf_flags.h"
#include "cli/registry.h"
#include "cli/signals.h"
#include "cli/suggest.h"
#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>

enum { EXIT_USAGE = 2, PIPE_CAPACITY = 1 << 20 };

static bool is_either(const char *word, const char *one, const char *other)
{
    return !strcmp(word, one) || !strcmp(word, other);
}

static struct error *refuse_global_option(const char *word)
{
    static const char *const known[] = {"--help", "--version", "--paginate", "--no-pager",
                                        "--buildid-dir"};
    struct perf_flag flag = perf_flag_find("locus", word, strcspn(word, "="), false);
    if (flag.entry)
        return perf_flag_refuse("locus", &flag);
    struct suggestion suggestion = {word, strlen(word)};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        suggestion_consider(&suggestion, known[i]);
    if (suggestion.best)
        return error_new(ERROR_USAGE, "%s is not an option of locus itself. Did you mean %s?", word,
                         suggestion.best);
    return error_new(ERROR_USAGE,
                     "%s is not an option of locus itself. Options follow the command; "
                     "see `locus help`.",
                     word);
}

/* perf takes this one before the command. Every command reads the variable. */
static struct error *take_build_id_cache(char ***words)
{
    const char *folder = (*words)[1];
    if (!folder)
        return error_new(ERROR_USAGE, "--buildid-dir needs a value: DIR");
    TRY_ALLOC(!setenv("PERF_BUILDID_DIR", folder, true));
    *words += 2;
    return NULL;
}

/* Steps over the options that come before the command's name. */
static struct error *parse_global_options(char ***words)
{
    for (char *word = NULL; (word = **words) && word[0] == '-';) {
        if (is_either(word, "-h", "--help"))
            **words = "help";
        else if (is_either(word, "-v", "--version"))
            **words = "version";
        else if (is_either(word, "-p", "--paginate"))
            ++*words;
        else if (!strcmp(word, "--no-pager"))
            terminal_disable_pager(), ++*words;
        else if (!strcmp(word, "--buildid-dir"))
            TRY(take_build_id_cache(words));
        else
            return refuse_global_option(word);
    }
    return NULL;
}

static struct error *run_command(const struct command *command, struct invocation *invocation)
{
    bool wants_help = false;
    /* A larger pipe means fewer wake-ups. One that a profiled command will share is left alone. */
    if (!command->options_end_at_argument)
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_CAPACITY);
    struct error *error = options_parse(command, invocation, &wants_help);
    if (!error)
        error = wants_help ? help_print_command(command) : command->run(invocation);
    options_free(command, invocation);
    /* A reader that has seen enough, such as head, is no failure. A recording cut short is. */
    if (error && error->errno_value == EPIPE && (wants_help || !command->options_end_at_argument))
        error_free(TAKE(error));
    return error;
}

static struct error *dispatch(char **words, struct invocation *invocation)
{
    TRY(parse_global_options(&words));
    if (!words[0]) {
        invocation->exit_status = EXIT_USAGE;
        return help_print_overview(NULL);
    }
    const struct command *command = NULL;
    TRY(registry_find(words, &command));
    if (!command && words[1] && is_either(words[1], "-h", "--help"))
        return help_print_overview(words[0]);
    if (!command)
        return error_new(ERROR_USAGE, "%s needs a subcommand. See `locus help %s`.", words[0],
                         words[0]);
    invocation->argv = words;
    return run_command(command, invocation);
}

/*
 * Otherwise a file of ours would get the number, and messages would go into it. Reading input and
 * writing output still fail, and the programs that we start find the descriptor closed.
 */
static void reserve_closed_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", (fd == STDOUT_FILENO ? O_RDONLY : O_WRONLY) | O_CLOEXEC) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    reserve_closed_descriptors();
    signals_install();
    struct invocation invocation = {.command_line = argv, .notes = terminal_start()};

    /* Parsing rearranges the words, and `command_line` must stay as it was typed. */
    AUTO(heap) char **words = calloc((size_t)argc + 1, sizeof *words);
    for (int i = 1; words && i < argc; i++)
        words[i - 1] = argv[i];
    struct error *error = words ? dispatch(words, &invocation) : error_no_memory();
    terminal_finish();
    if (!error)
        return invocation.exit_status;

    terminal_say(error->message);
    int status = error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    error_free(error);
    return invocation.exit_status ? invocation.exit_status : status;
}
