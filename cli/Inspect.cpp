// `ingot inspect`
#include "cli/Graph.h"
#include "cli/InspectLibrary.h"
#include "cli/Library.h"
#include "cli/Options.h"
#include "cli/Text.h"
#include "compiler/LibraryFacts.h"
#include "compiler/LineBreak.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace ingot::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

json::Object modelTensorJson(const TensorReport &tensor) {
  json::Value shape = nullptr;
  if (tensor.shape)
    shape = jsonArray(*tensor.shape, [](const Extent &extent) {
      // A dimension has the name that --dim takes, without quotes.
      if (std::optional<StringRef> name = extent.asDimension())
        return jsonText(*name);
      return extent.isConstant() ? json::Value(*extent.constant()) : jsonText(extent.str());
    });
  return json::Object{{"name", jsonText(tensor.name)},
                      {"type", tensor.element.empty() ? nullptr : jsonText(tensor.element)},
                      {"shape", std::move(shape)}};
}

TensorReport tensorOf(const ValueReport &value) { return {value.name, value.element, value.shape}; }

int64_t unusedNodes(const ModelReport &report) {
  return sum_of(map_range(report.operators, std::mem_fn(&OperatorReport::unused)), int64_t{0});
}

int64_t neverStoredBytes(const Savings &savings) {
  return std::max<int64_t>(savings.intermediateBytes - savings.storedBytes, 0);
}

json::Value savingsJson(const std::optional<Savings> &savings) {
  if (!savings)
    return nullptr;
  auto names = [](const NodeNames &nodes) { return jsonArray(nodes, jsonText); };
  json::Object rewrites;
  for (const auto &[what, places] : savings->rewrites)
    rewrites[what] = jsonArray(places, names);
  auto dimension = [](const DimensionInfo &item) {
    return json::Object{{"name", jsonText(item.name)}, {"opt", item.opt}};
  };
  return json::Object{
      {"rewrites", std::move(rewrites)},
      {"launches", jsonArray(savings->launches, names)},
      {"parameter_bytes", savings->parameterBytes},
      {"intermediates", json::Object{{"dimensions", jsonArray(savings->dimensions, dimension)},
                                     {"bytes", savings->intermediateBytes},
                                     {"stored_bytes", savings->storedBytes},
                                     {"saved_bytes", neverStoredBytes(*savings)}}}};
}

json::Value problemJson(StringRef problem) {
  return problem.empty() ? nullptr : jsonText(join(split(problem, lineBreak()), "\n"));
}

json::Object modelJson(const ModelFacts &facts) {
  const ModelReport &report = facts.report;
  auto value = [](const ValueReport &item) {
    json::Object object = modelTensorJson(tensorOf(item));
    object["node"] = item.op.empty() ? nullptr : jsonText(item.node);
    object["op"] = item.op.empty() ? nullptr : jsonText(item.op);
    return object;
  };
  auto opset = [](const OpsetReport &item) {
    return json::Object{{"domain", jsonText(item.domain)}, {"version", item.version}};
  };
  auto op = [](const OperatorReport &item) {
    return json::Object{{"name", jsonText(item.name)},
                        {"count", item.count},
                        {"unused", item.unused},
                        {"supported", item.supported}};
  };
  return json::Object{{"kind", "model"},
                      {"file", jsonText(report.file)},
                      {"format", report.format},
                      {"producer", jsonText(report.producer)},
                      {"opsets", jsonArray(report.opsets, opset)},
                      {"inputs", jsonArray(report.inputs, modelTensorJson)},
                      {"outputs", jsonArray(report.outputs, modelTensorJson)},
                      {"parameters", json::Object{{"tensors", report.parameterTensors},
                                                  {"elements", report.parameterCount},
                                                  {"bytes", report.parameterBytes}}},
                      {"operators", jsonArray(report.operators, op)},
                      {"values", jsonArray(report.values, value)},
                      {"removed", json::Object{{"nodes", unusedNodes(report)},
                                               {"tensors", report.unusedTensors},
                                               {"bytes", report.unusedBytes}}},
                      {"optimized", savingsJson(facts.savings)},
                      {"problem", problemJson(report.problem)}};
}

std::vector<std::string> modelTensorRow(const TensorReport &tensor) {
  std::string type = tensor.element.empty() ? "?" : tensor.element;
  if (tensor.shape)
    type += "[" + join(map_range(*tensor.shape, std::mem_fn(&Extent::str)), ", ") + "]";
  return {tensor.name, type};
}

Rows savingsRows(const ModelReport &report, const Savings &savings) {
  Rows rows;
  for (const auto &[what, places] : savings.rewrites)
    rows.push_back({what, std::to_string(places.size())});
  auto sharing = count_if(savings.launches, [](const NodeNames &x) { return x.size() > 1; });
  rows.push_back({"kernel launches", formatv("{0}, of which {1} fuse several nodes",
                                             savings.launches.size(), sharing)});
  rows.push_back({"parameters", formatv("{0} before, {1} after folding and packing",
                                        formatBytes(report.parameterBytes),
                                        formatBytes(savings.parameterBytes))});
  if (savings.intermediateBytes == 0)
    return rows;
  std::string text =
      formatv("{0} before, {1} stored, {2} saved", formatBytes(savings.intermediateBytes),
              formatBytes(savings.storedBytes), formatBytes(neverStoredBytes(savings)));
  for (auto [number, dimension] : enumerate(savings.dimensions))
    text += formatv(", {0}{1}={2}", number == 0 ? "at " : "", dimension.name, dimension.opt);
  rows.push_back({"intermediate results", text});
  return rows;
}

void printSavings(const ModelFacts &facts) {
  const ModelReport &report = facts.report;
  Rows rows;
  if (int64_t count = unusedNodes(report))
    rows.push_back({"dead nodes cut", std::to_string(count)});
  if (report.unusedTensors > 0)
    rows.push_back({"dead parameters cut", formatv("{0}, {1} saved", report.unusedTensors,
                                                   formatBytes(report.unusedBytes))});
  if (facts.savings)
    append_range(rows, savingsRows(report, *facts.savings));
  printSection("Fused and removed", "ll", rows, std::identity());
}

void printProblem(StringRef problem) {
  if (problem.empty())
    return;
  outs() << "\nIt cannot be compiled as it is:\n";
  for (StringRef line : split(problem, lineBreak()))
    outs() << "  " << printable(line) << '\n';
}

void printModel(const ModelFacts &facts, const InspectArguments &arguments) {
  const ModelReport &report = facts.report;
  std::string title = report.file + ": " + report.format + " model";
  if (!facts.entry.empty())
    title = "Entry '" + facts.entry + "', " + title;
  if (!report.producer.empty())
    title += " from " + report.producer;
  for (const OpsetReport &opset : report.opsets)
    title += formatv(", {0} {1}", opset.domain.empty() ? "opset" : opset.domain, opset.version);
  outs() << printable(title) << '\n'
         << formatv("{0} in {1}, {2}\n", formatCount(report.parameterCount, "parameter"),
                    formatCount(report.parameterTensors, "tensor"),
                    formatBytes(report.parameterBytes));
  printSection("Inputs", "ll", report.inputs, modelTensorRow);
  printSection("Outputs", "ll", report.outputs, modelTensorRow);
  printSection("Operators", "lrl", report.operators, [](const OperatorReport &op) {
    std::string unused = op.unused > 0 ? std::to_string(op.unused) + " dead" : "";
    return std::vector<std::string>{op.name, std::to_string(op.count),
                                    op.supported ? unused : "unsupported"};
  });
  printSavings(facts);
  if (arguments.kernels && facts.savings)
    printSection("Kernel launches", "rl", enumerate(facts.savings->launches), [](const auto &item) {
      return std::vector<std::string>{std::to_string(item.index()), join(item.value(), ", ")};
    });
  if (arguments.values)
    printSection("Values", "llll", report.values, [](const ValueReport &value) {
      std::vector<std::string> row = modelTensorRow(tensorOf(value));
      row.insert(row.end(), {value.op, value.node});
      return row;
    });
  else
    outs() << formatv("\n--values lists the {0} that --fetch and --feed can name\n",
                      formatCount(std::ssize(report.values), "value"));
  printProblem(report.problem);
}

void printModels(const LibraryFacts &facts, const InspectArguments &arguments) {
  interleave(
      facts.models, [&](const ModelFacts &model) { printModel(model, arguments); },
      [] { outs() << '\n'; });
  printSection("States", "ll", facts.states, modelTensorRow);
  printSection("Settable parameters", "ll", facts.settables, modelTensorRow);
  printProblem(facts.problem);
}

/// A lone model's facts stand at the top.
json::Object modelsJson(const LibraryFacts &facts) {
  auto entry = [](const ModelFacts &model) {
    json::Object object = modelJson(model);
    object["name"] = model.entry;
    return object;
  };
  const ModelFacts &first = facts.models.front();
  json::Object object = first.entry.empty()
                            ? modelJson(first)
                            : json::Object{{"kind", "models"},
                                           {"entries", jsonArray(facts.models, entry)},
                                           {"problem", nullptr}};
  for (const ModelFacts &model : reverse(facts.models))
    if (!model.report.problem.empty())
      object["problem"] = problemJson(model.report.problem);
  if (!facts.problem.empty())
    object["problem"] = problemJson(facts.problem);
  object["states"] = jsonArray(facts.states, modelTensorJson);
  object["settable"] = jsonArray(facts.settables, modelTensorJson);
  return object;
}

} // namespace

Error inspectCommand(const InspectArguments &arguments) {
  if (isCompiled(arguments.model))
    return inspectLibrary(arguments);
  if (arguments.weights.isGiven())
    return make_error<UsageError>(weightsNeedLibrary);
  CustomOperators custom;
  Expected<CompileOptions> options = readOptions(arguments.model, arguments.code, custom);
  if (!options)
    return options.takeError();
  Expected<Entries> model = openModels(arguments.model.paths);
  if (!model)
    return model.takeError();
  if (!arguments.graph.empty())
    if (Error error = drawGraph(*model, *options, arguments))
      return error;
  Expected<LibraryFacts> facts = inspect(*model, options->import, options->preparation);
  if (!facts)
    return facts.takeError();
  if (arguments.json)
    printJson(modelsJson(*facts));
  else
    printModels(*facts, arguments);
  return Error::success();
}

} // namespace ingot::cli
