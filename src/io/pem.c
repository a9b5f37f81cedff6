#include "io/pem.h"

X509 *pem_certificate(const char *text)
{
    g_autoptr(BIO) source = BIO_new_mem_buf(text, -1);
    return PEM_read_bio_X509(source, NULL, NULL, "");
}

EVP_PKEY *pem_key(const char *text)
{
    g_autoptr(BIO) source = BIO_new_mem_buf(text, -1);
    return PEM_read_bio_PrivateKey(source, NULL, NULL, "");
}
