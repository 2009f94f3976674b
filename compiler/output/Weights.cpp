#include "compiler/output/Weights.h"

#include "runtime/program.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/Constants.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace ingot {
namespace {

/// Linkers for x86-64 keep `.lrodata` out of the way of code's 32-bit offsets.
constexpr StringLiteral largeSection = ".lrodata.weights";
constexpr StringLiteral ordinarySection = ".rodata.ingot.weights";

/// In a shared library.
constexpr StringLiteral linkedSection = ".ingot.weights";

constexpr uint64_t hugePage = 2 << 20;

using Elf = object::ELF64LEFile;

/// The headers of an `Elf` lie in the string that it was made from.
template <typename Header>
Header &writable(const Header &header) {
  return const_cast<Header &>(header);
}

/// Points the placeholder's section at `bytes` bytes that follow the object.
void moveSectionToEnd(std::string &object, int64_t bytes) {
  object.resize(alignTo(object.size(), INGOT_ALIGNMENT));
  Elf file = cantFail(Elf::create(object));
  for (const Elf::Elf_Shdr &section : cantFail(file.sections())) {
    StringRef name = cantFail(file.getSectionName(section));
    if (name != largeSection && name != ordinarySection)
      continue;
    writable(section).sh_offset = object.size();
    writable(section).sh_size = bytes;
  }
}

Error copySegment(const WeightSegment &segment, MutableArrayRef<char> buffer, raw_ostream &out) {
  Expected<sys::fs::file_t> file = sys::fs::openNativeFileForRead(segment.file);
  if (!file)
    return file.takeError();
  scope_exit close([&] { std::ignore = sys::fs::closeFile(*file); });
  for (int64_t done = 0; done < segment.length;) {
    Expected<size_t> count = sys::fs::readNativeFileSlice(
        *file, buffer.take_front(segment.length - done), segment.offset + done);
    if (!count)
      return count.takeError();
    if (*count == 0)
      return createStringError("the file ends before byte " +
                               Twine(segment.offset + segment.length) + " of its weights");
    out.write(buffer.data(), *count);
    done += *count;
  }
  return Error::success();
}

} // namespace

GlobalVariable *addWeightsPlaceholder(Module &module) {
  auto *type = ArrayType::get(Type::getInt8Ty(module.getContext()), INGOT_SLACK);
  auto *weights =
      new GlobalVariable(module, type, /*isConstant=*/true, GlobalValue::InternalLinkage,
                         ConstantAggregateZero::get(type), "ingot_weights");
  weights->setAlignment(Align(INGOT_ALIGNMENT));
  weights->setSection(ordinarySection);
  if (module.getTargetTriple().isX86()) {
    weights->setSection(largeSection);
    weights->setCodeModel(CodeModel::Large);
  }
  return weights;
}

int64_t storedBytes(const Program &program) {
  return static_cast<int64_t>(alignTo(program.weightBytes + INGOT_SLACK, INGOT_ALIGNMENT));
}

Error writeWeights(const Program &program, raw_ostream &out) {
  std::vector<char> buffer(256 << 10);
  int64_t position = 0;
  for (const WeightSegment &segment : program.weights) {
    assert(segment.position >= position && "segments are in order and apart");
    out.write_zeros(segment.position - position);
    if (Error error = copySegment(segment, buffer, out))
      return createFileError(segment.file, std::move(error));
    position = segment.position + segment.length;
  }
  out.write_zeros(storedBytes(program) - position);
  return Error::success();
}

Error writeObjectWithWeights(std::string object, const Program &program, raw_ostream &out) {
  moveSectionToEnd(object, storedBytes(program));
  out << object;
  return program.externalWeights ? Error::success() : writeWeights(program, out);
}

std::string weightsLastScript() {
  return formatv("SECTIONS {{ {0} : {{ *({1} {2}) } } INSERT BEFORE .comment;", linkedSection,
                 largeSection, ordinarySection);
}

Error writeLibraryWithWeights(StringRef linked, const Program &program, raw_ostream &out) {
  if (program.externalWeights) {
    out << linked;
    return Error::success();
  }
  std::string library = linked.str();
  Elf file = cantFail(Elf::create(library));
  Elf::Elf_Shdr_Range sections = cantFail(file.sections());
  const Elf::Elf_Shdr *weights = find_if(sections, [&](const Elf::Elf_Shdr &section) {
    return cantFail(file.getSectionName(section)) == linkedSection;
  });
  const Elf::Elf_Phdr *last = nullptr;
  for (const Elf::Elf_Phdr &segment : cantFail(file.program_headers()))
    if (segment.p_type == ELF::PT_LOAD)
      last = &segment;
  if (weights == sections.end() || last->p_vaddr != weights->sh_addr ||
      last->p_memsz != weights->sh_size)
    return createStringError("internal error: the weights are not the library's last segment");

  uint64_t bytes = storedBytes(program);
  uint64_t start = weights->sh_offset;
  uint64_t end = start + weights->sh_size;
  // A huge page of the file can only be mapped at an address that is aligned alike.
  uint64_t padding = bytes < hugePage ? 0 : (weights->sh_addr - start) % hugePage;
  uint64_t growth = padding + bytes - weights->sh_size;
  for (const Elf::Elf_Shdr &section : sections)
    if (section.sh_offset >= end && (section.sh_flags & ELF::SHF_ALLOC) == 0)
      writable(section).sh_offset += growth;
  writable(*weights).sh_offset = start + padding;
  writable(*last).p_offset = start + padding;
  writable(*weights).sh_size = bytes;
  writable(*last).p_filesz = bytes;
  writable(*last).p_memsz = bytes;
  writable(file.getHeader()).e_shoff += growth;

  out << StringRef(library).take_front(start);
  out.write_zeros(padding);
  if (Error error = writeWeights(program, out))
    return error;
  out << StringRef(library).drop_front(end);
  return Error::success();
}

std::vector<SlotInfo> slotsOf(const Program &program) {
  std::vector<SlotInfo> slots;
  append_range(slots, map_range(program.settables, [](const auto &x) { return x.slot; }));
  append_range(slots, map_range(program.derived, [](const auto &x) { return x.slot; }));
  return slots;
}

} // namespace ingot
