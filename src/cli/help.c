#include "cli/help.h"

#include "base/json.h"
#include "cli/perf_flags.h"
#include "cli/registry.h"

enum { HELP_COLUMN = 30, SUMMARY_COLUMN = 20, LINE_WIDTH = 100 };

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

static void write_perf_flags_json(struct json *json, const char *command)
{
    json_begin_array(json, "perf_flags");
    for (const struct perf_flags *entry = NULL; (entry = perf_flags_next(command, entry));) {
        json_break_line(json, 4);
        json_begin_object(json, NULL);
        json_string(json, "flags", entry->flags);
        json_bool(json, "accepted", entry->is_accepted);
        json_string(json, "advice", entry->advice);
        json_end_object(json);
    }
    json_end_array(json);
}

static struct error *write_command_json(struct json *json, const struct command *command)
{
    json_break_line(json, 2);
    json_begin_object(json, NULL);
    json_string(json, "name", command->name);
    json_string(json, "summary", command->summary ?: "");
    json_string(json, "usage", command->usage ?: "");
    json_string(json, "description", command->description ?: "");
    json_string(json, "examples", command->examples ?: "");
    write_perf_flags_json(json, command->name);
    json_bool(json, "runs_program", command->options_end_at_argument);
    AUTO(vec) option_vec options = {0};
    TRY(options_list(command, &options));
    json_begin_array(json, "options");
    VEC_EACH (option, &options) {
        json_break_line(json, 4);
        json_begin_object(json, NULL);
        json_string(json, "letter", (char[]){option->letter, 0});
        json_string(json, "name", option->name ?: "");
        json_string(json, "argument", option->spec->argument ?: "");
        json_string(json, "group", option->group->title ?: "");
        json_string(json, "help", option->spec->help ?: "");
        json_bool(json, "negatable", option_is_negatable(option->spec));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

/* tools/manual turns this into the man pages and the shells' completion. */
static struct error *print_tables_as_json(void)
{
    AUTO(vec) command_vec commands = {0};
    TRY(registry_list(&commands));
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    json_string(&json, "version", LOCUS_VERSION);
    json_begin_object(&json, "absent");
    for (const struct absent_command *each = absent_commands; each->name; each++)
        json_string(&json, each->name, each->advice);
    json_end_object(&json);
    write_perf_flags_json(&json, "locus");
    json_begin_array(&json, "commands");
    VEC_EACH (command, &commands)
        TRY(write_command_json(&json, *command));
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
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
    .options_size = sizeof(struct help_options),
    .run = run_help,
};
REGISTER_COMMAND(help_command);
