#include "base/error.h"

GQuark drover_error_quark(void)
{
    return g_quark_from_static_string("drover");
}

bool fail(GError **error, error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(DROVER_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool error_is(const GError *error, error_code code)
{
    return g_error_matches(error, DROVER_ERROR, (int)code);
}
