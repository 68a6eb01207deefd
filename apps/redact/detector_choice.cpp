#include "apps/redact/detector_choice.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/common/console.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/class_choice.hpp"
#include "engine/render/redaction/mask_planner.hpp"

namespace gsttorch::app {
namespace {

using Names = std::vector<std::string>;
using HiddenShape = HiddenClasses::Rule::Shape;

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

// Whoever names a second model's classes wants the first model to find those.
std::string default_classes(const Model& model, const ModelList& list) {
  if (model.role() == ModelRole::then || has_only_chosen_classes(model.info())) return "";
  const bool is_followed = model.role() == ModelRole::first && !list.later.empty();
  const std::optional<std::string> within = is_followed ? list.later.front().given_value("within") : std::nullopt;
  return within ? *within : classes_of_people(model.info().labels);
}

void set_up_for_redaction(Model& model, const ModelArguments& arguments, const ModelList& list) {
  if (model.is_classifier()) {
    throw Error(Error::Kind::bad_setting,
                concat(model.name(), " is a classifier, which finds nothing to hide. Give a detector."));
  }
  const Names labels = model.info().labels;
  const std::optional<std::string> given = arguments.given_value("classes");
  const std::string classes = given ? *given : default_classes(model, list);
  try {
    model.configure({{"classes", classes}});
  } catch (const Error& error) {
    throw Error(error.kind(), error.what() + (has_names(labels) ? ' ' + list_of_classes(labels) : ""), error.detail());
  }
  // All objects are hidden, whatever --max-detections and --max-crops say. Drawing would change the frame that the
  // passes compare.
  const std::string most = concat(MaskPlanner::kMaxObjects);
  model.configure({{"threshold", arguments.given_value("threshold").value_or(threshold_for(model.info()))},
                   {"max-detections", most},
                   {"max-crops", most},
                   {"overlay", "false"}});
}

// A frame that only some of the models have seen would pass for one that all have.
void require_same_frames(const std::vector<ModelArguments>& all) {
  const bool has_also = std::ranges::count(all, ModelRole::also, &ModelArguments::role) > 0;
  for (const ModelArguments& arguments : all) {
    if (arguments.given_value("inference-interval").value_or("1") == "1") continue;
    if (!has_also && arguments.role == ModelRole::first) continue;
    throw Error(Error::Kind::bad_setting,
                has_also ? "With --also, each model must see every frame. Leave --inference-interval out."
                         : "A second model must see all that the first finds. Put --inference-interval before --then.");
  }
}

// Whoever stood outside a region would stay in view.
void require_whole_pictures(const std::vector<ModelArguments>& all) {
  for (const ModelArguments& arguments : all) {
    if (trim(arguments.given_value("region").value_or("")).empty()) continue;
    throw Error(Error::Kind::bad_setting,
                "With --region, no model would look at the rest of the picture, so nobody there would be hidden. "
                "Leave --region out.");
  }
}

bool is_searched(const Detection& example, const Model& finder, const ModelChain& chain) {
  bool is_later = false;
  return std::ranges::any_of(chain.models(), [&](const Model& model) {
    const bool searches = is_later && !model.within().empty() && ClassChoice(model.within()).includes(example);
    is_later = is_later || &model == &finder;
    return searches;
  });
}

bool gives_outlines(const Model& model) {
  return model.info().task == "segment" || model.info().task == "obb";
}

std::string describe_choice(const Names& hidden, const Model& model) {
  constexpr std::size_t kMostNamed = 20;
  const ModelInfo& info = model.info();
  const bool is_all = hidden.size() == info.labels.size();
  const std::string what = is_all && has_only_chosen_classes(info) && !has_names(hidden) ? "the model's only class"
                           : is_all && hidden.size() > kMostNamed                        ? "all classes"
                                                                                         : join(hidden, ",");
  return concat("Hiding ", what, model.within().empty() ? "" : " within " + model.within(), " at --threshold ",
                model.threshold(), '.');
}

}  // namespace

ModelChain load_detectors(const ModelList& list) {
  const std::vector<ModelArguments> given = list.all();
  require_same_frames(given);
  require_whole_pictures(given);
  // The classes are set after the load, so that an error about one can list the model's classes.
  std::vector<ModelArguments> without_classes = given;
  for (ModelArguments& arguments : without_classes) {
    std::erase_if(arguments.given, [](const auto& property) { return property.first == "classes"; });
  }
  return ModelChain(without_classes, ModelChain::Purpose::redaction,
                    [&](Model& model, std::size_t index) { set_up_for_redaction(model, given.at(index), list); });
}

HiddenClasses::HiddenClasses(const ModelChain& chain, bool outlines) {
  for (const Model& model : chain.models()) {
    const HiddenShape shape = outlines && gives_outlines(model) ? HiddenShape::outline : HiddenShape::box;
    Names hidden;
    for (const Detection& example : example_objects(model.info())) {
      const std::string& kind = model.own_labels().at(example.class_id.value_or(0));
      const bool is_hidden = !is_searched(example, model, chain);
      if (is_hidden) hidden.push_back(kind);
      // One model may give two classes the same name, and only one of them may be searched.
      Rule& rule = rules_.try_emplace(example.label, Rule{HiddenShape::none}).first->second;
      rule.kind = fold_case(parse_natural(kind) ? example.label : kind);
      if (is_hidden) rule.shape = shape;
    }
    if (!hidden.empty()) say(describe_choice(hidden, model));
  }
  hide_namesakes();
  Names listed;
  for (const auto& [label, rule] : rules_) {
    if (rule.shape == HiddenShape::box || rule.shape == HiddenShape::outline) listed.push_back(label);
  }
  const bool fits_list = std::ranges::none_of(listed, [](const std::string& label) { return mentions(label, ","); });
  if (listed.size() < rules_.size() && fits_list) list_ = join(listed, ",");
}

// Someone whom one model finds must not stay visible because another, which is to hide people, has missed them.
void HiddenClasses::hide_namesakes() {
  std::map<std::string, bool> has_outlines;  // Of each kind that is hidden.
  for (const auto& [label, rule] : rules_) {
    if (rule.shape != HiddenShape::none) has_outlines[rule.kind] |= rule.shape == HiddenShape::outline;
  }
  for (auto& [label, rule] : rules_) {
    const auto namesake = has_outlines.find(rule.kind);
    if (rule.shape != HiddenShape::none || namesake == has_outlines.end()) continue;
    rule.shape = namesake->second ? HiddenShape::box_unless_outlined : HiddenShape::box;
    if (namesake->second) {
      say(concat("Each \"", rule.kind, "\" that gets no outline is hidden by its box."));
    } else {
      warn(concat("Two models have a class \"", rule.kind,
                  "\", so the objects of both are hidden. Rename one with --labels."));
    }
  }
}

HiddenClasses::Rule HiddenClasses::rule_for(std::string_view label) const {
  const auto found = rules_.find(label);
  return found == rules_.end() ? Rule() : found->second;
}

void require_outlines(const ModelChain& chain) {
  if (std::ranges::any_of(chain.models(), gives_outlines)) return;
  throw Error(Error::Kind::bad_setting,
              "The model gives no masks and no rotated boxes, so --outline has nothing to follow. Use a segmentation "
              "model, such as yolo11n-seg, or leave --outline out.");
}

}  // namespace gsttorch::app
