// The MODEL argument and the model's flags, which all subcommands share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/common/pipeline.hpp"

namespace CLI {
class App;
}

namespace gsttorch::app {

// A later model's role has the name of the flag that gives it.
enum class ModelRole : std::uint8_t {
  first,
  then,  // It looks within objects.
  also,  // It looks at the whole frame.
  reid,  // It gives the tracker each object's looks.
};

const char* flag_of(ModelRole role);

struct ModelArguments {
  ModelRole role = ModelRole::first;
  std::string source;                // MODEL, as it was typed.
  std::string weights;               // A state dict for torchvision:NAME.
  std::vector<std::string> prompts;  // Each is a list with commas, for an open-vocabulary model.
  bool trust = false;
  bool export_again = false;
  Properties given;  // The properties of torchdetect or torchclassify that the user set.

  // The user's value of a property, or nothing if the user did not set it.
  std::optional<std::string> given_value(std::string_view property) const;
  // The source, less a file's folders.
  std::string short_name() const;
};

// The models of a command line. The flags after a model's name are its own.
struct ModelList {
  ModelArguments first;
  std::vector<ModelArguments> later;

  ModelArguments& last() { return later.empty() ? first : later.back(); }
  // All in their order. A model without --device gets the first one that is given.
  std::vector<ModelArguments> all() const;
};

// What a subcommand has a use for.
struct ModelUse {
  bool classifiers = false;
  bool later_models = false;
};

// Adds MODEL as the next positional argument, and a flag for each property of the elements. The short flags are -t, -c,
// -d, -l, -b and -s. `models` must outlive the parser.
void add_model_options(CLI::App& subcommand, ModelList& models, ModelUse use);

}  // namespace gsttorch::app
