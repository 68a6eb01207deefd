#include "apps/model/chain.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>

#include "apps/model/refusal.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/class_choice.hpp"
#include "gst/base/credentials.hpp"

namespace gsttorch::app {
namespace {

// A name that would not survive in a list gives way to its id.
std::vector<std::string> reported_classes(const ModelInfo& info) {
  std::vector<std::string> names;
  names.reserve(info.classes.size());
  for (const int id : info.classes) {
    const std::string& label = info.labels.at(id);
    names.push_back(trim(label).empty() || mentions(label, ",") ? concat(id) : label);
  }
  return names;
}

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

}  // namespace

ModelChain::ModelChain(const std::vector<ModelArguments>& all, const Adjust& adjust) {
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
}

void ModelChain::add(const ModelArguments& arguments, const std::string& subject, const Adjust& adjust) {
  const bool is_within = arguments.role == ModelRole::then || arguments.role == ModelRole::reid;
  const std::string within = is_within ? choose_within(arguments) : "";
  Model& model = models_.emplace_back(arguments, subject, within);
  if (adjust) adjust(model, models_.size() - 1);
  require_new_attribute(model);
}

std::string ModelChain::choose_within(const ModelArguments& arguments) const {
  std::vector<const Model*> detectors;
  for (const Model& model : models_) {
    if (!model.is_classifier()) detectors.push_back(&model);
  }
  if (detectors.empty()) {
    throw Error(Error::Kind::bad_setting, concat("It looks within objects, and ", first().name(),
                                                 " is a classifier, which finds none. Give a detector as MODEL."));
  }
  const std::string given = arguments.given_value("within").value_or("");
  if (ClassChoice(given).is_all()) {
    const Model* parent = arguments.role == ModelRole::reid ? detectors.front() : detectors.back();
    return join(reported_classes(parent->info()), ",");
  }
  for (const std::string& name : split(given, ',')) {
    if (!name.empty()) require_reported(name, detectors);
  }
  return given;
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
