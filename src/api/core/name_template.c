#include "api/core/name_template.h"

#include <string.h>

#include "base/digest.h"

enum {
    LONGEST_NAME = 63
};

name_suffix name_suffix_of(guint32 random)
{
    static const char alphabet[] = "bcdfghjklmnpqrstvwxz2456789";
    name_suffix suffix = {""};
    for (size_t i = 0; i + 1 < sizeof suffix.text; i++) {
        suffix.text[i] = alphabet[random % (sizeof alphabet - 1)];
        random /= sizeof alphabet - 1;
    }
    return suffix;
}

char *name_template_render(const char *template, const char *set_name, const char *cluster_name,
                           const char *random, GError **error)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *open; (open = strstr(template, "{{")) != NULL;) {
        const char *close = strstr(open + 2, "}}");
        if (close == NULL)
            return fail_null(error, ERROR_INVALID, "has a {{ that is never closed");
        g_autofree char *action = g_strstrip(g_strndup(open + 2, (size_t)(close - open - 2)));
        const char *value = g_str_equal(action, ".machineSet.name") ? set_name
                            : g_str_equal(action, ".cluster.name")  ? cluster_name
                            : g_str_equal(action, ".random")        ? random
                                                                    : NULL;
        if (value == NULL)
            return fail_null(error, ERROR_INVALID,
                             "{{ %s }} is none of .machineSet.name, .cluster.name and .random",
                             action);
        g_string_append(g_string_append_len(name, template, open - template), value);
        template = close + 2;
    }
    g_string_append(name, template);
    if (name->len > LONGEST_NAME)
        g_string_append(g_string_truncate(name, LONGEST_NAME - strlen(random)), random);
    return g_string_free(g_steal_pointer(&name), false);
}

char *name_as_label(const char *name)
{
    if (strlen(name) <= LONGEST_NAME)
        return g_strdup(name);

    /* Other programs compute the same, to find these Machines. */
    guint32 hash = g_htonl(digest_fnv((const char *[]){name, NULL}));
    g_autofree char *encoded = g_base64_encode((const guchar *)&hash, sizeof hash);
    g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
    return g_strdup_printf("hash_%.6s_z", encoded);
}
