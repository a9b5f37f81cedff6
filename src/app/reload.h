/* SIGHUP, by which `apply --watch` is asked to read its files again. */
#pragma once
#include <stdbool.h>

void catch_reload_requests(void);

/* Call it often. The SIGHUP of a terminal that closes is no request: it interrupts the command, or
 * under nohup does nothing. */
bool is_reload_requested(void);

void clear_reload_request(void);
