/* An operator that ends only once another thread has answered it. */
#include "ingot_op.h"

#include <poll.h>
#include <unistd.h>

static const char *describe(const ingot_op_shapes *shapes) {
  *shapes->outputs[0] = (ingot_op_type){INGOT_OP_U8, 0, {0}};
  return NULL;
}

/* The input is a socket. Sends a byte, and gives the one that comes back. */
static const char *compute(void *state, const ingot_op_call *call) {
  (void)state;
  struct pollfd peer = {*(const int32_t *)call->inputs[0]->data, POLLIN, 0};
  if (write(peer.fd, "?", 1) != 1 || poll(&peer, 1, 60000) != 1 ||
      read(peer.fd, call->outputs[0]->data, 1) != 1)
    return "nobody answered";
  return NULL;
}

INGOT_OP(handshake) = {.version = INGOT_OP_VERSION,
                       .names = "local.Handshake",
                       .inputs = "Socket",
                       .outputs = "Answer",
                       .describe = describe,
                       .compute_cpu = compute};
