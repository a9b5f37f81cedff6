#include "control/pool/instance.h"

#include "api/names.h"

const machine_traits *instance_traits(const summary *its_machine)
{
    static const machine_traits none;
    return its_machine != NULL ? its_machine->traits : &none;
}

void instance_retire(pass *p, const summary *object, const summary *its_machine)
{
    const summary *first = its_machine != NULL ? its_machine : object;
    if (first != NULL && !first->deleting)
        pass_delete_summary(p, first);
}

/* The reason gives way to any failure of the Machine's own writes, whereas its last step stays. */
bool instance_may_end(const machine *its_machine)
{
    const object_meta *meta = &its_machine->meta;
    condition last_step =
        condition_get(meta, CONDITIONS_DEPRECATED, "PreTerminateDeleteHookSucceeded");
    return last_step.status == TRUTH_TRUE ||
           g_strcmp0(condition_get(meta, CONDITIONS, "Deleting").reason,
                     "WaitingForInfrastructureDeletion") == 0;
}

json_t *provider_id_list(pass *p, const json_t *ids)
{
    return json_object_size(ids) > 0 ? arena_tree(pass_arena(p), tree_sorted_keys(ids)) : NULL;
}

bool asks_to_adopt(const object_meta *object)
{
    return g_strcmp0(meta_annotation(object, ANNOTATION_ADOPT), "true") == 0;
}
