// `ingot bench`
#include "cli/BenchPeak.h"
#include "cli/BenchTrace.h"
#include "cli/Call.h"
#include "cli/Text.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

#include <chrono>
#include <numeric>

using namespace llvm;

namespace ingot::cli {
namespace {

struct StepTime {
  const ingot_step_info &info;
  /// Both are means for one call.
  double milliseconds;
  double launches;
  double share;
  /// Unknown unless the call has the extents that the work was counted at.
  std::optional<double> gigaflopsPerSecond;
  std::optional<double> gigabytesPerSecond;
  /// Of the peak of the step's own arithmetic.
  std::optional<double> peakShare;
};

struct Measurement {
  [[nodiscard]] double quantile(double fraction) const {
    return milliseconds[std::lround(fraction * static_cast<double>(milliseconds.size() - 1))];
  }

  /// The share of a call that its arithmetic would take at the peaks.
  [[nodiscard]] std::optional<double> peakShare() const {
    std::optional<double> total;
    for (const StepTime &step : steps)
      if (step.peakShare)
        total = total.value_or(0) + (*step.peakShare * step.share);
    return total;
  }

  /// Of each call, sorted.
  std::vector<double> milliseconds;
  std::vector<StepTime> steps;
  /// In GFLOP/s, for each kind of arithmetic that a step with a known rate does.
  MapVector<StringRef, std::optional<double>> peaks;
};

/// Calls at least `runs` times and for at least `seconds`.
Expected<std::vector<double>> timeCalls(Call &call, int64_t runs, double seconds) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> milliseconds;
  Clock::time_point now = Clock::now();
  auto deadline = now + std::chrono::duration<double>(seconds);
  while (std::ssize(milliseconds) < runs || now < deadline) {
    if (Error error = call.restoreStates())
      return error;
    Clock::time_point start = Clock::now();
    if (Error error = call.run())
      return error;
    now = Clock::now();
    milliseconds.push_back(std::chrono::duration<double, std::milli>(now - start).count());
  }
  return milliseconds;
}

std::vector<StepTime> summariseSteps(const ingot_model &model, const Call &call,
                                     ArrayRef<int64_t> nanoseconds, ArrayRef<int64_t> launches,
                                     ArrayRef<double> calls) {
  bool isTuned = llvm::equal(call.dims(), dimensionsOf(call.entry()),
                             [](int64_t extent, const auto &info) { return extent == info.opt; });
  auto runs = static_cast<double>(calls.size());
  double meanCall = std::accumulate(calls.begin(), calls.end(), 0.0) / runs;
  std::vector<StepTime> steps;
  for (auto [info, time, count] :
       zip_equal(items(model.steps, model.step_count), nanoseconds, launches)) {
    if (info.entry != call.entryIndex())
      continue;
    double milliseconds = static_cast<double>(time) / 1e6 / runs;
    StepTime step{info, milliseconds, static_cast<double>(count) / runs, milliseconds / meanCall};
    if (isTuned && time > 0) {
      double launchesPerNanosecond = static_cast<double>(count) / static_cast<double>(time);
      step.gigaflopsPerSecond = static_cast<double>(info.flops) * launchesPerNanosecond;
      step.gigabytesPerSecond = static_cast<double>(info.bytes) * launchesPerNanosecond;
    }
    steps.push_back(step);
  }
  return steps;
}

void compareWithPeaks(const ingot_model &model, int64_t threads, Measurement &result) {
  for (StepTime &step : result.steps) {
    if (!step.gigaflopsPerSecond)
      continue;
    auto [peak, isNew] = result.peaks.try_emplace(arithmeticOf(step.info));
    if (isNew)
      peak->second = measurePeak(model, peak->first, threads);
    if (peak->second)
      step.peakShare = *step.gigaflopsPerSecond / *peak->second;
  }
}

Expected<Measurement> measure(const ingot_model &model, Call &call,
                              const BenchArguments &arguments) {
  double seconds = arguments.runs > 0 ? 0 : arguments.seconds;
  if (Error error = timeCalls(call, 2, seconds / 10).takeError())
    return error;

  std::vector<int64_t> nanoseconds(model.step_count);
  std::vector<int64_t> launches(model.step_count);
  if (arguments.profile)
    model.profile(call.instance(), nanoseconds.data(), launches.data());
  Measurement result;
  Error error = timeCalls(call, arguments.runs > 0 ? arguments.runs : 5, seconds)
                    .moveInto(result.milliseconds);
  model.profile(call.instance(), nullptr, nullptr);
  if (error)
    return error;
  llvm::sort(result.milliseconds);
  if (arguments.profile)
    result.steps = summariseSteps(model, call, nanoseconds, launches, result.milliseconds);
  // The peaks that are measured are the CPU's.
  if (!gpuOf(model))
    compareWithPeaks(model, model.threads(call.instance()), result);
  return result;
}

void printSteps(ArrayRef<StepTime> steps) {
  auto rate = [](std::optional<double> value) {
    return value.value_or(0) > 0 ? formatv("{0:f1}", *value).str() : "-";
  };
  std::vector<std::vector<std::string>> rows = {
      {"step", "ms", "share", "GFLOP/s", "of peak", "GB/s", "work", "nodes"}};
  for (auto [index, step] : enumerate(steps)) {
    constexpr size_t nodesShown = 3;
    std::vector<StringRef> nodes = nodesOf(step.info);
    std::string names = join(ArrayRef(nodes).take_front(nodesShown), ", ");
    if (nodes.size() > nodesShown)
      names += formatv(" and {0} more", nodes.size() - nodesShown);
    rows.push_back({std::to_string(index), formatv("{0:f3}", step.milliseconds),
                    formatv("{0:p1}", step.share), rate(step.gigaflopsPerSecond),
                    step.peakShare.value_or(0) > 0 ? formatv("{0:p0}", *step.peakShare).str() : "-",
                    rate(step.gigabytesPerSecond), step.info.description, names});
  }
  printTable("rrrrrrll", rows);
}

void printPeaks(const Measurement &result) {
  std::optional<double> share = result.peakShare();
  if (!share)
    return;
  outs() << formatv("{0:p1} of the measured peak, which is ", *share);
  ListSeparator comma;
  for (auto [arithmetic, peak] : result.peaks)
    if (peak)
      outs() << comma << formatv("{0:f0} GFLOP/s in {1}", *peak, arithmetic);
  outs() << '\n';
}

void printText(const ingot_model &model, const Call &call, const Measurement &result) {
  if (!result.steps.empty())
    printSteps(result.steps);
  printPeaks(result);
  outs() << printable(model.name) << " on "
         << (gpuOf(model) ? "the GPU" : formatCount(model.threads(call.instance()), "thread"));
  for (auto [dimension, extent] : zip_equal(dimensionsOf(call.entry()), call.dims()))
    outs() << ", " << printable(dimension.name) << '=' << extent;
  outs() << formatv(": median {0:f3} ms (best {1:f3}, 10% {2:f3}, 90% {3:f3}; {4})\n",
                    result.quantile(0.5), result.quantile(0), result.quantile(0.1),
                    result.quantile(0.9), formatCount(std::ssize(result.milliseconds), "run"));
}

json::Object stepJson(const StepTime &step) {
  return json::Object{{"kernel", jsonText(step.info.kernel)},
                      {"description", jsonText(step.info.description)},
                      {"nodes", jsonArray(nodesOf(step.info), jsonText)},
                      {"ms", step.milliseconds},
                      {"share", step.share},
                      {"launches", step.launches},
                      {"gflops_per_s", step.gigaflopsPerSecond},
                      {"gb_per_s", step.gigabytesPerSecond},
                      {"arithmetic", arithmeticOf(step.info)},
                      {"peak_share", step.peakShare}};
}

void addProfile(json::Object &report, const Measurement &result) {
  json::Object peaks;
  for (auto [arithmetic, peak] : result.peaks)
    peaks[arithmetic] = peak;
  report["peak_gflops_per_s"] = std::move(peaks);
  report["peak_share"] = result.peakShare();
  report["steps"] = jsonArray(result.steps, stepJson);
}

json::Object toJson(const ingot_model &model, const Call &call, const Measurement &result) {
  json::Object dims;
  for (auto [dimension, extent] : zip_equal(dimensionsOf(call.entry()), call.dims()))
    dims[asUtf8(dimension.name)] = extent;
  return json::Object{{"name", jsonText(model.name)},
                      {"entry", jsonText(call.entry().name)},
                      {"threads", model.threads(call.instance())},
                      {"dims", std::move(dims)},
                      {"runs", result.milliseconds.size()},
                      {"median_ms", result.quantile(0.5)},
                      {"min_ms", result.quantile(0)},
                      {"p10_ms", result.quantile(0.1)},
                      {"p90_ms", result.quantile(0.9)}};
}

} // namespace

Error benchCommand(const BenchArguments &arguments) {
  Expected<const ingot_model &> model = loadLibrary(arguments.library.paths.front());
  if (!model)
    return model.takeError();
  Expected<Call> call = Call::prepare(*model, arguments.call, arguments.library.dimensions,
                                      Call::MissingInputs::Invent);
  if (!call)
    return call.takeError();
  Expected<Measurement> result = measure(*model, *call, arguments);
  if (!result)
    return result.takeError();
  if (!arguments.trace.empty())
    if (Error error = traceCall(*model, *call, arguments.trace))
      return error;

  if (!arguments.json) {
    printText(*model, *call, *result);
    return Error::success();
  }
  json::Object report = toJson(*model, *call, *result);
  if (arguments.profile)
    addProfile(report, *result);
  printJson(std::move(report));
  return Error::success();
}

} // namespace ingot::cli
