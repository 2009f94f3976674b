#include "cli/GraphDot.h"

#include "cli/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace ingot::cli {
namespace {

using Role = Dataflow::Role;
using Vertex = Dataflow::Vertex;

constexpr size_t mostCharacters = 96;
constexpr size_t mostNodesListed = 48;
constexpr size_t mostKindsListed = 6;
/// Long edges from a tensor that every layer reads would hide the rest, and take minutes to route.
constexpr unsigned longestSharedEdge = 8;
constexpr unsigned mostReadersWithLongEdges = 3;
constexpr unsigned longestEdge = 100;
/// Beyond this, edges are straight and the layout is refined less.
constexpr size_t largeGraph = 600;

/// Text for an HTML-like label. A byte that cannot be shown is spelled as `\x0A`.
std::string escape(StringRef text) {
  std::vector<std::string> characters;
  for (const Character &character : charactersOf(text)) {
    std::string spelled;
    for (char c : printable(character.bytes))
      spelled.append(c == '\\' ? 2 : 1, c);
    characters.push_back(StringSwitch<std::string>(character.bytes)
                             .Case("&", "&amp;")
                             .Case("<", "&lt;")
                             .Case(">", "&gt;")
                             .Case("\"", "&quot;")
                             .Default(spelled));
  }
  if (characters.size() > mostCharacters) {
    characters[mostCharacters / 2] = "…";
    characters.erase(characters.begin() + (mostCharacters / 2) + 1,
                     characters.end() - (mostCharacters / 2));
  }
  // Graphviz refuses an element with nothing in it.
  return characters.empty() ? " " : join(characters, "");
}

std::string bold(StringRef text) { return "<b>" + escape(text) + "</b>"; }

std::string faint(StringRef text) {
  return R"(<font color="#555555" point-size="10">)" + escape(text) + "</font>";
}

std::string row(StringRef left, StringRef right, StringRef attributes = "") {
  return formatv(R"(<tr><td align="left"{2}>{0}</td><td align="right"{2}>{1}</td></tr>)", left,
                 right, attributes);
}

std::string wideRow(StringRef text) {
  return formatv(R"(<tr><td colspan="2" align="left">{0}</td></tr>)", text);
}

std::string table(StringRef rows, StringRef attributes) {
  return formatv(R"(<table cellborder="0" cellspacing="0" cellpadding="3" {1}>{0}</table>)", rows,
                 attributes);
}

std::string kindOf(const Vertex &launch) {
  std::string name = launch.name;
  std::ranges::replace(name, '_', ' ');
  return StringSwitch<std::string>(name)
      .Cases({"packed matmul", "matmul"}, "product")
      .Case("winograd conv", "Winograd convolution")
      .Case("conv", "convolution")
      .Case("map", "elementwise or copy")
      .Case("custom", "custom operator")
      .Default(name);
}

StringRef colourOf(const Vertex &launch) {
  return StringSwitch<StringRef>(launch.name)
      .Cases({"packed_matmul", "matmul"}, "#c6dbf5")
      .Cases({"winograd_conv", "conv"}, "#bfe6e4")
      .Case("attention", "#e0d0f2")
      .Case("map", "#e6e6e6")
      .Default("#f5e8bd");
}

/// From nearly white at 0 to red at 1, and always light enough for black text.
std::string heatColour(double heat) {
  auto mix = [&](double cold, double hot) { return std::lround(std::lerp(cold, hot, heat)); };
  return formatv("#{0:x-2}{1:x-2}{2:x-2}", mix(255, 250), mix(247, 110), mix(235, 70));
}

double fraction(double part, double whole) { return whole > 0 ? part / whole : 0; }

class EntryWriter {
public:
  EntryWriter(raw_ostream &out, unsigned number, const Dataflow &flow, const Profile *profile)
      : out(out), number(number), flow(flow), profile(profile), readers(flow.vertices.size()),
        members(flow.scopes.size()), children(flow.scopes.size()) {
    unsigned launches = 0;
    for (auto [position, vertex] : enumerate(flow.vertices)) {
      launchNumbers.push_back(launches);
      launches += vertex.role == Role::Launch ? 1 : 0;
      members[vertex.scope].push_back(position);
      for (unsigned source : vertex.sources)
        ++readers[source];
    }
    for (unsigned scope = 1; scope < flow.scopes.size(); ++scope)
      children[flow.scopes[scope].parent].push_back(scope);
    if (profile)
      for (const LaunchTime &time : make_second_range(profile->times))
        slowest = std::max(slowest, time.milliseconds);
  }

  void write(bool showsName) {
    out << formatv("subgraph cluster_{0} {{\nlabel=<{1}>; color=\"{2}\";\n", number,
                   summary(showsName), showsName ? "#999999" : "transparent");
    writeScope(0);
    out << "}\n";
    for (auto [position, vertex] : enumerate(flow.vertices))
      for (unsigned source : vertex.sources)
        out << formatv("{0} -> {1}{2};\n",
                       isRepeated(source, position) ? repeatId(source, position) : id(source),
                       id(position), source + 1 == position ? " [weight=8]" : "");
    for (auto [from, to] : flow.jumps)
      out << formatv("{0} -> {1} [style=dashed{2}];\n", id(std::min(from, to)),
                     id(std::max(from, to)), to < from ? ", dir=back" : "");
  }

private:
  [[nodiscard]] std::string id(unsigned vertex) const {
    return formatv("v{0}_{1}", number, vertex);
  }

  [[nodiscard]] std::string repeatId(unsigned source, unsigned reader) const {
    return formatv("r{0}_{1}_{2}", number, source, reader);
  }

  /// Whether the source's name stands beside the reader, in place of a long edge.
  [[nodiscard]] bool isRepeated(unsigned source, unsigned reader) const {
    const Vertex &vertex = flow.vertices[source];
    if (vertex.role == Role::Control || flow.vertices[reader].role == Role::Output)
      return false;
    // The layout puts a tensor that has no sources beside its first reader.
    if (vertex.sources.empty() && readers[source] == 1)
      return false;
    unsigned limit = readers[source] > mostReadersWithLongEdges ? longestSharedEdge : longestEdge;
    return launchNumbers[reader] - launchNumbers[source] > limit;
  }

  [[nodiscard]] std::string titleOf(unsigned position) const {
    const Vertex &vertex = flow.vertices[position];
    if (vertex.role != Role::Launch)
      return vertex.name;
    return formatv("#{0} {1}", launchNumbers[position], kindOf(vertex));
  }

  [[nodiscard]] std::string formatTime(double milliseconds) const {
    return formatv("{0:f3} ms, {1:P1}", milliseconds,
                   fraction(milliseconds, profile->milliseconds));
  }

  [[nodiscard]] const LaunchTime *timeOf(unsigned position) const {
    return profile && profile->times.contains(position) ? &profile->times.at(position) : nullptr;
  }

  [[nodiscard]] std::string summary(bool showsName) const {
    struct Total {
      int64_t count = 0;
      double milliseconds = 0;
    };
    MapVector<std::string, Total, StringMap<unsigned>> kinds;
    int64_t count = 0;
    for (auto [position, vertex] : enumerate(flow.vertices)) {
      if (vertex.role != Role::Launch)
        continue;
      Total &total = kinds[kindOf(vertex)];
      ++count;
      ++total.count;
      if (const LaunchTime *time = timeOf(position))
        total.milliseconds += time->milliseconds;
    }
    std::string rows = showsName ? wideRow(bold("Entry " + flow.entry)) : "";
    rows += row(bold(formatCount(count, "fusion group")),
                profile ? bold(formatv("{0:f3} ms", profile->milliseconds).str()) : "");
    if (!profile)
      return table(rows, R"(border="0")");
    auto sorted = kinds.takeVector();
    std::ranges::sort(sorted, {}, [](const auto &item) {
      return std::pair(-item.second.milliseconds, StringRef(item.first));
    });
    for (const auto &[kind, total] : ArrayRef(sorted).take_front(mostKindsListed))
      rows += row(escape(formatv("{0} × {1}   ", total.count, kind).str()),
                  formatTime(total.milliseconds));
    rows += wideRow(faint(profile->conditions + "; redder is slower"));
    if (!profile->isExact)
      rows += wideRow(bold("The library has other groups: times are on the nearest one"));
    return table(rows, R"(border="0")");
  }

  static std::string nodeRows(const Vertex &vertex) {
    std::string rows;
    for (const Dataflow::Node &node : ArrayRef(vertex.nodes).take_front(mostNodesListed))
      rows += node.op.empty() ? wideRow(faint(node.name))
                              : row(escape(node.op + "  "), faint(node.name));
    if (vertex.nodes.size() > mostNodesListed)
      rows += wideRow(faint(formatv("and {0} more", vertex.nodes.size() - mostNodesListed).str()));
    return rows;
  }

  [[nodiscard]] std::string launchLabel(unsigned position) const {
    const Vertex &vertex = flow.vertices[position];
    const LaunchTime *time = timeOf(position);
    std::string colour = profile ? heatColour(fraction(time ? time->milliseconds : 0, slowest))
                                 : colourOf(vertex).str();
    std::string figure = profile ? "no time of its own" : "";
    if (time)
      figure = time->launches == 0 ? "not run" : bold(formatTime(time->milliseconds));
    std::string rows = row(bold(titleOf(position) + "   "), figure, " bgcolor=\"" + colour + '"');
    rows += nodeRows(vertex) + "<hr/>";
    if (time) {
      for (const std::string &description : time->descriptions)
        if (!description.starts_with("map ")) // it only repeats the type
          rows += wideRow(faint(description));
      if (time->launches > 1)
        rows += wideRow(faint(formatv("{0:f0} launches in a call", time->launches).str()));
    }
    rows +=
        row(faint(vertex.type + "  "),
            vertex.weightBytes > 0 ? faint(formatBytes(vertex.weightBytes) + " of weights") : "");
    return table(rows, R"(border="1" color="#777777" bgcolor="white")");
  }

  void writeVertex(unsigned position) {
    const Vertex &vertex = flow.vertices[position];
    for (unsigned source : vertex.sources)
      if (isRepeated(source, position))
        out << formatv("{0} [shape=box, style=\"rounded,dashed\", height=0.25, label=<{1}>];\n",
                       repeatId(source, position), faint("from " + titleOf(source)));
    if (vertex.role == Role::Launch) {
      out << formatv("{0} [shape=plain, label=<{1}>];\n", id(position), launchLabel(position));
      return;
    }
    bool isState = vertex.role == Role::State;
    StringRef colour = isState ? "#f7d9e8" : "#d3efcd";
    std::string rows = wideRow(bold(isState ? "state " + vertex.name : vertex.name));
    rows += vertex.type.empty() ? nodeRows(vertex) : wideRow(faint(vertex.type));
    out << formatv(
        "{0} [shape=box, style=\"rounded,filled\", fillcolor=\"{1}\", height=0.3, label=<{2}>];\n",
        id(position), vertex.role == Role::Control ? "#fff3a8" : colour,
        table(rows, R"(border="0")"));
  }

  void writeScope(unsigned scope) {
    for (unsigned position : members[scope])
      writeVertex(position);
    for (unsigned child : children[scope]) {
      out << formatv("subgraph cluster_{0}_{1} {{\nlabel=<{2}>; labeljust=l; style=rounded; "
                     "color=\"#b59a00\";\n",
                     number, child, bold(flow.scopes[child].name));
      writeScope(child);
      out << "}\n";
    }
  }

  raw_ostream &out;
  unsigned number;
  const Dataflow &flow;
  const Profile *profile;
  /// Both by vertex.
  std::vector<unsigned> readers;
  std::vector<unsigned> launchNumbers;
  /// Both by scope.
  std::vector<std::vector<unsigned>> members;
  std::vector<std::vector<unsigned>> children;
  double slowest = 0;
};

} // namespace

std::string formatDot(StringRef title, ArrayRef<Dataflow> flows, const Profiles &profiles) {
  std::string text;
  raw_string_ostream out(text);
  out << "digraph model {\n"
      << formatv("label=<<font point-size=\"16\">{0}</font>>;\n", bold(title))
      << R"(graph [labelloc=t, fontname=Helvetica, fontsize=12, ranksep=0.28, nodesep=0.3, pad=0.2];
node [fontname=Helvetica, fontsize=11, color="#777777"];
edge [color="#444444", arrowsize=0.7];
)";
  size_t vertices = 0;
  for (const Dataflow &flow : flows)
    vertices += flow.vertices.size();
  if (vertices > largeGraph)
    out << "graph [splines=line, nslimit=1, mclimit=0.2];\n";
  for (auto [number, flow] : enumerate(flows)) {
    auto profile = profiles.find(flow.entry);
    EntryWriter(out, number, flow, profile == profiles.end() ? nullptr : &profile->second)
        .write(flows.size() > 1);
  }
  out << "}\n";
  return text;
}

} // namespace ingot::cli
