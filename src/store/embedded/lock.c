#include "store/embedded/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"

static void refuse(const char *lock_path, GError **error)
{
    g_autofree char *holder = NULL;
    bool is_named = g_file_get_contents(lock_path, &holder, NULL, NULL) && *holder != '\0';
    fail(error, ERROR_CONFLICT, "locked by %s", is_named ? g_strchomp(holder) : "another process");
}

int lock_take(const char *state_path, GError **error)
{
    /* Each name of the file must lead to the same lock. */
    g_autofree char *real_path = realpath(state_path, NULL);
    g_autofree char *path = g_strconcat(real_path != NULL ? real_path : state_path, ".lock", NULL);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 && ftruncate(lock, 0) == 0) {
        (void)dprintf(lock, "process %d of %s on %s since %s\n", getpid(), g_get_user_name(),
                      g_get_host_name(), instant_format(g_get_real_time()).text);
        return lock;
    }
    if (errno == EWOULDBLOCK)
        refuse(path, error);
    else
        fail(error, ERROR_FAILED, "cannot lock %s: %s", path, g_strerror(errno));
    if (lock >= 0)
        close(lock);
    return -1;
}
