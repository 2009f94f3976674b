// Branches and loops. Tensors cross their edges as block arguments: each one's address, and then
// its extents. The receiving side binds the dimensions that are new, and checks the other extents.
#include "lowering/RunFunction.h"
#include "runtime/ingot.h"

using namespace mlir;

namespace ingot {

Value RunFunction::isTrue(Value tensor) {
  Value byte = e.load(onHost(tensor), e.getI8Type());
  return arith::CmpIOp::create(e, IntegerTest::ne, byte,
                               arith::ConstantOp::create(e, e.getI8IntegerAttr(0)));
}

SmallVector<Type> RunFunction::crossingTypes(ValueRange tensors) {
  SmallVector<Type> types;
  for (Value tensor : tensors) {
    types.push_back(e.pointerType());
    types.append(rankOf(tensor), e.getI64Type());
  }
  return types;
}

void RunFunction::send(Values &crossing, Value address, Value tensor) {
  crossing.push_back(address);
  for (const Extent &extent : shapeOf(tensor))
    crossing.push_back(e.valueOf(extent));
}

void RunFunction::checkExtent(Value actual, const Extent &declared, Location loc) {
  e.failIf(arith::CmpIOp::create(e, IntegerTest::ne, actual, e.valueOf(declared)),
           INGOT_INVALID_SHAPE, loc,
           "a value that a branch or loop hands on must have the extent " + declared.str(),
           declared);
}

void RunFunction::checkExtents(ArrayRef<Extent> actual, ArrayRef<Extent> declared, Location loc) {
  for (auto [given, needed] : llvm::zip_equal(actual, declared))
    if (given != needed)
      checkExtent(e.valueOf(given), needed, loc);
}

void RunFunction::receive(ValueRange tensors, ValueRange crossing, Location loc) {
  SmallVector<std::pair<Value, Extent>> expected;
  for (Value tensor : tensors) {
    addresses[tensor] = crossing.front();
    for (auto [extent, actual] : llvm::zip(shapeOf(tensor), crossing.drop_front()))
      if (!e.bindIfNew(extent, actual))
        expected.emplace_back(actual, extent);
    crossing = crossing.drop_front(rankOf(tensor) + 1);
  }
  for (const auto &[actual, extent] : expected)
    checkExtent(actual, extent, loc);
}

LogicalResult RunFunction::emit(IfOp op) {
  std::array branches{e.addBlock(), e.addBlock()};
  Block *after = e.addBlock(crossingTypes(op.getResults()));
  LLVM::CondBrOp::create(e, isTrue(op.getCondition()), branches[0], branches[1]);
  for (auto [block, region] : llvm::zip(branches, op->getRegions())) {
    Emitter::Scope scope(e);
    e.setInsertionPointToEnd(block);
    if (failed(emitBlock(region.front())))
      return failure();
    Values crossing;
    for (auto [value, result] :
         llvm::zip(region.front().getTerminator()->getOperands(), op.getResults())) {
      Extent bytes = bytesOf(value.getType());
      if (memory.storageOf(result).kind != Storage::Growable)
        checkExtents(shapeOf(value), shapeOf(result), op.getLoc());
      Value address = allocate(result, bytes);
      copy(address, addresses.at(value), bytes);
      send(crossing, address, value);
    }
    LLVM::BrOp::create(e, crossing, after);
  }
  e.setInsertionPointToEnd(after);
  receive(op.getResults(), after->getArguments(), op.getLoc());
  return success();
}

/// A carried value has two places that take turns, so a round never writes what it reads.
Value RunFunction::carry(Value tensor, Value result, const Extent &turn, int64_t buffers) {
  if (!memory.isPlanned(result))
    return copyToGrowable(arith::TruncIOp::create(e, e.getI32Type(), e.valueOf(turn + buffers)),
                          tensor);
  checkExtents(shapeOf(tensor), shapeOf(result), result.getLoc());
  Extent bytes = bytesOf(result.getType());
  Value address = e.advance(allocate(result, bytes), turn * bytes);
  copy(address, addresses.at(tensor), bytes);
  return address;
}

void RunFunction::startStack(Values &crossing, Value result, int64_t buffer) {
  crossing.push_back(memory.isPlanned(result) ? allocate(result, bytesOf(result.getType()))
                                              : growable(e.int32(buffer), 0));
  crossing.push_back(e.valueOf(0));
  Shape shape = shapeOf(result);
  for (const Extent &extent : llvm::drop_begin(shape))
    crossing.push_back(e.valueOf(e.isKnown(extent) ? extent : 0));
}

/// `stack` is the address, the height, and the extents of the tensors so far.
void RunFunction::pushOnStack(Values &crossing, ValueRange stack, Value tensor, Value result,
                              int64_t buffer) {
  Location loc = result.getLoc();
  Extent height = e.indexFor(stack[1]);
  Shape shape = shapeOf(tensor);
  for (auto [earlier, extent] : llvm::zip(stack.drop_front(2), shape)) {
    if (extent.isConstant())
      continue;
    Value differs = arith::CmpIOp::create(e, IntegerTest::ne, earlier, e.valueOf(extent));
    e.failIf(arith::AndIOp::create(e, differs, e.isLess(0, height)), INGOT_INVALID_SHAPE, loc,
             "a value that the loop stacks must have the same shape in every round", extent);
  }
  Extent bytes = bytesOf(tensor.getType());
  Value address = stack[0];
  if (memory.isPlanned(result))
    checkExtents(shape, ArrayRef(shapeOf(result)).drop_front(), loc);
  else
    address = growable(e.int32(buffer), (height + 1) * bytes, /*keepContents=*/true);
  copy(e.advance(address, height * bytes), addresses.at(tensor), bytes);
  crossing.append({address, e.valueOf(height + 1)});
  for (const Extent &extent : shape)
    crossing.push_back(e.valueOf(extent));
}

LogicalResult RunFunction::emit(WhileOp op) {
  int64_t firstBuffer = builder.program.growableBuffers;
  builder.program.growableBuffers += 2 * op.getNumResults();
  auto bufferOf = [&](size_t result) { return firstBuffer + (2 * static_cast<int64_t>(result)); };
  size_t carried = op.getInitial().size();
  auto handOn = [&](Value condition, const Extent &round, ValueRange values) {
    Values crossing{isTrue(condition), e.valueOf(round)};
    if (ExtentAttr limit = op.getLimitAttr())
      crossing[0] = arith::AndIOp::create(e, crossing[0], e.isLess(round, limit.getValue()));
    for (auto [position, value] : llvm::enumerate(values))
      send(crossing, carry(value, op.getResult(position), floorMod(round, 2), bufferOf(position)),
           value);
    return crossing;
  };

  SmallVector<Type> types{e.getI1Type(), e.getI64Type()};
  types.append(crossingTypes(op.getResults()));
  Block *test = e.addBlock(types);
  Values start = handOn(op.getCondition(), 0, op.getInitial());
  size_t firstStack = start.size();
  for (OpResult stack : op.stackedResults())
    startStack(start, stack, bufferOf(stack.getResultNumber()));
  LLVM::BrOp::create(e, start, test);

  Block *body = e.addBlock();
  Block *after = e.addBlock();
  ValueRange state = test->getArguments();
  e.setInsertionPointToEnd(test);
  LLVM::CondBrOp::create(e, state[0], body, after);
  {
    Emitter::Scope scope(e);
    e.setInsertionPointToEnd(body);
    Extent round = e.indexFor(state[1]);
    if (StringAttr name = op.getRoundAttr()) {
      e.failIf(e.isLess(maxDimension, round), INGOT_INVALID_DATA, op.getLoc(),
               "the loop has run more rounds than a dimension can count");
      e.bind(name, state[1]);
    }
    receive(op.getBody()->getArguments(), state.drop_front(2), op.getLoc());
    if (failed(emitBlock(*op.getBody())))
      return failure();
    ValueRange yielded = op.getBody()->getTerminator()->getOperands();
    Values next = handOn(yielded.front(), round + 1, yielded.slice(1, carried));
    ValueRange stacks = state.drop_front(firstStack);
    for (auto [position, value] : llvm::enumerate(yielded.drop_front(1 + carried))) {
      pushOnStack(next, stacks, value, op.getResult(carried + position),
                  bufferOf(carried + position));
      stacks = stacks.drop_front(rankOf(value) + 2);
    }
    LLVM::BrOp::create(e, next, test);
  }
  e.setInsertionPointToEnd(after);
  receive(op.getResults(), state.drop_front(2), op.getLoc());
  return success();
}

} // namespace ingot
