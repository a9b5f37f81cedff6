#include "app/interrupt.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "store/call.h"

enum {
    GRACE_SECONDS = 5,
    POLL_MILLISECONDS = 100,
};

static volatile sig_atomic_t first_signal, has_grace;
static char timeout_message[64];
static loop *background;

static const char *cause(void)
{
    return first_signal == SIGALRM ? timeout_message : "interrupted";
}

static void write_to_stderr(const char *text)
{
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, text, strlen(text));
}

static void exit_with(const char *message)
{
    /* Standard error may be a full pipe. The next alarm then kills the process. */
    (void)signal(SIGALRM, SIG_DFL);
    alarm(1);
    write_to_stderr("\ndrover: ");
    write_to_stderr(message);
    write_to_stderr("\n");
    _exit(EXIT_FAILURE);
}

static void on_signal(int number)
{
    bool is_first = first_signal == 0;
    if (is_first)
        first_signal = number;
    if (is_first && has_grace) {
        alarm(GRACE_SECONDS);
    } else if (is_first || number == SIGALRM) {
        exit_with(cause());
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
    while (first_signal == 0 && poll(&input, 1, POLL_MILLISECONDS) <= 0) {
        if (background != NULL)
            await_time(background, MILLISECONDS(POLL_MILLISECONDS));
    }
    return first_signal == 0;
}

void run_while_awaiting_input(loop *events)
{
    background = events;
}

/* The deadline */

static const char *_Atomic deadline_message;

static void on_deadline(G_GNUC_UNUSED int number)
{
    exit_with(deadline_message);
}

/* With a `delay` of 0 the timer is stopped. */
static void set_deadline(GTimeSpan delay)
{
    static timer_t deadline;
    static bool exists;
    if (!exists) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, SIGRTMIN);
        pthread_sigmask(SIG_UNBLOCK, &only, NULL);
        sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_deadline}, NULL);
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
        if (timer_create(CLOCK_BOOTTIME, &event, &deadline) != 0)
            g_error("cannot create a timer");
        exists = true;
    }
    struct itimerspec setting = {.it_value = {delay / SECONDS(1), delay % SECONDS(1) * 1000}};
    timer_settime(deadline, 0, &setting, NULL);
}

void exit_after(GTimeSpan delay, const char *message)
{
    if (delay <= 0)
        exit_with(message);
    deadline_message = message;
    set_deadline(delay);
}

void cancel_exit(void)
{
    set_deadline(0);
}
