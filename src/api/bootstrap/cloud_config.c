#include "api/bootstrap/cloud_config.h"

#include <string.h>

#include "api/bootstrap/fields.h"
#include "api/bootstrap/jinja.h"
#include "base/nonempty.h"

static const char *secret_value(const secret_reader *secrets, const char *field,
                                const json_t *source, size_t *length)
{
    return secrets->read(secrets->data, field, tree_string(source, "secret.name"),
                         tree_string(source, "secret.key"), length);
}

/* Files */

static void set_content(json_t *file, const char *bytes, size_t length)
{
    const char *encoding = tree_string(file, "encoding");
    bool is_gzip = g_strcmp0(encoding, "gzip") == 0;
    if (is_gzip || !g_utf8_validate_len(bytes, length, NULL)) { /* YAML holds only text. */
        g_autofree char *encoded = g_base64_encode((const guchar *)bytes, length);
        tree_set_string(file, "encoding", is_gzip ? "gzip+base64" : "base64");
        tree_set_string(file, "content", encoded);
        return;
    }
    /* Manifests count on a last newline, which upstream's provider adds. */
    bool lacks_newline = length > 0 && bytes[length - 1] != '\n';
    tree_set(file, "content", json_sprintf("%s%s", bytes, lacks_newline ? "\n" : ""));
}

static json_t *file_of(const secret_reader *secrets, const json_t *source)
{
    static const field_name fields[] = {{"path"},     {"owner"},  {"permissions"},
                                        {"encoding"}, {"append"}, {0}};
    json_t *file = pick_fields(source, fields);
    const char *bytes = nonempty_or(tree_string(source, "content"), "");
    size_t length = strlen(bytes);
    if (tree_get(source, "contentFrom") != NULL)
        bytes =
            secret_value(secrets, "files[].contentFrom", tree_get(source, "contentFrom"), &length);
    if (bytes != NULL)
        set_content(file, bytes, length);
    return file;
}

void cloud_config_add_file(json_t *config, const char *path, const char *content)
{
    json_array_append_new(tree_ensure_array(config, "write_files"),
                          json_pack("{ss ss ss ss}", "path", path, "owner", "root:root",
                                    "permissions", "0640", "content", content));
}

/* Users */

static json_t *user_of(const secret_reader *secrets, const json_t *source)
{
    static const field_name fields[] = {
        {"name"},
        {"passwd"},
        {"gecos"},
        {"groups"},
        {"homeDir", "homedir"},
        {"inactive"},
        {"lockPassword", "lock_passwd"},
        {"shell"},
        {"primaryGroup", "primary_group"},
        {"sudo"},
        {0},
    };
    json_t *user = pick_fields(source, fields);
    size_t length = 0;
    const json_t *reference = tree_get(source, "passwdFrom");
    const char *hash =
        reference != NULL ? secret_value(secrets, "users[].passwdFrom", reference, &length) : NULL;
    if (hash != NULL) {
        g_autofree char *text = g_utf8_make_valid(hash, (gssize)length);
        tree_set_string(user, "passwd", g_strstrip(text));
    }
    /* As a string it would be written to sudoers, and break it. */
    if (tree_is(user, "sudo", "false"))
        tree_set(user, "sudo", NULL);
    /* Templates leave an empty key where a variable is not set. */
    tree_each(key, tree_get(source, "sshAuthorizedKeys")) {
        if (json_string_length(key) > 0)
            json_array_append(tree_ensure_array(user, "ssh_authorized_keys"), key);
    }
    return user;
}

/* Disks */

/* cloud-init's schema wants a number wherever the text is one. */
static json_t *number_or_text(const char *text)
{
    guint64 number = 0;
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &number, NULL)
               ? json_integer((json_int_t)number)
               : json_string(text);
}

static const char *partition_code(const char *type)
{
    static const field_name codes[] = {
        {"Linux", "83"}, {"LinuxSwap", "82"}, {"LinuxRAID", "fd"},     {"LVM", "8e"},
        {"Fat32", "0c"}, {"NTFS", "07"},      {"LinuxExtended", "85"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        if (g_str_equal(codes[i].from, type))
            return codes[i].to;
    }
    return type; /* A GUID. */
}

static json_t *disk_of(const json_t *source)
{
    static const field_name fields[] = {
        {"tableType", "table_type"}, {"layout"}, {"overwrite"}, {0}};
    json_t *disk = pick_fields(source, fields);
    json_auto_t *layout = json_array();
    tree_each(partition, tree_get(source, "diskLayout")) {
        json_t *share = tree_get(partition, "percentage");
        const char *type = tree_string(partition, "partitionType");
        json_array_append_new(
            layout, type != NULL ? json_pack("[O o]", share, number_or_text(partition_code(type)))
                                 : json_incref(share));
    }
    if (json_array_size(layout) > 0)
        json_object_set(disk, "layout", layout);
    return disk;
}

static json_t *filesystem_of(const json_t *source)
{
    static const field_name fields[] = {
        {"label"},
        {"filesystem"},
        {"device"},
        {"partition"},
        {"overwrite"},
        {"replaceFS", "replace_fs"},
        {"extraOpts", "extra_opts"},
        {0},
    };
    json_t *filesystem = pick_fields(source, fields);
    const char *partition = tree_string(source, "partition");
    if (partition != NULL)
        tree_set(filesystem, "partition", number_or_text(partition));
    return filesystem;
}

/* The whole */

static void add_section(json_t *config, const char *key, json_t *section)
{
    if (json_array_size(section) + json_object_size(section) > 0)
        json_object_set(config, key, section);
}

json_t *cloud_config_of(const json_t *spec, const secret_reader *secrets)
{
    static const field_name ntp_fields[] = {{"enabled"}, {"servers"}, {0}};
    json_auto_t *files = json_array(), *users = json_array(), *disks = json_object(),
                *filesystems = json_array(), *ntp = pick_fields(tree_get(spec, "ntp"), ntp_fields);
    tree_each(file, tree_get(spec, "files"))
        json_array_append_new(files, file_of(secrets, file));
    tree_each(user, tree_get(spec, "users"))
        json_array_append_new(users, user_of(secrets, user));
    tree_each(disk, tree_get(spec, "diskSetup.partitions"))
        json_object_set_new(disks, tree_string(disk, "device"), disk_of(disk));
    tree_each(filesystem, tree_get(spec, "diskSetup.filesystems"))
        json_array_append_new(filesystems, filesystem_of(filesystem));

    json_t *config = json_object();
    add_section(config, "write_files", files);
    add_section(config, "ntp", ntp);
    add_section(config, "users", users);
    add_section(config, "disk_setup", disks);
    add_section(config, "fs_setup", filesystems);
    add_section(config, "mounts", tree_get(spec, "mounts"));
    return config;
}

char *cloud_config_dump(const json_t *config)
{
    g_autofree char *text = jinja_yaml_dump(config);
    return g_strconcat("## template: jinja\n#cloud-config\n", text, NULL);
}
