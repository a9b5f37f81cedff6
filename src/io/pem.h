/* Certificates and keys from their text. */
#pragma once
#include <glib.h>
#include <openssl/pem.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)

/* Each returns the first that `text` holds, or NULL. Neither asks for a password. */
X509 *pem_certificate(const char *text);
EVP_PKEY *pem_key(const char *text);
