/* ONNX Runtime's C API, with all optimisation on and every tensor made once. */
#include "caller.h"

#include <onnxruntime_c_api.h>

struct arguments {
  size_t count;
  const char *names[MAX_TENSORS];
  OrtValue *values[MAX_TENSORS];
};

static const OrtApi *api;
static OrtSession *session;
static struct arguments feeds;
static struct arguments fetches;

static void check(OrtStatus *status) {
  if (status)
    fail(api->GetErrorMessage(status));
}

static void wrap(const struct tensors *tensors, struct arguments *arguments) {
  OrtMemoryInfo *memory = NULL;
  check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  arguments->count = (size_t)tensors->count;
  for (int i = 0; i < tensors->count; ++i) {
    const struct tensor *tensor = &tensors->items[i];
    arguments->names[i] = tensor->name;
    check(api->CreateTensorWithDataAsOrtValue(
        memory, tensor->data, tensor->bytes, tensor->shape, tensor->rank,
        (ONNXTensorElementDataType)tensor->element, &arguments->values[i]));
  }
  api->ReleaseMemoryInfo(memory);
}

const char *engine_open(const char *path, int threads, const struct tensors *inputs,
                        const struct tensors *outputs) {
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv *environment = NULL;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "caller", &environment));
  check(api->DisableTelemetryEvents(environment));
  OrtSessionOptions *options = NULL;
  check(api->CreateSessionOptions(&options));
  check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
  check(api->SetIntraOpNumThreads(options, threads));
  check(api->CreateSession(environment, path, options, &session));
  api->ReleaseSessionOptions(options);
  wrap(inputs, &feeds);
  wrap(outputs, &fetches);
  return OrtGetApiBase()->GetVersionString();
}

void engine_run(void) {
  check(api->Run(session, NULL, feeds.names, (const OrtValue *const *)feeds.values, feeds.count,
                 fetches.names, fetches.count, fetches.values));
}
