#include "compiler/output/Header.h"

#include "compiler/output/Elements.h"
#include "compiler/output/Names.h"
#include "compiler/output/Version.h"
#include "runtime/Embedded.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace llvm;

namespace ingot {
namespace {

constexpr size_t lineWidth = 100;

constexpr const char *instanceFunctions = R"(
/* An instance holds the memory for one call at a time. Only one thread may use it at once.
 * Tensors are dense and row-major. The caller owns them, and no output may overlap another tensor.
 */
typedef struct {0}_instance {0}_t;

/* `options` may be null. On failure, `*net` is null and {0}_error(NULL) says why. */
ingot_status {0}_create(const ingot_options *options, {0}_t **net);

/* Makes an instance with the options of `net`, which shares its current parameters and has a copy
 * of its states. Custom operators start afresh. Threads may clone an idle `net` side by side.
 * It fails as `create` does. */
ingot_status {0}_clone(const {0}_t *net, {0}_t **copy);

/* `net` may be null. */
void {0}_destroy({0}_t *net);

/* The last failure of `net` in words. For null, the last failure that had no instance. */
const char *{0}_error(const {0}_t *net);

const ingot_model *{0}_model(void);

/* These four take a tensor's name in the model, and its value in the model's own layout. `element`
 * is INGOT_F32 or the like. They copy, so the caller keeps its memory. A wrong name, type or shape
 * changes nothing. Like a call, they need `net` to themselves, and affect no other instance. */
ingot_status {0}_set_parameter(
    {0}_t *net, const char *name, int64_t element, int64_t rank, const int64_t *shape,
    const void *data);
ingot_status {0}_set_state(
    {0}_t *net, const char *name, int64_t element, int64_t rank, const int64_t *shape,
    const void *data);
/* `shape` and `data` may be null. If `data` has too little room, only `shape` is written. */
ingot_status {0}_get_state(
    {0}_t *net, const char *name, ingot_shape *shape, void *data, size_t capacity_bytes);
/* A null name resets every state, and that of custom operators. */
ingot_status {0}_reset_state({0}_t *net, const char *name);
)";

constexpr const char *gpuNotes = R"(
/* This model runs on an NVIDIA GPU of {0} or later. Each tensor that you pass may be in the host's
 * memory or the GPU's. If all of a call's are on the GPU, it may return once its work is queued on
 * options.stream. An output that the instance holds is in the host's memory. */
)";

/// Escapes whatever could end a comment, open another, or form a trigraph.
std::string commentText(StringRef text) {
  std::string safe;
  char previous = ' ';
  for (char c : text) {
    bool pairs = (previous == '*' && c == '/') || (previous == '/' && c == '*') ||
                 (previous == '?' && c == '?');
    if (pairs || c == '\\' || !isPrint(c))
      safe += "\\x" + toHex(StringRef(&c, 1));
    else
      safe += c;
    previous = c;
  }
  return safe;
}

std::string typeText(const TensorInfo &tensor) {
  std::string shape =
      join(map_range(tensor.axes, [](const AxisInfo &axis) { return axis.text; }), ", ");
  return formatv("{0}[{1}]", factsOf(tensor.element).name, commentText(shape));
}

class HeaderWriter {
public:
  HeaderWriter(const Program &program, StringRef name, raw_ostream &out)
      : program(program), name(name), suffixes(entrySuffixes(program)), out(out) {}

  void write() {
    out << formatv("/* The interface of the model '{0}', written by Ingot {1}. */\n\n", name,
                   INGOT_VERSION);
    out << publicHeaderText();
    out << formatv("\n#ifndef INGOT_HEADER_{0}\n#define INGOT_HEADER_{0}\n\n", name);
    out << "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
    if (program.externalWeights)
      documentWeights(program.externalWeights->fileName);
    if (program.gpu)
      out << formatv(gpuNotes, program.gpu->target.name());
    out << formatv(instanceFunctions, name);
    documentParameters();
    documentStates();
    for (auto [entry, suffix] : zip_equal(program.entries, suffixes)) {
      writeDims(entry, suffix);
      writeRun(entry, suffix);
      writeShapes(entry, suffix);
    }
    writeReserve();
    out << "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
  }

private:
  using Parameters = std::vector<std::string>;

  void declare(const Twine &function, const Parameters &parameters) {
    std::string start = ("ingot_status " + name + "_" + function + "(").str();
    std::string line = start + join(parameters, ", ") + ");";
    out << (line.size() <= lineWidth ? line : start + "\n    " + join(parameters, ",\n    ") + ");")
        << "\n";
  }

  [[nodiscard]] std::string instanceParameter() const { return (name + "_t *net").str(); }

  [[nodiscard]] Parameters leadingParameters(const EntryInfo &entry, StringRef suffix) const {
    Parameters parameters = {instanceParameter()};
    if (!entry.dimensions.empty())
      parameters.push_back(formatv("const {0}_dims{1} *dims", name, suffix));
    return parameters;
  }

  void documentWeights(StringRef fileName) {
    out << "\n/* The weights are external. Unless options.weights_path says otherwise, `create` "
           "reads\n * ";
    if (fileName.empty())
      out << "the file whose path is the library's followed by \".weights\". */\n";
    else
      out << formatv("\"{0}\" in the folder of the file that this code is linked into. */\n",
                     commentText(fileName));
  }

  /// Empty where there is only one entry.
  [[nodiscard]] std::string usersText(StringRef verb, ArrayRef<unsigned> entries) const {
    if (entries.empty() || program.entries.size() == 1)
      return "";
    auto function = [&](unsigned entry) { return "run" + suffixes[entry]; };
    return formatv("; {0} by {1}", verb, join(map_range(entries, function), ", "));
  }

  /// Tensors that differ only in name stand together, since a model may have hundreds.
  template <typename Info>
  void listNamed(const std::vector<Info> &tensors) {
    MapVector<std::string, std::vector<StringRef>, std::map<std::string, unsigned>> groups;
    for (const NamedTensorInfo &named : tensors)
      groups[typeText(named.tensor) + usersText("read", named.readers) +
             usersText("written", named.writers)]
          .push_back(named.tensor.name);
    for (const auto &[description, names] : groups) {
      std::string line = " *   " + description + ":";
      for (StringRef tensorName : names) {
        std::string word = " \"" + commentText(tensorName) + "\"";
        if (line.size() + word.size() > lineWidth)
          out << std::exchange(line, " *    ") << "\n";
        line += word;
      }
      out << line << "\n";
    }
  }

  void documentParameters() {
    if (program.settables.empty()) {
      out << "\n/* No parameter of this model is settable. */\n";
      return;
    }
    out << "\n/* The settable parameters. The next call derives what depends on those that were "
           "set.\n";
    listNamed(program.settables);
    out << " */\n";
  }

  void documentStates() {
    if (program.states.empty()) {
      out << "\n/* This model has no named state. */\n";
      return;
    }
    out << "\n/* The states, which each instance keeps from call to call.\n";
    listNamed(program.states);
    for (const DimensionInfo &dimension : program.stateDimensions)
      if (dimension.max < DimensionInfo().max)
        out << formatv(" * \"{0}\" is at most {1}.\n", commentText(dimension.name), dimension.max);
    out << " */\n";
  }

  void writeDims(const EntryInfo &entry, StringRef suffix) {
    if (entry.dimensions.empty())
      return;
    out << formatv("\ntypedef struct {0}_dims{1} {{\n", name, suffix);
    IdentifierScope fields;
    for (const DimensionInfo &dimension : entry.dimensions)
      out << formatv("  int64_t {0}; /* \"{1}\", from {2} to {3} */\n",
                     fields.add(dimension.name, "dim"), commentText(dimension.name), dimension.min,
                     dimension.max);
    out << formatv("} {0}_dims{1};\n", name, suffix);
  }

  void documentTensor(StringRef role, const TensorInfo &tensor, StringRef identifier) {
    out << formatv(" *   {0,-6} {1}: \"{2}\", {3}{4}\n", role, identifier, commentText(tensor.name),
                   typeText(tensor),
                   tensor.ownedByInstance ? ", held by the instance until its next call" : "");
  }

  void writeRun(const EntryInfo &entry, StringRef suffix) {
    Parameters parameters = leadingParameters(entry, suffix);
    IdentifierScope scope;
    scope.add("net", "");
    scope.add("dims", "");
    auto addTensor = [&](StringRef role, StringRef qualifier, const TensorInfo &tensor) {
      // Lower case keeps clear of the includer's macros.
      std::string identifier = scope.add(StringRef(tensor.name).lower(), role);
      StringRef type = tensor.ownedByInstance ? "ingot_tensor" : factsOf(tensor.element).cType;
      documentTensor(role, tensor, identifier);
      parameters.push_back((qualifier + type + " *" + identifier).str());
    };

    if (program.entries.size() == 1)
      out << "\n/* Runs the model.\n";
    else
      out << formatv("\n/* Runs the entry \"{0}\".\n", commentText(entry.name));
    for (const TensorInfo &input : entry.inputs)
      addTensor("input", "const ", input);
    for (const TensorInfo &output : entry.outputs)
      addTensor("output", "", output);
    out << " */\n";
    declare("run" + suffix, parameters);
  }

  void writeShapes(const EntryInfo &entry, StringRef suffix) {
    out << formatv("\n/* Gives the shape of each output ({0} in all) and the arena's size. Either "
                   "may be null. */\n",
                   entry.outputs.size());
    Parameters parameters = leadingParameters(entry, suffix);
    parameters.insert(parameters.end(), {"ingot_shape *outputs", "int64_t *arena_bytes"});
    declare("shapes" + suffix, parameters);
  }

  void writeReserve() {
    Parameters parameters = {instanceParameter()};
    for (auto [entry, suffix] : zip_equal(program.entries, suffixes))
      if (!entry.dimensions.empty())
        parameters.push_back(formatv("const {0}_dims{1} *dims{1}", name, suffix));
    out << "\n/* Allocates and starts threads now, so that calls up to these extents need not.";
    if (program.entries.size() > 1 && parameters.size() > 1)
      out << "\n * Null dims pass over their entry.";
    out << " */\n";
    declare("reserve", parameters);
  }

  const Program &program;
  StringRef name;
  std::vector<std::string> suffixes;
  raw_ostream &out;
};

} // namespace

std::string generateHeader(const Program &program, StringRef name) {
  std::string text;
  raw_string_ostream stream(text);
  HeaderWriter(program, name, stream).write();
  return text;
}

} // namespace ingot
