// The models' flags. The usual ones are declared here, and the rest come from the elements' lists of properties. Each
// takes effect as it is read, so that it reaches the model that was named last.
#include <gst/gst.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "apps/common/console.hpp"
#include "apps/common/installation.hpp"
#include "apps/model/arguments.hpp"
#include "apps/model/properties.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

constexpr const char* kModelGroup = "Model";
constexpr const char* kLaterGroup = "Second models. The flags after one are its own";

struct UsualFlag {
  const char* property;
  const char* names;
  const char* value_name;
  const char* help;
};

constexpr std::array kUsualFlags{
    UsualFlag{"threshold", "-t,--threshold", "NUMBER", "The confidence that an object must exceed, from 0 to 1"},
    UsualFlag{"classes", "-c,--classes", "NAMES", "Only these classes: names or ids, separated by commas"},
    UsualFlag{"device", "-d,--device", "DEVICE", "auto, cpu, cuda or cuda:N. auto is the first GPU, or else the CPU"},
    UsualFlag{"labels", "-l,--labels", "FILE",
              "Class names to use: one on each line, or a YOLO data.yaml. For a reader of text, its alphabet"},
    UsualFlag{"batch-size", "-b,--batch-size", "NUMBER", "The most frames in a batch; 0 for automatic"},
    UsualFlag{"input-size", "-s,--input-size,--size", "WxH",
              "The model's input, such as 640x384. A checkpoint or a Hugging Face model is exported at this size"},
    UsualFlag{"tiles", "--tiles", nullptr,
              "Also look at overlapping tiles of the model's own size. This finds small objects in large pictures"},
    UsualFlag{"tile-overlap", "--tile-overlap", "SHARE", "How much of a tile its neighbour also covers"},
    UsualFlag{"region", "--region", "X,Y,WIDTH,HEIGHT",
              "Look only at this part of the upright picture. The numbers are from 0 to 1, as in 0,0.5,1,0.5"},
};

// These mean nothing unless a model looks within objects.
constexpr auto kCropProperties = std::to_array<std::string_view>({"within", "max-crops", "crop-margin", "align"});

class ModelFlags {
 public:
  ModelFlags(CLI::App& subcommand, ModelList& models, ModelUse use)
      : subcommand_(&subcommand), models_(&models), use_(use) {}

  void add_usual() const {
    subcommand_
        ->add_option("MODEL", models_->first.source,
                     "An ONNX, .pt2 or TorchScript file; or, to be exported once, a Hugging Face name or folder, an "
                     "Ultralytics or YOLOv5 checkpoint, or torchvision:NAME")
        ->required()
        ->type_name("");
    for (const UsualFlag& flag : kUsualFlags) {
      add_property(flag.property, flag.names, flag.value_name, flag.help)->group(kModelGroup);
    }
    subcommand_->get_option("--threshold")->default_str("to suit the model");
    add_text(
        "--prompts", "TEXTS",
        "What an open-vocabulary MODEL, such as google/owlvit-base-patch32, is to find: texts, separated by commas",
        [models = models_](const std::string& list) { models->last().prompts.push_back(list); });
    add_switch("--trust", "Allow MODEL to be unpickled, which runs any code that is in it",
               [models = models_](bool is_on) { models->last().trust = is_on; });
    add_text("--weights", "FILE", "Your own state dict for torchvision:NAME or timm:NAME",
             [models = models_](const std::string& file) { models->last().weights = file; });
    add_switch("--export-again", "Export MODEL even if it is in the cache",
               [models = models_](bool is_on) { models->last().export_again = is_on; });
    add_text("--set", "NAME=VALUE",
             "Set any property of the model's element. Each is also a flag, as in --iou-threshold 0.5",
             [*this](const std::string& setting) { set(setting); });
    if (use_.later_models) add_later_models();
  }

  // The lists are in the plugin, which loads LibTorch. So this waits until the subcommand has been chosen.
  void add_other_properties() const {
    gst_init(nullptr, nullptr);
    load_plugin();
    for (GParamSpec* property : offered_properties()) {
      const std::string flag = concat("--", property->name);
      CLI::Option* option = subcommand_->get_option_no_throw(flag);
      if (option == nullptr) {
        option = add_other_property(property);
      } else if (option->get_group() != kModelGroup) {
        continue;  // The subcommand has a flag of that name. --set still reaches the property.
      }
      if (option->get_default_str().empty() && !is_switch(property)) option->default_str(default_value(property));
    }
  }

 private:
  static bool is_switch(GParamSpec* property) {
    return G_IS_PARAM_SPEC_BOOLEAN(property) && default_value(property) == "false";
  }

  static bool is_for_crops(const GParamSpec* property) {
    return std::ranges::count(kCropProperties, property->name) > 0;
  }

  std::vector<GParamSpec*> offered_properties() const {
    std::vector<GParamSpec*> all = settable_properties(ModelElement::detector);
    for (GParamSpec* property : settable_properties(ModelElement::classifier)) {
      if (use_.classifiers && find_settable_property(ModelElement::detector, property->name) == nullptr) {
        all.push_back(property);
      }
    }
    if (!use_.later_models) std::erase_if(all, is_for_crops);
    return all;
  }

  CLI::Option* add_text(const std::string& names, const char* value_name, const std::string& help,
                        const std::function<void(const std::string&)>& take) const {
    return subcommand_->add_option_function<std::string>(names, take, help)
        ->type_name(value_name)
        ->trigger_on_parse()
        ->group(kModelGroup);
  }

  CLI::Option* add_switch(const std::string& names, const std::string& help, std::function<void(bool)> take) const {
    const auto call = [take = std::move(take)](std::int64_t count) { take(count > 0); };
    return subcommand_->add_flag_function(names, call, help)->trigger_on_parse()->group(kModelGroup);
  }

  // Without a value's name, the flag is a switch.
  CLI::Option* add_property(const std::string& property, const std::string& names, const char* value_name,
                            const std::string& help) const {
    const auto take = [*this, property](const std::string& value) { give(property, value); };
    if (value_name != nullptr) return add_text(names, value_name, help, take);
    return add_switch(names, help, [take](bool is_on) { take(is_on ? "true" : "false"); });
  }

  CLI::Option* add_other_property(GParamSpec* property) const {
    const std::string allowed = is_switch(property) ? "" : allowed_values(property);
    const std::string help = concat(g_param_spec_get_blurb(property), allowed.empty() ? "" : ". It is ", allowed);
    const std::string listed = join(listed_values(property), ",");
    const std::string value = listed.empty() ? "VALUE" : concat("VALUE:{", listed, '}');
    const char* group = find_settable_property(ModelElement::detector, property->name) != nullptr
                            ? "Other properties of torchdetect"
                            : "Other properties of torchclassify";
    return add_property(property->name, concat("--", property->name), is_switch(property) ? nullptr : value.c_str(),
                        help)
        ->group(is_for_crops(property) ? kLaterGroup : group);
  }

  void add_later_models() const {
    const auto add = [&](ModelRole role, const char* help) {
      const auto take = [models = models_, role](const std::string& source) {
        if (source.empty() || source.starts_with('-'))
          throw CLI::ValidationError(flag_of(role), "A model must follow it.");
        models->later.push_back({.role = role, .source = source});
      };
      add_text(flag_of(role), "MODEL", help, take)->group(kLaterGroup);
    };
    add(ModelRole::then,
        use_.classifiers
            ? "Run a detector, a classifier or a reader of text within the objects of the detector before it"
            : "Run a detector within the objects of the one before it, and hide only what it finds");
    add(ModelRole::also, "Run another model on the whole frame");
    if (use_.classifiers) add(ModelRole::reid, "Track objects by their looks too, with a re-identification model");
    add_property("within", "--within", "NAMES", "The classes that it looks within: names or ids, separated by commas")
        ->default_str("all that the detector before it reports")
        ->group(kLaterGroup);
  }

  void set(const std::string& setting) const {
    const std::size_t sign = setting.find('=');
    if (sign == std::string::npos) throw CLI::ValidationError("--set", "Write NAME=VALUE, as in --set pad=0.");
    give(setting.substr(0, sign), setting.substr(sign + 1));
  }

  GParamSpec* offered_property(std::string name) const {
    const std::vector<GParamSpec*> offered = offered_properties();
    std::vector<std::string> names(offered.size());
    std::ranges::transform(offered, names.begin(), &GParamSpec::name);
    const std::string typed = name;
    std::ranges::replace(name, '_', '-');
    if (const auto found = std::ranges::find(names, name); found != names.end())
      return offered.at(found - names.begin());
    throw CLI::ValidationError(
        "--set", printable(concat("There is no property \"", typed, "\" to set. Use one of ", join(names, ", "), '.')));
  }

  void give(const std::string& typed_name, std::string value) const {
    GParamSpec* property = offered_property(typed_name);
    const std::string name = property->name;
    ModelArguments& model = models_->last();
    if (const std::string problem = problem_with_value(property, value); !problem.empty()) {
      const bool may_mean_out = name == "output" && subcommand_->get_option_no_throw("--out") != nullptr;
      throw CLI::ValidationError("--" + name, printable(problem) + (may_mean_out ? " Did you mean --out?" : ""));
    }
    if (is_for_crops(property) && (model.role == ModelRole::first || model.role == ModelRole::also)) {
      throw CLI::ValidationError("--" + name,
                                 "It is for a model that looks within objects, so put it after --then MODEL.");
    }
    const std::string earlier = model.given_value(name).value_or("");
    if ((name == "classes" || name == "within") && !earlier.empty()) value = concat(earlier, ',', value);
    std::erase_if(model.given, [&](const auto& entry) { return entry.first == name; });
    model.given.emplace_back(name, value);
  }

  CLI::App* subcommand_;
  ModelList* models_;
  ModelUse use_;
};

}  // namespace

void add_model_options(CLI::App& subcommand, ModelList& models, ModelUse use) {
  const ModelFlags flags(subcommand, models, use);
  flags.add_usual();
  subcommand.preparse_callback([flags](std::size_t /*remaining*/) { flags.add_other_properties(); });
}

}  // namespace gsttorch::app
