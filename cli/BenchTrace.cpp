#include "cli/BenchTrace.h"

#include "cli/Text.h"
#include "compiler/output/StagedFile.h"

#include <ctime>

using namespace llvm;

namespace ingot::cli {
namespace {

constexpr int64_t firstVersionWithTrace = 2;

/// In nanoseconds of the runtime's clock.
struct Span {
  int64_t start = 0;
  int64_t end = 0;
};

struct Launch {
  int64_t step;
  Span span;
};

struct Recording {
  Span call;
  std::vector<Launch> launches;
};

int64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * INT64_C(1000000000)) + time.tv_nsec;
}

Expected<Recording> record(const ingot_model &model, Call &call) {
  if (Error error = call.restoreStates())
    return error;
  Recording recording;
  recording.launches.reserve(model.step_count);
  std::vector<int64_t> nanoseconds(model.step_count);
  std::vector<int64_t> counts(model.step_count);
  auto onStep = [](void *context, int64_t step, int64_t start, int64_t end) {
    static_cast<Recording *>(context)->launches.push_back({step, {start, end}});
  };
  model.profile(call.instance(), nanoseconds.data(), counts.data());
  model.trace(call.instance(), onStep, &recording);
  recording.call.start = now();
  Error error = call.run();
  recording.call.end = now();
  model.trace(call.instance(), nullptr, nullptr);
  model.profile(call.instance(), nullptr, nullptr);
  if (error)
    return error;
  return recording;
}

/// A "complete" event, whose times are in microseconds. Events on one thread nest by their times.
json::Object event(StringRef category, StringRef name, Span span, int64_t origin,
                   json::Object details) {
  return json::Object{{"ph", "X"},
                      {"cat", category},
                      {"name", jsonText(name)},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", static_cast<double>(span.start - origin) / 1000},
                      {"dur", static_cast<double>(span.end - span.start) / 1000},
                      {"args", std::move(details)}};
}

void write(raw_ostream &file, const ingot_model &model, const Call &call,
           const Recording &recording) {
  int64_t origin = recording.call.start;
  json::OStream out(file);
  out.object([&] {
    out.attributeArray("traceEvents", [&] {
      out.value(json::Object{{"ph", "M"},
                             {"name", "process_name"},
                             {"pid", 1},
                             {"args", json::Object{{"name", jsonText(model.name)}}}});
      out.value(event("call", call.entry().name, recording.call, origin,
                      json::Object{{"threads", model.threads(call.instance())}}));
      for (const Launch &launch : recording.launches) {
        const ingot_step_info &info = *model.steps[launch.step];
        out.value(event("step", info.description, launch.span, origin,
                        json::Object{{"step", launch.step},
                                     {"kernel", jsonText(info.kernel)},
                                     {"nodes", jsonArray(nodesOf(info), jsonText)}}));
      }
    });
  });
  file << '\n';
}

} // namespace

Error traceCall(const ingot_model &model, Call &call, StringRef path) {
  if (model.version < firstVersionWithTrace)
    return createStringError("this library is too old for --trace; compile it again");
  Expected<Recording> recording = record(model, call);
  if (!recording)
    return recording.takeError();
  Expected<StagedFile> file = StagedFile::create(path);
  if (!file)
    return file.takeError();
  Error error = file->write([&](raw_ostream &out) {
    write(out, model, call, *recording);
    return Error::success();
  });
  return error ? std::move(error) : file->commit();
}

} // namespace ingot::cli
