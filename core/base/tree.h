/* Removes a folder with all that it holds. It needs no GLib. */
#ifndef ANNB_BASE_TREE_H
#define ANNB_BASE_TREE_H

/* Follows no link, stays on one file system, and leaves what it may not remove. */
void annb_tree_remove(const char *path);

#endif
