#include "apps/redact/detector_choice.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/common/console.hpp"
#include "engine/core/text.hpp"
#include "engine/render/redaction/mask_planner.hpp"

namespace gsttorch::app {
namespace {

using Names = std::vector<std::string>;

// A model reports a box under one class only, so someone who is found as "woman" or "rider" must be hidden too.
constexpr auto kAnyPerson =
    std::to_array<std::string_view>({"person", "persons", "people", "pedestrian", "pedestrians", "human", "humans"});
constexpr auto kSomePeople = std::to_array<std::string_view>(
    {"man", "woman", "boy", "girl", "child", "rider", "cyclist", "person_sitting", "other person", "human body"});
constexpr auto kHeads = std::to_array<std::string_view>({"face", "faces", "head", "heads", "human face", "human head"});
constexpr auto kBackground = std::to_array<std::string_view>({"background", "__background__"});

Names labels_among(const Names& labels, std::span<const std::string_view> wanted) {
  Names found;
  for (const std::string& label : labels) {
    if (std::ranges::count(wanted, fold_case(label)) > 0) found.push_back(label);
  }
  return found;
}

bool has_names(const Names& labels) {
  return !std::ranges::all_of(labels, [](const std::string& label) { return parse_natural(label).has_value(); });
}

std::string list_of_classes(const Names& labels) {
  constexpr std::size_t kMaxListed = 100;
  const std::span listed = std::span(labels).first(std::min(labels.size(), kMaxListed));
  const std::string rest = labels.size() > kMaxListed ? concat(", and ", labels.size() - kMaxListed, " more") : "";
  return concat(labels.size() == 1 ? "Its only class is " : "Its classes are ", join(listed, ", "), rest, '.');
}

std::string remedy_without_people(const Names& labels) {
  if (!has_names(labels)) {
    return "It does not name its classes. Pass the ids to hide, as in --classes 0, or their names with --labels FILE.";
  }
  const Names heads = labels_among(labels, kHeads);
  if (heads.empty()) return list_of_classes(labels) + " Choose what to hide with --classes.";
  return concat(list_of_classes(labels), " Pass --classes ", shell_word(join(heads, ",")),
                " to hide only that. The rest of each person then stays visible.");
}

// Whoever gives a model of faces or plates, or writes prompts, has already chosen what to hide.
bool has_only_chosen_classes(const ModelInfo& info) {
  const std::size_t backgrounds = info.layout == "ssd" ? 1 : labels_among(info.labels, kBackground).size();
  return info.layout == "owlvit" || info.labels.size() == backgrounds + 1;
}

std::string describe_choice(const std::string& classes, const ModelInfo& info) {
  if (!trim(classes).empty()) return classes;
  if (!has_only_chosen_classes(info)) return "all classes";
  return has_names(info.labels) ? join(info.labels, ",") : "the model's only class";
}

std::string classes_of_people(const Names& labels) {
  Names chosen = labels_among(labels, kAnyPerson);
  if (chosen.empty()) {
    throw Error(Error::Kind::bad_setting, "The model has no class \"person\". " + remedy_without_people(labels));
  }
  for (const Names& more : {labels_among(labels, kSomePeople), labels_among(labels, kHeads)}) {
    chosen.insert(chosen.end(), more.begin(), more.end());
  }
  return join(chosen, ",");
}

// Low enough to find half-hidden people, and above the scores that the family gives to the background. YOLO gives it
// almost nothing. DETRs and torchvision's detectors fill a fixed list with guesses, which often score above 0.1.
std::string threshold_for(const ModelInfo& info) {
  if (info.default_threshold) return concat(std::min(*info.default_threshold / 2, 0.3));
  return mentions(info.layout, "detr") || info.layout == "torchvision" ? "0.3" : "0.1";
}

// Starts a detector, so that a mistake is reported once and before any input runs.
void try_detector(const Model& model, const Properties& properties, const std::string& hint) {
  try {
    Pipeline trial;
    trial.add(model.make_detector(properties));
    trial.set_state(GST_STATE_PAUSED);
  } catch (const Error& error) {
    throw Error(error.kind(), in_command_words(error.what()) + hint, error.detail());
  }
}

}  // namespace

ModelArguments without_classes(ModelArguments arguments) {
  std::erase_if(arguments.given, [](const auto& property) { return property.first == "classes"; });
  return arguments;
}

void require_outlines(const Model& model) {
  const std::string& task = model.info().task;
  if (task == "segment" || task == "obb") return;
  throw Error(Error::Kind::bad_setting,
              "The model gives no masks and no rotated boxes, so --outline has nothing to follow. Use a segmentation "
              "model, such as yolo11n-seg, or leave --outline out.");
}

Properties choose_detector(const Model& model, const ModelArguments& arguments) {
  const Names& labels = model.info().labels;
  const std::optional<std::string> given = arguments.given_value("classes");
  const std::string classes = given ? *given : has_only_chosen_classes(model.info()) ? "" : classes_of_people(labels);
  if (given) try_detector(model, {{"classes", classes}}, has_names(labels) ? ' ' + list_of_classes(labels) : "");

  const std::string threshold = arguments.given_value("threshold").value_or(threshold_for(model.info()));
  // All objects are hidden, whatever --max-detections says. Drawing would change the frame that the passes compare.
  Properties properties{{"classes", classes},
                        {"threshold", threshold},
                        {"max-detections", concat(MaskPlanner::kMaxObjects)},
                        {"overlay", "false"}};
  try_detector(model, properties, "");
  say(concat("Hiding ", describe_choice(classes, model.info()), " at --threshold ", threshold, '.'));
  return properties;
}

}  // namespace gsttorch::app
