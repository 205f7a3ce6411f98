/* Streams arrays to disk, and builds the HDF5 file around them when their lengths are known.
 *
 * A contiguous array cannot grow, and a second copy of the rows would double the time and the
 * space. So the draft starts as an empty HDF5 file, the first array is written behind it at the
 * offset where HDF5 will place it, and at the end it is declared without being written. The other
 * arrays wait in nameless files beside the draft. */
#include "dataset/file/assembly.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "dataset/file/decoded.h"

enum {
    ALIGNMENT = 4096, /* Of large arrays, and so the offset of the first */
    COLLECTED_BYTES = 64 << 10,
    FLUSHED_BYTES = 8 << 20,
    ARRAY_OVERHEAD_BYTES = 16 << 10,
};

/* One array on its way. */
typedef struct {
    char *name;
    hid_t type;
    uint64_t columns;
    bool in_place; /* In the draft itself */
    FILE *file;
    uint64_t bytes, flushed_bytes;
    char collected[COLLECTED_BYTES];
} spool;

struct annb_assembly {
    annb_draft *draft;
    GPtrArray *spools;
    bool has_first;
};

static bool fail_in_hdf5(const annb_assembly *assembly, GError **error) {
    g_autofree char *cause = annb_hdf5_cause();
    return annb_refuse(error, "cannot write %s: %s", assembly->draft->path, cause);
}

static void free_spool(void *pointer) {
    spool *array = pointer;
    fclose(array->file);
    annb_hdf5_close(&array->type);
    g_free(array->name);
    g_free(array);
}

/* It is made in memory, since HDF5 does not recover from a write that fails. */
static bool write_empty_file(const annb_assembly *assembly, GError **error) {
    annb_auto_hid access = annb_hdf5_access();
    H5Pset_fapl_core(access, ALIGNMENT, false);
    annb_auto_hid file = H5Fcreate(assembly->draft->draft_path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    char image[ALIGNMENT] = {0};
    if (file < 0 || H5Fflush(file, H5F_SCOPE_LOCAL) < 0 ||
        H5Fget_file_image(file, image, sizeof image) < 0) {
        return fail_in_hdf5(assembly, error);
    }
    return annb_draft_write(assembly->draft, image, sizeof image, error);
}

annb_assembly *annb_assembly_new(annb_draft *draft, GError **error) {
    annb_assembly *assembly = g_new(annb_assembly, 1);
    *assembly = (annb_assembly){draft, g_ptr_array_new_with_free_func(free_spool), false};
    if (!write_empty_file(assembly, error)) {
        g_clear_pointer(&assembly, annb_assembly_free);
    }
    return assembly;
}

void annb_assembly_free(annb_assembly *assembly) {
    g_ptr_array_unref(assembly->spools);
    g_free(assembly);
}

static spool *find_spool(const annb_assembly *assembly, const char *name) {
    for (guint i = 0; i < assembly->spools->len; i++) {
        spool *array = assembly->spools->pdata[i];
        if (strcmp(array->name, name) == 0) {
            return array;
        }
    }
    return NULL;
}

bool annb_assembly_declare(annb_assembly *assembly, const char *name, hid_t type, uint64_t columns,
                           GError **error) {
    if (find_spool(assembly, name)) {
        return true;
    }
    g_autofree char *folder = g_path_get_dirname(assembly->draft->path);
    int descriptor = assembly->has_first ? annb_decoded_open_nameless(folder)
                                         : fcntl(assembly->draft->descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r+");
    if (!file) {
        return annb_cannot_write(error, assembly->draft->path);
    }
    spool *array = g_new(spool, 1);
    *array = (spool){g_strdup(name), H5Tcopy(type), columns, !assembly->has_first, .file = file};
    setvbuf(file, array->collected, _IOFBF, sizeof array->collected);
    g_ptr_array_add(assembly->spools, array);
    assembly->has_first = true;
    return true;
}

bool annb_assembly_append(annb_assembly *assembly, const char *name, const void *bytes,
                          size_t count, GError **error) {
    spool *array = find_spool(assembly, name);
    if (count && fwrite(bytes, 1, count, array->file) != count) {
        return annb_cannot_write(error, assembly->draft->path);
    }
    array->bytes += count;
    /* The disk starts now, so that little is left to wait for when the file is published. */
    uint64_t complete = array->bytes / FLUSHED_BYTES * FLUSHED_BYTES;
    if (array->in_place && complete > array->flushed_bytes) {
        sync_file_range(fileno(array->file), (off_t)array->flushed_bytes,
                        (off_t)(complete - array->flushed_bytes), SYNC_FILE_RANGE_WRITE);
        array->flushed_bytes = complete;
    }
    return true;
}

/* With the space claimed beforehand, no write of HDF5's can find the disk full. It gives back what
 * is left over when it closes the file. */
static bool reserve(const annb_assembly *assembly, GError **error) {
    uint64_t bytes = ARRAY_OVERHEAD_BYTES;
    for (guint i = 0; i < assembly->spools->len; i++) {
        const spool *array = assembly->spools->pdata[i];
        if (fflush(array->file) != 0) {
            return annb_cannot_write(error, assembly->draft->path);
        }
        bytes += ARRAY_OVERHEAD_BYTES + (array->in_place ? 0 : array->bytes);
    }
    int descriptor = assembly->draft->descriptor;
    errno = posix_fallocate(descriptor, lseek(descriptor, 0, SEEK_END), (off_t)bytes);
    return errno == 0 || annb_cannot_write(error, assembly->draft->path);
}

static bool adopt_in_place(hid_t file, const spool *array, uint64_t rows) {
    annb_auto_hid space =
        H5Screate_simple(array->columns ? 2 : 1, (hsize_t[]){rows, array->columns}, NULL);
    annb_auto_hid properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(properties, false);
    annb_auto_hid id =
        H5Dcreate2(file, array->name, array->type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    return id >= 0 && H5Dget_offset(id) == ALIGNMENT;
}

static bool put_spool(hid_t file, const spool *array) {
    g_autofree char *group = g_path_get_dirname(array->name);
    if (strchr(array->name, '/') && H5Lexists(file, group, H5P_DEFAULT) <= 0) {
        H5Gclose(H5Gcreate2(file, group, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    }
    uint64_t rows = array->bytes / H5Tget_size(array->type) / MAX(array->columns, 1);
    if (!array->in_place) {
        annb_auto_buffer values = {0};
        return annb_buffer_map(&values, fileno(array->file), 0, array->bytes, false) &&
               annb_hdf5_put_array(file, array->name, array->type, rows, array->columns,
                                   values.data);
    }
    if (array->bytes >= ALIGNMENT) {
        return adopt_in_place(file, array, rows);
    }
    /* HDF5 does not align so small an array. */
    char few[ALIGNMENT];
    return pread(fileno(array->file), few, array->bytes, ALIGNMENT) == (ssize_t)array->bytes &&
           annb_hdf5_put_array(file, array->name, array->type, rows, array->columns, few);
}

bool annb_assembly_settle(annb_assembly *assembly, const ann_value *attributes, GError **error) {
    if (!reserve(assembly, error)) {
        return false;
    }
    annb_auto_hid access = annb_hdf5_access();
    H5Pset_alignment(access, ALIGNMENT, ALIGNMENT);
    annb_auto_hid file = H5Fopen(assembly->draft->draft_path, H5F_ACC_RDWR, access);
    bool fine = file >= 0;
    for (guint i = 0; fine && i < assembly->spools->len; i++) {
        fine = put_spool(file, assembly->spools->pdata[i]);
    }
    if (!fine || !annb_hdf5_put_attributes(file, attributes) ||
        H5Fflush(file, H5F_SCOPE_LOCAL) < 0) {
        return fail_in_hdf5(assembly, error);
    }
    g_ptr_array_set_size(assembly->spools, 0);
    return true;
}
