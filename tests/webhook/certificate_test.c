#include <string.h>

#include "webhook/certificate.h"

#define START SECONDS(1700000000)

static bool trusts(const char *bundle, const char *certificate)
{
    size_t length = 0;
    g_autofree guchar *all = g_base64_decode(bundle, &length);
    return g_strstr_len((const char *)all, (gssize)length, certificate) != NULL;
}

static void test_rotation_leaves_no_gap(void)
{
    g_auto(keyring) ring = keyring_read(NULL);
    g_assert_true(keyring_repair(&ring, "drover.svc", START));
    for (instant now = START; now < START + 8 * LONGEST_ROTATION_PERIOD;) {
        now += LONGEST_ROTATION_PERIOD;
        g_assert_false(keyring_repair(&ring, "drover.svc", now));
        g_autofree char *old_bundle = keyring_bundle(&ring);
        g_autofree char *old_certificate = g_strdup(ring.current.certificate);
        keyring_rotate(&ring, "drover.svc", now);
        g_autofree char *new_bundle = keyring_bundle(&ring);
        g_assert_true(trusts(old_bundle, ring.current.certificate));
        g_assert_true(trusts(new_bundle, old_certificate));
        g_assert_cmpint(keyring_rotated_at(&ring), ==, now);
    }
}

static void test_repair(void)
{
    g_auto(keyring) first = keyring_read(NULL);
    keyring_repair(&first, "127.0.0.1", START);
    json_auto_t *secret = keyring_secret(&first);
    g_auto(keyring) ring = keyring_read(secret);
    g_assert_false(keyring_repair(&ring, "127.0.0.1", START));
    g_assert_true(keyring_repair(&ring, "other.example", START));
    g_assert_true(keyring_repair(&ring, "other.example", keyring_expiry(&ring)));
    ring.next.key[0] = '?';
    g_assert_true(keyring_repair(&ring, "other.example", START));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/certificate/rotation-leaves-no-gap", test_rotation_leaves_no_gap);
    g_test_add_func("/certificate/repair", test_repair);
    return g_test_run();
}
