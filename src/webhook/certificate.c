#include "webhook/certificate.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "io/pem.h"
#include "webhook/endpoint.h"

#define LIFETIME (365 * G_TIME_SPAN_DAY)
#define CLOCK_SKEW G_TIME_SPAN_HOUR

enum {
    SERIAL_BITS = 127
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)

static void add_extension(X509 *certificate, int id, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, id, value);
    if (extension != NULL)
        X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

static char *take_text(BIO *memory)
{
    char *bytes = NULL;
    long length = BIO_get_mem_data(memory, &bytes);
    char *text = g_strndup(bytes, (size_t)length);
    BIO_reset(memory);
    return text;
}

/* A name of its own keeps verifiers from taking one certificate of the ring for another. */
static void set_identity(X509 *certificate)
{
    g_autoptr(BIGNUM) serial = BN_new();
    BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY);
    BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    char *digits = BN_bn2hex(serial);
    g_autofree char *name = g_strconcat("drover webhook ", digits, NULL);
    OPENSSL_free(digits);
    X509_NAME *subject = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const guchar *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, subject);
}

key_pair key_pair_issue(const char *host, instant now)
{
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = X509_new();
    g_autofree char *names =
        g_strconcat(g_hostname_is_ip_address(host) ? "IP:" : "DNS:", host, NULL);
    X509_set_version(certificate, X509_VERSION_3);
    set_identity(certificate);
    ASN1_TIME_set(X509_getm_notBefore(certificate), (now - CLOCK_SKEW) / SECONDS(1));
    ASN1_TIME_set(X509_getm_notAfter(certificate), (now + LIFETIME) / SECONDS(1));
    add_extension(certificate, NID_subject_alt_name, names);
    add_extension(certificate, NID_ext_key_usage, "serverAuth");
    if (key == NULL || X509_set_pubkey(certificate, key) != 1 ||
        X509_sign(certificate, key, EVP_sha256()) == 0)
        g_error("OpenSSL cannot make a P-256 certificate");

    g_autoptr(BIO) text = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(text, certificate);
    key_pair pair = {.certificate = take_text(text)};
    PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL);
    pair.key = take_text(text);
    return pair;
}

void key_pair_clear(key_pair *pair)
{
    g_clear_pointer(&pair->certificate, g_free);
    g_clear_pointer(&pair->key, g_free);
}

static instant expiry_of(const X509 *certificate)
{
    struct tm calendar = {0};
    ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &calendar);
    return SECONDS(timegm(&calendar));
}

static bool can_serve(const key_pair *pair, const char *host, instant now)
{
    if (pair->certificate == NULL || pair->key == NULL)
        return false;
    g_autoptr(X509) certificate = pem_certificate(pair->certificate);
    g_autoptr(EVP_PKEY) key = pem_key(pair->key);
    bool fit = certificate != NULL && key != NULL && X509_check_private_key(certificate, key) &&
               expiry_of(certificate) > now + G_TIME_SPAN_DAY &&
               (X509_check_ip_asc(certificate, host, 0) == 1 ||
                X509_check_host(certificate, host, 0, 0, NULL) == 1);
    ERR_clear_error();
    return fit;
}

static char *read_value(const json_t *secret, const char *key)
{
    const char *encoded = json_string_value(json_object_get(tree_get(secret, "data"), key));
    size_t length = 0;
    g_autofree guchar *bytes = encoded != NULL ? g_base64_decode(encoded, &length) : NULL;
    return length > 0 ? g_strndup((const char *)bytes, length) : NULL;
}

keyring keyring_read(const json_t *secret)
{
    return (keyring){
        .current = {read_value(secret, "tls.crt"), read_value(secret, "tls.key")},
        .next = {read_value(secret, "next.crt"), read_value(secret, "next.key")},
        .last = read_value(secret, "last.crt"),
    };
}

void keyring_clear(keyring *ring)
{
    key_pair_clear(&ring->current);
    key_pair_clear(&ring->next);
    g_clear_pointer(&ring->last, g_free);
}

bool keyring_repair(keyring *ring, const char *host, instant now)
{
    if (can_serve(&ring->current, host, now) && can_serve(&ring->next, host, now))
        return false;
    keyring_clear(ring);
    *ring = (keyring){key_pair_issue(host, now), key_pair_issue(host, now)};
    return true;
}

instant keyring_rotated_at(const keyring *ring)
{
    g_autoptr(X509) next = pem_certificate(ring->next.certificate);
    return expiry_of(next) - LIFETIME;
}

instant keyring_expiry(const keyring *ring)
{
    g_autoptr(X509) current = pem_certificate(ring->current.certificate);
    return expiry_of(current);
}

void keyring_rotate(keyring *ring, const char *host, instant now)
{
    g_free(ring->last);
    g_free(ring->current.key);
    *ring = (keyring){ring->next, key_pair_issue(host, now), ring->current.certificate};
}

static json_t *encode(const char *text)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)text, text ? strlen(text) : 0);
    return json_string(encoded);
}

json_t *keyring_secret(const keyring *ring)
{
    return json_pack("{ss ss s{ss ss s{ss}} s{so so so so so}}", "apiVersion", "v1", "kind",
                     "Secret", "metadata", "name", WEBHOOK_SECRET, "namespace", SYSTEM_NAMESPACE,
                     "labels", LABEL_MANAGED_BY, MANAGED_BY_DROVER, "data", "tls.crt",
                     encode(ring->current.certificate), "tls.key", encode(ring->current.key),
                     "next.crt", encode(ring->next.certificate), "next.key", encode(ring->next.key),
                     "last.crt", encode(ring->last));
}

char *keyring_bundle(const keyring *ring)
{
    g_autofree char *all =
        g_strconcat(ring->current.certificate, ring->next.certificate, ring->last, NULL);
    return g_base64_encode((const guchar *)all, strlen(all));
}
