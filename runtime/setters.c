/* Replacing parameters, and deriving again what depends on them. */
#include "runtime/setters.h"
#include "runtime/device.h"
#include "runtime/float_mode.h"
#include "runtime/lock.h"
#include "runtime/services.h"

#include <inttypes.h>
#include <string.h>

/* A value that was set or derived. Clones share it, and it is written only while it has one user.
 */
struct shared_block {
  _Atomic int64_t users;
  int64_t mapped_bytes; /* 0 if it is from the allocator */
  char *data;           /* `on_host`, unless the library has a device */
  _Alignas(INGOT_ALIGNMENT) char on_host[];
};

struct slot {
  struct shared_block *block; /* null for the value in the weights */
  bool is_stale;
};

struct ingot_setters {
  /* Several threads may clone one instance at once, and the first of them derives for it. */
  struct ingot_lock cloning;
  bool has_changed;
  struct slot slots[];
};

static const struct ingot_setter_slot *slot_info(int64_t index) {
  return ingot_rt_program.setters->slots[index];
}

static int64_t slot_count(void) { return ingot_rt_program.setters->slot_count; }

static int64_t first_derived(void) { return ingot_rt_model.parameter_count; }

static const struct ingot_derivation *derivation_of(int64_t index) {
  return ingot_rt_program.setters->derivations[index - first_derived()];
}

const char *ingot_rt_settable(ingot_instance *instance, int32_t index) {
  const struct shared_block *block = instance->setters->slots[index].block;
  return block ? block->data : instance->weights + slot_info(index)->initial_position;
}

static void let_go(ingot_instance *instance, struct slot *slot) {
  struct shared_block *block = slot->block;
  slot->block = NULL;
  if (!block || atomic_fetch_sub(&block->users, 1) > 1)
    return;
  if (block->data != block->on_host)
    ingot_rt_release_tensor(instance, block->data);
  if (block->mapped_bytes > 0)
    ingot_rt_unmap_huge(block, block->mapped_bytes);
  else
    ingot_rt_release(&instance->options, block);
}

static ingot_status out_of_memory(ingot_instance *instance, int64_t bytes) {
  return ingot_rt_failf(instance, INGOT_OUT_OF_MEMORY,
                        "out of memory for %" PRId64 " bytes of parameters", bytes);
}

/* Gives the slot a block that no other instance sees. On failure the slot stays as it was. */
static ingot_status make_writable(ingot_instance *instance, int64_t index) {
  struct slot *slot = &instance->setters->slots[index];
  if (slot->block && atomic_load(&slot->block->users) == 1)
    return INGOT_OK;
  int64_t bytes = (int64_t)sizeof(struct shared_block) +
                  (ingot_rt_program.device ? 0 : slot_info(index)->bytes);
  /* Every call reads through the packed weights. */
  bool is_mapped = index >= first_derived() && ingot_rt_suits_huge_pages(&instance->options, bytes);
  struct shared_block *block =
      is_mapped ? ingot_rt_map_huge(bytes) : ingot_rt_allocate_plain(&instance->options, bytes);
  if (!block)
    return out_of_memory(instance, slot_info(index)->bytes);
  atomic_init(&block->users, 1);
  block->mapped_bytes = is_mapped ? bytes : 0;
  block->data = block->on_host;
  ingot_status status =
      ingot_rt_program.device
          ? ingot_rt_allocate_tensor(instance, slot_info(index)->bytes, &block->data)
          : INGOT_OK;
  if (status != INGOT_OK) {
    ingot_rt_release(&instance->options, block);
    return status;
  }
  let_go(instance, slot);
  slot->block = block;
  return INGOT_OK;
}

static ingot_status set(ingot_instance *instance, int64_t index, const int64_t *shape,
                        const void *data) {
  (void)shape;
  ingot_status status = ingot_rt_check_reach(instance, data);
  if (status == INGOT_OK)
    status = make_writable(instance, index);
  if (status != INGOT_OK)
    return status;
  struct ingot_setters *setters = instance->setters;
  if (data)
    status = ingot_rt_exchange(instance, ingot_rt_one_row(setters->slots[index].block->data, data,
                                                          slot_info(index)->bytes));
  for (int64_t derived = first_derived(); derived < slot_count(); ++derived) {
    const struct ingot_derivation *derivation = derivation_of(derived);
    for (int64_t i = 0; i < derivation->source_count; ++i)
      if (*derivation->sources[i] == index)
        setters->slots[derived].is_stale = true;
  }
  setters->has_changed = true;
  return status;
}

static ingot_status derive_slot(ingot_instance *instance, int64_t index, char *arena) {
  const struct ingot_derivation *derivation = derivation_of(index);
  struct slot *slot = &instance->setters->slots[index];
  ingot_status status = ingot_rt_grow_workspace(instance, 0, derivation->scratch_bytes);
  if (status == INGOT_OK)
    status = make_writable(instance, index);
  if (status != INGOT_OK)
    return status;
  void *output = slot->block->data;
  struct ingot_saved_float_mode callers_mode;
  ingot_rt_mask_traps(&callers_mode);
  status = instance->code[derivation->entry]->run(instance, NULL, NULL, &output, arena,
                                                  instance->weights);
  status = ingot_rt_settle(instance, status);
  ingot_rt_leave_float_mode(&callers_mode);
  slot->is_stale = status != INGOT_OK;
  return status;
}

/* After a failure, what was set is still there and the rest is still stale. */
static ingot_status derive(ingot_instance *instance) {
  struct ingot_setters *setters = instance->setters;
  if (!setters->has_changed)
    return INGOT_OK;
  int64_t arena_bytes = 0;
  for (int64_t i = first_derived(); i < slot_count(); ++i)
    if (setters->slots[i].is_stale && derivation_of(i)->arena_bytes > arena_bytes)
      arena_bytes = derivation_of(i)->arena_bytes;
  /* It is not the instance's own arena, which would stay this large. */
  char *arena = NULL;
  ingot_status status = INGOT_OK;
  if (arena_bytes > 0 && ingot_rt_program.device)
    status = ingot_rt_allocate_tensor(instance, arena_bytes, &arena);
  else if (arena_bytes > 0 && !(arena = ingot_rt_allocate_plain(&instance->options, arena_bytes)))
    status = out_of_memory(instance, arena_bytes);
  /* A profile has no steps for these launches. */
  int64_t *profile = instance->step_nanoseconds;
  instance->step_nanoseconds = NULL;
  for (int64_t i = first_derived(); i < slot_count() && status == INGOT_OK; ++i)
    if (setters->slots[i].is_stale)
      status = derive_slot(instance, i, arena);
  instance->step_nanoseconds = profile;
  ingot_rt_release_tensor(instance, arena);
  if (status != INGOT_OK)
    return status;

  for (int64_t i = 0; i < first_derived(); ++i)
    if (slot_info(i)->initial_position < 0)
      let_go(instance, &setters->slots[i]);
  setters->has_changed = false;
  return INGOT_OK;
}

static ingot_status before_call(ingot_instance *instance, int64_t entry) {
  (void)entry;
  return derive(instance);
}

/* The clone derives in the original's slots, so that both have the result, and no other part of
 * the original is written. */
static ingot_status share(ingot_instance *clone, struct ingot_setters *original) {
  struct ingot_setters *own = clone->setters;
  ingot_rt_lock(&original->cloning);
  clone->setters = original;
  ingot_status status = derive(clone);
  clone->setters = own;
  for (int64_t i = 0; i < slot_count() && status == INGOT_OK; ++i) {
    own->slots[i] = original->slots[i];
    if (own->slots[i].block)
      atomic_fetch_add(&own->slots[i].block->users, 1);
  }
  ingot_rt_unlock(&original->cloning);
  return status;
}

static ingot_status attach(ingot_instance *instance, const ingot_instance *original) {
  int64_t bytes = (int64_t)(sizeof(struct ingot_setters) + (slot_count() * sizeof(struct slot)));
  instance->setters = ingot_rt_allocate(&instance->options, bytes);
  if (!instance->setters)
    return out_of_memory(instance, bytes);
  memset(instance->setters, 0, bytes);
  return original ? share(instance, original->setters) : INGOT_OK;
}

static void detach(ingot_instance *instance) {
  for (int64_t i = 0; instance->setters && i < slot_count(); ++i)
    let_go(instance, &instance->setters->slots[i]);
  ingot_rt_release(&instance->options, instance->setters);
}

const struct ingot_part ingot_rt_setters_part = {
    .attach = attach, .detach = detach, .before_call = before_call, .write = set};
