#include "compiler/import/Settables.h"

#include "compiler/import/Merge.h"
#include "compiler/import/Reader.h"

using namespace mlir;

namespace ingot {
namespace {

/// On a parameter that was settable: why it no longer is.
constexpr StringLiteral frozenAttribute = "ingot.frozen_since";

/// Takes the notes off the parameters that were frozen, and says whether there were any.
llvm::Expected<bool> settleFrozen(const ImportOptions &options, ModuleOp module) {
  bool found = false;
  for (GlobalOp global : module.getOps<GlobalOp>()) {
    auto reason = cast_or_null<StringAttr>(global->removeAttr(frozenAttribute));
    if (!reason)
      continue;
    if (llvm::is_contained(options.settables, sharedNameOf(global)))
      return llvm::make_error<UsageError>("'" + sharedNameOf(global) +
                                          "' cannot be settable, since " + reason.getValue());
    global->removeAttr(publicNameAttribute);
    found = true;
  }
  return found;
}

} // namespace

bool matchesPattern(StringRef pattern, StringRef name) {
  // Where to try again, with one more byte for the last star.
  std::optional<std::pair<StringRef, StringRef>> retry;
  while (!name.empty()) {
    if (pattern.consume_front("*"))
      retry = {pattern, name};
    else if (pattern.consume_front("?") || pattern.consume_front(name.take_front()))
      name = name.drop_front();
    else if (retry)
      std::tie(pattern, name) = *(retry = {retry->first, retry->second.drop_front()});
    else
      return false;
  }
  return pattern.ltrim('*').empty();
}

PatternSet::PatternSet(ArrayRef<std::string> patterns) {
  for (StringRef pattern : patterns) {
    if (pattern.find_first_of("*?") == StringRef::npos)
      names.insert(pattern);
    else
      wildcards.push_back(pattern.str());
  }
}

bool PatternSet::matches(StringRef name) const {
  return names.contains(name) ||
         llvm::any_of(wildcards, [&](StringRef pattern) { return matchesPattern(pattern, name); });
}

void freeze(GlobalOp settable, const Twine &reason) {
  if (settable.getKind() != ParameterKind::Settable)
    return;
  settable.setKind(ParameterKind::Frozen);
  settable->setAttr(frozenAttribute, StringAttr::get(settable.getContext(), reason));
}

void makeGlobalsSettable(const ImportOptions &options, ModuleOp module) {
  llvm::StringSet<> written;
  module.walk([&](SetParameterOp write) { written.insert(write.getSymbol()); });
  PatternSet asked(options.settables);
  bool changed = false;
  for (GlobalOp global : module.getOps<GlobalOp>()) {
    if (global.getKind() == ParameterKind::Mutable || written.contains(global.getSymName()))
      continue;
    if (global.getKind() == ParameterKind::Frozen) {
      if (!asked.matches(global.getSymName()))
        continue;
      global.setKind(ParameterKind::Settable);
      changed = true;
    }
    global->setAttr(publicNameAttribute,
                    StringAttr::get(module.getContext(), sharedNameOf(global)));
  }
  if (!changed)
    return;

  SymbolTable symbols(module);
  DenseSet<Value> varying;
  module.walk([&](Operation *op) {
    auto read = dyn_cast<ParameterOp>(op);
    if (read ? symbols.lookup<GlobalOp>(read.getSymbol()).getKind() != ParameterKind::Settable
             : llvm::none_of(op->getOperands(), [&](Value x) { return varying.contains(x); }))
      return;
    varying.insert_range(op->getResults());
    if (auto write = dyn_cast<SetParameterOp>(op))
      if (auto global = symbols.lookup<GlobalOp>(write.getSymbol());
          global.getKind() == ParameterKind::Frozen)
        global.setKind(ParameterKind::Settable);
  });
}

llvm::Expected<OwningOpRef<ModuleOp>> importWithSettables(const ImportOptions &options,
                                                          ImportFunction import) {
  if (options.settables.empty())
    return import(options);
  ImportOptions narrowed = options;
  narrowed.settables.clear();

  OwningOpRef<ModuleOp> module;
  try {
    if (llvm::Error error = import(options).moveInto(module))
      return error;
  } catch (const ShapeError &error) {
    // This throws in turn, if the model is at fault with or without the option.
    if (llvm::Error other = import(narrowed).takeError())
      return other;
    throw ModelError("{0}; that comes of --settable, so name fewer parameters", error.what());
  }
  llvm::Expected<bool> frozeAny = settleFrozen(options, *module);
  if (!frozeAny)
    return frozeAny.takeError();
  if (!*frozeAny)
    return module;

  // The frozen ones are still parameters. A second import folds them, as one without patterns does.
  for (GlobalOp global : module->getOps<GlobalOp>())
    if (global.getKind() == ParameterKind::Settable)
      narrowed.settables.push_back(sharedNameOf(global).str());
  if (llvm::Error error = import(narrowed).moveInto(module))
    return error;
  if (llvm::Error error = settleFrozen(options, *module).takeError())
    return error;
  return module;
}

} // namespace ingot
