// Loading PTX and launching its kernels.
#include "test/driver/api/Driver.h"
#include "test/driver/machine/Launch.h"
#include "test/driver/ptx/Parser.h"

#include <cstring>

namespace standin {
namespace {

/// CUDA 11.x reads PTX 7.x, and so on, except that 12.6 brought no new version.
int newestPtxVersion() {
  int major = driverVersion() / 1000, minor = driverVersion() % 1000 / 10;
  return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

Handle loadModule(const void *image) {
  auto module = std::make_shared<Module>(driver().memory, currentContext().device);
  parseModule(&required(static_cast<const char *>(image)),
              {newestPtxVersion(), driver().architecture}, *module);
  return enroll(driver().modules, std::move(module));
}

/// A log among the options of cuModuleLoadDataEx: a buffer, whose size is the option numbered next.
class Log {
public:
  Log(int bufferOption, unsigned count, const int *options, void **values) {
    for (unsigned index = 0; index < count; ++index) {
      if (options[index] == bufferOption)
        buffer = static_cast<char *>(values[index]);
      else if (options[index] == bufferOption + 1)
        size = &values[index];
    }
  }

  void write(const std::string &text) const {
    if (!buffer || !size || !*size)
      return;
    std::snprintf(buffer, static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size)), "%s",
                  text.c_str());
    *size = reinterpret_cast<void *>(std::strlen(buffer));
  }

private:
  char *buffer = nullptr;
  void **size = nullptr;
};

std::vector<uint8_t> packParameters(const Kernel &kernel, void **arguments) {
  std::vector<uint8_t> bytes(kernel.parameterBytes);
  for (Span parameter : kernel.parameters) {
    std::memcpy(bytes.data() + parameter.offset,
                &required(static_cast<uint8_t *>(required(arguments))), parameter.size);
    ++arguments;
  }
  return bytes;
}

} // namespace

extern "C" {

Status cuModuleLoadData(Handle *module, const void *image) {
  return initialized(__func__, [&] { required(module) = loadModule(image); });
}

Status cuModuleLoadDataEx(Handle *module, const void *image, unsigned count, int *options,
                          void **values) {
  return initialized(__func__, [&] {
    constexpr int infoLogBuffer = 3, errorLogBuffer = 5;
    if (count && (!options || !values))
      fail(Status::InvalidValue, "the options are null");
    Log(infoLogBuffer, count, options, values).write("");
    Log errors(errorLogBuffer, count, options, values);
    try {
      required(module) = loadModule(image);
      errors.write("");
    } catch (const Failure &failure) {
      errors.write(failure.text);
      throw;
    }
  });
}

Status cuModuleGetFunction(Handle *function, Handle handle, const char *name) {
  return initialized(__func__, [&] {
    currentContext();
    Handle &result = required(function);
    const auto &module = lookUp(driver().modules, handle, "module");
    auto kernel = module->kernels.find(&required(name));
    if (kernel == module->kernels.end())
      fail(Status::NotFound, "the module has no kernel ", name);
    result = enroll(driver().functions, {module, &kernel->second});
  });
}

Status cuModuleUnload(Handle handle) {
  return initialized(__func__, [&] {
    Context &context = currentContextDespiteFault();
    int device = lookUp(driver().modules, handle, "module")->device;
    if (device != context.device)
      fail(Status::InvalidContext, "the module belongs to device ", device);
    context.drain();
    driver().modules.erase(handle);
    std::erase_if(driver().functions, [](auto &entry) { return entry.second.module.expired(); });
    context.reportFault();
  });
}

Status cuLaunchKernel(Handle handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                      unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                      Handle streamHandle, void **arguments, void **extra) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(streamHandle);
    const Function &function = lookUp(driver().functions, handle, "function");
    int device = function.module.lock()->device;
    if (device != stream.context->device)
      fail(Status::InvalidContext, "the function belongs to device ", device);
    if (extra)
      fail(Status::NotSupported, "arguments must come as kernelParams");
    Launch launch{function.kernel,
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  sharedBytes,
                  packParameters(*function.kernel, arguments)};
    launch.checkLimits();
    stream.submit([launch, device, module = function.module] {
      if (module.expired())
        fail(Status::LaunchFailed, "a graph launches a kernel whose module was unloaded");
      ++counters.launches;
      launch.run(driver().memory, device);
    });
    counters.directLaunches += !stream.capture;
  });
}

} // extern "C"
} // namespace standin
