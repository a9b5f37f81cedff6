#include "schema/fault.h"

#include <string.h>

void faults_clear(fault_list *faults)
{
    while (faults->count > 0)
        faults_remove(faults, faults->count - 1);
    g_clear_pointer(&faults->items, g_free);
}

void faults_addv(fault_list *faults, fault_class class, const char *path, const char *format,
                 va_list arguments)
{
    if (faults->count >= (class == FAULT_WARNING ? FAULT_LIMIT / 2 : FAULT_LIMIT))
        return;
    /* A precision in the format may have cut a character in two. */
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    faults->items = g_renew(fault, faults->items, faults->count + 1);
    faults->items[faults->count++] =
        (fault){class, g_utf8_make_valid(path, -1), g_utf8_make_valid(message, -1)};
}

void faults_add(fault_list *faults, fault_class class, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    faults_addv(faults, class, path, format, arguments);
    va_end(arguments);
}

void faults_remove(fault_list *faults, size_t index)
{
    fault *gone = &faults->items[index];
    g_free(gone->path);
    g_free(gone->message);
    memmove(gone, gone + 1, (--faults->count - index) * sizeof *gone);
}

size_t faults_errors(const fault_list *faults)
{
    size_t errors = 0;
    for (size_t i = 0; i < faults->count; i++)
        errors += faults->items[i].class != FAULT_WARNING;
    return errors;
}

bool faults_pass(const fault_list *faults, GError **error)
{
    if (faults_errors(faults) == 0)
        return true;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < faults->count; i++) {
        const fault *found = &faults->items[i];
        if (found->class != FAULT_WARNING)
            g_string_append_printf(text, "%s%s%s%s", text->len > 0 ? "; " : "", found->path,
                                   *found->path != '\0' ? ": " : "", found->message);
    }
    return fail(error, ERROR_INVALID, "%s", text->str);
}
