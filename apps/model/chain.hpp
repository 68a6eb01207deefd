// All the models of a run, in the order of the command line.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "apps/model/model.hpp"

namespace gsttorch::app {

// Any thread may call its methods.
class ModelChain {
 public:
  // It comes after a model has loaded, and before later ones look at its classes.
  using Adjust = std::function<void(Model& model, std::size_t index)>;

  // Loads each model, and chooses the classes that it looks within. If there are several, an Error names its model.
  explicit ModelChain(const std::vector<ModelArguments>& all, const Adjust& adjust = {});

  const std::deque<Model>& models() const { return models_; }
  const Model& first() const { return models_.front(); }

  // As Model has them, for all.
  std::string identity() const;
  void report_warning(GstMessage* message) const;

 private:
  void add(const ModelArguments& arguments, const std::string& subject, const Adjust& adjust);
  std::string choose_within(const ModelArguments& arguments) const;
  void require_new_attribute(const Model& model) const;

  std::deque<Model> models_;
};

}  // namespace gsttorch::app
