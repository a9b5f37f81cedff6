/* Where the values of the embedded store's Secrets come from: the files at hand, or else the file
 * that a Secret was applied from. */
#pragma once
#include "app/change.h"
#include "store/embedded/embedded.h"

/* `at_hand` may be NULL, and is borrowed. */
secret_source secret_files(const change *at_hand);

/* Has each Secret that is to be applied name its file. */
void secret_files_note(change *applied);

/* Fails unless the values of each Secret that one of drover's kinds mentions can be had. A deletion
 * makes no machine, and so needs no bootstrap data. `files` is from secret_files. */
bool secret_files_check(loop *events, store *embedded, secret_source files, GError **error);
