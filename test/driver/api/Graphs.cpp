// Stream capture and the replay of what it records.
#include "test/driver/api/Driver.h"

namespace standin {

void forbidDuringCapture() {
  for (auto [handle, stream] : driver().streams) {
    std::optional<Capture> &capture = stream->capture;
    if (!capture || capture->mode == Capture::Relaxed)
      continue;
    if (capture->mode == Capture::Global || capture->thread == std::this_thread::get_id()) {
      capture->invalidated = true;
      fail(Status::CaptureUnsupported, "not allowed during a stream capture");
    }
  }
}

extern "C" {

Status cuStreamBeginCapture_v2(Handle handle, unsigned mode) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(handle);
    if (stream.isNull())
      fail(Status::CaptureUnsupported, "the null stream cannot be captured");
    if (mode > Capture::Relaxed)
      fail(Status::InvalidValue, "unknown mode ", mode);
    if (stream.capture)
      fail(Status::IllegalState, "the stream is already capturing");
    stream.capture = {static_cast<Capture::Mode>(mode), std::this_thread::get_id()};
  });
}

Status cuStreamEndCapture(Handle handle, Handle *graph) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(handle);
    required(graph) = 0;
    if (!stream.capture)
      fail(Status::IllegalState, "the stream is not capturing");
    if (stream.capture->mode != Capture::Relaxed &&
        stream.capture->thread != std::this_thread::get_id())
      fail(Status::CaptureWrongThread, "another thread began the capture");
    Capture capture = std::move(*stream.capture);
    stream.capture.reset();
    if (capture.invalidated)
      fail(Status::CaptureInvalidated);
    *graph = enroll(driver().graphs, {stream.context, std::move(capture.work)});
  });
}

Status cuGraphInstantiateWithFlags(Handle *executable, Handle graph, unsigned long long flags) {
  return initialized(__func__, [&] {
    currentContext();
    Handle &result = required(executable);
    if (flags)
      fail(Status::NotSupported, "unknown flags ", flags);
    result = enroll(driver().executables, lookUp(driver().graphs, graph, "graph"));
    ++counters.graphsInstantiated;
  });
}

Status cuGraphLaunch(Handle executable, Handle handle) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(handle);
    const Graph &graph = lookUp(driver().executables, executable, "executable graph");
    if (graph.context != stream.context)
      fail(Status::InvalidContext, "the graph belongs to device ", graph.context->device);
    if (stream.capture) {
      stream.capture->invalidated = true;
      fail(Status::CaptureUnsupported, "the stream is capturing");
    }
    for (const Work &work : graph.work)
      stream.submit(work);
    ++counters.graphLaunches;
  });
}

Status cuGraphDestroy(Handle graph) {
  return initialized(__func__, [&] {
    if (!driver().graphs.erase(graph))
      fail(Status::InvalidValue, hex(graph), " is not a live graph");
  });
}

Status cuGraphExecDestroy(Handle executable) {
  return initialized(__func__, [&] {
    if (!driver().executables.erase(executable))
      fail(Status::InvalidValue, hex(executable), " is not a live executable graph");
  });
}

} // extern "C"
} // namespace standin
