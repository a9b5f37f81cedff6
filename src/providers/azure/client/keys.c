#include "providers/azure/client/keys.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/rand.h>
#include <string.h>

#include "base/text.h"
#include "base/tree.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PKCS12, PKCS12_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

enum {
    ASSERTION_SECONDS = 600,
    SSH_KEY_BITS = 2048,
    PASSWORD_BYTES = 48,
};

static char *encode_part(const json_t *part)
{
    g_autofree char *text = tree_dump(part);
    return text_base64url(text, strlen(text));
}

static BIO *open_bytes(GBytes *bytes)
{
    return BIO_new_mem_buf(g_bytes_get_data(bytes, NULL), (int)g_bytes_get_size(bytes));
}

/* A PEM file may hold a whole chain, in any order. */
static X509 *certificate_of(GBytes *bundle, EVP_PKEY *key)
{
    g_autoptr(BIO) input = open_bytes(bundle);
    X509 *found = NULL;
    while ((found = PEM_read_bio_X509(input, NULL, NULL, "")) &&
           !X509_check_private_key(found, key))
        X509_free(found);
    return found;
}

static bool open_bundle(GBytes *bundle, EVP_PKEY **key, X509 **certificate)
{
    g_autoptr(BIO) as_pem = open_bytes(bundle);
    g_autoptr(BIO) as_archive = open_bytes(bundle);
    g_autoptr(PKCS12) archive = d2i_PKCS12_bio(as_archive, NULL);
    if (archive != NULL)
        PKCS12_parse(archive, "", key, certificate, NULL);
    else if ((*key = PEM_read_bio_PrivateKey(as_pem, NULL, NULL, "")) != NULL)
        *certificate = certificate_of(bundle, *key);
    ERR_clear_error();
    return *key != NULL && *certificate != NULL && EVP_PKEY_is_a(*key, "RSA");
}

static char *sign(EVP_PKEY *key, const char *text, GError **error)
{
    size_t length = (size_t)EVP_PKEY_get_size(key);
    g_autofree guchar *signature = g_malloc(length);
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    if (!EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) ||
        !EVP_DigestSign(context, signature, &length, (const guchar *)text, strlen(text))) {
        ERR_clear_error();
        fail(error, ERROR_INVALID, "the certificate's key cannot sign");
        return NULL;
    }
    g_autofree char *encoded = text_base64url(signature, length);
    return g_strconcat(text, ".", encoded, NULL);
}

char *azure_sign_assertion(GBytes *bundle, const char *client, const char *audience, instant now,
                           GError **error)
{
    g_autoptr(EVP_PKEY) key = NULL;
    g_autoptr(X509) certificate = NULL;
    if (g_bytes_get_size(bundle) == 0 || !open_bundle(bundle, &key, &certificate))
        return fail_null(
            error, ERROR_INVALID,
            "expected a certificate and its RSA key, as PEM or PKCS#12 with no password");
    guchar digest[EVP_MAX_MD_SIZE];
    unsigned digest_length = 0;
    X509_digest(certificate, EVP_sha1(), digest, &digest_length);
    g_autofree char *thumbprint = text_base64url(digest, digest_length);
    g_autofree char *id = g_uuid_string_random();
    json_int_t seconds = now / SECONDS(1);

    json_auto_t *header = json_pack("{ss ss ss}", "alg", "RS256", "typ", "JWT", "x5t", thumbprint);
    json_auto_t *claims =
        json_pack("{ss ss ss ss sI sI}", "aud", audience, "iss", client, "sub", client, "jti", id,
                  "nbf", seconds, "exp", seconds + ASSERTION_SECONDS);
    g_autofree char *first = encode_part(header);
    g_autofree char *second = encode_part(claims);
    g_autofree char *both = g_strconcat(first, ".", second, NULL);
    return sign(key, both, error);
}

/* OpenSSL's MPI form is SSH's: a length, then a signed big-endian number. */
static void append_number(GByteArray *blob, const EVP_PKEY *key, const char *name)
{
    g_autoptr(BIGNUM) number = NULL;
    EVP_PKEY_get_bn_param(key, name, &number);
    guint start = blob->len;
    g_byte_array_set_size(blob, start + (guint)BN_bn2mpi(number, NULL));
    BN_bn2mpi(number, blob->data + start);
}

char *azure_unusable_ssh_key(void)
{
    static const guint8 type[] = "\0\0\0\7ssh-rsa";
    g_autoptr(EVP_PKEY) key = EVP_RSA_gen(SSH_KEY_BITS);
    if (key == NULL)
        g_error("cannot generate an RSA key");
    g_autoptr(GByteArray) blob = g_byte_array_append(g_byte_array_new(), type, sizeof type - 1);
    append_number(blob, key, OSSL_PKEY_PARAM_RSA_E);
    append_number(blob, key, OSSL_PKEY_PARAM_RSA_N);
    g_autofree char *encoded = g_base64_encode(blob->data, blob->len);
    return g_strconcat("ssh-rsa ", encoded, NULL);
}

char *azure_unusable_password(void)
{
    guchar bytes[PASSWORD_BYTES];
    if (RAND_bytes(bytes, sizeof bytes) != 1)
        g_error("cannot generate a password");
    g_autofree char *encoded = text_base64url(bytes, sizeof bytes);
    return g_strconcat("Aa1!", encoded, NULL); /* The prefix has each required class. */
}
