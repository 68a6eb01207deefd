// gst-torch inspect: says what a model is, and how it would run here.
#pragma once

#include "apps/common/subcommand.hpp"
#include "apps/model/arguments.hpp"

namespace gsttorch::app {

struct InspectOptions {
  ModelList models;
  bool json = false;
  bool no_speed = false;
};

Subcommand add_inspect(CLI::App& parser);

// Returns the exit status, or throws an Error.
int run_inspect(const InspectOptions& options);

}  // namespace gsttorch::app
