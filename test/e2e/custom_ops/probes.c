/* Operators that show what Ingot does with them. */
#include "ingot_op.h"

#include <math.h>
#include <stdlib.h>

/* Not static, so that tests can see that it is hidden. */
int64_t probe_clock;
static int64_t live_states;
static int64_t creations_left = -1;

static const char *describe_scalars(const ingot_op_shapes *s) {
  for (int64_t i = 0; i < s->node->output_count; ++i)
    *s->outputs[i] = (ingot_op_type){INGOT_OP_I64, 0, {0}};
  return NULL;
}

static const char *create(const ingot_op_setup *setup, void **state) {
  if (ingot_op_find(setup->node, "refuse") && creations_left-- == 0)
    return "no more states";
  ++live_states;
  *state = calloc(1, sizeof(int64_t));
  return NULL;
}

static void destroy(void *state) {
  --live_states;
  free(state);
}

/* Gives how often this node has run, how often any has, and how many states there are. */
static const char *tick(void *state, const ingot_op_call *call) {
  const ingot_op_attribute *refuse = ingot_op_find(call->node, "refuse");
  if (refuse)
    creations_left = refuse->integers[0];
  *(int64_t *)call->outputs[0]->data = ++*(int64_t *)state;
  *(int64_t *)call->outputs[1]->data = ++probe_clock;
  *(int64_t *)call->outputs[2]->data = live_states;
  return NULL;
}

INGOT_OP(tick) = {INGOT_OP_VERSION, "local.Tick", "Any*",  "Own All Live", 0,
                  describe_scalars, create,       destroy, tick,           NULL};

/* The positive elements, and each of them twice. `how` asks for a mistake. */
static const char *describe_positive(const ingot_op_shapes *s) {
  ingot_op_extent count = s->unknown(s);
  *s->outputs[0] = (ingot_op_type){INGOT_OP_F32, 1, {count}};
  *s->outputs[1] = (ingot_op_type){INGOT_OP_F32, 1, {s->combine(s, count, INGOT_OP_ADD, count)}};
  return NULL;
}

static const char *positive(void *state, const ingot_op_call *call) {
  (void)state;
  const float *x = call->inputs[0]->data;
  int64_t how = call->inputs[1] ? *(const int64_t *)call->inputs[1]->data : 0;
  int64_t count = 0;
  for (int64_t i = 0; i < call->inputs[0]->shape[0]; ++i)
    count += x[i] > 0;
  int64_t doubled = how == 2 ? -1 : 2 * count + (how == 3);
  float *once = call->allocate(call, 0, &count);
  float *twice = how == 1 ? NULL : call->allocate(call, 1, &doubled);
  for (int64_t i = 0, j = 0; once && twice && j < count; ++i)
    if (x[i] > 0) {
      once[j] = twice[j] = twice[count + j] = x[i];
      ++j;
    }
  return NULL;
}

INGOT_OP(positive) = {INGOT_OP_VERSION,
                      "local.Positive",
                      "X How?",
                      "Once Twice",
                      INGOT_OP_PURE,
                      describe_positive,
                      NULL,
                      NULL,
                      positive,
                      NULL};

/* hypot(A, C) at every second place, from the second on. B must be left out. */
static const char *describe_seconds(const ingot_op_shapes *s) {
  if (s->inputs[1])
    return "B is not supported";
  ingot_op_extent length = s->inputs[0]->extents[0];
  s->require_equal(s, length, s->inputs[2]->extents[0], "the lengths of A and C");
  *s->outputs[0] = *s->inputs[0];
  s->outputs[0]->extents[0] = s->combine(s, length, INGOT_OP_DIVIDE, s->constant(s, 2));
  return NULL;
}

static const char *seconds(void *state, const ingot_op_call *call) {
  (void)state;
  const float *a = call->inputs[0]->data;
  const float *c = call->inputs[2]->data;
  for (int64_t i = 0; i < call->outputs[0]->shape[0]; ++i)
    ((float *)call->outputs[0]->data)[i] = hypotf(a[2 * i + 1], c[2 * i + 1]);
  return call->inputs[1] ? "B is there" : NULL;
}

INGOT_OP(seconds) = {INGOT_OP_VERSION,
                     "local.Seconds",
                     "A B? C",
                     "Y",
                     INGOT_OP_PURE,
                     describe_seconds,
                     NULL,
                     NULL,
                     seconds,
                     NULL};

/* Every form of every attribute as numbers, with -1 after each form. Strings give their bytes. */
static int64_t spell(const ingot_op_node *node, double *out) {
  int64_t n = 0;
#define PUT(value) (out ? out[n++] = (double)(value) : (double)n++)
  for (int64_t i = 0; i < node->attribute_count; ++i) {
    const ingot_op_attribute *a = node->attributes[i];
    for (int64_t j = 0; a->integers && j < a->count; ++j)
      PUT(a->integers[j]);
    PUT(-1);
    for (int64_t j = 0; j < a->count; ++j)
      PUT(a->floats[j]);
    PUT(-1);
    for (int64_t j = 0; j < a->string_count; ++j)
      for (int64_t k = 0; k <= a->string_bytes[j]; ++k)
        PUT(a->strings[j][k]);
    PUT(-1);
    for (int64_t j = 0; a->tensor && a->tensor->element == INGOT_OP_I16 && j < a->tensor->shape[0];
         ++j)
      PUT(((const int16_t *)a->tensor->data)[j]);
    PUT(-1);
  }
  return n;
}

static const char *describe_spelled(const ingot_op_shapes *s) {
  *s->outputs[0] = (ingot_op_type){INGOT_OP_F64, 1, {s->constant(s, spell(s->node, NULL))}};
  return NULL;
}

static const char *spelled(void *state, const ingot_op_call *call) {
  (void)state;
  spell(call->node, call->outputs[0]->data);
  return NULL;
}

INGOT_OP(spelled) = {INGOT_OP_VERSION,
                     "local.Spelled",
                     "",
                     "Y",
                     INGOT_OP_PURE,
                     describe_spelled,
                     NULL,
                     NULL,
                     spelled,
                     NULL};
