// All the models of a run, in the order of the command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "apps/model/model.hpp"

namespace gsttorch::app {

// The tracker follows all objects, and uses their embeddings. Other classifiers come after it, so that they can vote.
bool runs_before_tracker(const Model& model);

// Any thread may call its methods.
class ModelChain {
 public:
  // It comes after a model has loaded, and before later ones look at its classes.
  using Adjust = std::function<void(Model& model, std::size_t index)>;

  enum class Purpose : std::uint8_t {
    detection,
    // What a model looks within stays visible. So no model does that to the objects of --also unless it is told to,
    // and no two models share a class name.
    redaction,
  };

  // Loads each model, and chooses the classes that it looks within. If there are several, an Error names its model.
  explicit ModelChain(const std::vector<ModelArguments>& all, Purpose purpose = Purpose::detection,
                      const Adjust& adjust = {});

  const std::deque<Model>& models() const { return models_; }
  const Model& first() const { return models_.front(); }

  // As Model has them, for all.
  std::string identity() const;
  void report_warning(GstMessage* message) const;

 private:
  void add(const ModelArguments& arguments, const std::string& subject, const Adjust& adjust);
  std::vector<const Model*> detectors_before(std::size_t index) const;
  const Model& default_parent(ModelRole role, std::size_t index) const;
  std::string choose_within(const ModelArguments& arguments) const;
  void name_classes_apart(Model& model) const;
  void require_only_parents(std::size_t index) const;
  void require_new_attribute(const Model& model) const;

  Purpose purpose_;
  std::deque<Model> models_;
};

}  // namespace gsttorch::app
