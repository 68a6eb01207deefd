// Plans a model, and checks the plan before it is used.
#pragma once

#include <functional>

#include "engine/model/model.hpp"
#include "engine/tasks/detect/difference.hpp"

namespace gsttorch {

// The model as a plan, if that gives what `reference` does, which is the file as it is on the CPU. Otherwise what
// `load_plain` gives, with a warning if the plan was at fault. They throw.
Model planned_on_cpu(Model reference, const std::function<Model()>& load_plain);
Model planned_on_gpu(Model reference, const Device& gpu, const std::function<Model()>& load_plain);

// Of a model that has a program. The model must outlive it.
Trial trial_of(const Model& model);

// The parts of that warning.
std::string describe_difference(double difference);
std::string describe_failure(const std::exception& problem);
std::string plan_warning(const std::string& fault);

}  // namespace gsttorch
