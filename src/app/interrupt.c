#include "app/interrupt.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5,
    POLL_MILLISECONDS = 100,
};

static volatile sig_atomic_t first_signal, has_grace;
static char timeout_message[64];

static const char *cause(void)
{
    return first_signal == SIGALRM ? timeout_message : "interrupted";
}

static void write_to_stderr(const char *text)
{
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, text, strlen(text));
}

static void on_signal(int number)
{
    bool is_first = first_signal == 0;
    if (is_first)
        first_signal = number;
    if (is_first && has_grace) {
        alarm(GRACE_SECONDS);
    } else if (is_first || number == SIGALRM) {
        /* Standard error may be a full pipe. The next alarm then kills the process. */
        (void)signal(SIGALRM, SIG_DFL);
        alarm(1);
        write_to_stderr("\ndrover: ");
        write_to_stderr(cause());
        write_to_stderr("\n");
        _exit(EXIT_FAILURE);
    }
}

void exit_on_interruption(GTimeSpan timeout)
{
    if (*timeout_message != '\0')
        return;
    g_snprintf(timeout_message, sizeof timeout_message, "timed out after %s",
               duration_format(timeout).text);

    struct sigaction once = {.sa_handler = on_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    struct sigaction always = {.sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_RESTART};
    sigaction(SIGALRM, &always, NULL);

    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL); /* The parent's mask is inherited. */
    struct timeval delay = {timeout / SECONDS(1), timeout % SECONDS(1)};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = delay}, NULL);
}

void catch_interruptions(GTimeSpan timeout)
{
    has_grace = true;
    exit_on_interruption(timeout);
}

bool is_interrupted(GError **error)
{
    return first_signal != 0 && !fail(error, ERROR_CANCELLED, "%s", cause());
}

/* A signal that comes just before the poll does not break it off, so each one is short. */
bool await_input(int descriptor)
{
    struct pollfd input = {.fd = descriptor, .events = POLLIN};
    while (first_signal == 0 && poll(&input, 1, POLL_MILLISECONDS) <= 0)
        continue;
    return first_signal == 0;
}
