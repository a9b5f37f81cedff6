#include "providers/aws/api/eks_image.h"

#include <glib.h>
#include <string.h>

#include "base/nonempty.h"
#include "schema/format.h"

#define AL2023 "al2023(-nvidia)?(-v[0-9]{8})?"
#define BOTTLEROCKET "bottlerocket(-nvidia|-fips)?(-[0-9]+\\.[0-9]+\\.[0-9]+)?"

eks_image eks_image_of_lookup_type(const char *type)
{
    if (!is_nonempty(type))
        return (eks_image){0};
    return (eks_image){.os = strstr(type, "2023") != NULL ? EKS_OS_AL2023 : EKS_OS_AL2,
                       .nvidia = g_str_has_suffix(type, "GPU")};
}

eks_image eks_image_of_base_os(const char *base_os)
{
    if (base_os == NULL || !pattern_matches("^(" AL2023 "|" BOTTLEROCKET ")\\z", base_os))
        return (eks_image){0};
    const char *dash = strrchr(base_os, '-');
    bool has_release = dash != NULL && (dash[1] == 'v' || g_ascii_isdigit(dash[1]));
    return (eks_image){.os = g_str_has_prefix(base_os, "al2023") ? EKS_OS_AL2023
                                                                 : EKS_OS_BOTTLEROCKET,
                       .nvidia = strstr(base_os, "-nvidia") != NULL,
                       .fips = strstr(base_os, "-fips") != NULL,
                       .release = has_release ? dash + 1 : NULL};
}
