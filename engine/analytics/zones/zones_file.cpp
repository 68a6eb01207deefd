#include "engine/analytics/zones/zones_file.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "engine/analytics/zones/attribute_filter.hpp"
#include "engine/analytics/zones/calibration.hpp"
#include "engine/analytics/zones/file_node.hpp"
#include "engine/core/error.hpp"
#include "engine/core/file_start.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace zones_file {
namespace {

constexpr int kVersion = 1;
constexpr std::size_t kMaxZonesBytes = std::size_t{1} << 20;
constexpr int kMaxJsonObjects = kMaxZonesBytes / 32;  // No zone takes fewer bytes.
constexpr std::size_t kMaxPoints = 1000;
constexpr int kMaxDepth = 16;
constexpr double kMaxMargin = 2;
constexpr const char* kExample = R"({"version": 1, "zones": [{"name": "door", "line": [[0.2, 0.6], [0.8, 0.6]]}]})";

// The library would keep the last of two equal keys, and say nothing.
class RepeatedKeyCheck {
 public:
  bool operator()(int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (depth > kMaxDepth) refuse_zones("lists and objects are nested too deeply. A zones file looks like ", kExample);
    if (event == Event::object_start) {
      open_.emplace_back();
      items_ += depth == 2 ? 1 : 0;
      // Here, since the library's time grows with the square of the objects in a list.
      if (++objects_ > kMaxJsonObjects) refuse_zones("there are too many objects. A zones file looks like ", kExample);
    }
    if (event == Event::key && depth == 1) {
      list_ = excerpt_of(value.get<std::string>());
      items_ = 0;
    }
    if (event == Event::object_end) open_.pop_back();
    if (event == Event::key && !open_.back().insert(value.get<std::string>()).second) {
      refuse_zones(depth == 3 ? concat(list_, '[', items_ - 1, ']') : "an object", " has the key ",
                   excerpt_of(value.dump()), " twice. Remove one.");
    }
    return true;
  }

 private:
  std::vector<std::set<std::string>> open_;
  std::string list_;  // The latest key of the top level.
  int items_ = 0;
  int objects_ = 0;
};

Json parse_json(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) refuse_zones("the text is not UTF-8. Save it as JSON in UTF-8.");
  if (trim(text).empty()) refuse_zones("there is nothing. A zones file looks like ", kExample);
  try {
    return Json::parse(text, RepeatedKeyCheck());
  } catch (const Json::exception& problem) {
    const std::string_view what = problem.what();
    refuse_zones("there is a ", excerpt_of(what.substr(what.find("] ") + 2), 300),
                 ". It must be strict JSON in UTF-8, with no comments or trailing commas.");
  }
}

void check_version(const Node& top) {
  const std::optional<Node> version = top.find("version");
  if (!version) top.reject("has no version. Add \"version\": ", kVersion, '.');
  if (version->value.is_number_integer() && version->value > kVersion) {
    version->reject("is ", version->value.dump(), ", and this release reads only version ", kVersion,
                    ". Upgrade gst-torch.");
  }
  if (version->value != kVersion) version->expected("the number ", kVersion, '.');
}

std::vector<Point> read_points(const Node& node) {
  std::vector<Point> points;
  points.reserve(node.value.size());
  for (std::size_t i = 0; i < node.value.size(); ++i) points.push_back(read_point(node.item(i)));
  return points;
}

std::vector<Point> read_line(const Node& node) {
  if (!node.value.is_array() || node.value.size() != 2) node.expected("two points, such as [[0.2, 0.6], [0.8, 0.6]].");
  std::vector<Point> points = read_points(node);
  if (points[0] == points[1]) node.reject("has both ends at one point. Move one.");
  return points;
}

std::vector<Point> read_polygon(const Node& node) {
  if (!node.value.is_array() || node.value.size() < 3 || node.value.size() > kMaxPoints) {
    node.expected("a list of 3 to ", kMaxPoints, " points, such as [[0, 0], [1, 0], [0.5, 1]].");
  }
  std::vector<Point> points = read_points(node);
  // Drawing tools repeat a point on a double click, and some close the ring.
  points.erase(std::unique(points.begin(), points.end()), points.end());
  if (points.size() > 1 && points.front() == points.back()) points.pop_back();
  double area = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Segment edge = edge_of(points, i);
    area += edge.side(points.front()) / 2;
    for (std::size_t j = i + 2; j < points.size(); ++j) {
      if (!edge.cuts(edge_of(points, j))) continue;
      node.reject("crosses itself, on the edge from [", edge.from.x, ", ", edge.from.y,
                  "]. List its corners in order around it.");
    }
  }
  if (std::abs(area) < 1e-9) node.reject("has no area. Move a corner, or make it a line.");
  return points;
}

ClassChoice read_classes(const Node& node) {
  if (!node.value.is_array() || node.value.empty())
    node.expected("a list such as [\"person\"]. Leave it out to count every class.");
  ClassChoice classes;
  for (std::size_t i = 0; i < node.value.size(); ++i) {
    const Node entry = node.item(i);
    const bool is_name = entry.value.is_string() && !trim_spaces(entry.value.get<std::string>()).empty();
    if (!is_name && !entry.value.is_number_unsigned()) entry.expected("a class's name or id.");
    classes.add(is_name ? entry.as_name() : entry.value.dump());
  }
  return classes;
}

std::vector<std::string> read_attribute_values(const Node& node) {
  const auto read_value = [](const Node& entry) {
    if (entry.value.is_number_unsigned()) return entry.value.dump();
    std::string text = entry.value.is_string() ? filter_value(entry.as_name()) : "";
    if (text.empty()) entry.expected("one of the classifier's labels or texts in quotes, or a label's id.");
    return text;
  };
  if (!node.value.is_array()) return {read_value(node)};
  if (node.value.empty()) node.expected(R"(a label or a list of labels, such as ["red", "blue"].)");
  std::vector<std::string> values;
  values.reserve(node.value.size());
  for (std::size_t i = 0; i < node.value.size(); ++i) values.push_back(read_value(node.item(i)));
  return values;
}

std::vector<AttributeFilter> read_attributes(const Node& node) {
  if (!node.value.is_object() || node.value.empty()) {
    node.expected(R"(an object such as {"helmet": "no"}. Leave it out to count objects whatever their attributes.)");
  }
  std::vector<AttributeFilter> filters;
  for (const auto& entry : node.value.items()) {
    const std::string name = Node{Json(entry.key()), concat("a key of ", node.path), node.zone}.as_name();
    if (trim_spaces(name).empty()) node.reject("has an empty key. Use the attribute= of a torchclassify.");
    const Node wanted{entry.value(), concat(node.path, '.', excerpt_of(name)), node.zone};
    if (!wanted.value.is_object()) {
      filters.push_back({name, read_attribute_values(wanted)});
      continue;
    }
    const std::optional<Node> unwanted = wanted.find("not");
    if (!unwanted || wanted.value.size() > 1) wanted.expected(R"(a label, a list of labels, or {"not": labels}.)");
    filters.push_back({name, read_attribute_values(*unwanted), true});
  }
  return filters;
}

Anchor read_anchor(const Node& node) {
  if (node.value == "bottom") return Anchor::bottom;
  if (node.value == "center") return Anchor::center;
  if (node.value == "top") return Anchor::top;
  node.expected(R"("bottom", "center" or "top".)");
}

double read_margin(const Node& node) {
  if (!node.value.is_number() || node.value < 0 || node.value > kMaxMargin) {
    node.expected("a number from 0 to ", kMaxMargin, '.');
  }
  return node.value.get<double>();
}

std::string read_name(const Node& zone) {
  const std::optional<Node> name = zone.find("name");
  if (!name) zone.reject(R"(has no name. Add one, such as "name": "door".)");
  std::string text = name->value.is_string() ? name->as_name() : "";
  if (trim_spaces(text).empty()) name->expected("some text in quotes.");
  return text;
}

Zone read_zone(Node node) {
  if (!node.value.is_object()) node.expected("an object with a name, and a line or a polygon.");
  Zone zone;
  node.zone = zone.name = read_name(node);
  node.allow_only({"name", "line", "polygon", "classes", "attributes", "anchor", "margin"});
  const std::optional<Node> line = node.find("line");
  const std::optional<Node> polygon = node.find("polygon");
  if (line && polygon) node.reject("has both a line and a polygon. Make them two zones.");
  if (line) zone.points = read_line(*line);
  if (polygon) zone.points = read_polygon(*polygon);
  if (zone.points.empty()) node.reject(R"(has no shape. Give it a "line" or a "polygon".)");
  if (const auto classes = node.find("classes")) zone.classes = read_classes(*classes);
  if (const auto attributes = node.find("attributes")) zone.attributes = read_attributes(*attributes);
  if (const auto anchor = node.find("anchor")) zone.anchor = read_anchor(*anchor);
  if (const auto margin = node.find("margin")) zone.margin = read_margin(*margin);
  return zone;
}

std::vector<Zone> read_zones(std::string_view text) {
  const Json json = parse_json(text);
  const Node top{json, "", ""};
  if (!json.is_object()) top.expected("an object, such as ", kExample);
  check_version(top);
  top.allow_only({"version", "zones", "ground", "distances"});
  const std::optional<Node> list = top.find("zones");
  if (!list) top.reject("has no zones. A zones file looks like ", kExample);
  if (!list->value.is_array() || list->value.empty()) list->expected("a list of one zone or more, as in ", kExample);

  std::vector<Zone> zones;
  std::set<std::string> names;
  for (std::size_t i = 0; i < list->value.size(); ++i) {
    const std::string& name = zones.emplace_back(read_zone(list->item(i))).name;
    if (!names.insert(name).second) list->item(i).reject("repeats the name \"", name, "\". Give each zone its own.");
  }
  if (const auto ground = top.find("ground")) read_ground(*ground, zones);
  if (const auto distances = top.find("distances")) read_distances(*distances, zones);
  return zones;
}

}  // namespace
}  // namespace zones_file

std::vector<Zone> parse_zones(std::string_view text) {
  return zones_file::read_zones(text);
}

std::vector<Zone> read_zones_file(const std::filesystem::path& file) {
  using zones_file::kMaxZonesBytes;
  using zones_file::refuse_zones;
  std::error_code failure;
  const std::string text = read_start(file, kMaxZonesBytes + 1, failure);
  if (failure) {
    throw Error(Error::Kind::missing_file,
                concat("Cannot read the zones file ", file, ": ", failure.message(), ". Check its path."));
  }
  if (text.size() > kMaxZonesBytes) refuse_zones(file, " is over 1 MB, too large for a zones file. Check its path.");
  try {
    return parse_zones(text);
  } catch (const Error& error) {
    refuse_zones("In the zones file ", file, ", ", error.what());
  }
}

}  // namespace gsttorch
