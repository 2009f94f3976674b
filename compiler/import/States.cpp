#include "compiler/import/States.h"

#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/StateGraph.h"
#include "compiler/import/StatePorts.h"
#include "dialects/HeldStates.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace ingot {
namespace {

struct State : Pairing {
  GlobalOp global;
  /// Where the entries that append to it do so.
  std::optional<int64_t> growingAxis;
};

DenseI64ArrayAttr rangeOf(Operation *owner, const Extent &extent) {
  auto ranges = owner->getAttrOfType<DictionaryAttr>(rangesAttribute);
  std::optional<StringRef> name = extent.asDimension();
  return ranges && name ? ranges.getAs<DenseI64ArrayAttr>(*name) : nullptr;
}

/// For a dimension that the first call chooses, and that the model's own checks hold later ones to.
void adviseReset(func::FuncOp entry, const Extent &dimension, StringRef state) {
  entry.walk([&](RequireOp check) {
    if (check.getZero().uses(dimension))
      check.setMessage(llvm::formatv("{0} (state '{1}' keeps {2} until it is reset)",
                                     check.getMessage(), state, dimension)
                           .str());
  });
}

class StateKeeper {
public:
  StateKeeper(ModuleOp module, const StatePorts &ports, SideFile &sideFile)
      : module(module), ports(ports), sideFile(sideFile), builder(module.getContext()),
        symbols(module), entries(entriesOf(module)) {
    for (const auto &[name, pairing] : ports.pairings())
      states[name] = {pairing};
    for (GlobalOp global : module.getOps<GlobalOp>())
      if (auto name = global->getAttrOfType<StringAttr>(publicNameAttribute))
        parameterNames.insert(name);
  }

  void run(ArrayRef<StateOption> options, ArrayRef<ConstantOption> constants) {
    for (auto &[name, state] : states)
      declare(name, state);
    for (const ConstantOption &constant : constants)
      if (startsState(constant, options))
        setStart(constant);
    for (func::FuncOp entry : entries)
      describeStates(entry);
    for (auto &[name, state] : states)
      connect(name, state);
    for (func::FuncOp entry : entries)
      removePorts(entry);
  }

private:
  /// An extent is fixed if any reader fixes it, and has the least maximum that they give it.
  void declare(StringRef name, State &state) {
    const Port &first = *state.reads.front();
    if (parameterNames.contains(name))
      throw Misuse("the state '{0}' would have the name of one of the model's parameters", name);
    Shape shape = shapeOf(first.value());
    SmallVector<const Port *> sources(shape.size(), &first);
    for (const Port *port : llvm::concat<const Port *>(state.reads, state.writes)) {
      auto disagree = [&](const Port &other) {
        return Misuse("the state '{0}' cannot be kept: {1}, but {2}", name, other.describe(),
                      port->describe());
      };
      if (elementOf(port->value()) != elementOf(first.value()) ||
          rankOf(port->value()) != std::ssize(shape))
        throw disagree(first);
      for (auto [extent, source, own] : llvm::zip(shape, sources, shapeOf(port->value()))) {
        if (extent.isConstant() && provablyDifferent(extent, own))
          throw disagree(*source);
        DenseI64ArrayAttr range = rangeOf(port->entry, own);
        DenseI64ArrayAttr known = rangeOf(source->entry, extent);
        bool isNarrower = own.isConstant() || (range && (!known || range[2] < known[2]));
        if (port->isInput && !extent.isConstant() && isNarrower)
          std::tie(extent, source) = std::pair(own, port);
      }
    }
    NamedAttrList ranges;
    for (auto [extent, source] : llvm::zip(shape, sources))
      if (DenseI64ArrayAttr range = rangeOf(source->entry, extent))
        ranges.set(*extent.asDimension(), range);

    builder.setInsertionPoint(entries.front());
    StringAttr label = builder.getStringAttr(name);
    state.global = GlobalOp::create(builder, NameLoc::get(label), name, ParameterKind::Mutable,
                                    tensorType(shape, elementOf(first.value())), BytesAttr());
    state.global->setAttr(publicNameAttribute, label);
    if (!ranges.empty())
      state.global->setAttr(rangesAttribute, ranges.getDictionary(module.getContext()));
    symbols.insert(state.global);
  }

  void setStart(const ConstantOption &constant) {
    const Port *port = ports.findInput(constant.input);
    auto *named = port ? states.find(port->name) : states.end();
    if (named == states.end() || !llvm::is_contained(named->second.reads, port))
      throw Misuse(
          "--const '{0}' suits the pattern of a --state, but no output pairs with an input "
          "of that name; narrow the pattern",
          constant.input);
    GlobalOp global = named->second.global;
    if (global.getInitialAttr())
      throw Misuse("--const is given twice for '{0}'", constant.input);
    Shape shape = shapeOf(global.getType());
    std::string element = elementName(global.getType().getElementType());
    auto fits = [&](const Extent &extent, int64_t size) {
      DenseI64ArrayAttr range = rangeOf(global, extent);
      return extent.isConstant() ? extent == size : !range || size <= range[2];
    };
    // NumPy has no bfloat16, so its bits come as integers.
    if (constant.element != (element == "bfloat16" ? "uint16" : element) ||
        !std::ranges::equal(shape, constant.shape, fits))
      throw Misuse("--const gives '{0}' as {1} {2}, but the state is {3} {4}{5}", constant.input,
                   constant.element, toString(Shape(constant.shape.begin(), constant.shape.end())),
                   element, toString(shape),
                   global->hasAttr(rangesAttribute) ? ", within the ranges of --dim" : "");
    global.setInitialAttr(copyTo(sideFile, constant.bytes, module.getContext()));
    if (!global.getType().hasStaticShape())
      global->setAttr(startShapeAttribute, builder.getDenseI64ArrayAttr(constant.shape));
  }

  [[nodiscard]] BitVector keptPorts(func::FuncOp entry, bool isInput) const {
    BitVector kept(isInput ? entry.getNumArguments() : entry.getNumResults());
    for (const State &state : llvm::make_second_range(states))
      if (const Port *port = portIn(entry, isInput ? state.reads : state.writes))
        kept.set(port->number);
    return kept;
  }

  /// A dimension of a state that the entry reads, and what the entry writes in its place.
  struct OpenAxis {
    const State *state = nullptr;
    size_t axis = 0;
    Extent dimension;
    std::optional<Extent> written;
  };

  /// Tells the entry which shapes its states have, and which they start with.
  void describeStates(func::FuncOp entry) {
    llvm::StringMap<Extent> known;
    BitVector kept = keptPorts(entry, /*isInput=*/true);
    for (BlockArgument input : entry.getArguments())
      for (const Extent &extent : shapeOf(input))
        if (extent.asDimension() && !kept[input.getArgNumber()])
          known[*extent.asDimension()] = extent;

    auto earlier = entry->getAttrOfType<ArrayAttr>(statesAttribute);
    SmallVector<Attribute> held(earlier ? earlier.getValue() : ArrayRef<Attribute>());
    std::vector<OpenAxis> open;
    for (State &state : llvm::make_second_range(states)) {
      const Port *read = portIn(entry, state.reads);
      const Port *write = portIn(entry, state.writes);
      if (!read)
        continue;
      held.push_back(builder.getArrayAttr(
          {FlatSymbolRefAttr::get(state.global), TypeAttr::get(read->value().getType())}));
      for (auto [axis, extent] : llvm::enumerate(shapeOf(read->value())))
        if (extent.asDimension())
          open.push_back({&state, axis, extent,
                          write ? std::optional(shapeOf(write->value())[axis]) : std::nullopt});
    }
    if (held.empty())
      return;
    entry->setAttr(statesAttribute, builder.getArrayAttr(held));
    NamedAttrList fresh(entry->getAttrOfType<DictionaryAttr>(freshAttribute));
    findFreshExtents(entry, open, known, fresh);
    if (!fresh.empty())
      entry->setAttr(freshAttribute, fresh.getDictionary(module.getContext()));
  }

  void findFreshExtents(func::FuncOp entry, ArrayRef<OpenAxis> open, llvm::StringMap<Extent> &known,
                        NamedAttrList &fresh) {
    auto isKnown = [&](const OpenAxis &x) { return known.contains(*x.dimension.asDimension()); };
    auto settle = [&](const OpenAxis &x, const std::optional<Extent> &value) {
      if (!value || isKnown(x))
        return;
      known[*x.dimension.asDimension()] = *value;
      fresh.set(*x.dimension.asDimension(), ExtentAttr::get(module.getContext(), *value));
      if (!value->isConstant())
        adviseReset(entry, x.dimension, x.state->reads.front()->name);
    };
    for (const OpenAxis &x : open)
      if (Extent start = shapeOf(startTypeOf(x.state->global))[x.axis]; start.isConstant())
        settle(x, start);
    for (size_t before = -1; std::exchange(before, known.size()) != known.size();)
      for (const OpenAxis &x : open)
        if (!isKnown(x))
          settle(x, freshExtent(entry, x.dimension, x.written, known));
    // What data decides, as in a branch or a loop, starts empty.
    for (const OpenAxis &x : open)
      if (x.written && llvm::none_of(open, [&](auto &y) { return y.dimension == *x.written; }))
        settle(x, Extent(0));
    for (const OpenAxis &x : open)
      if (!isKnown(x) && llvm::all_of(x.state->writes, [&](auto *y) { return y->entry == entry; }))
        throw Misuse(
            "nothing in the model tells how large dimension '{0}' of the state '{1}' is at "
            "first; fix it with --dim {0}=N, name it as another input's with --shape, or "
            "give a first value with --const {1}=FILE",
            *x.dimension.asDimension(), x.state->reads.front()->name);
  }

  /// Fails the call unless the state can hold a value of `shape`, and returns that as the state
  /// spells it.
  static Shape requireFit(GraphBuilder &b, StringRef name, GlobalOp global, Shape shape) {
    Conditions conditions;
    for (auto [extent, declared] : llvm::zip(shape, shapeOf(global.getType()))) {
      if (declared.isConstant()) {
        conditions.requireEqual(extent, declared,
                                "the extents of state '" + name + "' and its next value");
        extent = declared;
      } else if (DenseI64ArrayAttr range = rangeOf(global, declared)) {
        conditions.requireAtMost(extent, range[2],
                                 "state '" + name + "' would pass the maximum of dimension '" +
                                     *declared.asDimension() + "'");
      }
    }
    b.require(conditions);
    return shape;
  }

  /// The state with `tail` after it, as a slice of its memory.
  Value append(GraphBuilder &b, func::FuncOp entry, GlobalOp global, Value tail, int64_t axis,
               const Extent &start) {
    Shape shape = shapeOf(tail);
    shape[axis] += start;
    Type grown = tensorType(shape, elementOf(tail));
    // States of one type share a room, and so their layers share kernels.
    size_t number = rooms.try_emplace({entry, grown}, rooms.size()).first->second;
    Shape roomy = shape;
    roomy[axis] = Extent::dimension(("state_room_" + Twine(number)).str());
    Value memory = AppendOp::create(builder, b.loc, tensorType(roomy, elementOf(tail)),
                                    global.getSymName(), tail, axis, start);
    return b.sliceAxis(memory, axis, 0, shape[axis]);
  }

  void write(StringRef name, State &state, const Port &port) {
    func::FuncOp entry = port.entry;
    const Port *read = portIn(entry, state.reads);
    if (read && read->value() == port.value())
      return;
    GraphBuilder b(builder, state.global.getLoc(), GraphBuilder::Checks::Emit);
    std::optional<Growth> growth = read ? findGrowth(read->value(), port.value()) : std::nullopt;
    Shape shape = shapeOf(port.value());
    auto isSpelledAlike = [](const Extent &declared, const Extent &own) {
      return !declared.isConstant() || declared == own;
    };
    if (!growth || !std::ranges::equal(shapeOf(state.global.getType()), shape, isSpelledAlike)) {
      builder.setInsertionPoint(entry.front().getTerminator());
      Value next = b.reshape(port.value(), requireFit(b, name, state.global, shape));
      SetParameterOp::create(builder, b.loc, state.global.getSymName(), next);
      return;
    }
    builder.setInsertionPoint(growth->concat);
    requireFit(b, name, state.global, shape);
    readGrown(b, *growth,
              append(b, entry, state.global, growth->tail, growth->axis,
                     shapeOf(read->value())[growth->axis]));
    state.growingAxis = growth->axis;
  }

  void read(const State &state, const Port &port) {
    func::FuncOp entry = port.entry;
    GlobalOp global = state.global;
    builder.setInsertionPointToStart(&entry.front());
    GraphBuilder b(builder, global.getLoc());
    Value input = port.value();
    Shape none = shapeOf(input);
    if (!state.growingAxis || portIn(entry, state.writes) ||
        global.getType().getShape() != cast<ShapedType>(input.getType()).getShape()) {
      input.replaceAllUsesWith(ParameterOp::create(builder, b.loc, input.getType(),
                                                   global.getSymName(), /*is_mutable=*/true));
      return;
    }
    // Appending nothing reads it with the room that other entries leave in it.
    Extent length = std::exchange(none[*state.growingAxis], 0);
    input.replaceAllUsesWith(append(b, entry, global,
                                    b.broadcast(b.scalar(0, elementOf(input)), none),
                                    *state.growingAxis, length));
  }

  void connect(StringRef name, State &state) {
    try {
      for (const Port *port : state.writes)
        write(name, state, *port);
    } catch (const ShapeError &error) {
      throw Misuse("{0}", error.what());
    }
    for (const Port *port : state.reads)
      read(state, *port);
  }

  void removePorts(func::FuncOp entry) {
    BitVector results = keptPorts(entry, /*isInput=*/false);
    Operation *end = entry.front().getTerminator();
    end->eraseOperands(results);
    std::ignore = entry.eraseResults(results);
    std::ignore = entry.eraseArguments(keptPorts(entry, /*isInput=*/true));
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(entry.front())))
      if (isOpTriviallyDead(&op))
        op.erase();
  }

  ModuleOp module;
  const StatePorts &ports;
  SideFile &sideFile;
  OpBuilder builder;
  SymbolTable symbols;
  SmallVector<func::FuncOp> entries;
  llvm::StringSet<> parameterNames;
  /// By the name of the input.
  llvm::MapVector<StringRef, State> states;
  DenseMap<std::pair<Operation *, Type>, size_t> rooms;
};

} // namespace

llvm::Error keepStates(ModuleOp module, ArrayRef<StateOption> states,
                       ArrayRef<ConstantOption> constants, SideFile &sideFile) {
  if (states.empty())
    return llvm::Error::success();
  try {
    StatePorts ports(module, states);
    StateKeeper(module, ports, sideFile).run(states, constants);
    return llvm::Error::success();
  } catch (const Misuse &error) {
    return llvm::make_error<UsageError>(error.what());
  } catch (const ShapeError &error) {
    return llvm::createStringError(error.what());
  }
}

} // namespace ingot
