#include "test/fuzz/Readers.h"

#include "cli/Npz.h"
#include "compiler/Compiler.h"
#include "compiler/LibraryFacts.h"

#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace ingot::fuzz {
namespace {

/// Lasts for one input.
class Folder {
public:
  Folder() { cantFail(errorCodeToError(sys::fs::createUniqueDirectory("ingot-fuzz", path))); }
  ~Folder() { std::ignore = sys::fs::remove_directories(path); }

  [[nodiscard]] std::string add(StringRef name, StringRef content) const {
    std::string file = (path + "/" + name).str();
    writeFile(file, content);
    return file;
  }

private:
  SmallString<128> path;
};

/// Shows the outcome under INGOT_FUZZ_VERBOSE.
void tell(const std::string &problem) {
  static const bool isVerbose = std::getenv("INGOT_FUZZ_VERBOSE") != nullptr;
  if (isVerbose)
    errs() << (problem.empty() ? "accepted" : "refused: " + problem) << '\n';
}

/// As `ingot inspect` does, for a CPU that is the same everywhere, and then for a GPU.
void inspectModel(StringRef input, StringRef modelName, StringRef weightsName) {
  auto [model, weights] = input.split(weightsMark);
  Folder folder;
  if (!weights.empty())
    std::ignore = folder.add(weightsName, weights);
  Expected<Entries> entries = openModels({folder.add(modelName, model)});
  if (!entries)
    return tell(toString(entries.takeError()));
  Expected<LibraryFacts> facts = inspect(*entries, {}, {});
  if (!facts)
    return tell(toString(facts.takeError()));
  const std::string &problem = facts->models.front().report.problem;
  tell(problem);
  if (problem.empty() && input.size() % 4 == 0) {
    PreparationOptions forGpu;
    forGpu.gpu.emplace();
    consumeError(inspect(*entries, {}, forGpu).takeError());
  }
}

} // namespace

void writeFile(const Twine &path, StringRef content) {
  std::error_code error;
  raw_fd_ostream(path.str(), error) << content;
  cantFail(errorCodeToError(error));
}

void readOnnx(StringRef input) { inspectModel(input, "model.onnx", "weights.bin"); }

void readPaddle(StringRef input) {
  bool isPickled = input.split(weightsMark).second.starts_with("\x80");
  inspectModel(input, "model.pdmodel", isPickled ? "model.pdparams" : "model.pdiparams");
}

void readMxnet(StringRef input) { inspectModel(input, "model-symbol.json", "model-0000.params"); }

void readNumpy(StringRef input) {
  if (!input.starts_with("PK"))
    return tell(toString(cli::parseNpy(input).takeError()));
  Folder folder;
  Expected<cli::Npz> archive = cli::Npz::open(folder.add("arrays.npz", input));
  if (!archive)
    return tell(toString(archive.takeError()));
  for (StringRef name : archive->names())
    tell(toString(archive->read(name).takeError()));
}

} // namespace ingot::fuzz
