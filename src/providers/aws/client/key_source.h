/* Where signing keys come from. A source is a tree with a "type", and what that type needs:
 *
 *   chain      nothing: whichever source the environment and the shared files name
 *   keys       AccessKeyId, SecretAccessKey, SessionToken
 *   role       params of AssumeRole, and the source that signs it
 *   web        params of AssumeRoleWithWebIdentity, and a tokenFile
 *   process    command
 *   sso        params of GetRoleCredentials, its region, the profile, and the CLI's cacheFile
 *   login      the profile, and the cacheFile of `aws login`
 *   container  url, and a token or a tokenFile
 *   instance   url of the metadata service
 *   checked    account, and a source whose keys are used only once STS puts them in that account */
#pragma once
#include "base/error.h"

/* A new source: the first that is configured, in the order of AWS's SDKs. Never a chain. */
json_t *key_source_find(char **environment, GError **error);

/* A copy, for g_strfreev, in which the profile's endpoint settings fill the variables that are
 * unset. */
char **environment_with_profile(char **environment);
