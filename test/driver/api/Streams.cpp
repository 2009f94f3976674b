// Queues of work, ordered by the rules of the legacy null stream.
#include "test/driver/api/Driver.h"

namespace standin {

bool Stream::isNull() const { return this == &context->nullStream; }

/// The null stream would have to wait for work that a blocking stream has only recorded.
static void checkImplicitWait(Context &context) {
  for (Stream &stream : context.streams)
    if (stream.blocking && stream.capture) {
      stream.capture->invalidated = true;
      fail(Status::CaptureImplicit, "the null stream is used while a blocking stream captures");
    }
}

void Stream::submit(Work work) {
  if (isNull())
    checkImplicitWait(*context);
  if (!capture)
    queue.emplace(driver().submissions++, std::move(work));
  else if (capture->invalidated)
    fail(Status::CaptureInvalidated);
  else
    capture->work.push_back(std::move(work));
}

static void drainBlockingStreams(Context &context, uint64_t end) {
  for (Stream &stream : context.streams)
    if (stream.blocking)
      stream.drain(end);
}

void Stream::drain(uint64_t end) {
  while (!queue.empty() && queue.begin()->first < end) {
    auto next = queue.extract(queue.begin());
    if (isNull())
      drainBlockingStreams(*context, next.key());
    else if (blocking)
      context->nullStream.drain(next.key());
    if (context->fault != Status::Success)
      continue;
    try {
      next.mapped()();
    } catch (const Failure &failure) {
      context->fault = failure.status;
      driver().report(failure);
    }
  }
}

void Stream::synchronize() {
  if (capture) {
    capture->invalidated = true;
    fail(Status::CaptureUnsupported, "the stream is capturing");
  }
  if (isNull()) {
    checkImplicitWait(*context);
    drainBlockingStreams(*context, UINT64_MAX);
  }
  drain();
  context->reportFault();
}

void Context::drain() {
  for (Stream &stream : streams)
    stream.drain();
  nullStream.drain();
  streams.remove_if([](const Stream &stream) { return stream.destroyed; });
}

void Context::reportFault() const {
  if (fault != Status::Success)
    fail(fault);
}

Stream &findStream(Handle handle) {
  constexpr Handle legacyStream = 1;
  Context &context = currentContext();
  if (handle <= legacyStream)
    return context.nullStream;
  Stream &stream = *lookUp(driver().streams, handle, "stream");
  if (stream.context != &context)
    fail(Status::InvalidContext, "the stream belongs to device ", stream.context->device);
  return stream;
}

extern "C" {

Status cuStreamCreate(Handle *handle, unsigned flags) {
  return initialized(__func__, [&] {
    constexpr unsigned nonBlocking = 1;
    Context &context = currentContext();
    Handle &result = required(handle);
    if (flags & ~nonBlocking)
      fail(Status::InvalidValue, "unknown flags ", flags);
    context.streams.push_back({&context, flags != nonBlocking});
    result = enroll(driver().streams, &context.streams.back());
  });
}

Status cuStreamDestroy_v2(Handle handle) {
  return initialized(__func__, [&] {
    Stream &stream = *lookUp(driver().streams, handle, "stream");
    stream.destroyed = true;
    stream.capture.reset();
    driver().streams.erase(handle);
    stream.context->reportFault();
  });
}

Status cuStreamSynchronize(Handle handle) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(handle);
    forbidDuringCapture();
    ++counters.synchronizations;
    stream.synchronize();
  });
}

} // extern "C"
} // namespace standin
