// Chooses the classes and the threshold, which depend on the model.
#pragma once

#include "apps/model/model.hpp"

namespace gsttorch::app {

// The model is loaded with these, so that an error about a class can list the model's classes.
ModelArguments without_classes(ModelArguments arguments);

// The properties of each input's detector. Throws an Error if the model lacks a class that is to be hidden.
Properties choose_detector(const Model& model, const ModelArguments& arguments);

// Throws Error unless the model gives masks or rotated boxes.
void require_outlines(const Model& model);

}  // namespace gsttorch::app
