/* The images that AWS publishes for EKS, as a spec names them. */
#pragma once
#include <stdbool.h>

typedef enum {
    EKS_OS_NONE,
    EKS_OS_AL2,
    EKS_OS_AL2023,
    EKS_OS_BOTTLEROCKET,
} eks_os;

typedef struct {
    eks_os os;
    bool nvidia, fips;
    const char *release; /* Such as "v20250915" or "1.47.0"; NULL for the newest. */
} eks_image;

/* From ami.eksLookupType, which may be NULL. */
eks_image eks_image_of_lookup_type(const char *type);

/* From an imageLookupBaseOS such as "al2023", "al2023-nvidia-v20250915" or "bottlerocket-1.47.0".
 * It may be NULL. The release points into it. */
eks_image eks_image_of_base_os(const char *base_os);
