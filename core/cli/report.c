/* `annb-host report`: a results folder as one HTML page. */
#include "base/console.h"
#include "cli/command.h"
#include "report/page.h"

int annb_command_report(int argc, char **argv, GError **error) {
    g_autofree char *results = NULL;
    g_autofree char *output = NULL;
    const GOptionEntry entries[] = {
        {"results", 0, 0, G_OPTION_ARG_FILENAME, &results, "The folder to read (results)", "DIR"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The page to write (report.html)",
         "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    if (!annb_options_parse("report", "Writes one self-contained page about a results folder.",
                            entries, &argc, &argv, error) ||
        (argc > 1 && !annb_refuse(error, "'%s' belongs to no option; see --help", argv[1])) ||
        !annb_page_check(error)) {
        return ANNB_BAD_INPUT;
    }
    const char *path = output ? output : "report.html";
    g_autoptr(annb_archive) archive = annb_archive_read(results ? results : "results", error);
    if (!archive || !annb_page_save(archive, path, error)) {
        return ANNB_FAILURE;
    }
    annb_console_say("wrote %s from %u records", path, archive->records->len);
    return 0;
}
