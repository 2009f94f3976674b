/* Gives null for each pointer, and absurd numbers, to a library with a state and a parameter. */
#include "test/e2e/hosts/host.h"

#define REFUSED(call) CHECK((call) == INGOT_INVALID_ARGUMENT)

static void give_no_instance(const struct call *call) {
  const ingot_model *model = call->model;
  const char *state = model->states[0]->name;
  ingot_instance *copy = (ingot_instance *)call;
  int64_t numbers[INGOT_MAX_RANK] = {0};
  REFUSED(model->create(NULL, NULL));
  REFUSED(model->clone(NULL, &copy));
  CHECK(!copy);
  REFUSED(model->shapes(NULL, 0, call->dims, NULL, NULL));
  REFUSED(model->reserve(NULL, 0, call->dims));
  REFUSED(run(call, NULL));
  REFUSED(set_parameter(call, NULL));
  REFUSED(model->reset_state(NULL, NULL));
  REFUSED(model->reset_state(NULL, state));
  REFUSED(model->get_state(NULL, state, NULL, NULL, 0));
  REFUSED(model->set_state(NULL, state, INGOT_F32, 2, numbers, numbers));
  CHECK(strcmp(model->error(NULL), "the instance is null") == 0);
  CHECK(model->threads(NULL) == 0);
  model->profile(NULL, numbers, numbers);
  model->trace(NULL, NULL, NULL);
  model->destroy(NULL);
}

static void give_nulls(struct call *call, ingot_instance *instance) {
  const ingot_model *model = call->model;
  REFUSED(model->clone(instance, NULL));
  REFUSED(model->shapes(instance, 0, NULL, NULL, NULL));
  REFUSED(model->reserve(instance, 0, NULL));
  REFUSED(model->run(instance, 0, NULL, call->inputs, call->outputs));
  REFUSED(model->run(instance, 0, call->dims, NULL, call->outputs));
  REFUSED(model->run(instance, 0, call->dims, call->inputs, NULL));
  for (int64_t i = 0; i < model->entries[0]->input_count; ++i) {
    struct call holed = *call;
    holed.inputs[i] = NULL;
    REFUSED(run(&holed, instance));
  }
  for (int64_t i = 0; i < model->entries[0]->output_count; ++i) {
    struct call holed = *call;
    holed.outputs[i] = NULL;
    REFUSED(run(&holed, instance));
  }

  const char *name = model->parameters[0]->name;
  const int64_t *shape = call->parameter_shape;
  REFUSED(model->set_parameter(instance, NULL, INGOT_F32, 2, shape, call->parameter));
  REFUSED(model->set_parameter(instance, name, INGOT_F32, 2, NULL, call->parameter));
  REFUSED(model->set_parameter(instance, name, INGOT_F32, 2, shape, NULL));

  ingot_shape held;
  name = model->states[0]->name;
  REFUSED(model->get_state(instance, NULL, &held, NULL, 0));
  CHECK(model->get_state(instance, name, NULL, NULL, 0) == INGOT_OK);
  CHECK(model->get_state(instance, name, &held, NULL, SIZE_MAX) == INGOT_OK);
  REFUSED(model->set_state(instance, NULL, INGOT_F32, 2, held.extents, call->parameter));
  REFUSED(model->set_state(instance, name, INGOT_F32, 2, NULL, call->parameter));
  REFUSED(model->set_state(instance, name, INGOT_F32, 2, held.extents, NULL));

  /* Half a profile is none. */
  int64_t *counts = calloc(model->step_count, sizeof *counts);
  model->profile(instance, counts, NULL);
  answer(call, instance);
  model->profile(instance, NULL, counts);
  answer(call, instance);
  CHECK(counts[0] == 0);
  free(counts);
}

static void give_number(const struct call *call, ingot_instance *instance, int64_t number) {
  const ingot_model *model = call->model;
  REFUSED(model->shapes(instance, number, call->dims, NULL, NULL));
  REFUSED(model->reserve(instance, number, call->dims));
  REFUSED(model->run(instance, number, call->dims, call->inputs, call->outputs));

  struct call sized = *call;
  sized.dims[0] = number;
  CHECK(model->shapes(instance, 0, sized.dims, NULL, NULL) == INGOT_INVALID_SHAPE);
  CHECK(model->reserve(instance, 0, sized.dims) == INGOT_INVALID_SHAPE);
  CHECK(run(&sized, instance) == INGOT_INVALID_SHAPE);

  sized.parameter_shape[0] = number;
  CHECK(set_parameter(&sized, instance) == INGOT_INVALID_SHAPE);
  for (int64_t i = 0; i < model->state_count; ++i) {
    const char *name = model->states[i]->name;
    int64_t shape[] = {number, model->states[i]->axes[1]->extent};
    REFUSED(model->set_state(instance, name, number, 2, shape, shape));
    CHECK(model->set_state(instance, name, INGOT_F32, number, shape, shape) == INGOT_INVALID_SHAPE);
    CHECK(model->set_state(instance, name, INGOT_F32, 2, shape, shape) == INGOT_INVALID_SHAPE);
  }
}

int main(int argc, char **argv) {
  struct call *call = prepare(load(argv[1]), 3);
  ingot_instance *instance = create(call->model, INT64_MAX);
  CHECK(call->model->threads(instance) == 256);
  call->model->destroy(instance);

  instance = create(call->model, 1);
  uint64_t expected = answer(call, instance);
  give_no_instance(call);
  give_nulls(call, instance);
  const int64_t absurd[] = {-1, INT64_MIN, INT64_C(1) << 32, INT64_C(1) << 62, INT64_MAX};
  for (size_t i = 0; i < sizeof absurd / sizeof *absurd; ++i)
    give_number(call, instance, absurd[i]);
  CHECK(answer(call, instance) == expected);
}
