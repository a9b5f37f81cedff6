/* The input is the body of a reply from AWS, taken as a refusal and as a page of each listing. */
#include "base/tree.h"
#include "providers/aws/client/launch_data.h"
#include "providers/aws/client/listing.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    g_autoptr(GString) body = g_string_new_len((const char *)bytes, (gssize)length);
    g_autoptr(GError) error = NULL;
    g_assert(!aws_accept(&(http_response){400, NULL, body}, &error) && error != NULL);

    for (aws_listing_id id = LIST_GROUPS; id <= LIST_PARAMETER; id++) {
        const aws_listing *listing = aws_listing_get(id);
        json_auto_t *page = aws_result_of(listing->api, listing->action, body, NULL);
        json_auto_t *items = json_array();
        aws_listing_collect(listing, page, items);
        aws_listing_next(listing, page);
        tree_each(item, items)
            json_decref(launch_data_normalized(tree_get(item, "launchTemplateData")));
    }
    return 0;
}
