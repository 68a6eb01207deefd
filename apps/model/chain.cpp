#include "apps/model/chain.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <ranges>
#include <set>
#include <span>

#include "apps/common/console.hpp"
#include "apps/model/refusal.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/class_choice.hpp"
#include "gst/base/credentials.hpp"

namespace gsttorch::app {
namespace {

bool has_class(const ModelInfo& info, const ClassChoice& entry, bool must_be_reported) {
  Vocabulary vocabulary{info.labels, std::vector<std::uint8_t>(info.labels.size(), must_be_reported ? 0 : 1)};
  for (const int id : info.classes) vocabulary.wanted.at(id) = 1;
  return entry.is_reported_by(std::vector<const Vocabulary*>{&vocabulary});
}

// The element checks this too, but only on the first frame, and in the words of a pipeline.
void require_reported(const std::string& name, std::span<const Model* const> detectors) {
  constexpr std::size_t kMostListed = 12;
  const ClassChoice entry(name);
  const auto reports = [&](const Model* detector) { return has_class(detector->info(), entry, true); };
  if (std::ranges::any_of(detectors, reports)) return;
  const std::string problem = concat("--within has \"", name, "\", which no detector before it reports. ");
  std::vector<std::string> known;
  for (const Model* detector : detectors) {
    if (has_class(detector->info(), entry, false)) {
      throw Error(Error::Kind::bad_setting, concat(problem, "Add it to the --classes of ", detector->name(), '.'));
    }
    std::ranges::copy(reported_classes(detector->info()), std::back_inserter(known));
  }
  const auto similar =
      std::ranges::find_if(known, [&](const auto& label) { return entry.misspelling_of(label).has_value(); });
  if (similar != known.end())
    throw Error(Error::Kind::bad_setting, concat(problem, "Did you mean \"", *similar, "\"?"));
  const std::size_t listed = std::min(known.size(), kMostListed);
  throw Error(Error::Kind::bad_setting,
              concat(problem, "Choose among ", join(std::span(known).first(listed), ", "),
                     listed < known.size() ? ", and the others that gst-torch inspect lists." : "."));
}

std::string subject_of(const ModelArguments& arguments) {
  const std::string name = mentions(arguments.source, "://") ? redact(arguments.source) : arguments.source;
  return arguments.role == ModelRole::first ? name : concat(flag_of(arguments.role), ' ', name);
}

bool looks_within(ModelRole role) {
  return role == ModelRole::then || role == ModelRole::reid;
}

bool names_its_parents(const ModelArguments& arguments) {
  return !ClassChoice(arguments.given_value("within").value_or("")).is_all();
}

// As in "plates" for the only class of plates.onnx, or else "plates_0" and "plates_1".
std::vector<std::string> labels_after_file(const Model& model) {
  std::string stem = trim_spaces(printable(std::filesystem::path(model.name()).stem().string()));
  std::ranges::replace(stem, ',', '_');
  if (stem.empty() || parse_natural(stem)) stem.insert(0, "model");
  std::vector<std::string> labels = model.info().labels;
  for (std::string& label : labels) label = labels.size() == 1 ? stem : concat(stem, '_', label);
  return labels;
}

}  // namespace

bool runs_before_tracker(const Model& model) {
  return !model.is_classifier() || model.gives_embeddings();
}

ModelChain::ModelChain(const std::vector<ModelArguments>& all, Purpose purpose, const Adjust& adjust)
    : purpose_(purpose) {
  for (const ModelArguments& arguments : all) {
    const std::string subject = all.size() > 1 ? subject_of(arguments) : "";
    try {
      add(arguments, subject, adjust);
    } catch (const Error& error) {
      if (subject.empty()) throw;
      const bool is_misplaced = dynamic_cast<const RefusedModel*>(&error) != nullptr && !arguments.trust &&
                                std::ranges::any_of(all, &ModelArguments::trust);
      throw Error(
          error.kind(),
          concat(subject, ": ", error.what(), is_misplaced ? " A --trust is only for the model before it." : ""),
          error.detail());
    }
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (looks_within(all[index].role) && !names_its_parents(all[index])) require_only_parents(index);
  }
}

void ModelChain::add(const ModelArguments& arguments, const std::string& subject, const Adjust& adjust) {
  const std::string within = looks_within(arguments.role) ? choose_within(arguments) : "";
  Model& model = models_.emplace_back(arguments, subject, within);
  if (adjust) adjust(model, models_.size() - 1);
  if (!model.is_classifier()) name_classes_apart(model);
  require_new_attribute(model);
}

std::vector<const Model*> ModelChain::detectors_before(std::size_t index) const {
  std::vector<const Model*> detectors;
  for (const Model& model : models_ | std::views::take(index)) {
    if (!model.is_classifier()) detectors.push_back(&model);
  }
  return detectors;
}

const Model& ModelChain::default_parent(ModelRole role, std::size_t index) const {
  std::vector<const Model*> detectors = detectors_before(index);
  if (purpose_ == Purpose::redaction)
    std::erase_if(detectors, [](const Model* detector) { return detector->role() == ModelRole::also; });
  return role == ModelRole::reid ? *detectors.front() : *detectors.back();
}

std::string ModelChain::choose_within(const ModelArguments& arguments) const {
  const std::vector<const Model*> detectors = detectors_before(models_.size());
  if (detectors.empty()) {
    throw Error(Error::Kind::bad_setting, concat("It looks within objects, and ", first().name(),
                                                 " is a classifier, which finds none. Give a detector as MODEL."));
  }
  if (!names_its_parents(arguments))
    return join(reported_classes(default_parent(arguments.role, models_.size()).info()), ",");
  const std::string given = arguments.given_value("within").value_or("");
  for (const std::string& name : split(given, ',')) {
    if (!name.empty()) require_reported(name, detectors);
  }
  return given;
}

// Elements choose objects by class, and a class that has only its id would be taken for that of an earlier detector.
void ModelChain::name_classes_apart(Model& model) const {
  const std::vector<const Model*> earlier = detectors_before(models_.size() - 1);
  // A layout may name a class that the file does not, and a file may name its classes with digits.
  const bool is_unnamed = model.info().labels_source == "none" && !has_names(model.info().labels);
  if (earlier.empty() || (!is_unnamed && purpose_ != Purpose::redaction)) return;
  std::set<std::string> taken;
  for (const Model* detector : earlier) {
    for (const int id : detector->info().classes) taken.insert(fold_case(detector->info().labels.at(id)));
  }
  std::vector<std::string> labels = is_unnamed ? labels_after_file(model) : model.info().labels;
  for (const int id : model.info().classes) {
    std::string& label = labels.at(id);
    while (taken.contains(fold_case(label))) label += concat('-', models_.size());
  }
  if (labels != model.info().labels) model.rename_classes(labels);
}

// A model that was told no classes is for the objects of one detector. Another's classes may have the same names or
// ids.
void ModelChain::require_only_parents(std::size_t index) const {
  const Model& model = models_.at(index);
  const Model& parent = default_parent(model.role(), index);
  const ClassChoice within(model.within());
  for (const Model* other : detectors_before(runs_before_tracker(model) ? index : models_.size())) {
    if (other == &parent) continue;
    for (const Detection& example : example_objects(other->info())) {
      if (!within.includes(example)) continue;
      const bool is_namesake = !parse_natural(example.label) && within.includes({.label = example.label});
      if (is_namesake && model.role() == ModelRole::reid) continue;  // The tracker takes them for one class.
      throw Error(Error::Kind::bad_setting,
                  concat(flag_of(model.role()), ' ', model.name(), ": It is for the objects of ", parent.name(),
                         ", but would also look within the \"", example.label, "\" of ", other->name(),
                         is_namesake ? ", which has the same name. " : ", which has the same id. ", "Give ",
                         parent.name(), " names of its own with --labels FILE",
                         is_namesake ? ", or pass --within to look within both." : "."));
    }
  }
}

void ModelChain::require_new_attribute(const Model& model) const {
  if (!model.is_classifier()) return;
  const std::string& name = model.info().attributes.at(0);
  const std::vector<std::string> classes = split(fold_case(model.within()), ',');
  for (const Model& other : models_) {
    if (&other == &model || std::ranges::count(other.info().attributes, name) == 0) continue;
    const std::vector<std::string> of_other = split(fold_case(other.within()), ',');
    if (std::ranges::find_first_of(classes, of_other) == classes.end()) continue;
    throw Error(Error::Kind::bad_setting,
                concat("Its answers would replace those of ", other.name(), ", since both are named \"", name,
                       "\". Give it another name with --attribute NAME."));
  }
}

std::string ModelChain::identity() const {
  std::vector<std::string> parts;
  parts.reserve(models_.size());
  for (const Model& model : models_) parts.push_back(model.identity());
  return join(parts, " ");
}

void ModelChain::report_warning(GstMessage* message) const {
  for (const Model& model : models_) {
    if (model.report_warning(message)) return;
  }
}

}  // namespace gsttorch::app
