#include "base/yaml_scalar.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/tree.h"

#define IS_ONE_OF(text, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, text)

static json_t *resolve_word(const char *text)
{
    static const struct {
        const char *spellings[3];
        json_t *(*value)(void);
    } words[] = {
        {{"true", "True", "TRUE"}, json_true}, {{"false", "False", "FALSE"}, json_false},
        {{"yes", "Yes", "YES"}, json_true},    {{"no", "No", "NO"}, json_false},
        {{"y", "Y", "Y"}, json_true},          {{"n", "N", "N"}, json_false},
        {{"on", "On", "ON"}, json_true},       {{"off", "Off", "OFF"}, json_false},
        {{"null", "Null", "NULL"}, json_null}, {{"", "~", "~"}, json_null},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(words[i].spellings); j++) {
            if (*words[i].spellings[j] == *text && g_str_equal(words[i].spellings[j], text))
                return words[i].value();
        }
    }
    return NULL;
}

/* Go's integer literals: 0x1F, 0o17, 017, 0b11. */
static json_t *resolve_integer(const char *text)
{
    const char *digits = text + (*text == '-' || *text == '+');
    guint base = *digits == '0' ? 8 : 10;
    if (*digits == '0' && digits[1] != '\0' && strchr("xXoObB", digits[1]) != NULL) {
        char mark = g_ascii_tolower(digits[1]);
        base = mark == 'x' ? 16 : mark == 'o' ? 8 : 2;
        digits += 2;
    }
    guint64 size = 0;
    if (!g_ascii_string_to_unsigned(digits, base, 0, G_MAXINT64, &size, NULL))
        return NULL;
    return json_integer(*text == '-' ? -(json_int_t)size : (json_int_t)size);
}

static json_t *resolve_real(const char *text)
{
    if (*text == '\0' || text[strspn(text, "0123456789+-.eE")] != '\0')
        return NULL;
    char *end = NULL;
    double value = g_ascii_strtod(text, &end);
    return *end == '\0' && isfinite(value) ? tree_number(value) : NULL;
}

static json_t *resolve_number(const char *text)
{
    g_autofree char *bare = g_malloc0(strlen(text) + 1);
    for (char *to = bare; *text != '\0'; text++) {
        if (*text != '_')
            *to++ = *text;
    }
    json_t *integer = resolve_integer(bare);
    return integer != NULL ? integer : resolve_real(bare);
}

json_t *yaml_scalar_resolve(const char *text)
{
    if (g_ascii_isdigit(*text) || *text == '-' || *text == '+')
        return resolve_number(text);
    if (*text == '.')
        return resolve_real(text);
    return strchr("tTyYoOfFnN~", *text) != NULL && strlen(text) <= strlen("false")
               ? resolve_word(text)
               : NULL;
}

bool yaml_scalar_is_not_finite(const char *text)
{
    const char *rest = text + (*text == '-' || *text == '+');
    return *rest == '.' &&
           (IS_ONE_OF(rest, ".inf", ".Inf", ".INF") || IS_ONE_OF(text, ".nan", ".NaN", ".NAN"));
}
