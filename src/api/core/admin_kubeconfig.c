#include "api/core/admin_kubeconfig.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/tree.h"
#include "base/yaml.h"
#include "io/pem.h"

#define LIFETIME (365 * G_TIME_SPAN_DAY)
#define CLOCK_SKEW MINUTES(5)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_NAME, X509_NAME_free)

static X509_NAME *admin_name(void)
{
    X509_NAME *name = X509_NAME_new();
    X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC, (const guchar *)"system:masters", -1, -1,
                               0);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const guchar *)"kubernetes-admin", -1, -1,
                               0);
    return name;
}

static json_t *encoded(const char *bytes, size_t length)
{
    g_autofree char *text = g_base64_encode((const guchar *)bytes, length);
    return json_string(text);
}

/* Moves what has been written to `pem` into a field of the kubeconfig. */
static void move_to_field(BIO *pem, json_t *user, const char *field)
{
    char *bytes = NULL;
    long length = BIO_get_mem_data(pem, &bytes);
    tree_set(user, field, encoded(bytes, (size_t)length));
    BIO_reset(pem);
}

static bool restrict_to_clients(X509 *certificate)
{
    static const struct {
        int id;
        const char *value;
    } usages[] = {{NID_key_usage, "critical,digitalSignature"}, {NID_ext_key_usage, "clientAuth"}};
    bool is_added = true;
    for (size_t i = 0; i < G_N_ELEMENTS(usages) && is_added; i++) {
        X509_EXTENSION *usage = X509V3_EXT_conf_nid(NULL, NULL, usages[i].id, usages[i].value);
        is_added = usage != NULL && X509_add_ext(certificate, usage, -1) == 1;
        X509_EXTENSION_free(usage);
    }
    return is_added;
}

static X509 *sign(EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key, instant now)
{
    g_autoptr(X509) certificate = X509_new();
    g_autoptr(X509_NAME) subject = admin_name();
    /* Ed25519 has its digest built in. */
    const EVP_MD *digest = EVP_PKEY_is_a(issuer_key, "ED25519") ? NULL : EVP_sha256();
    guint64 serial = 0;
    bool is_signed =
        RAND_bytes((guchar *)&serial, sizeof serial) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1U) &&
        X509_set_version(certificate, X509_VERSION_3) &&
        X509_set_subject_name(certificate, subject) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        ASN1_TIME_set(X509_getm_notBefore(certificate), (now - CLOCK_SKEW) / SECONDS(1)) &&
        ASN1_TIME_set(X509_getm_notAfter(certificate), (now + LIFETIME) / SECONDS(1)) &&
        X509_set_pubkey(certificate, key) && restrict_to_clients(certificate) &&
        X509_sign(certificate, issuer_key, digest) > 0;
    return is_signed ? g_steal_pointer(&certificate) : NULL;
}

static json_t *only_user(const json_t *kubeconfig)
{
    const json_t *users = tree_get(kubeconfig, "users");
    return json_array_size(users) == 1 ? json_array_get(users, 0) : NULL;
}

/* NULL unless the kubeconfig has one user, with a certificate in it. */
static X509 *client_certificate(const json_t *kubeconfig)
{
    const char *data = tree_string(only_user(kubeconfig), "user.client-certificate-data");
    gsize length = 0;
    g_autofree guchar *bytes = data != NULL ? g_base64_decode(data, &length) : NULL;
    g_autofree char *pem = g_strndup((const char *)bytes, length);
    return pem != NULL ? pem_certificate(pem) : NULL;
}

/* Gives the kubeconfig's user a new key and certificate, and returns its text. */
static char *with_credentials(json_t *kubeconfig, cluster_ca ca, instant now, GError **error)
{
    g_autoptr(X509) issuer = pem_certificate(ca.certificate);
    g_autoptr(EVP_PKEY) issuer_key = pem_key(ca.key);
    g_autoptr(X509) old = client_certificate(kubeconfig);
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = NULL;
    const char *problem = NULL;
    if (issuer == NULL)
        problem = "tls.crt holds no certificate";
    else if (issuer_key == NULL || X509_check_private_key(issuer, issuer_key) != 1)
        problem = "tls.key is not the key of tls.crt";
    else if (old != NULL && X509_verify(old, issuer_key) != 1)
        problem = "another CA signed the certificate that is to be renewed";
    else if (key == NULL || (certificate = sign(key, issuer, issuer_key, now)) == NULL)
        problem = "OpenSSL cannot sign with tls.key";
    ERR_clear_error();
    if (problem != NULL)
        return fail_null(error, ERROR_INVALID, "%s", problem);

    g_autoptr(BIO) pem = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(pem, certificate);
    move_to_field(pem, only_user(kubeconfig), "user.client-certificate-data");
    PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    move_to_field(pem, only_user(kubeconfig), "user.client-key-data");
    return yaml_dump(kubeconfig);
}

char *admin_kubeconfig_new(const char *cluster_name, const char *server, cluster_ca ca, instant now,
                           GError **error)
{
    g_autofree char *user = g_strconcat(cluster_name, "-admin", NULL);
    g_autofree char *context = g_strconcat(user, "@", cluster_name, NULL);
    json_auto_t *kubeconfig = json_pack("{ss ss ss s[{ss}]}", "apiVersion", "v1", "kind", "Config",
                                        "current-context", context, "users", "name", user);
    tree_set(kubeconfig, "clusters",
             json_pack("[{ss s{ss so}}]", "name", cluster_name, "cluster", "server", server,
                       "certificate-authority-data",
                       encoded(ca.certificate, strlen(ca.certificate))));
    tree_set(kubeconfig, "contexts",
             json_pack("[{ss s{ss ss}}]", "name", context, "context", "cluster", cluster_name,
                       "user", user));
    return with_credentials(kubeconfig, ca, now, error);
}

char *admin_kubeconfig_renew(const char *kubeconfig, cluster_ca ca, instant now, GError **error)
{
    json_auto_t *tree = yaml_parse(kubeconfig, strlen(kubeconfig), error);
    return tree != NULL ? with_credentials(tree, ca, now, error) : NULL;
}

instant admin_kubeconfig_renewal_time(const char *kubeconfig)
{
    json_auto_t *tree = yaml_parse(kubeconfig, strlen(kubeconfig), NULL);
    g_autoptr(X509) certificate = client_certificate(tree);
    g_autoptr(X509_NAME) admin = admin_name();
    struct tm end = {0};
    bool is_admin = certificate != NULL &&
                    X509_NAME_cmp(X509_get_subject_name(certificate), admin) == 0 &&
                    ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) == 1;
    ERR_clear_error();
    return is_admin ? SECONDS(timegm(&end)) - LIFETIME / 2 : 0;
}
