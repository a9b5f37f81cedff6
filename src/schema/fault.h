/* What is wrong with an object, field by field. */
#pragma once
#include "base/error.h"
#include "base/path.h"
#include "base/yaml.h"

typedef enum {
    FAULT_SYNTAX,  /* The file cannot be read as manifests. */
    FAULT_UNKNOWN, /* No such field, kind or version. */
    FAULT_TYPE,
    FAULT_MISSING,
    FAULT_VALUE,   /* Outside what the schema allows. */
    FAULT_RULE,    /* Violates one of the kind's rules. */
    FAULT_WARNING, /* The only class that leaves an object valid. */
} fault_class;

typedef struct {
    fault_class class;
    char *path; /* See base/path.h; "" for the whole object. */
    char *message;
    text_position position; /* Line 0 unless the object came from a file. */
} fault;

enum {
    FAULT_LIMIT = 1000 /* For one object. Later ones are dropped, but never its only error. */
};

/* Zeroed is empty: `g_auto(fault_list) faults = {0};` */
typedef struct {
    fault *items;
    size_t count;
} fault_list;

void faults_clear(fault_list *faults);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fault_list, faults_clear)

void faults_add(fault_list *faults, fault_class class, const char *path, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void faults_addv(fault_list *faults, fault_class class, const char *path, const char *format,
                 va_list arguments) G_GNUC_PRINTF(4, 0);
void faults_remove(fault_list *faults, size_t index);

/* How many are not warnings. */
size_t faults_errors(const fault_list *faults);

/* True if there are only warnings; else ERROR_INVALID with "path: message; path: message". */
bool faults_pass(const fault_list *faults, GError **error);
