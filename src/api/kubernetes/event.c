#include "api/kubernetes/event.h"

json_t *event_record_new(const object_meta *object, bool warning, const char *reason,
                         const char *message, instant now, guint32 serial)
{
    g_autofree char *name =
        g_strdup_printf("%s.%" G_GINT64_MODIFIER "x%08x", object->uid, now, serial);
    g_autofree char *text = g_utf8_make_valid(message, -1);
    time_text when = instant_format(now);
    return json_pack("{ss ss s{ss ss} s{ss ss ss ss ss} ss ss ss s{ss} ss ss si}", "apiVersion",
                     "v1", "kind", "Event", "metadata", "namespace", object->namespace, "name",
                     name, "involvedObject", "apiVersion", object->api_version, "kind",
                     object->kind->name, "namespace", object->namespace, "name", object->name,
                     "uid", object->uid, "type", warning ? "Warning" : "Normal", "reason", reason,
                     "message", text, "source", "component", "drover", "firstTimestamp", when.text,
                     "lastTimestamp", when.text, "count", 1);
}
