#include "apps/redact/command_line.hpp"

#include <CLI/CLI.hpp>
#include <memory>
#include <optional>
#include <string>

#include "apps/redact/redact.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

constexpr const char* kRedactExamples = R"(Examples:
  # Blur the people in a folder of phone videos and photos
  gst-torch redact yolo11n.onnx phone anonymous

  # Paint the people and cars in one video black
  gst-torch redact yolo11n.onnx street.mov street.mp4 --mode fill --classes person,car

  # Find even the small people in 4K video, and blur only their faces
  gst-torch redact yolo11n.onnx street.mov street.mp4 --tiles --then faces.onnx

The default threshold is low, and suits the model: 0.1 for YOLO, and 0.3 for the DETR families and torchvision.
A model can miss people, so watch the result before you publish it.)";

// CLI::Range accepts "nan".
CLI::Validator number_up_to(float most) {
  const auto check = [most](const std::string& text) {
    const std::optional<float> number = parse_number(text);
    return number && *number >= 0 && *number <= most ? ""
                                                     : concat('"', text, "\" is not a number from 0 to ", most, '.');
  };
  return {check, ""};
}

}  // namespace

Subcommand add_redact(CLI::App& parser) {
  CLI::App* redact = parser.add_subcommand("redact", "Hide people or other objects in a video, a picture or a folder");
  const auto options = std::make_shared<RedactOptions>();
  add_model_options(*redact, options->models, {.later_models = true});
  redact->add_option("INPUT", options->input, "A video, a picture, a folder, or a glob in quotes")
      ->required()
      ->type_name("");
  redact->add_option("OUTPUT", options->output, "A .mp4, .jpg, .png, .webp or .tiff file, or a folder")
      ->required()
      ->type_name("");
  redact->add_option("-m,--mode", options->mode, "How to hide an object")
      ->check(CLI::IsMember({"blur", "pixelate", "fill"}))
      ->capture_default_str();
  const auto add_number = [&](const char* flag, const char* type, float& value, float most, const char* help) {
    redact->add_option(flag, value, help)->type_name(type)->check(number_up_to(most))->capture_default_str();
  };
  add_number("--padding", "SHARE", options->rules.padding, 2,
             "The share of a box's width and height that its mask adds on each side");
  CLI::Option* outline = redact->add_flag("--outline", options->rules.outlines,
                                          "Hide each object's segmentation mask or rotated box instead of its box");
  add_number("--margin", "SHARE", options->rules.margin, 1,
             "The share of an object's size by which --outline grows its segmentation mask");
  redact->get_option("--margin")->needs(outline);
  add_number("--look-ahead", "SECONDS", options->rules.look_ahead, 10,
             "How long an object is hidden before the model finds it, and after the model loses it");
  add_number("--max-gap", "SECONDS", options->rules.max_gap, 60,
             "The longest time for which an object stays hidden between being lost and being found again");
  redact->add_flag("--overwrite", options->overwrite, "Replace any file that has an output's name, and skip no input");
  redact->add_flag("--keep-damaged", options->keep_damaged, "Write the frames of a damaged video that can be read");
  redact->get_option("--classes")
      ->description("The classes to hide: names or ids, separated by commas")
      ->default_str("person, or the only class");
  redact->get_option("--threshold")->default_str("to suit the model");
  redact->get_option("--region")->group("");  // It is refused, with the reason.
  redact->footer(kRedactExamples);
  return {redact, [options] { return run_redact(*options); }};
}

}  // namespace gsttorch::app
