#include "app/plan/change_counts.h"

#include <string.h>

change_counts *change_counts_new(void)
{
    change_counts *self = g_new(change_counts, 1);
    *self = (change_counts){.least_available = G_MAXINT,
                            .moments = g_array_new(false, true, sizeof(moment))};
    g_array_set_size(self->moments, 1);
    return self;
}

void change_counts_free(void *self)
{
    g_array_unref(((change_counts *)self)->moments);
    g_free(self);
}

static moment *latest(const change_counts *self)
{
    return &g_array_index(self->moments, moment, self->moments->len - 1);
}

void change_counts_start(change_counts *self, machine_mix with)
{
    machine_mix *mix = &latest(self)->mix;
    *mix = (machine_mix){mix->old + with.old, mix->up_to_date + with.up_to_date,
                         mix->unavailable + with.unavailable};
}

static void note_extremes(change_counts *self)
{
    machine_mix mix = latest(self)->mix;
    self->peak = MAX(self->peak, mix.old + mix.up_to_date + mix.unavailable);
    self->least_available = MIN(self->least_available, mix.old + mix.up_to_date);
}

void change_counts_move(change_counts *self, GTimeSpan after, machine_mix by)
{
    note_extremes(self);
    moment later = {(int)(after / SECONDS(1)), latest(self)->mix};
    if (self->moments->len == 1 || latest(self)->seconds != later.seconds)
        g_array_append_val(self->moments, later);
    change_counts_start(self, by);
}

static void choose_steps(forecast *self, const GArray *all)
{
    g_autoptr(GArray) moments = g_array_new(false, false, sizeof(moment));
    for (const moment *at = (const moment *)all->data, *first = at; at < first + all->len; at++) {
        if (at == first || memcmp(&at->mix, &at[-1].mix, sizeof at->mix) != 0)
            g_array_append_vals(moments, at, 1);
    }
    guint count = self->step_count = MIN(moments->len, FORECAST_STEPS);
    for (guint i = 0; i < count; i++)
        self->steps[i] =
            g_array_index(moments, moment, count > 1 ? i * (moments->len - 1) / (count - 1) : 0);
}

forecast change_counts_forecast(change_counts *self)
{
    int replaced = MIN(self->removed, self->added);
    note_extremes(self);
    forecast result = {
        .changes = {.create = self->added - replaced,
                    .replace = replaced,
                    .remove = self->removed - replaced,
                    .update_in_place = self->touched},
        .before = self->before,
        .after = self->before + self->added - self->removed,
        .peak = self->peak,
        .least_available = self->least_available,
        .seconds = latest(self)->seconds,
    };
    choose_steps(&result, self->moments);
    return result;
}

bool machine_changes_any(machine_changes changes)
{
    return changes.create + changes.replace + changes.remove + changes.update_in_place > 0;
}
