#include "cli/Graph.h"

#include "cli/GraphDot.h"
#include "cli/GraphProfile.h"
#include "compiler/LineBreak.h"
#include "compiler/output/StagedFile.h"
#include "compiler/output/Targets.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <fcntl.h>
#include <unistd.h>

using namespace llvm;

namespace ingot::cli {
namespace {

constexpr std::array<StringRef, 2> sourceFormats = {"dot", "gv"};
constexpr std::array<StringRef, 9> pictureFormats = {"svg", "png",  "pdf", "jpg", "jpeg",
                                                     "gif", "webp", "ps",  "eps"};

Error render(StringRef program, StringRef source, StringRef format, StagedFile &output) {
  Expected<StagedFile> input = StagedFile::createTemporary();
  if (!input)
    return input.takeError();
  Expected<StagedFile> log = StagedFile::createTemporary();
  if (!log)
    return log.takeError();
  if (Error error = input->write(source))
    return error;
  // Graphviz overlooks a failed write, so the picture comes through a pipe.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return errorCodeToError(errnoAsErrorCode());
  std::string problem;
  std::string pipePath = "/proc/self/fd/" + std::to_string(ends[1]);
  sys::ProcessInfo child = sys::ExecuteNoWait(program, {"dot", "-T", format}, std::nullopt,
                                              {input->path(), pipePath, log->path()}, 0, &problem);
  close(ends[1]);
  SmallString<0> picture;
  Error unread = sys::fs::readNativeFileToEOF(ends[0], picture);
  close(ends[0]);
  int status = child.Pid ? sys::Wait(child, std::nullopt, &problem).ReturnCode : -1;
  if (unread)
    return unread;
  // Graphviz exits with 0 even where it could not make a picture.
  if (status == 0 && !picture.empty())
    return output.write(picture);
  if (auto messages = MemoryBuffer::getFile(log->path()))
    problem += withLineBreaks((*messages)->getBuffer().trim().take_front(1000));
  return createStringError(formatv("{0}: Graphviz ({1}) failed with status {2}: {3}",
                                   output.destination(), program, status, problem));
}

} // namespace

Error drawGraph(const Entries &models, const CompileOptions &options,
                const InspectArguments &arguments) {
  std::string format = sys::path::extension(arguments.graph).substr(1).lower();
  std::string program;
  if (is_contained(pictureFormats, format)) {
    ErrorOr<std::string> found = sys::findProgramByName("dot");
    if (!found)
      return createStringError("drawing " + arguments.graph +
                               " needs Graphviz, but its program 'dot' is not on PATH; install "
                               "the package graphviz, or write a .dot file");
    program = *found;
  } else if (!is_contained(sourceFormats, format)) {
    return make_error<UsageError>("the graph '" + arguments.graph + "' must end in ." +
                                  join(pictureFormats, ", .") + ", ." +
                                  join(sourceFormats, " or ."));
  }
  Expected<StagedFile> output = StagedFile::create(arguments.graph);
  if (!output)
    return output.takeError();

  Expected<std::vector<Dataflow>> flows =
      traceDataflow(models, options.import, options.preparation);
  if (!flows)
    return flows.takeError();
  Expected<Profiles> profiles = readProfiles(arguments.profiles, *flows);
  if (!profiles)
    return profiles.takeError();
  std::string title =
      models.files() + " for " +
      (options.preparation.gpu ? options.preparation.gpu->name() : namesOf(options.processors));
  std::string source = formatDot(title, *flows, *profiles);
  if (Error error =
          program.empty() ? output->write(source) : render(program, source, format, *output))
    return error;
  return output->commit();
}

} // namespace ingot::cli
