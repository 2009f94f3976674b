// Writes C structs as LLVM constants.
#pragma once

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

#include <concepts>

namespace ingot {

/// Builds the structs of the runtime's headers, whose fields are all eight bytes.
class TableBuilder {
public:
  explicit TableBuilder(llvm::Module &module) : module(module), context(module.getContext()) {}

  /// The C struct `Record` with these fields: integers, strings or pointers.
  template <typename Record, typename... Fields>
  llvm::Constant *record(const Fields &...fields) {
    static_assert(sizeof(Record) == sizeof...(Fields) * sizeof(int64_t));
    return llvm::ConstantStruct::getAnon(context, {field(fields)...});
  }

  /// The address of an array that holds the address of `make(item)` for each item.
  template <typename Range, typename Make>
  llvm::Constant *list(const Range &items, Make make) {
    llvm::SmallVector<llvm::Constant *> addresses;
    for (const auto &item : items)
      addresses.push_back(addressOf(make(item)));
    auto *type = llvm::ArrayType::get(llvm::PointerType::getUnqual(context), addresses.size());
    return addressOf(llvm::ConstantArray::get(type, addresses));
  }

  llvm::Constant *addressOf(llvm::Constant *value) {
    llvm::GlobalVariable *&global = globals[value];
    if (!global)
      global = newGlobal(value);
    return global;
  }

  llvm::Constant *null() {
    return llvm::ConstantPointerNull::get(llvm::PointerType::getUnqual(context));
  }

  /// The address of a function or a variable that the module holds.
  llvm::Constant *symbol(const llvm::Twine &name) {
    llvm::Constant *value = module.getNamedValue(name.str());
    assert(value && "the runtime or the lowered code defines it");
    return value;
  }

  llvm::Constant *characters(llvm::StringRef text) {
    return llvm::ConstantDataArray::getString(context, text);
  }

  llvm::GlobalVariable *newGlobal(llvm::Constant *value) {
    auto *global = new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, value, "table");
    global->setAlignment(module.getDataLayout().getABITypeAlign(value->getType()));
    return global;
  }

  void define(llvm::StringRef declared, llvm::Constant *value) {
    llvm::GlobalVariable *declaration = module.getGlobalVariable(declared);
    llvm::GlobalVariable *definition = newGlobal(value);
    definition->takeName(declaration);
    declaration->replaceAllUsesWith(definition);
    declaration->eraseFromParent();
  }

private:
  llvm::Constant *field(llvm::Constant *pointer) { return pointer; }
  llvm::Constant *field(llvm::StringRef text) { return addressOf(characters(text)); }
  llvm::Constant *field(std::integral auto number) {
    return llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context),
                                        static_cast<int64_t>(number));
  }

  llvm::Module &module;
  llvm::LLVMContext &context;
  llvm::DenseMap<llvm::Constant *, llvm::GlobalVariable *> globals;
};

} // namespace ingot
