#include "cli/help.h"

#include "cli/registry.h"

enum { HELP_COLUMN = 30, SUMMARY_COLUMN = 17, LINE_WIDTH = 100 };

/* Such as "-o, --output FILE" or "-z, --compression-level[=LEVEL]". */
static void write_spelling(struct output *out, const struct option *option)
{
    if (option->letter)
        output_printf(out, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        output_printf(out, "--%s", option->name);
    const char *argument = option->spec->argument;
    if (option_argument_is_optional(option->spec))
        output_printf(out, "[%s%s", option->name ? "=" : "", argument + 1);
    else if (argument)
        output_printf(out, " %s", argument);
}

/* Writes `text` from column `indent`, on a line that has reached `column`. */
static void write_wrapped(struct output *out, size_t column, size_t indent, const char *text)
{
    const char *word = NULL;
    bool first = true;
    for (size_t length = 0; (length = next_word(&text, &word)); first = false) {
        if (first ? column >= indent : column + 1 + length > LINE_WIDTH) {
            output_char(out, '\n');
            column = 0;
        }
        size_t gap = column < indent ? indent - column : 1;
        output_repeat(out, ' ', gap);
        output_bytes(out, word, length);
        column += gap + length;
    }
    output_char(out, '\n');
}

static void write_options(struct output *out, option_vec *options)
{
    const struct option_group *group = NULL;
    VEC_EACH (option, options) {
        if (option->group != group && (option->group->title || !group))
            output_printf(out, "\n%s:\n", option->group->title ? option->group->title : "Options");
        group = option->group;
        size_t start = out->size;
        output_string(out, option->letter ? "  " : "      ");
        write_spelling(out, option);
        write_wrapped(out, out->size - start, HELP_COLUMN, option->spec->help);
    }
}

static void write_examples(struct output *out, const char *examples)
{
    output_string(out, "\nExamples:\n");
    while (*examples) {
        size_t length = strcspn(examples, "\n");
        output_printf(out, "  %.*s\n", (int)length, examples);
        examples += length + (examples[length] != 0);
    }
}

static struct error *page(struct output *text)
{
    TRY(output_flush(text));
    AUTO(output) struct output out = paged_stdout();
    output_bytes(&out, text->data, text->size);
    return output_flush(&out);
}

struct error *help_print_command(const struct command *command)
{
    AUTO(vec) option_vec options = {0};
    TRY(options_list(command, &options));
    AUTO(output) struct output text = {0};
    output_printf(&text, "Usage: locus %s %s\n%s\n", command->name,
                  command->usage ? command->usage : "", command->summary);
    write_options(&text, &options);
    if (command->examples)
        write_examples(&text, command->examples);
    return page(&text);
}

struct error *help_print_overview(const char *parent)
{
    AUTO(vec) command_vec commands = {0};
    TRY(registry_list(&commands));
    AUTO(output) struct output text = {0};
    output_string(&text, "Usage: locus [--no-pager] COMMAND [OPTIONS]\n"
                         "A sampling profiler that takes perf's commands, flags and files.\n\n"
                         "Commands:\n");
    VEC_EACH (command, &commands) {
        if (parent && !subcommand_name(*command, parent))
            continue;
        output_printf(&text, "  %s", (*command)->name);
        write_wrapped(&text, 2 + strlen((*command)->name), SUMMARY_COLUMN, (*command)->summary);
    }
    write_examples(&text, "locus record -g ./app && locus report\n"
                          "locus help report\n"
                          "locus doctor");
    return page(&text);
}

static void write_json_member(struct output *out, const char *before, const char *key,
                              const char *text)
{
    output_printf(out, "%s\"%s\": ", before, key);
    output_json_string(out, text ? text : "");
}

static struct error *write_command_json(struct output *out, const struct command *command)
{
    write_json_member(out, "{", "name", command->name);
    write_json_member(out, ", ", "summary", command->summary);
    write_json_member(out, ", ", "usage", command->usage);
    write_json_member(out, ", ", "description", command->description);
    write_json_member(out, ", ", "examples", command->examples);
    write_json_member(out, ", ", "absent", command->absent);
    output_printf(out, ", \"runs_program\": %s, \"options\": [",
                  command->options_end_at_argument ? "true" : "false");
    AUTO(vec) option_vec options = {0};
    TRY(options_list(command, &options));
    VEC_EACH (option, &options) {
        const char *before = option == options.items ? "\n    {" : ",\n    {";
        write_json_member(out, before, "letter", (char[]){option->letter, 0});
        write_json_member(out, ", ", "name", option->name);
        write_json_member(out, ", ", "argument", option->spec->argument);
        write_json_member(out, ", ", "group", option->group->title);
        write_json_member(out, ", ", "help", option->spec->help);
        output_printf(out, ", \"negatable\": %s}",
                      option_is_negatable(option->spec) ? "true" : "false");
    }
    output_string(out, "]}");
    return NULL;
}

/* tools/manual turns this into the man pages and the shells' completion. */
static struct error *print_tables_as_json(void)
{
    AUTO(vec) command_vec commands = {0};
    TRY(registry_list(&commands));
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    write_json_member(&out, "{", "version", LOCUS_VERSION);
    write_json_member(&out, ", ", "absent", absent_commands);
    output_string(&out, ", \"commands\": [");
    VEC_EACH (command, &commands) {
        output_string(&out, command == commands.items ? "\n  " : ",\n  ");
        TRY(write_command_json(&out, *command));
    }
    output_string(&out, "]}\n");
    return output_flush(&out);
}

struct help_options {
    bool json;
};

static const struct option_spec help_option_specs[] = {
    {0, "json", OPTION_FLAG, offsetof(struct help_options, json), NULL,
     "describe every command and option as JSON"},
    {0},
};

static struct error *run_help(struct invocation *invocation)
{
    const struct help_options *options = invocation->options;
    if (options->json)
        return print_tables_as_json();
    const struct command *command = NULL;
    if (invocation->argc)
        TRY(registry_find(invocation->argv, &command));
    return command ? help_print_command(command) : help_print_overview(invocation->argv[0]);
}

static const struct command help_command = {
    .name = "help",
    .summary = "List the commands, or show one command's options",
    .usage = "[COMMAND]",
    .description = "With no argument, lists the commands. With one, does what its --help does.",
    .examples = "locus help\nlocus help mem report",
    .groups = (const struct option_group[]){{"Options", help_option_specs, 0}, {0}},
    .absent = "-a --all -i --info -m --man -w --web",
    .options_size = sizeof(struct help_options),
    .run = run_help,
};
REGISTER_COMMAND(help_command);
