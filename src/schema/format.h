/* Kinds of string that Kubernetes gives a syntax to. */
#pragma once
#include <stdbool.h>

typedef struct {
    const char *name; /* As schemas/ spells it. */
    bool (*accepts)(const char *text);
    const char *wanted;  /* Completes "must be ...". */
    const char *pattern; /* The regular expression for CRDs; may be NULL. */
} text_format;

/* NULL if there is none of that name. */
const text_format *format_named(const char *name);

/* `pattern` must last as long as the program: it is compiled once, and known by its address. */
bool pattern_matches(const char *pattern, const char *text);

bool is_dns_label(const char *text);
bool is_dns_subdomain(const char *text);
bool is_label_key(const char *text);
bool is_label_value(const char *text);
