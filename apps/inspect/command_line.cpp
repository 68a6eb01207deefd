#include <CLI/CLI.hpp>
#include <memory>

#include "apps/inspect/inspect.hpp"

namespace gsttorch::app {

Subcommand add_inspect(CLI::App& parser) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App* inspect = parser.add_subcommand("inspect", "Say what a model is, and how it would run here");
  inspect->add_flag("--json", options->json, "Print one JSON object instead of text");
  inspect->add_flag("--no-speed", options->no_speed, "Do not measure the speed, which takes a few seconds");
  add_model_options(*inspect, options->models, {.classifiers = true});
  inspect->footer(R"(Examples:
  # See a model's classes, input and speed
  gst-torch inspect yolo11n.onnx

  # Fetch a model from Hugging Face, and export it for 16:9 video
  gst-torch inspect facebook/detr-resnet-50 --size 640x384

  # Export a checkpoint of your own, and time it on the CPU
  gst-torch inspect best.pt --trust --device cpu

  # Get the class names in a script
  gst-torch inspect yolo11n.onnx --json --no-speed)");
  return {inspect, [options] { return run_inspect(*options); }};
}

}  // namespace gsttorch::app
