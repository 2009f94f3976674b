#include "compiler/CustomFiles.h"

#include "compiler/output/Glibc.h"
#include "compiler/output/Link.h"
#include "lowering/CustomNodes.h"
#include "runtime/ingot_op.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>
#include <set>

using namespace llvm;

namespace ingot {
namespace {

/// Fails as the readers do, which keeps the checks below short.
template <typename Result>
Result orThrow(Expected<Result> result) {
  if (!result)
    throw ShapeError("{0}", llvm::toString(result.takeError()));
  return std::move(*result);
}

bool isFromSanitizer(StringRef symbol) {
  return any_of(ArrayRef<StringRef>{"__asan_", "__hwasan_", "__msan_", "__tsan_", "__ubsan_"},
                [&](StringRef prefix) { return symbol.starts_with(prefix); });
}

/// What a file's symbols tell, without running it.
class OperatorFile {
public:
  explicit OperatorFile(const std::string &path) : path(path) {
    auto buffer = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
    if (!buffer)
      throw ShapeError("cannot read the file: {0}", buffer.getError().message());
    if (identify_magic((*buffer)->getBuffer()) == file_magic::archive) {
      auto archive = orThrow(object::Archive::create(**buffer));
      Error error = Error::success();
      SmallVector<object::Archive::Child> members;
      for (const object::Archive::Child &member : archive->children(error))
        members.push_back(member);
      if (error)
        throw ShapeError("{0}", llvm::toString(std::move(error)));
      for (const object::Archive::Child &member : members)
        read(orThrow(member.getMemoryBufferRef()));
    } else {
      read(**buffer);
    }
    std::erase_if(needed, [&](const std::string &name) { return defined.contains(name); });
    isInstrumented = any_of(needed, isFromSanitizer);
    if (operators.empty())
      throw ShapeError("it defines no operator; use INGOT_OP of ingot_op.h, which `ingot header "
                       "op` prints, and put an operator's object files in one archive");
  }

  [[nodiscard]] bool isFor(const Triple &triple) const { return architecture == triple.getArch(); }

  /// Links an object or an archive on its own, which shows that it can be.
  [[nodiscard]] StagedFile linkAlone(const Triple &triple) const {
    std::vector<std::string> missing;
    copy_if(needed, std::back_inserter(missing), [](auto &name) { return !isInGlibc(name); });
    if (!missing.empty())
      throw ShapeError("it needs {0}{1}, and only libc and libm are there; link it with what it "
                       "needs into a shared library, and give that",
                       join(ArrayRef(missing).take_front(5), ", "),
                       missing.size() > 5 ? " and more" : "");
    Expected<StagedFile> library = linkOperatorAlone(path, triple);
    if (library)
      return std::move(*library);
    std::string message = llvm::toString(library.takeError());
    if (StringRef(message).contains("-fPIC") || StringRef(message).contains("with -shared"))
      throw ShapeError("its code is not position-independent; compile it with -fPIC");
    throw ShapeError("{0}", message);
  }

  std::string path;
  Triple::ArchType architecture = Triple::UnknownArch;
  bool isShared = false;
  bool isInstrumented = false;
  /// Their symbols.
  std::set<std::string> operators;

private:
  void read(MemoryBufferRef content) {
    file_magic magic = identify_magic(content.getBuffer());
    isShared = magic == file_magic::elf_shared_object;
    if (!isShared && magic != file_magic::elf_relocatable)
      throw ShapeError("this is not an ELF object file, an archive of them or a shared library; "
                       "make one with `cc -fPIC -c`, without -flto");
    auto file = orThrow(object::ObjectFile::createELFObjectFile(content));
    const auto &elf = cast<object::ELFObjectFileBase>(*file);
    architecture = elf.getArch();
    for (object::ELFSymbolRef symbol : isShared ? elf.getDynamicSymbolIterators() : elf.symbols()) {
      StringRef name = orThrow(symbol.getName());
      if (symbol.getBinding() == ELF::STB_LOCAL)
        continue;
      if ((orThrow(symbol.getFlags()) & object::SymbolRef::SF_Undefined) == 0) {
        defined.insert(name.str());
        if (isOperatorSymbol(name) && symbol.getELFType() == ELF::STT_OBJECT)
          operators.insert(name.str());
      } else if (symbol.getBinding() != ELF::STB_WEAK && name != "_GLOBAL_OFFSET_TABLE_") {
        needed.insert(name.str());
      }
    }
  }

  std::set<std::string> defined;
  std::set<std::string> needed;
};

class Loader {
public:
  explicit Loader(StringRef triple) : target(triple), host(sys::getProcessTriple()) {}

  CustomOperators run(ArrayRef<std::string> paths) {
    for (const std::string &path : paths)
      if (none_of(files, [&](auto &file) { return sys::fs::equivalent(file.path, path); }))
        files.emplace_back(blamed = path);
    for (const OperatorFile &file : files) {
      blamed = file.path;
      if (!file.isFor(target) && !file.isFor(host))
        throw ShapeError("it is built for {0}, but the target is {1}",
                         Triple::getArchTypeName(file.architecture), target.getArchName());
      if (!file.isFor(host) && !file.isShared && !file.isInstrumented)
        std::ignore = file.linkAlone(target);
      for (const std::string &symbol : file.operators)
        if (&linkedBuildOf(symbol) == &file)
          add(symbol, file);
    }
    result.files = paths;
    return std::move(result);
  }

  /// The file that a fault is about.
  std::string blamed;

private:
  template <typename Test>
  const OperatorFile *findBuild(const std::string &symbol, Test test) const {
    const OperatorFile *found = nullptr;
    for (const OperatorFile &file : files)
      if (file.operators.contains(symbol) && test(file))
        if (const OperatorFile *earlier = std::exchange(found, &file))
          throw ShapeError("{0} and {1} both define {2}", earlier->path, file.path,
                           macroOf(symbol));
    return found;
  }

  static std::string macroOf(StringRef symbol) {
    return ("INGOT_OP(" + symbol.drop_front(operatorPrefix.size()) + ")").str();
  }

  [[nodiscard]] const OperatorFile &linkedBuildOf(const std::string &symbol) const {
    for (bool isInstrumented : {true, false})
      if (const OperatorFile *file = findBuild(symbol, [&](const OperatorFile &x) {
            return x.isFor(target) && x.isInstrumented == isInstrumented;
          }))
        return *file;
    throw ShapeError("it is built for {0}; give a build of {1} for the target, {2}, beside it",
                     host.getArchName(), macroOf(symbol), target.getArchName());
  }

  const ingot_op &load(const std::string &symbol) {
    const OperatorFile *file = findBuild(
        symbol, [&](const OperatorFile &x) { return x.isFor(host) && !x.isInstrumented; });
    if (!file)
      throw ShapeError("the compiler has to run the describe function of {0}; give a build for "
                       "{1} without sanitizers beside it, with another --custom-op",
                       macroOf(symbol), host.getArchName());
    blamed = file->path;
    void *&handle = handles[file];
    if (!handle) {
      std::optional<StagedFile> linked;
      SmallString<128> path(file->isShared ? file->path
                                           : linked.emplace(file->linkAlone(host)).path());
      std::ignore = sys::fs::make_absolute(path);
      handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    const void *address = handle ? dlsym(handle, symbol.c_str()) : nullptr;
    if (!address)
      throw ShapeError("cannot load it: {0}", dlerror()); // NOLINT(concurrency-mt-unsafe)
    return *static_cast<const ingot_op *>(address);
  }

  void add(const std::string &symbol, const OperatorFile &linked) {
    const ingot_op &op = load(symbol);
    if (op.version > INGOT_OP_VERSION)
      throw ShapeError("{0} is built with version {1} of ingot_op.h, and this compiler has version "
                       "{2}; build it with the header that `ingot header op` prints",
                       macroOf(symbol), op.version, INGOT_OP_VERSION);
    SmallVector<StringRef> names;
    if (op.version > 0)
      SplitString(op.names, names);
    if (names.empty() || !op.describe || !(op.compute_cpu || op.compute_cuda))
      throw ShapeError("{0} must set version, names, describe and compute_cpu or compute_cuda",
                       macroOf(symbol));
    for (StringRef name : names) {
      auto [earlier, isNew] = result.byName.try_emplace(
          name,
          CustomOperator{name.str(), symbol, &op, CustomSlots(op.inputs), CustomSlots(op.outputs),
                         linked.path, linked.isShared, linked.isInstrumented});
      if (!isNew)
        throw ShapeError("the operator '{0}' is already defined in {1}", name,
                         earlier->second.file);
    }
    blamed = linked.path;
  }

  Triple target;
  Triple host;
  std::vector<OperatorFile> files;
  DenseMap<const OperatorFile *, void *> handles;
  CustomOperators result;
};

} // namespace

Expected<CustomOperators> loadCustomOperators(ArrayRef<std::string> files, StringRef triple) {
  Loader loader(triple);
  try {
    return loader.run(files);
  } catch (const ShapeError &error) {
    return createStringError(loader.blamed + ": " + error.what());
  }
}

Expected<CustomCode> resolveCustomNodes(Program &program, const CustomOperators *operators,
                                        bool isForSharedLibrary) {
  CustomCode code;
  for (CustomNodeInfo &node : program.customNodes) {
    const CustomOperator *op = findCustom(operators, node.op);
    if (!op)
      return createStringError("the model calls the operator '" + node.op +
                               "', which --custom-op has to supply");
    if (op->isInstrumented && !op->isShared && isForSharedLibrary)
      return createStringError(op->file + ": it needs a sanitizer's runtime; write a .o or a .a, "
                                          "and link your program with that sanitizer");
    if (!program.gpu && !op->definition->compute_cpu)
      return createStringError(op->file + ": the operator '" + node.op +
                               "' has no compute_cpu, so it needs --target cuda");
    if (program.gpu && !op->definition->compute_cuda)
      for (StepInfo &step : program.steps)
        if (step.description == customDescription(node.op))
          step.hostCopyBytes = step.bytes;
    node.symbol = op->symbol;
    std::vector<std::string> &files = op->isShared ? code.sharedLibraries : code.objects;
    if (!is_contained(files, op->file))
      files.push_back(op->file);
  }
  return code;
}

} // namespace ingot
