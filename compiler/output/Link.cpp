#include "compiler/output/Link.h"

#include "compiler/LineBreak.h"
#include "compiler/output/Codegen.h"
#include "compiler/output/Glibc.h"
#include "compiler/output/Weights.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace ingot {
namespace {

std::error_code withStandardOutputIn(StringRef path, function_ref<void()> work) {
  outs().flush();
  int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  int file = -1;
  std::error_code code = sys::fs::openFileForWrite(path, file, sys::fs::CD_OpenExisting);
  if (!code) {
    dup2(file, STDOUT_FILENO);
    work();
    outs().flush();
    code = outs().error();
    outs().clear_error();
    close(file);
  }
  // Standard output may have been closed from the start.
  if (saved < 0) {
    close(STDOUT_FILENO);
    return code;
  }
  dup2(saved, STDOUT_FILENO);
  close(saved);
  return code;
}

/// Without a `soname`, the output is an object file.
Error runLinker(StringRef soname, StringRef output, ArrayRef<std::string> arguments) {
  // The weights never pass through it, so threads would gain nothing.
  std::vector<std::string> words = {"ld.lld", "--threads=1", "--output=-"};
  if (soname.empty())
    words.insert(words.end(), {"--relocatable", "--force-group-allocation"});
  else
    words.insert(words.end(), {"-shared", "-soname=" + soname.str()});
  append_range(words, arguments);
  SmallVector<const char *> pointers =
      map_to_vector(words, [](const std::string &word) { return word.c_str(); });
  std::string messages;
  raw_string_ostream stream(messages);
  int status = 0;
  // Given a file, the linker maps it, so that a full disk is a SIGBUS, and may leave another beside
  // it.
  if (std::error_code code = withStandardOutputIn(output, [&] {
        status = lld::lldMain(pointers, outs(), stream, {{lld::Gnu, &lld::elf::link}}).retCode;
      }))
    return createStringError("cannot write " + output +
                             ", a temporary file (TMPDIR): " + code.message());
  if (status != 0)
    return createStringError("linking failed: " + withLineBreaks(StringRef(messages).rtrim()));
  return Error::success();
}

/// Keeps a relative path from reading as an option or a response file.
std::string asInput(StringRef path) { return (path.starts_with("/") ? "" : "./") + path.str(); }

Expected<StagedFile> writeTemporary(StringRef contents) {
  Expected<StagedFile> file = StagedFile::createTemporary();
  if (!file)
    return file;
  if (Error error = file->write(contents))
    return error;
  return file;
}

/// A library with the names and versions of `library` and no code, which is all a linker reads.
Expected<StagedFile> makeStub(const SystemLibrary &library, const Triple &triple) {
  LLVMContext context;
  Module module("stub", context);
  module.setTargetTriple(triple);
  std::string versions;
  for (const auto &[version, functions] : library.functionsByVersion) {
    if (!version.empty())
      versions += version + " { " + join(functions, "; ") + "; };\n";
    for (const std::string &function : functions)
      module.appendModuleInlineAsm(
          formatv(".globl {0}\n.type {0},@function\n{0}: ret", function).str());
  }
  Expected<std::string> code = generateCode(module, CodeGenFileType::ObjectFile);
  if (!code)
    return code.takeError();

  Expected<StagedFile> object = writeTemporary(*code);
  if (!object)
    return object;
  Expected<StagedFile> script = writeTemporary(versions);
  if (!script)
    return script;
  Expected<StagedFile> stub = StagedFile::createTemporary();
  if (!stub)
    return stub;
  if (Error error = runLinker(library.soname, stub->path(),
                              {"--version-script=" + script->path(), asInput(object->path())}))
    return error;
  return stub;
}

/// The global symbols that the object defines, or else those that it needs.
std::vector<std::string> globalsOf(const object::ObjectFile &file, bool defined) {
  std::vector<std::string> names;
  for (object::SymbolRef symbol : file.symbols())
    if (uint32_t flags = cantFail(symbol.getFlags());
        (flags & object::SymbolRef::SF_Global) != 0 &&
        ((flags & object::SymbolRef::SF_Undefined) == 0) == defined)
      names.push_back(cantFail(symbol.getName()).str());
  return names;
}

Expected<StagedFile> joinObjects(ArrayRef<std::string> paths) {
  std::vector<std::string> arguments = {"--whole-archive"};
  append_range(arguments, map_range(paths, asInput));
  Expected<StagedFile> joined = StagedFile::createTemporary();
  if (!joined)
    return joined;
  if (Error error = runLinker("", joined->path(), arguments))
    return error;
  return joined;
}

/// Joins the objects, and makes local the symbols that are not kept.
Expected<std::string> joinAndHide(ArrayRef<std::string> paths,
                                  function_ref<bool(StringRef)> isKept) {
  Expected<StagedFile> joined = joinObjects(paths);
  if (!joined)
    return joined.takeError();
  auto file = object::ObjectFile::createObjectFile(joined->path());
  if (!file)
    return file.takeError();
  objcopy::ConfigManager config;
  std::vector<std::string> names = globalsOf(*file->getBinary(), /*defined=*/true);
  for (const std::string &name : names)
    if (!isKept(name))
      cantFail(config.Common.SymbolsToLocalize.addMatcher(objcopy::NameOrPattern::create(
          name, objcopy::MatchStyle::Literal, [](Error error) { return error; })));
  std::string result;
  raw_string_ostream stream(result);
  if (Error error = objcopy::executeObjcopyOnBinary(config, *file->getBinary(), stream))
    return error;
  return result;
}

} // namespace

Expected<std::string> joinParts(ArrayRef<std::string> objects,
                                function_ref<bool(StringRef)> isKept) {
  std::vector<StagedFile> files;
  std::vector<std::string> paths;
  for (const std::string &object : objects) {
    Expected<StagedFile> file = writeTemporary(object);
    if (!file)
      return file.takeError();
    paths.push_back(files.emplace_back(std::move(*file)).path());
  }
  return joinAndHide(paths, isKept);
}

Expected<std::string> absorbObjects(std::string code, ArrayRef<std::string> paths) {
  if (paths.empty())
    return code;
  // Two operators' files may have helpers of the same name.
  std::vector<StagedFile> parts;
  for (const std::string &path : paths) {
    Expected<std::string> hidden = joinAndHide(path, isOperatorSymbol);
    Expected<StagedFile> part = hidden ? writeTemporary(*hidden) : hidden.takeError();
    if (!part)
      return part.takeError();
    parts.push_back(std::move(*part));
  }
  Expected<StagedFile> own = writeTemporary(code);
  if (!own)
    return own.takeError();
  std::vector<std::string> all = {own->path()};
  append_range(all, map_range(parts, [](const StagedFile &part) { return part.path(); }));
  std::vector<std::string> exported = globalsOf(
      *cantFail(object::ObjectFile::createObjectFile(MemoryBufferRef(code, ""))), /*defined=*/true);
  return joinAndHide(all, [&](StringRef name) { return is_contained(exported, name); });
}

Expected<StagedFile> linkOperatorAlone(StringRef path, const Triple &triple) {
  Expected<std::string> hidden = joinAndHide(path.str(), isOperatorSymbol);
  if (!hidden)
    return hidden.takeError();
  Expected<StagedFile> library = StagedFile::createTemporary();
  if (!library)
    return library;
  if (Error error =
          linkSharedLibrary(*hidden, triple, sys::path::filename(library->path()), *library))
    return error;
  return library;
}

Error linkSharedLibrary(StringRef code, const Triple &triple, StringRef soname, StagedFile &output,
                        ArrayRef<std::string> dependencies) {
  Expected<StagedFile> input = writeTemporary(code);
  if (!input)
    return input.takeError();
  Expected<StagedFile> script = writeTemporary(weightsLastScript());
  if (!script)
    return script.takeError();
  std::vector<std::string> arguments = {
      "--no-undefined",      "-znow",       "-znoexecstack",    "--eh-frame-hdr",
      "--gc-sections",       "--as-needed", "--hash-style=gnu", "--script=" + script->path(),
      asInput(input->path())};
  if (!dependencies.empty())
    arguments.emplace_back("-rpath=$ORIGIN");
  for (const std::string &path : dependencies) {
    SmallString<128> whole(path);
    std::ignore = sys::fs::make_absolute(whole);
    sys::path::remove_dots(whole);
    std::string folder = sys::path::parent_path(whole).str();
    // Found by a search, a library without a soname is recorded without its folder.
    arguments.insert(arguments.end(),
                     {"-rpath=" + folder, "-L" + folder, "-l:" + sys::path::filename(whole).str()});
  }
  auto object = object::ObjectFile::createObjectFile(MemoryBufferRef(code, ""));
  if (!object)
    return object.takeError();
  std::vector<StagedFile> stubs;
  for (const SystemLibrary &library :
       glibcLibraries(triple, globalsOf(**object, /*defined=*/false))) {
    Expected<StagedFile> stub = makeStub(library, triple);
    if (!stub)
      return stub.takeError();
    arguments.push_back(asInput(stub->path()));
    stubs.push_back(std::move(*stub));
  }
  return runLinker(soname, output.path(), arguments);
}

Error writeStaticLibrary(StringRef objectPath, StringRef memberName, StagedFile &output) {
  Expected<NewArchiveMember> member = NewArchiveMember::getFile(objectPath, /*Deterministic=*/true);
  if (!member)
    return member.takeError();
  member->MemberName = memberName;
  return output.write([&](raw_ostream &out) {
    return writeArchiveToStream(out, *member, SymtabWritingMode::NormalSymtab,
                                object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false);
  });
}

} // namespace ingot
