// Settles which entries each option is meant for.
#include "compiler/import/Entries.h"

#include "compiler/LineBreak.h"
#include "compiler/import/Options.h"
#include "compiler/import/Settables.h"
#include "compiler/import/StatePorts.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace ingot {
namespace {

using Entry = Entries::Entry;
using Names = std::vector<std::string>;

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
      message += llvm::formatv("{0}  {1} ({2}): {3}", lineBreak(), entry.name, entry.model->path(),
                               names.empty() ? "it has none"
                                             : "the nearest are " + nearestNames(name, values));
    }
    return llvm::make_error<UsageError>(message);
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
      SmallVector<Shape> shapes;
      for (const ImportOptions *asked : {&cut, &whole}) {
        Expected<ModelReport> report = entry.model->describe(*asked, sideFile);
        if (!report)
          return entry.blame(report.takeError());
        for (const TensorReport &input : report->inputs)
          shapes.push_back(input.shape.value_or(Shape()));
      }
      names = dimensionsOf(shapes);
    }
    return route(&ImportOptions::dimensions, "--dim", "dimension", known);
  }

  ArrayRef<Entry> entries;
  const ImportOptions &all;
  SideFile &sideFile;
  std::vector<ImportOptions> routed;
};

} // namespace

Expected<std::vector<ImportOptions>> Entries::route(const ImportOptions &options,
                                                    SideFile &sideFile) const {
  ImportOptions all = options;
  std::erase_if(all.constants, [&](const auto &x) { return startsState(x, options.states); });
  if (entries.front().name.empty())
    return std::vector{std::move(all)};
  return Router(entries, all, sideFile).run();
}

Error Entries::checkSettables(const ImportOptions &options, ModuleOp module) const {
  SymbolTable symbols(module);
  for (StringRef pattern : options.settables) {
    auto [prefix, rest] = pattern.split(':');
    auto entry = llvm::find_if(entries, [&](const Entry &x) { return x.name == prefix; });
    bool matches = false;
    module.walk([&](ParameterOp read) {
      auto global = symbols.lookup<GlobalOp>(read.getSymbol());
      matches |= global.getKind() == ParameterKind::Settable &&
                 global->hasAttr(publicNameAttribute) &&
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
    return llvm::make_error<UsageError>(
        "--settable '" + pattern +
        "' matches no parameter that the outputs need and that can be replaced (what a "
        "program writes is state); the "
        "nearest names are " +
        nearestNames((entry == entries.end() ? pattern : rest).trim('*'), stored));
  }
  return Error::success();
}

} // namespace ingot
