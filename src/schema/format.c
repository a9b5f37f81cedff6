#include "schema/format.h"

#include <string.h>

#include "base/clock.h"

#define DNS_LABEL "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
#define DNS_SUBDOMAIN DNS_LABEL "(\\." DNS_LABEL ")*"
#define LABEL_NAME "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
#define DECIMAL "(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))"
#define QUANTITY "^(\\+|-)?" DECIMAL "(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?" DECIMAL "))?$"

enum {
    LONGEST_LABEL = 63,
    LONGEST_SUBDOMAIN = 253,
};

bool pattern_matches(const char *pattern, const char *text)
{
    static GHashTable *compiled;
    if (compiled == NULL)
        compiled = g_hash_table_new(NULL, NULL);
    GRegex *regex = g_hash_table_lookup(compiled, pattern);
    if (regex == NULL) {
        regex = g_regex_new(pattern, G_REGEX_DOLLAR_ENDONLY, 0, NULL);
        g_assert(regex != NULL);
        g_hash_table_insert(compiled, (char *)pattern, regex);
    }
    return g_regex_match(regex, text, 0, NULL);
}

static bool is_lower_or_digit(char c)
{
    return g_ascii_islower(c) || g_ascii_isdigit(c);
}

static bool is_subdomain_of_length(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool is_inside = i > 0 && i + 1 < length && text[i - 1] != '.' && text[i + 1] != '.';
        bool joins = text[i] == '-' || text[i] == '.';
        if (!is_lower_or_digit(text[i]) && !(joins && is_inside))
            return false;
    }
    return length > 0 && length <= LONGEST_SUBDOMAIN;
}

bool is_dns_subdomain(const char *text)
{
    return is_subdomain_of_length(text, strlen(text));
}

bool is_dns_label(const char *text)
{
    return strlen(text) <= LONGEST_LABEL && strchr(text, '.') == NULL && is_dns_subdomain(text);
}

bool is_label_value(const char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++) {
        bool joins = text[i] == '-' || text[i] == '_' || text[i] == '.';
        if (!g_ascii_isalnum(text[i]) && !(joins && i > 0 && i + 1 < length))
            return false;
    }
    return length <= LONGEST_LABEL;
}

bool is_label_key(const char *text)
{
    const char *slash = strchr(text, '/');
    const char *name = slash != NULL ? slash + 1 : text;
    return *name != '\0' && is_label_value(name) &&
           (slash == NULL || is_subdomain_of_length(text, (size_t)(slash - text)));
}

static bool is_annotation_key(const char *text)
{
    if (is_label_key(text))
        return true;
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return is_label_key(lower);
}

static bool is_kind_name(const char *text)
{
    return g_ascii_isalpha(*text) && is_label_value(text) && strpbrk(text, "_.") == NULL;
}

static bool is_time(const char *text)
{
    /* instant_parse takes zones that RFC 3339 does not, and cannot tell 1970 from a fault. */
    size_t length = strlen(text);
    bool has_zone =
        g_str_has_suffix(text, "Z") ||
        (length > 6 && strchr("+-", text[length - 6]) != NULL && text[length - 3] == ':');
    return (has_zone && instant_parse(text) != 0) || g_str_equal(text, "1970-01-01T00:00:00Z");
}

static bool is_duration(const char *text)
{
    GTimeSpan duration = 0;
    return duration_parse(text, &duration);
}

static bool is_quantity(const char *text)
{
    return pattern_matches(QUANTITY, text);
}

/* As in Go, newlines do not count: the base64 command wraps its output. */
static bool is_base64(const char *text)
{
    size_t digits = 0, padding = 0;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '=')
            padding++;
        else if (padding == 0 && (g_ascii_isalnum(*at) || *at == '+' || *at == '/'))
            digits++;
        else if (*at != '\n' && *at != '\r')
            return false;
    }
    return padding <= 2 && (digits + padding) % 4 == 0;
}

static const text_format formats[] = {
    {"subdomain", is_dns_subdomain,
     "at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at both ends",
     "^" DNS_SUBDOMAIN "$"},
    {"dns-label", is_dns_label,
     "at most 63 lower-case letters, digits and '-', with a letter or digit at both ends",
     "^" DNS_LABEL "$"},
    {"label-key", is_label_key,
     "an optional domain and '/', then at most 63 letters, digits, '-', '_' and '.', with a letter "
     "or digit at both ends",
     "^(" DNS_SUBDOMAIN "/)?" LABEL_NAME "$"},
    {"annotation-key", is_annotation_key,
     "an optional domain and '/', then at most 63 letters, digits, '-', '_' and '.', with a letter "
     "or digit at both ends"},
    {"label-value", is_label_value,
     "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends",
     "^(" LABEL_NAME ")?$"},
    {"kind-name", is_kind_name, "the name of a kind, such as MachineDeployment",
     "^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$"},
    {"time", is_time, "a date and time such as 2030-01-31T22:00:00Z"},
    {"duration", is_duration, "a duration with its unit, such as 90s or 1h30m",
     "^[-+]?(0|(" DECIMAL "(ns|us|\u00b5s|\u03bcs|ms|s|m|h))+)$"},
    {"quantity", is_quantity, "a quantity such as 2, 0.5, 500m or 16Gi", QUANTITY},
    {"base64", is_base64, "in base64"},
};

const text_format *format_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_str_equal(formats[i].name, name))
            return &formats[i];
    }
    return NULL;
}
