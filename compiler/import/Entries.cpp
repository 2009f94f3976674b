#include "compiler/import/Entries.h"

#include "compiler/import/Options.h"
#include "compiler/import/Settables.h"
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

/// A model's own errors name its file already, but those about options do not.
Error inEntry(const Entry &entry, Error error) {
  return llvm::handleErrors(std::move(error), [&](const UsageError &usage) {
    if (entry.name.empty())
      return usageError(usage.getMessage());
    return usageError("entry '" + entry.name + "' (" + entry.model->path() +
                      "): " + usage.getMessage());
  });
}

bool isStored(const ValueReport &value) { return value.op.empty() || value.op == "Constant"; }

/// The name in an option, which `Router` rewrites.
std::string &nameIn(std::string &option) { return option; }
std::string &nameIn(ShapeOption &option) { return option.input; }
std::string &nameIn(ConstantOption &option) { return option.input; }
std::string &nameIn(DimensionOption &option) { return option.name; }
std::string &nameIn(TensorReport &option) { return option.name; }

/// Gives each option to the entries that have what it names.
class Router {
public:
  Router(ArrayRef<Entry> entries, const ImportOptions &all, SideFile &sideFile)
      : entries(entries), all(all), sideFile(sideFile),
        routed(entries.size(), {.customOperators = all.customOperators}) {}

  Expected<std::vector<ImportOptions>> run() {
    std::vector<Names> values(entries.size());
    std::vector<Names> stored(entries.size());
    std::vector<Names> inputs(entries.size());
    for (auto [number, entry] : llvm::enumerate(entries)) {
      Expected<std::vector<ValueReport>> reports = entry.model->values();
      if (!reports)
        return reports.takeError();
      for (const ValueReport &value : *reports) {
        values[number].push_back(value.name);
        if (isStored(value))
          stored[number].push_back(value.name);
      }
    }
    if (Error error = route(&ImportOptions::fetches, "--fetch", "value", values))
      return error;
    if (Error error = route(&ImportOptions::feeds, "--feed", "value", values))
      return error;
    routeSettables(stored);

    for (auto [entry, options, names] : llvm::zip_equal(entries, routed, inputs)) {
      Expected<ModelReport> report = entry.model->describe({.fetches = options.fetches}, sideFile);
      if (!report)
        return report.takeError();
      for (const auto &input : llvm::concat<const TensorReport>(report->inputs, options.feeds))
        names.push_back(input.name);
    }
    if (Error error = route(&ImportOptions::shapes, "--shape", "input", inputs))
      return error;
    if (Error error = route(&ImportOptions::constants, "--const", "input", inputs))
      return error;
    if (Error error = routeDimensions())
      return error;
    return std::move(routed);
  }

private:
  /// The entry that `name` starts with, which is taken off.
  std::optional<size_t> takePrefix(std::string &name) const {
    for (auto [number, entry] : llvm::enumerate(entries))
      if (name.starts_with(entry.name + ":")) {
        name.erase(0, entry.name.size() + 1);
        return number;
      }
    return std::nullopt;
  }

  /// An option with a prefix replaces a bare one for the same name.
  template <typename Option>
  Error route(std::vector<Option> ImportOptions::*list, StringRef flag, StringRef what,
              ArrayRef<Names> known) {
    for (Option option : all.*list) {
      std::string &name = nameIn(option);
      auto hasName = [&](const Names &names) { return llvm::is_contained(names, name); };
      std::optional<size_t> only = llvm::any_of(known, hasName) ? std::nullopt : takePrefix(name);
      if (only ? !hasName(known[*only]) : llvm::none_of(known, hasName))
        return refuse(flag, what, name, only, known);
      for (auto [number, options] : llvm::enumerate(routed)) {
        if (only.value_or(number) != number || !hasName(known[number]))
          continue;
        auto earlier = llvm::find_if(options.*list, [&](Option &x) { return nameIn(x) == name; });
        if (earlier == (options.*list).end())
          (options.*list).push_back(option);
        else if (only)
          *earlier = option;
      }
    }
    return Error::success();
  }

  [[nodiscard]] Error refuse(StringRef flag, StringRef what, StringRef name,
                             std::optional<size_t> only, ArrayRef<Names> known) const {
    std::string message = llvm::formatv("{0} names '{1}', which is no {2} of {3}", flag, name, what,
                                        only ? "entry '" + entries[*only].name + "'" : "any entry");
    for (auto [number, entry, names] : llvm::enumerate(entries, known)) {
      if (only.value_or(number) != number)
        continue;
      auto values = llvm::map_to_vector(names, [](const auto &x) { return ValueReport{x}; });
      message += llvm::formatv("\n  {0} ({1}): {2}", entry.name, entry.model->path(),
                               names.empty() ? "it has none"
                                             : "the nearest are " + nearestNames(name, values));
    }
    return usageError(message);
  }

  /// Whether a pattern matches anything shows only after the import.
  void routeSettables(ArrayRef<Names> stored) {
    for (std::string pattern : all.settables) {
      bool matchesWhole = llvm::any_of(stored, [&](const Names &names) {
        return llvm::any_of(names, [&](StringRef name) { return matchesPattern(pattern, name); });
      });
      std::optional<size_t> only = matchesWhole ? std::nullopt : takePrefix(pattern);
      for (auto [number, options] : llvm::enumerate(routed))
        if (only.value_or(number) == number)
          options.settables.push_back(pattern);
    }
  }

  /// Dimensions come from the inputs as they are declared, overridden or fed.
  Error routeDimensions() {
    if (all.dimensions.empty())
      return Error::success();
    std::vector<Names> known(entries.size());
    for (auto [entry, options, names] : llvm::zip_equal(entries, routed, known)) {
      ImportOptions cut = options;
      std::erase_if(cut.constants, [&](const auto &x) { return !options.isFed(x.input); });
      ImportOptions whole = cut;
      whole.feeds.clear();
      whole.constants.clear();
      std::erase_if(whole.shapes, [&](const auto &x) { return options.isFed(x.input); });
      for (const ImportOptions *asked : {&cut, &whole}) {
        Expected<ModelReport> report = entry.model->describe(*asked, sideFile);
        if (!report)
          return inEntry(entry, report.takeError());
        for (const TensorReport &input : report->inputs)
          for (const Extent &extent : input.shape.value_or(Shape()))
            if (auto name = extent.asDimension(); name && !llvm::is_contained(names, *name))
              names.push_back(name->str());
      }
    }
    return route(&ImportOptions::dimensions, "--dim", "dimension", known);
  }

  ArrayRef<Entry> entries;
  const ImportOptions &all;
  SideFile &sideFile;
  std::vector<ImportOptions> routed;
};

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
    return inEntry(
        entries[number],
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

Expected<std::vector<ImportOptions>> Entries::route(const ImportOptions &options,
                                                    SideFile &sideFile) const {
  ImportOptions all = options;
  std::erase_if(all.constants, [&](const auto &x) { return startsState(x, options.states); });
  if (entries.front().name.empty())
    return std::vector{std::move(all)};
  return Router(entries, all, sideFile).run();
}

Error Entries::checkSettables(const ImportOptions &options, ModuleOp module) const {
  for (StringRef pattern : options.settables) {
    auto [prefix, rest] = pattern.split(':');
    auto entry = llvm::find_if(entries, [&](const Entry &x) { return x.name == prefix; });
    bool matches = false;
    SymbolTable symbols(module);
    module.walk([&](ParameterOp read) {
      auto global = symbols.lookup<GlobalOp>(read.getSymbol());
      matches |= global->hasAttr(publicNameAttribute) &&
                 (matchesPattern(pattern, sharedNameOf(global)) ||
                  (read->getParentOfType<func::FuncOp>().getName() == prefix &&
                   matchesPattern(rest, sharedNameOf(global))));
    });
    if (matches)
      continue;
    std::vector<ValueReport> stored;
    for (const Entry &x : entry == entries.end() ? list() : ArrayRef(*entry)) {
      Expected<std::vector<ValueReport>> values = x.model->values();
      if (!values)
        return values.takeError();
      llvm::append_range(stored, llvm::make_filter_range(*values, isStored));
    }
    return usageError("--settable '" + pattern +
                      "' matches no parameter that the outputs need and that can be replaced; the "
                      "nearest names are " +
                      nearestNames((entry == entries.end() ? pattern : rest).trim('*'), stored));
  }
  return Error::success();
}

Expected<OwningOpRef<ModuleOp>> Entries::import(const ImportOptions &options, SideFile &sideFile,
                                                bool hasExternalWeights, Names *sources) const {
  Expected<std::vector<ImportOptions>> routed = route(options, sideFile);
  if (!routed)
    return routed.takeError();
  if (hasExternalWeights)
    llvm::for_each(*routed, keepWeightsOutOfCode);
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
  if (!options.states.empty())
    if (Error error = keepStates(*module, options.states, options.constants, sideFile))
      return error;
  return module;
}

} // namespace ingot
