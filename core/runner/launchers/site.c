/* Asks the launcher, and tells records about the images. */
#include "runner/launchers/site.h"

#include "runner/launchers/launcher.h"

annb_site *annb_site_new(const annb_settings *settings, const char *plugin_path,
                         const ann_value *definition, GError **error) {
    g_autoptr(annb_site) site = g_new0(annb_site, 1);
    site->settings = settings;
    site->plugin_path = g_strdup(plugin_path);
    return annb_launcher_here(settings)->locate(site, definition, error) ? g_steal_pointer(&site)
                                                                         : NULL;
}

void annb_image_clear(annb_image *image) {
    g_free(image->name);
    g_free(image->reference);
    g_free(image->id);
    *image = (annb_image){0};
}

void annb_site_free(annb_site *site) {
    annb_image_clear(&site->image);
    annb_image_clear(&site->server_image);
    g_free(site->missing);
    g_free(site->plugin_path);
    g_free(site->module_folder);
    g_free(site);
}

annb_remote *annb_site_start(const annb_site *site, const annb_allowance *allowance,
                             GError **error) {
    return (site ? annb_launcher_here(site->settings) : &annb_launcher_process)
        ->start(site, allowance, error);
}

void annb_site_summarize(const annb_site *site, ann_value *summary) {
    if (!site || !site->image.id) {
        return;
    }
    const annb_container_settings *given = &site->settings->container;
    ann_value *container = annb_value_put(summary, "container", annb_value_map());
    annb_put_text(container, "runtime", given->runtime);
    annb_put_text(container, "image_id", site->image.id);
    annb_put_text(container, "server_image_id", site->server_image.id);
    annb_put_boolean(container, "network", site->has_network);
    ann_value *options = annb_value_put(container, "options", annb_value_list());
    for (char **option = given->options; option && *option; option++) {
        annb_value_append(options, annb_value_text(*option));
    }
}
