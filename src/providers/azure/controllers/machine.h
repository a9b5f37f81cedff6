/* What the files of the AzureMachine reconciler share. */
#pragma once
#include "providers/azure/client/vm_parts.h"
#include "providers/azure/controllers/ownership.h"
#include "providers/azure/controllers/vm_settings.h"

typedef struct {
    reconcile_context *ctx;
    azure_machine *obj;
    const machine *owner; /* NULL only during deletion. */
    cluster_view cluster;
    vm_settings settings; /* Unless the object is being deleted. */
    azure_target target;
    azure_work work;
    virtual_machine vm;
} vm_scope;

/* All the tags that its virtual machine should have, given those that it has. */
json_t *vm_tags(const vm_scope *s, const json_t *actual);

/* The parts that the object is to delete after its virtual machine, as an editable array. */
json_t *vm_recorded_parts(const vm_scope *s);
void vm_record_parts(const vm_scope *s, const json_t *parts);

/* For an object with no virtual machine: adopts a stray one, or creates one. Never settled. */
reconcile_result vm_provide(vm_scope *s);
