#include "app/reload.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

/* The shell passes a terminal's hang-up on a moment later. */
#define HANG_UP_LASTS SECONDS(5)

static volatile sig_atomic_t is_requested;
static bool is_under_nohup;
static int terminal = -1;
static GTimeSpan terminal_closed_at;

static void on_hang_up(G_GNUC_UNUSED int number)
{
    is_requested = true;
}

void catch_reload_requests(void)
{
    struct sigaction before;
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hang_up, .sa_flags = SA_RESTART},
              &before);
    is_under_nohup = before.sa_handler == SIG_IGN;
    terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

/* It is no longer ours once it has hung up, or once the shell that led its session has gone. */
static bool has_terminal_just_closed(void)
{
    if (terminal >= 0 && tcgetpgrp(terminal) < 0) {
        close(terminal);
        terminal = -1;
        terminal_closed_at = g_get_monotonic_time();
    }
    return terminal_closed_at != 0 && g_get_monotonic_time() - terminal_closed_at < HANG_UP_LASTS;
}

bool is_reload_requested(void)
{
    bool has_signal = is_requested;
    if (!has_terminal_just_closed() || !has_signal)
        return has_signal;
    is_requested = false;
    if (!is_under_nohup) {
        (void)signal(SIGHUP, SIG_IGN); /* The shell and the kernel may each send one. */
        (void)raise(SIGTERM);
    }
    return false;
}

void clear_reload_request(void)
{
    is_requested = false;
}
