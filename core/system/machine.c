/* Asks hwloc and the kernel what this machine is. */
#include "system/machine.h"

#include <glib.h>
#include <hwloc.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The first group of a pattern's first match in a file, or null. */
static ann_value find_in_file(const char *path, const char *pattern) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        return annb_value_null();
    }
    g_autoptr(GRegex) expression = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *found =
        g_regex_match(expression, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    return annb_value_text(found);
}

static ann_value vector_features(void) {
    annb_auto_value line = find_in_file("/proc/cpuinfo", "^(?:flags|Features)\\s*: (.*)$");
    g_auto(GStrv) words = g_strsplit(line.type == ANN_TEXT ? line.as.text : "", " ", -1);
    g_autoptr(GRegex) vector =
        g_regex_new("^(sse|ssse|avx|fma|f16c|bmi|amx|asimd|sve|sme(?!p)|i8mm|bf16)", 0, 0, NULL);
    ann_value features = annb_value_list();
    for (char **word = words; *word; word++) {
        if (g_regex_match(vector, *word, 0, NULL)) {
            annb_value_append(&features, annb_value_text(*word));
        }
    }
    return features;
}

static const char *widest_set(const ann_value *features) {
    return annb_value_contains(features, "avx512f") ? "avx512"
           : annb_value_contains(features, "avx2")  ? "avx2"
           : annb_value_contains(features, "asimd") ? "neon"
                                                    : "baseline";
}

static ann_value usable_cores(hwloc_topology_t topology) {
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc_full();
    hwloc_bitmap_t kind = hwloc_bitmap_alloc();
    hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(topology));
    /* hwloc ranks kinds from the slowest to the fastest. */
    for (int rank = hwloc_cpukinds_get_nr(topology, 0) - 1; rank >= 0; rank--) {
        hwloc_cpukinds_get_info(topology, rank, kind, NULL, NULL, NULL, 0);
        if (hwloc_bitmap_intersects(kind, allowed)) {
            hwloc_bitmap_and(allowed, allowed, kind);
            break;
        }
    }
    /* Backwards, since CPU 0 takes most interrupts. Neighbours share a cache and a NUMA node. */
    ann_value cores = annb_value_list();
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    for (int i = (int)hwloc_get_nbobjs_by_depth(topology, depth) - 1; i >= 0; i--) {
        hwloc_bitmap_and(kind, allowed, hwloc_get_obj_by_depth(topology, depth, i)->cpuset);
        if (!hwloc_bitmap_iszero(kind)) {
            annb_value_append(&cores, annb_value_integer(hwloc_bitmap_first(kind)));
        }
    }
    hwloc_bitmap_free(kind);
    hwloc_bitmap_free(allowed);
    return cores;
}

static ann_value describe_topology(hwloc_topology_t topology) {
    static const struct {
        const char *name;
        hwloc_obj_type_t type;
    } levels[] = {{"packages", HWLOC_OBJ_PACKAGE}, {"numa_nodes", HWLOC_OBJ_NUMANODE},
                  {"cores", HWLOC_OBJ_CORE},       {"cpus", HWLOC_OBJ_PU},
                  {"l2_bytes", HWLOC_OBJ_L2CACHE}, {"l3_bytes", HWLOC_OBJ_L3CACHE}};
    ann_value counts = annb_value_map();
    for (size_t i = 0; i < ANN_COUNT(levels); i++) {
        hwloc_obj_t first = hwloc_get_obj_by_type(topology, levels[i].type, 0);
        if (first) {
            annb_put_integer(&counts, levels[i].name,
                             hwloc_obj_type_is_cache(levels[i].type)
                                 ? (int64_t)first->attr->cache.size
                                 : hwloc_get_nbobjs_by_type(topology, levels[i].type));
        }
    }
    annb_put_integer(&counts, "core_kinds", MAX(1, hwloc_cpukinds_get_nr(topology, 0)));
    return counts;
}

/* The least of the machine's, and of the limits of our cgroup and of those above it. */
static uint64_t usable_memory(void) {
    uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    annb_auto_value own = find_in_file("/proc/self/cgroup", "^0::(/.*)$");
    g_autofree char *group = g_strconcat(own.type == ANN_TEXT ? own.as.text : "", "/", NULL);
    for (char *last; (last = strrchr(group, '/'));) {
        *last = '\0';
        g_autofree char *path = g_strconcat("/sys/fs/cgroup", group, "/memory.max", NULL);
        annb_auto_value limit = find_in_file(path, "^(\\d+)$");
        if (limit.type == ANN_TEXT) {
            least = MIN(least, g_ascii_strtoull(limit.as.text, NULL, 10));
        }
    }
    return least;
}

static void describe_system(annb_machine *machine) {
    struct utsname kernel;
    uname(&kernel);
    g_autofree char *system = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    g_autofree char *governor =
        g_strdup_printf("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor",
                        (int)machine->cores.as.items[0].as.integer);
    ann_value *description = &machine->description;
    annb_put_integer(description, "memory_bytes", (int64_t)machine->memory_bytes);
    annb_value_put(description, "governor", find_in_file(governor, "^(.+)$"));
    annb_value_put(description, "huge_pages",
                   find_in_file("/sys/kernel/mm/transparent_hugepage/enabled", "\\[(.*)\\]"));
    annb_value_put(
        description, "clock_source",
        find_in_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", "^(.+)$"));
    annb_put_text(description, "architecture", kernel.machine);
    annb_put_text(description, "kernel", kernel.release);
    annb_put_text(description, "system", system);
}

hwloc_topology_t annb_machine_load_topology(void) {
    unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_set_flags(topology, flags) != 0 ||
        hwloc_topology_load(topology) != 0) {
        g_error("hwloc cannot read this machine's topology");
    }
    return topology;
}

static void *read_machine(void *result) {
    annb_machine *machine = result;
    hwloc_topology_t topology = annb_machine_load_topology();
    machine->cores = usable_cores(topology);
    machine->memory_bytes = usable_memory();
    machine->hardware = annb_value_map();
    annb_value_put(&machine->hardware, "cpu_model",
                   find_in_file("/proc/cpuinfo", "^(?:model name|CPU part)\\s*: (.*)$"));
    machine->instruction_set =
        widest_set(annb_value_put(&machine->hardware, "vector_features", vector_features()));
    annb_value_put(&machine->hardware, "topology", describe_topology(topology));
    machine->description = annb_value_copy(&machine->hardware);
    describe_system(machine);
    hwloc_topology_destroy(topology);
    return machine;
}

const annb_machine *annb_machine_get(void) {
    static GOnce once = G_ONCE_INIT;
    static annb_machine machine;
    return g_once(&once, read_machine, &machine);
}

char *annb_machine_own_path(const char *name) {
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(executable);
    return g_build_filename(folder, name, NULL);
}
