#include "providers/kubeadm/api/ca_hashes.h"

#include <openssl/err.h>

#include "base/digest.h"
#include "io/pem.h"

static json_t *read_hashes(const char *bundle)
{
    json_t *hashes = json_array();
    g_autoptr(BIO) source = BIO_new_mem_buf(bundle, -1);
    for (X509 *next; (next = PEM_read_bio_X509(source, NULL, NULL, "")) != NULL; X509_free(next)) {
        unsigned char *key = NULL;
        int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(next), &key);
        if (length > 0)
            json_array_append_new(
                hashes, json_sprintf("sha256:%s", digest_of_bytes(key, (size_t)length).text));
        OPENSSL_free(key);
    }
    ERR_clear_error(); /* Reaching the end counts as one. */
    return hashes;
}

/* OpenSSL takes longer to read a certificate than all else that a machine's bootstrap data needs,
 * and the machines of one cluster come one after another. */
json_t *ca_hashes_of(const char *bundle)
{
    static char *last_bundle;
    static json_t *last_hashes;
    if (g_strcmp0(bundle, last_bundle) != 0) {
        g_free(last_bundle);
        json_decref(last_hashes);
        last_bundle = g_strdup(bundle);
        last_hashes = read_hashes(bundle);
    }
    return json_copy(last_hashes);
}
