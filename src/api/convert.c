#include "api/convert.h"

#include <string.h>

#include "api/names.h"
#include "schema/schema.h"

/* One conversion to or from the stored version. Paths are those of the target version. */
typedef struct {
    conversion about;
    bool is_up;
    json_t *leftovers;
} step;

static json_t *seconds_from(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    GTimeSpan duration = 0;
    if (!duration_parse(json_string_value(old), &duration))
        return NULL;
    return json_integer(CLAMP(duration / SECONDS(1), G_MININT32, G_MAXINT32));
}

static json_t *duration_from(const json_t *stored, const conversion *c G_GNUC_UNUSED)
{
    json_int_t seconds = json_integer_value(stored);
    if (!json_is_integer(stored) || seconds < G_MININT32 || seconds > G_MAXINT32)
        return NULL;
    return json_string(duration_format(SECONDS(seconds)).text);
}

static bool is_whole_seconds(const json_t *old, const conversion *c G_GNUC_UNUSED)
{
    GTimeSpan duration = 0;
    return duration_parse(json_string_value(old), &duration) && duration % SECONDS(1) == 0 &&
           ABS(duration) <= SECONDS(G_MAXINT32);
}

const field_codec duration_as_seconds = {seconds_from, duration_from, is_whole_seconds};

static void keep(step *s, const tree_place *at, json_t *converted, json_t *original)
{
    g_autofree char *path = place_path(at);
    if (s->leftovers == NULL)
        s->leftovers = json_object();
    json_object_set_new(s->leftovers, path, json_pack("[O?O]", converted, original));
}

/* Returns a new reference to what takes the place of `value`. */
static json_t *recode(step *s, const tree_place *at, const field_codec *codec, json_t *value)
{
    json_t *converted = (s->is_up ? codec->up : codec->down)(value, &s->about);
    if (converted == NULL)
        return json_incref(value);
    if (s->is_up && codec->loses_nothing != NULL && codec->loses_nothing(value, &s->about))
        return converted;
    json_auto_t *back = (s->is_up ? codec->down : codec->up)(converted, &s->about);
    if (!json_equal(back != NULL ? back : converted, value))
        keep(s, at, converted, value);
    return converted;
}

static void run_moves(step *s, const tree_place *at, const field_move *moves, json_t *object);

static void run_move(step *s, const tree_place *at, const field_move *move, json_t *object)
{
    const char *stored = move->stored != NULL ? move->stored : move->old;
    const char *from = s->is_up ? move->old : stored, *to = s->is_up ? stored : move->old;
    json_t *found = tree_get(object, from);
    if (found == NULL)
        return;

    const tree_place here = {at, to, .is_dotted = true};
    json_auto_t *value =
        move->codec != NULL ? recode(s, &here, move->codec, found) : json_incref(found);
    for (size_t i = 0; move->inside != NULL && i < json_array_size(value); i++)
        run_moves(s, &(tree_place){&here, NULL, i}, move->inside, json_array_get(value, i));
    run_moves(s, &here, move->inside, value);

    if (from != to)
        tree_set(object, from, NULL);
    if (from != to || value != found)
        tree_set(object, to, g_steal_pointer(&value));
}

static void run_moves(step *s, const tree_place *at, const field_move *moves, json_t *object)
{
    size_t count = 0;
    while (json_is_object(object) && moves != NULL && moves[count].old != NULL)
        count++;
    for (size_t i = 0; i < count; i++)
        run_move(s, at, &moves[s->is_up ? i : count - 1 - i], object);
}

/* Older versions write an unset field as "", 0, [] or {}, which the stored one may refuse. */
static bool is_unset(const schema *field, const json_t *value)
{
    return field->least > 0 && !field->required && json_string_length(value) == 0 &&
           json_array_size(value) == 0 && json_object_size(value) == 0 &&
           json_number_value(value) == 0;
}

static bool is_hollow(const json_t *value)
{
    tree_each_member(key, member, value) {
        if (!is_hollow(member))
            return false;
    }
    return json_is_object(value) || json_is_null(value);
}

/* Removes the fields that the target version lacks. */
static void prune(step *s, const tree_place *at, const schema *shape, json_t *value)
{
    if (shape->type == SCHEMA_LIST && shape->items->type == SCHEMA_OBJECT) {
        for (size_t i = 0; i < json_array_size(value); i++)
            prune(s, &(tree_place){at, NULL, i}, shape->items, json_array_get(value, i));
    }
    if (shape->type != SCHEMA_OBJECT)
        return;
    tree_each_member(key, member, value) {
        const schema *field = schema_field(shape, key);
        if ((field == NULL && shape->is_open) ||
            (at->parent == NULL && g_str_equal(key, "metadata")))
            continue;
        if (field != NULL)
            prune(s, &(tree_place){at, key}, field, member);
        else if (!is_hollow(member))
            keep(s, &(tree_place){at, key}, NULL, member);
        if (field == NULL || (s->is_up && is_unset(field, member)))
            json_object_del(value, key);
    }
}

static void restore_one(json_t *object, const char *path, const json_t *converted, json_t *original)
{
    bool is_ours = path_is_within(path, "spec") || path_is_within(path, "status");
    if (!is_ours || original == NULL || strlen(path) > YAML_DEPTH_LIMIT * 4 ||
        !tree_equal(path_get(object, path), json_is_null(converted) ? NULL : converted))
        return;
    while (object != NULL) {
        g_autofree char *key = path_take_step(&path);
        if (*path == '\0') {
            json_object_set(object, key, original);
            return;
        }
        if (*path == '.' && path_child(object, key) == NULL)
            json_object_set_new(object, key, json_object());
        object = path_child(object, key);
    }
}

static json_t *read_annotation(const json_t *object)
{
    const char *text = annotation_of(object, ANNOTATION_CONVERSION_DATA);
    return text != NULL ? tree_parse(text, strlen(text), NULL) : NULL;
}

json_t *convert_leftovers(const json_t *object)
{
    json_auto_t *data = read_annotation(object);
    return json_incref(tree_get(data, "drover"));
}

/* Returns what was lost, as a new map or NULL. */
static json_t *run_step(json_t *object, const kind_rules *rules, const api_version *old, bool is_up,
                        const admission_context *context)
{
    const tree_place root = {0};
    step s = {{old->name, tree_string(object, "metadata.namespace"), context}, is_up};
    const char *target = is_up ? rules->kind->version : old->name;

    if (!is_up && old->down != NULL)
        old->down(object);
    run_moves(&s, &root, old->moves, object);
    if (is_up && old->up != NULL)
        old->up(object);
    prune(&s, &root, schema_find(rules->kind->name, target), object);
    tree_set(object, "apiVersion", json_sprintf("%s/%s", rules->kind->group, target));
    return s.leftovers;
}

/* Cluster API's annotation holds the whole newer object. Converting that down shows what of it the
 * older version could not hold. */
static json_t *leftovers_of_upstream(json_t *newer, const json_t *object, const kind_rules *rules,
                                     const api_version *old, const admission_context *context)
{
    if (!json_is_object(newer))
        return NULL;
    tree_set(newer, "metadata", json_object());
    tree_set_string(newer, "metadata.namespace", tree_string(object, "metadata.namespace"));
    const api_version *version = rules_version(rules, version_of_object(newer));
    if (version != NULL && !g_str_equal(version->name, rules->kind->version))
        json_decref(run_step(newer, rules, version, true, context));
    return run_step(newer, rules, old, false, context);
}

static void convert(json_t *object, const kind_rules *rules, const api_version *old, bool is_up,
                    const admission_context *context)
{
    json_auto_t *data = read_annotation(object);
    json_auto_t *kept = json_incref(tree_get(data, "drover"));
    if (kept == NULL && is_up)
        kept = leftovers_of_upstream(data, object, rules, old, context);
    tree_each_member(path, pair, kept)
        restore_one(object, path, json_array_get(pair, 0), json_array_get(pair, 1));

    json_t *lost = run_step(object, rules, old, is_up, context);
    json_auto_t *wrapped = lost != NULL ? json_pack("{so}", "drover", lost) : NULL;
    g_autofree char *text = wrapped != NULL ? tree_dump_sorted(wrapped) : NULL;
    annotate(object, ANNOTATION_CONVERSION_DATA, text);
}

void convert_up(json_t *object, const kind_rules *rules, const api_version *from,
                const admission_context *context)
{
    if (!g_str_equal(from->name, rules->kind->version))
        convert(object, rules, from, true, context);
}

const char *version_of_object(const json_t *object)
{
    const char *text = tree_string(object, "apiVersion");
    const char *slash = text != NULL ? strchr(text, '/') : NULL;
    return slash != NULL ? slash + 1 : text != NULL ? text : "";
}

const kind_rules *rules_of_object(const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    for (const kind_rules *const *rules = rules_list(); kind != NULL && *rules != NULL; rules++) {
        if ((*rules)->kind == kind || (g_strcmp0((*rules)->former_group, kind->group) == 0 &&
                                       g_str_equal((*rules)->kind->name, kind->name)))
            return *rules;
    }
    return NULL;
}

bool api_convert_in_place(json_t *object, const char *version, const admission_context *context,
                          GError **error)
{
    const kind_rules *rules = rules_of_object(object);
    if (rules == NULL)
        return true;
    const api_version *from = rules_version(rules, version_of_object(object));
    const api_version *to = rules_version(rules, version);
    if (from == NULL || to == NULL)
        return fail(error, ERROR_INVALID, "%s has no version \"%.80s\"", rules->kind->name,
                    from == NULL ? version_of_object(object) : version);
    if (from != to)
        convert_up(object, rules, from, context);
    if (from != to && !g_str_equal(to->name, rules->kind->version))
        convert(object, rules, to, false, context);
    return true;
}

void api_convert_to_stored(json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    if (kind != NULL && kind->version != NULL &&
        !g_str_equal(version_of_object(object), kind->version))
        api_convert_in_place(object, kind->version, NULL, NULL);
}

json_t *api_convert(const json_t *object, const char *version, const admission_context *context,
                    GError **error)
{
    json_auto_t *copy = tree_copy(object);
    return api_convert_in_place(copy, version, context, error) ? g_steal_pointer(&copy) : NULL;
}

static void move_path_down(const field_move *moves, GString *path, size_t offset);

static void move_one_path_down(const field_move *move, GString *path, size_t offset)
{
    const char *stored = move->stored != NULL ? move->stored : move->old;
    if (!path_is_within(path->str + offset, stored))
        return;
    g_string_erase(path, (gssize)offset, (gssize)strlen(stored));
    g_string_insert(path, (gssize)offset, move->old);

    size_t rest = offset + strlen(move->old);
    if (path->str[rest] == '[')
        rest += strcspn(path->str + rest, ".");
    rest += path->str[rest] == '.';
    move_path_down(move->inside, path, rest);
    if (move->codec != NULL && move->codec->old_key != NULL)
        move_one_path_down(&(field_move){move->codec->old_key, move->codec->stored_key}, path,
                           rest);
}

static void move_path_down(const field_move *moves, GString *path, size_t offset)
{
    if (moves == NULL || moves->old == NULL)
        return;
    move_path_down(moves + 1, path, offset);
    move_one_path_down(moves, path, offset);
}

char *convert_path_down(const api_version *version, const char *path)
{
    GString *moved = g_string_new(path);
    move_path_down(version->moves, moved, 0);
    return g_string_free(moved, false);
}
