/* Fills in page.html. */
#include "analysis/diff/comparison.h"
#include "analysis/explain/unnamed.h"
#include "view/page/page_parts.h"

/* Made from this folder and third_party/; see meson.build. */
extern const unsigned char page_template[], page_style[], page_libraries[], page_script[];

void flame_explain_frame(const struct paths *paths, uint32_t frame, struct output *out)
{
    const struct profile_function *function = paths->frames.all.items[frame].function;
    if (frame + 1 == paths->other) {
        output_string(out, "Rare callers of the sampled function, joined to keep the page small.");
    } else if (function && function->kind == FRAME_CUT) {
        cut_describe(out, (enum stack_end)function->start);
        output_char(out, ' ');
        cut_advise(out, (enum stack_end)function->start);
    } else if (function && function->reason) {
        output_printf(out, "%s: ", reason_name(function->reason));
        unnamed_describe(out, function->module->module, function->reason);
        output_char(out, ' ');
        unnamed_advise(out, function->module->module, function->reason);
    }
}

void page_describe_comparison(const struct flame *flame, struct json *json)
{
    json_unsigned(json, "noiseDeviations", NOISE_DEVIATIONS);
    json_begin_array(json, "compared");
    for (size_t i = 0; flame->is_comparison && i < COUNT_OF(flame->sides); i++)
        json_string(json, NULL, flame->sides[i]);
    json_end_array(json);
}

static bool take_text(const char **at, const char *text)
{
    bool is_there = !strncmp(*at, text, strlen(text));
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

struct error *flame_page(const struct flame *flame, struct output *out)
{
    for (const char *at = (const char *)page_template; *at;) {
        if (take_text(&at, "{{title}}"))
            output_xml_text(out, flame->title);
        else if (take_text(&at, "{{style}}"))
            output_string(out, (const char *)page_style);
        else if (take_text(&at, "{{libraries}}"))
            output_string(out, (const char *)page_libraries);
        else if (take_text(&at, "{{script}}"))
            output_string(out, (const char *)page_script);
        else if (take_text(&at, "{{description}}"))
            TRY(page_write_description(flame, out));
        else if (take_text(&at, "{{numbers}}"))
            TRY(page_write_numbers(flame, out));
        else
            output_char(out, *at++);
    }
    return NULL;
}
