/* Workers as plain processes of this machine. */
#include "runner/launchers/launcher.h"
#include "runner/sweep.h"

static bool locate(annb_site *site, const ann_value *definition, GError **error) {
    return true;
}

static annb_remote *start(const annb_site *site, const annb_allowance *allowance, GError **error) {
    return annb_remote_start(allowance->memory_limit, allowance->timeout, error);
}

const annb_launcher annb_launcher_process = {locate, start, annb_sweep_prepare, annb_sweep_run};
