#include "compiler/import/paddle/Checkpoint.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <deque>

using namespace mlir;

namespace ingot::paddle {
namespace {

[[noreturn]] void refuseDamaged() { throw ModelError("the checkpoint is damaged or truncated"); }

/// Any Python object. A call keeps its first argument's text, and an instance its state as items.
struct Object {
  [[nodiscard]] const Object &at(size_t index) const {
    if (index >= items.size())
      refuseDamaged();
    return *items[index];
  }

  StringRef text;
  int64_t number = 0;
  std::vector<Object *> items;
  bool isArray = false;
};

class Unpickler {
public:
  Unpickler(StringRef content, llvm::BumpPtrAllocator &allocator)
      : rest(content), allocator(allocator) {}

  const Object &run() {
    for (char code = take(1).front(); code != '.'; code = take(1).front())
      if (!addValue(code))
        restructure(code);
    return *top();
  }

private:
  bool addValue(char code) {
    switch (code) {
    case 'N':    // NONE
    case '}':    // EMPTY_DICT
    case ']':    // EMPTY_LIST
    case ')':    // EMPTY_TUPLE
    case '\x89': // NEWFALSE
      return push({});
    case '\x88': // NEWTRUE
      return push({.number = 1});
    case 'K': // BININT1
      return push({.number = number(1)});
    case 'M': // BININT2
      return push({.number = number(2)});
    case 'J': // BININT
      return push({.number = static_cast<int32_t>(number(4))});
    case '\x8a': // LONG1
      return push({.number = number(number(1))});
    case 'C':    // SHORT_BINBYTES
    case 'U':    // SHORT_BINSTRING
    case '\x8c': // SHORT_BINUNICODE
      return push({take(number(1))});
    case 'B': // BINBYTES
    case 'T': // BINSTRING
    case 'X': // BINUNICODE
      return push({take(number(4))});
    case '\x8d': // BINUNICODE8
    case '\x8e': // BINBYTES8
      return push({take(number(8))});
    case 'c': // GLOBAL
      line();
      return push({line()});
    default:
      return false;
    }
  }

  void restructure(char code) {
    switch (code) {
    case '\x80': // PROTO
    case '\x95': // FRAME
      take(code == '\x80' ? 1 : 8);
      break;
    case '(': // MARK
      marks.push_back(stack.size());
      break;
    case '\x94': // MEMOIZE
      memo.emplace(memo.size(), top());
      break;
    case 'q': // BINPUT
    case 'r': // LONG_BINPUT
      memo[number(code == 'q' ? 1 : 4)] = top();
      break;
    case 'h': // BINGET
    case 'j': // LONG_BINGET
      stack.push_back(memo[number(code == 'h' ? 1 : 4)]);
      if (!stack.back())
        refuseDamaged();
      break;
    case 't': // TUPLE
      push({.items = popToMark()});
      break;
    case '\x85': // TUPLE1
    case '\x86': // TUPLE2
    case '\x87': // TUPLE3
      push({.items = pop(code - '\x84')});
      break;
    case 's':   // SETITEM
    case 'u': { // SETITEMS
      std::vector<Object *> items = code == 's' ? pop(2) : popToMark();
      llvm::append_range(top()->items, items);
      break;
    }
    case '\x93': // STACK_GLOBAL
      push({pop(2).back()->text});
      break;
    case 'R': // REDUCE
      call(pop(2));
      break;
    case 'b': { // BUILD
      Object *state = pop(1).front();
      top()->items = state->items;
      break;
    }
    default:
      throw ModelError("it holds more than arrays by name (pickle code 0x{0})",
                       llvm::toHex(StringRef(&code, 1)));
    }
  }

  void call(ArrayRef<Object *> parts) {
    StringRef function = parts[0]->text;
    StringRef argument = parts[1]->items.empty() ? "" : parts[1]->at(0).text;
    push({.text = function == "encode" ? latin1(argument) : argument,
          .isArray = function == "_reconstruct"});
  }

  /// Protocol 2 has no bytes, and writes each one as a character.
  StringRef latin1(StringRef utf8) {
    std::string bytes;
    for (size_t i = 0; i < utf8.size(); ++i) {
      auto byte = static_cast<uint8_t>(utf8[i]);
      if (byte >= 0x80 && ++i < utf8.size())
        byte = (byte << 6) | (utf8[i] & 0x3f);
      bytes += static_cast<char>(byte);
    }
    return StringRef(bytes).copy(allocator);
  }

  StringRef take(uint64_t count) {
    if (count > rest.size())
      refuseDamaged();
    return std::exchange(rest, rest.drop_front(count)).take_front(count);
  }

  StringRef line() {
    StringRef text = take(rest.find('\n'));
    take(1);
    return text;
  }

  int64_t number(int64_t bytes) {
    uint64_t value = 0;
    for (char byte : llvm::reverse(take(bytes)))
      value = (value << 8) | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(value);
  }

  bool push(Object object) {
    stack.push_back(&objects.emplace_back(std::move(object)));
    return true;
  }

  Object *top() {
    if (stack.empty())
      refuseDamaged();
    return stack.back();
  }

  std::vector<Object *> pop(size_t count) {
    if (count > stack.size())
      refuseDamaged();
    std::vector<Object *> items = ArrayRef(stack).take_back(count);
    stack.truncate(stack.size() - count);
    return items;
  }

  std::vector<Object *> popToMark() {
    if (marks.empty())
      refuseDamaged();
    return pop(stack.size() - marks.pop_back_val());
  }

  StringRef rest;
  llvm::BumpPtrAllocator &allocator;
  std::deque<Object> objects;
  SmallVector<Object *> stack;
  SmallVector<size_t> marks;
  std::map<int64_t, Object *> memo;
};

/// The state of an array is its version, shape, type, whether it is column-major, and bytes.
SavedArray arrayOf(const Object &array) {
  const Object &type = array.at(2);
  if (array.at(3).number != 0 || type.at(1).text == ">")
    throw ModelError("column-major and big-endian arrays are not supported");
  StringRef element = llvm::StringSwitch<StringRef>(type.text)
                          .Case("b1", "bool")
                          .Case("u1", "uint8")
                          .Case("i1", "int8")
                          .Case("i2", "int16")
                          .Case("i4", "int32")
                          .Case("i8", "int64")
                          .Case("f2", "float16")
                          .Case("u2", "bfloat16")
                          .Case("f4", "float32")
                          .Case("f8", "float64")
                          .Case("c8", "complex64")
                          .Case("c16", "complex128")
                          .Default(type.text);
  Integers dims = llvm::map_to_vector(array.at(1).items, [](Object *x) { return x->number; });
  return {{element.str(), dims}, array.at(4).text};
}

} // namespace

llvm::StringMap<SavedArray> parseCheckpoint(StringRef content, llvm::BumpPtrAllocator &allocator) {
  Unpickler unpickler(content, allocator);
  const Object &dictionary = unpickler.run();
  llvm::StringMap<SavedArray> arrays;
  for (size_t i = 0; i < dictionary.items.size(); i += 2)
    if (dictionary.at(i + 1).isArray)
      arrays[dictionary.at(i).text] = arrayOf(dictionary.at(i + 1));
  return arrays;
}

} // namespace ingot::paddle
