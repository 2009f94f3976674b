#include "compiler/import/Merge.h"

#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace ingot {
namespace {

/// The initial values of parameters, mapped for as long as this lives.
class Contents {
public:
  StringRef of(GlobalOp global) {
    BytesAttr place = global.getInitialAttr();
    if (place.getLength() == 0)
      return {};
    // The side file may have grown since a part of it was mapped.
    std::unique_ptr<llvm::MemoryBuffer> &range = ranges[place];
    if (!range)
      range = mapRange(place);
    return range->getBuffer();
  }

  bool areEqual(GlobalOp a, GlobalOp b) {
    return a.getInitialAttr() == b.getInitialAttr() || of(a) == of(b);
  }

  /// Tells most tensors of one type apart, and touches three pages.
  uint64_t sample(GlobalOp global) {
    constexpr size_t length = 64;
    StringRef bytes = of(global);
    return llvm::xxh3_64bits((bytes.take_front(length) + bytes.substr(bytes.size() / 2, length) +
                              bytes.take_back(length))
                                 .str());
  }

  bool isUniform(GlobalOp global) {
    StringRef bytes = of(global);
    size_t width = bytesPerElement(global.getType().getElementType());
    return bytes.empty() || bytes.drop_front(width) == bytes.drop_back(width);
  }

private:
  DenseMap<BytesAttr, std::unique_ptr<llvm::MemoryBuffer>> ranges;
};

std::string describeType(GlobalOp global) {
  return elementName(global.getType().getElementType()) + toString(shapeOf(global.getType()));
}

/// The names of dimensions mean nothing outside their entry.
bool haveSameType(GlobalOp a, GlobalOp b) {
  return a.getType().getElementType() == b.getType().getElementType() &&
         a.getType().getShape() == b.getType().getShape();
}

class Merger {
public:
  Merger(ArrayRef<EntryModule> parts, Sharing sharing)
      : parts(parts), sharing(sharing), context(parts.front().module.get().getContext()),
        merged(ModuleOp::create(UnknownLoc::get(context))), symbols(*merged) {}

  OwningOpRef<ModuleOp> run() {
    // Entries go in first, so that it is a parameter that gives way if their names clash.
    SmallVector<func::FuncOp> functions;
    for (const EntryModule &part : parts) {
      noteFile(part);
      functions.push_back(takeEntry(part));
      for (GlobalOp global : part.module.get().getOps<GlobalOp>())
        if (global.getKind() == ParameterKind::Mutable)
          mutableNames.insert(sharedNameOf(global));
    }
    firstFunction = functions.front();
    for (auto [part, function] : llvm::zip_equal(parts, functions))
      takeRest(part, function);
    return std::move(merged);
  }

private:
  struct Known {
    GlobalOp global;
    const EntryModule *part = nullptr;
  };

  void noteFile(const EntryModule &part) {
    auto file = StringAttr::get(context, part.file);
    part.module.get().walk(
        [&](Operation *op) { op->setLoc(FusedLoc::get(context, op->getLoc(), file)); });
  }

  func::FuncOp takeEntry(const EntryModule &part) {
    SmallVector<func::FuncOp> functions = entriesOf(part.module.get());
    if (functions.size() != 1)
      throw ModelError("{0}: it has {1} entries of its own, so it cannot be the entry '{2}'; "
                       "compile it alone",
                       part.file, functions.size(), part.entry);
    func::FuncOp function = functions.front();
    function->remove();
    function.setName(part.entry);
    symbols.insert(function);
    return function;
  }

  void takeRest(const EntryModule &part, func::FuncOp entry) {
    ModuleOp module = part.module.get();
    DenseMap<Attribute, GlobalOp> united;
    for (GlobalOp global : llvm::make_early_inc_range(module.getOps<GlobalOp>())) {
      StringAttr name = global.getSymNameAttr();
      united[name] = unite(global, part);
    }
    auto redirect = [&](func::FuncOp function) {
      AttrTypeReplacer replacer;
      replacer.addReplacement([&](FlatSymbolRefAttr symbol) {
        return FlatSymbolRefAttr::get(united.lookup(symbol.getAttr()));
      });
      function.walk([&](ParameterOp read) {
        GlobalOp global = united.lookup(read.getSymbolAttr().getAttr());
        read.setIsMutable(global.getKind() == ParameterKind::Mutable);
      });
      replacer.recursivelyReplaceElementsIn(function);
    };
    redirect(entry);
    for (auto function : llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      redirect(function);
      takePrivate(function);
    }
  }

  /// Optimised text may have a startup function, and a module has only one.
  void takePrivate(func::FuncOp function) {
    bool isStartup = !function.isExternal() && function.getName().starts_with("startup");
    if (isStartup && startup) {
      startup.front().getTerminator()->erase();
      startup.front().getOperations().splice(startup.front().end(),
                                             function.front().getOperations());
      return;
    }
    function->remove();
    symbols.insert(function);
    if (isStartup)
      startup = function;
  }

  /// The parameter of the merged module that stands for `global`.
  GlobalOp unite(GlobalOp global, const EntryModule &part) {
    StringRef name = sharedNameOf(global);
    if (mutableNames.contains(name))
      global.setKind(ParameterKind::Mutable);
    if (global.getKind() == ParameterKind::Frozen)
      return global.getInitialAttr() ? uniteByValue(global, part) : keep(global);
    if (global.getKind() == ParameterKind::Settable && !global->hasAttr(publicNameAttribute))
      return keep(global);

    auto [found, isNew] = named.try_emplace(name, Known{global, &part});
    if (isNew)
      return keep(global);
    auto &[first, firstPart] = found->second;
    auto place = [](const EntryModule &x) { return "entry '" + x.entry + "' (" + x.file + ")"; };
    if (!haveSameType(first, global))
      throw ModelError("entries share the parameter '{0}' by its name, but it is {1} in {2} and "
                       "{3} in {4}",
                       name, describeType(first), place(*firstPart), describeType(global),
                       place(part));
    if (Attribute publicName = global->getAttr(publicNameAttribute))
      first->setAttr(publicNameAttribute, publicName);
    if (!global.getInitialAttr())
      return first;
    if (!first.getInitialAttr()) {
      first.setInitialAttr(global.getInitialAttr());
      firstPart = &part;
    } else if (!contents.areEqual(first, global)) {
      throw ModelError("entries share the parameter '{0}' by its name, but it has one value in {1} "
                       "and another in {2}; store the same in both, or rename one",
                       name, place(*firstPart), place(part));
    }
    return first;
  }

  GlobalOp uniteByValue(GlobalOp global, const EntryModule &part) {
    GlobalOp &atPlace = byPlace[{global.getInitialAttr(), global.getType()}];
    if (atPlace)
      return atPlace;
    bool avoidsAccidents = sharing == Sharing::EqualByDesign;
    if (parts.size() == 1 || (avoidsAccidents && contents.isUniform(global)))
      return atPlace = keep(global);
    SmallVector<Known, 1> &alike = bySample[{global.getType(), contents.sample(global)}];
    for (const Known &other : alike)
      if (!(avoidsAccidents && other.part->file == part.file) &&
          contents.areEqual(other.global, global))
        return atPlace = other.global;
    alike.push_back({global, &part});
    return atPlace = keep(global);
  }

  GlobalOp keep(GlobalOp global) {
    global->remove();
    symbols.insert(global, Block::iterator(firstFunction));
    return global;
  }

  ArrayRef<EntryModule> parts;
  Sharing sharing;
  MLIRContext *context;
  OwningOpRef<ModuleOp> merged;
  SymbolTable symbols;
  func::FuncOp firstFunction;
  func::FuncOp startup;

  Contents contents;
  llvm::StringSet<> mutableNames;
  llvm::StringMap<Known> named;
  DenseMap<std::pair<BytesAttr, Type>, GlobalOp> byPlace;
  DenseMap<std::pair<Type, uint64_t>, SmallVector<Known, 1>> bySample;
};

} // namespace

StringRef sharedNameOf(GlobalOp global) {
  auto name = global->getAttrOfType<StringAttr>(publicNameAttribute);
  return name ? name.getValue() : global.getSymName();
}

llvm::Expected<OwningOpRef<ModuleOp>> mergeEntries(ArrayRef<EntryModule> parts, Sharing sharing) {
  try {
    return Merger(parts, sharing).run();
  } catch (const ShapeError &error) {
    return llvm::createStringError(error.what());
  }
}

} // namespace ingot
