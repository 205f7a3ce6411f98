/* Uses HDF5's driver for memory, since HDF5 cannot close a file cleanly once the disk is full. */
#include "results/image.h"

enum { GROWTH_BYTES = 1 << 16, CHUNK_BYTES = 1 << 20, MOST_IN_HEADER = 1000 };

/* We keep the driver's buffer past the close. H5Fget_file_image would copy it, and spoils the
 * superblock's checksum as it does. */
static void *resize(void *image, size_t bytes, H5FD_file_image_op_t step, void *kept) {
    void *resized = g_try_realloc(image, bytes);
    *(void **)kept = resized ? resized : image;
    return resized;
}

static herr_t keep(void *image, H5FD_file_image_op_t step, void *kept) {
    return 0;
}

static void *share(void *kept) {
    return kept;
}

static herr_t release(void *kept) {
    return 0;
}

/* The superblock is HDF5 1.8's: 1.10's marks a file as open, so that one whose reader was killed
 * could not be opened again, and ann-benchmarks opens results for writing. The arrays are 1.10's,
 * whose index of chunks has a checksum. */
static hid_t create(void **kept) {
    annb_auto_hid access = annb_hdf5_access();
    annb_auto_hid creation = H5Pcreate(H5P_FILE_CREATE);
    H5FD_file_image_callbacks_t callbacks = {.image_realloc = resize,
                                             .image_free = keep,
                                             .udata_copy = share,
                                             .udata_free = release,
                                             .udata = (void *)kept};
    H5Pset_fapl_core(access, GROWTH_BYTES, false);
    H5Pset_file_image_callbacks(access, &callbacks);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110);
    H5Pset_meta_block_size(access, 0);
    H5Pset_small_data_block_size(access, 0);
    H5Pset_attr_phase_change(creation, MOST_IN_HEADER, MOST_IN_HEADER);
    H5Pset_obj_track_times(creation, false);
    /* The driver first tries to open a real file of this name, which cannot exist. */
    hid_t file = H5Fcreate("/dev/null/record", H5F_ACC_TRUNC, creation, access);
    if (file >= 0 && H5Fset_libver_bounds(file, H5F_LIBVER_V110, H5F_LIBVER_V110) < 0) {
        annb_hdf5_close(&file);
    }
    return file;
}

void *annb_image_make(annb_image_fill *fill, const void *context, size_t *bytes, GError **error) {
    g_autofree void *image = NULL;
    hid_t file = create(&image);
    ssize_t size = 0;
    if (file < 0 || !fill(file, context) || H5Fflush(file, H5F_SCOPE_LOCAL) < 0 ||
        (size = H5Fget_file_image(file, NULL, 0)) < 0 || H5Fclose(file) < 0) {
        g_autofree char *cause = annb_hdf5_cause();
        annb_hdf5_close(&file);
        (void)annb_fail(error, "cannot lay out a record in memory: %s", cause);
        return NULL;
    }
    *bytes = (size_t)size;
    return g_steal_pointer(&image);
}

bool annb_image_put_array(hid_t file, const char *name, hid_t type, uint64_t rows, uint64_t columns,
                          const void *data) {
    annb_auto_hid properties = H5Pcreate(H5P_DATASET_CREATE);
    if (rows > 0) {
        /* Chunks of equal size, since the last is stored whole. */
        uint64_t chunks = rows * MAX(columns, 1) * H5Tget_size(type) / CHUNK_BYTES + 1;
        H5Pset_chunk(properties, columns ? 2 : 1, (hsize_t[]){(rows - 1) / chunks + 1, columns});
        H5Pset_fletcher32(properties);
    }
    return annb_hdf5_put_array_with(file, name, type, rows, columns, data, properties);
}

bool annb_image_put_text(hid_t file, const char *name, const char *text) {
    annb_auto_hid type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return annb_hdf5_put_attribute(file, name, type, text);
}
