/* The cryptography that Azure asks of a client. All results are for g_free. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

/* The signed token by which `client` proves at `audience` that it holds a certificate's key.
 * `bundle` has both, as PEM or as PKCS#12, with no password. */
char *azure_sign_assertion(GBytes *bundle, const char *client, const char *audience, instant now,
                           GError **error);

/* An authorized_keys line whose private key is thrown away. */
char *azure_unusable_ssh_key(void);

/* A random password that meets the rules of Windows. */
char *azure_unusable_password(void);
