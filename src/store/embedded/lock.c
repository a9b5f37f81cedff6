#include "store/embedded/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Either lock alone can be lost: the lock file may be removed, and the state file replaced. */
struct state_lock {
    int lock_file, state_file;
    bool is_held;
};

/* One byte of the file is locked by its holder, and one while that name is written or read.
 * SQLite locks only bytes from 1 GiB on. */
enum {
    HOLDER_BYTE,
    NAME_BYTE,
};

static bool set_lock(int file, int command, short type, off_t byte)
{
    return fcntl(file, command, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

bool byte_try_lock(int file, int byte)
{
    return set_lock(file, F_OFD_SETLK, F_WRLCK, byte);
}

void byte_unlock(int file, int byte)
{
    set_lock(file, F_OFD_SETLK, F_UNLCK, byte);
}

bool byte_is_locked(int file, int byte)
{
    struct flock probe = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    return fcntl(file, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

static void refuse(const char *lock_path, GError **error)
{
    g_autofree char *holder = NULL;
    bool is_named = g_file_get_contents(lock_path, &holder, NULL, NULL) && *holder != '\0';
    fail(error, ERROR_CONFLICT, "locked by %s", is_named ? g_strchomp(holder) : "another process");
}

char *path_beside(const char *state_path, const char *suffix)
{
    g_autofree char *real_path = realpath(state_path, NULL);
    return g_strconcat(real_path != NULL ? real_path : state_path, suffix, NULL);
}

bool lock_is_held(const char *state_path)
{
    g_autofree char *path = path_beside(state_path, ".lock");
    int lock = open(path, O_RDONLY | O_CLOEXEC);
    bool is_held = lock >= 0 && byte_is_locked(lock, HOLDER_BYTE);
    if (lock >= 0)
        close(lock);
    return is_held;
}

instant lock_last_held(const char *state_path)
{
    g_autofree char *path = path_beside(state_path, ".lock");
    struct stat facts;
    return stat(path, &facts) == 0 ? SECONDS(facts.st_mtime) : 0;
}

static bool hold(int *file, const char *path, int flags)
{
    *file = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    return *file >= 0 && set_lock(*file, F_OFD_SETLKW, F_WRLCK, NAME_BYTE) &&
           byte_try_lock(*file, HOLDER_BYTE);
}

state_lock *lock_take(const char *state_path, GError **error)
{
    g_autofree char *path = path_beside(state_path, ".lock");
    state_lock *self = g_new(state_lock, 1);
    *self = (state_lock){.lock_file = -1, .state_file = -1};
    if (hold(&self->lock_file, path, O_CREAT | O_NOFOLLOW) && ftruncate(self->lock_file, 0) == 0 &&
        hold(&self->state_file, state_path, 0)) {
        (void)dprintf(self->lock_file, "process %d of %s on %s since %s\n", getpid(),
                      g_get_user_name(), g_get_host_name(), instant_format(g_get_real_time()).text);
        byte_unlock(self->state_file, NAME_BYTE);
        byte_unlock(self->lock_file, NAME_BYTE);
        self->is_held = true;
        return self;
    }
    if (errno == EWOULDBLOCK)
        refuse(path, error);
    else
        fail(error, ERROR_FAILED, "cannot lock %s: %s", path, g_strerror(errno));
    lock_release(self);
    return NULL;
}

void lock_release(state_lock *self)
{
    if (self == NULL)
        return;
    if (self->is_held)
        (void)futimens(self->lock_file, NULL);
    if (self->state_file >= 0)
        close(self->state_file);
    if (self->lock_file >= 0)
        close(self->lock_file);
    g_free(self);
}
