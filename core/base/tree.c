/* Walks a tree from its leaves up. */
#include "base/tree.h"

#include <ftw.h>
#include <stdio.h>

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *position) {
    remove(path);
    return 0;
}

void annb_tree_remove(const char *path) {
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
