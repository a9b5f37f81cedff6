/* The API server's requests. It asks before it has checked an object, so any shape can arrive. */
#include "base/tree.h"
#include "base/yaml.h"
#include "target.h"
#include "webhook/review.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    const char *text = (const char *)bytes;
    const admission_context context = {0};
    json_auto_t *request = yaml_parse(text, length, NULL);
    if (request == NULL)
        return 0;
    json_auto_t *copy = tree_copy(request);
    json_decref(review_admission(request, &context, 1));
    json_decref(review_conversion(copy, &context));
    return 0;
}
