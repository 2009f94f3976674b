#include "compiler/import/Entries.h"

#include "compiler/import/States.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace ingot {
namespace {

using Entry = Entries::Entry;
using Names = std::vector<std::string>;

Error usageError(const Twine &message) { return llvm::make_error<UsageError>(message); }

/// Imports every entry so that what one of them writes is a parameter in the others, however small,
/// and needs no stored value if a startup program gives it one.
class EntryImporter {
public:
  EntryImporter(ArrayRef<Entry> entries, std::vector<ImportOptions> options, SideFile &sideFile)
      : entries(entries), options(std::move(options)), sideFile(sideFile), parts(entries.size()),
        files(entries.size()), refusals(entries.size()) {}

  Expected<std::vector<EntryModule>> run(Names *sources) {
    for (size_t number : llvm::seq(entries.size())) {
      if (Error error = importAllowingMissing(number))
        return error;
      noteWrites(*parts[number].module);
    }
    for (size_t number : llvm::seq(entries.size())) {
      if (Error error = exposeWritten(number))
        return error;
      if (Error error = checkMissing(number))
        return error;
      for (std::string &file : files[number])
        if (sources && !llvm::is_contained(*sources, file))
          sources->push_back(std::move(file));
    }
    return std::move(parts);
  }

private:
  Error import(size_t number) {
    const auto &[name, model] = entries[number];
    parts[number] = {name, model->path()};
    return entries[number].blame(
        model->import(options[number], sideFile, &files[number]).moveInto(parts[number].module));
  }

  Error importAllowingMissing(size_t number) {
    Error error = import(number);
    if (!error || entries.size() == 1 || error.isA<UsageError>())
      return error;
    refusals[number] = llvm::toString(std::move(error));
    options[number].allowsMissingWeights = true;
    return import(number);
  }

  void noteWrites(ModuleOp module) {
    llvm::StringSet<> read;
    module.walk([&](ParameterOp op) { read.insert(op.getSymbol()); });
    for (GlobalOp global : module.getOps<GlobalOp>()) {
      if (global.getKind() != ParameterKind::Mutable)
        continue;
      written.insert(sharedNameOf(global));
      if (!read.contains(global.getSymName()))
        initialised.insert(sharedNameOf(global));
    }
  }

  /// As settable parameters they are neither folded nor merged, and merging makes them mutable.
  Error exposeWritten(size_t number) {
    if (entries.size() == 1)
      return Error::success();
    llvm::StringSet<> hidden = written;
    for (GlobalOp global : parts[number].module->getOps<GlobalOp>())
      if (global.getKind() != ParameterKind::Frozen)
        hidden.erase(sharedNameOf(global));
    if (hidden.empty())
      return Error::success();
    Expected<std::vector<ValueReport>> values = entries[number].model->values();
    if (!values)
      return values.takeError();
    Names &patterns = options[number].settables;
    size_t before = patterns.size();
    for (const ValueReport &value : *values)
      if (value.op.empty() && hidden.contains(value.name))
        patterns.push_back(value.name);
    return patterns.size() == before ? Error::success() : import(number);
  }

  Error checkMissing(size_t number) {
    if (refusals[number].empty())
      return Error::success();
    SmallVector<StringRef> missing;
    bool isHelped = false;
    for (GlobalOp global : parts[number].module->getOps<GlobalOp>()) {
      bool isInternal =
          global.getKind() == ParameterKind::Mutable && !global->hasAttr(publicNameAttribute);
      if (global.getInitialAttr() || isInternal)
        continue;
      if (initialised.contains(sharedNameOf(global)))
        isHelped = true;
      else
        missing.push_back(sharedNameOf(global));
    }
    if (!isHelped)
      return llvm::createStringError(refusals[number]);
    if (missing.empty())
      return Error::success();
    return llvm::createStringError(parts[number].file + ": no weights file holds '" +
                                   llvm::join(missing, "', '") + "', and no entry initialises " +
                                   (missing.size() == 1 ? "it" : "them"));
  }

  ArrayRef<Entry> entries;
  std::vector<ImportOptions> options;
  SideFile &sideFile;
  std::vector<EntryModule> parts;
  std::vector<Names> files;
  /// Why an entry did not import while all of its weights were required.
  Names refusals;
  llvm::StringSet<> written;
  /// Those of `written` that an entry writes without reading them.
  llvm::StringSet<> initialised;
};

/// The name and the path.
Expected<std::pair<StringRef, StringRef>> splitArgument(StringRef text, bool isAlone) {
  auto [name, path] = text.split('=');
  if (!text.contains('=') || name.contains('/') || Model::exists(text)) {
    if (isAlone)
      return std::pair(StringRef(), text);
    return usageError("each of several models needs the name of its entry, as in ENTRY=" + text);
  }
  if (path.empty() || !llvm::Regex("^[A-Za-z][A-Za-z0-9_]*$").match(name))
    return usageError("'" + text +
                      "' is neither a model nor ENTRY=MODEL, where ENTRY takes letters, digits and "
                      "underscores, and starts with a letter");
  return std::pair(name, path);
}

} // namespace

Error Entry::blame(Error error) const {
  return llvm::handleErrors(std::move(error), [&](const UsageError &usage) {
    std::string place = name.empty() ? "" : "entry '" + name + "' (" + model->path() + "): ";
    return usageError(place + usage.getMessage());
  });
}

Expected<Entries> Entries::open(ArrayRef<std::string> arguments, const DialectRegistry &dialects) {
  Entries result;
  auto context = std::make_shared<MLIRContext>(dialects);
  for (StringRef argument : arguments) {
    auto parts = splitArgument(argument, arguments.size() == 1);
    if (!parts)
      return parts.takeError();
    auto [name, path] = *parts;
    Expected<std::string> file = Model::find(path);
    if (!file)
      return file.takeError();
    Entry entry{name.str()};
    for (const Entry &earlier : result.entries) {
      if (earlier.name == name)
        return usageError("two entries are named '" + name + "'");
      // A link to the same file may have other weights beside it.
      if (earlier.model->path() == *file)
        entry.model = earlier.model;
    }
    if (!entry.model) {
      Expected<Model> model = Model::open(*file, context, arguments.size() > 1);
      if (!model)
        return model.takeError();
      entry.model = std::make_shared<Model>(std::move(*model));
    }
    result.entries.push_back(std::move(entry));
  }
  return result;
}

std::string Entries::files() const {
  llvm::SetVector<StringRef> paths;
  for (const Entry &entry : entries)
    paths.insert(entry.model->path());
  return llvm::join(paths, ", ");
}

Expected<OwningOpRef<ModuleOp>> Entries::import(const ImportOptions &options, SideFile &sideFile,
                                                bool hasExternalWeights, Names *sources) const {
  Expected<std::vector<ImportOptions>> routed = route(options, sideFile);
  if (!routed)
    return routed.takeError();
  for (ImportOptions &each : *routed)
    each.keepsWeightsOutOfCode = hasExternalWeights;
  Expected<std::vector<EntryModule>> parts =
      EntryImporter(entries, std::move(*routed), sideFile).run(sources);
  if (!parts)
    return parts.takeError();

  OwningOpRef<ModuleOp> module;
  if (entries.front().name.empty())
    module = std::move(parts->front().module);
  else if (Error error =
               mergeEntries(*parts, hasExternalWeights ? Sharing::EqualByDesign : Sharing::AllEqual)
                   .moveInto(module))
    return error;
  if (Error error = checkSettables(options, *module))
    return error;
  if (Error error = keepStates(*module, options.states, options.constants, sideFile))
    return error;
  return module;
}

} // namespace ingot
