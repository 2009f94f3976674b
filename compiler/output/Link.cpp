#include "compiler/output/Link.h"

#include "compiler/output/Codegen.h"
#include "compiler/output/Glibc.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ArchiveWriter.h"

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace ingot {
namespace {

Error runLinker(StringRef soname, StringRef output, ArrayRef<std::string> arguments) {
  std::vector<std::string> words = {"ld.lld", "-shared", "-soname=" + soname.str(),
                                    "--output=" + output.str()};
  append_range(words, arguments);
  SmallVector<const char *> pointers =
      map_to_vector(words, [](const std::string &word) { return word.c_str(); });
  std::string messages;
  raw_string_ostream stream(messages);
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return createStringError("linking failed: " + StringRef(messages).rtrim());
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

} // namespace

Error linkSharedLibrary(StringRef objectPath, const Triple &triple, StringRef soname,
                        StagedFile &output) {
  std::vector<std::string> arguments = {
      "--no-undefined", "-znow",       "-znoexecstack",    "--eh-frame-hdr",
      "--gc-sections",  "--as-needed", "--hash-style=gnu", asInput(objectPath)};
  std::vector<StagedFile> stubs;
  for (const SystemLibrary &library : glibcLibraries(triple)) {
    Expected<StagedFile> stub = makeStub(library, triple);
    if (!stub)
      return stub.takeError();
    arguments.push_back(asInput(stub->path()));
    stubs.push_back(std::move(*stub));
  }
  if (!StringRef(output.path()).contains('%'))
    return runLinker(soname, output.path(), arguments);

  // lld names its own temporary file by replacing each '%' in the path, those in folders too.
  Expected<StagedFile> linked = StagedFile::createTemporary();
  if (!linked)
    return linked.takeError();
  if (Error error = runLinker(soname, linked->path(), arguments))
    return error;
  if (std::error_code code = sys::fs::copy_file(linked->path(), output.path()))
    return createFileError(output.destination(), code);
  return Error::success();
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
