// How every part of the stand-in refuses something.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <type_traits>

namespace standin {

/// The values of CUresult that the stand-in returns.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  IllegalAddress = 700,
  ContextIsDestroyed = 709,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
  CaptureImplicit = 906,
  CaptureWrongThread = 908,
};

/// Thrown anywhere and caught at the API's edge.
struct Failure {
  Status status;
  /// Printed unless it is empty, which suits the answers that a correct caller may get.
  std::string text;
  /// The lane at fault, when an instruction fails.
  int lane = 0;
};

/// Joins texts and integers.
template <class... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&]<class Part>(const Part &part) {
    if constexpr (std::is_integral_v<Part>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

inline std::string hex(uint64_t value) {
  char text[20];
  std::snprintf(text, sizeof text, "0x%llx", static_cast<unsigned long long>(value));
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, const Parts &...parts) {
  throw Failure{status, concat(parts...)};
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void failLane(int lane, Status status,
                                                     const Parts &...parts) {
  throw Failure{status, concat(parts...), lane};
}

/// Refuses a module. The parser adds the line.
template <class... Parts>
[[noreturn]] void reject(const Parts &...parts) {
  fail(Status::InvalidPtx, parts...);
}

} // namespace standin
