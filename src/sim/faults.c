#include "sim/faults.h"

request_fate faults_draw_fate(const faults *odds, loop *events)
{
    const int percent[] = {
        [FATE_REFUSED] = odds->refused,
        [FATE_THROTTLED] = odds->throttled,
        [FATE_SERVER_ERROR] = odds->server_errors,
        [FATE_REPLY_LOST] = odds->lost_replies,
    };
    int roll = (int)(loop_random(events) % 100);
    for (request_fate fate = FATE_REFUSED; fate <= FATE_REPLY_LOST; fate++) {
        roll -= percent[fate];
        if (roll < 0)
            return fate;
    }
    return FATE_ANSWERED;
}

GTimeSpan faults_draw_delay(const faults *odds, loop *events)
{
    return odds->latency + (odds->jitter > 0 ? loop_random(events) % odds->jitter : 0);
}
