#include "apps/detect/command_line.hpp"

#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

#include "apps/common/console.hpp"
#include "apps/dataset/command_line.hpp"
#include "apps/detect/client_output.hpp"
#include "apps/detect/detect.hpp"
#include "apps/media/media_format.hpp"
#include "apps/model/properties.hpp"
#include "apps/survey/attribute_sheet.hpp"
#include "apps/survey/command_line.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

constexpr const char* kDetectExamples = R"(Examples:
  # Print the objects in a video
  gst-torch detect yolo11n.onnx street.mp4

  # Draw the boxes on a folder of photos. A second run does only the new ones
  gst-torch detect yolo11n.onnx pictures --out results

  # Label a folder of photos for training
  gst-torch detect yolo11n.onnx pictures --out labelled --yolo --coco --no-video

  # Count what crosses the lines in a zones file
  gst-torch detect yolo11n.onnx street.mp4 --zones zones.json --out survey

  # Find small objects in large photos
  gst-torch detect yolo11n.onnx pictures --tiles --out results

  # Find cars, then their plates, and then read those
  gst-torch detect yolo11n.onnx pictures -c car --then plates.onnx --then ocr.onnx --labels alphabet.txt

  # Follow the people on a camera and a webcam, until Ctrl-C
  gst-torch detect yolo11n.onnx rtsp://HOST/PATH 0 --classes person --track)";

void add_camera_options(CLI::App& parser, Properties& camera) {
  const auto add = [&](const std::string& name, const char* type, const char* meaning) {
    const auto keep = [&camera, name](const std::string& value) { camera.emplace_back(name, value); };
    return parser.add_option_function<std::string>("--" + name, keep, meaning)->type_name(type)->group("RTSP cameras");
  };
  add("transport", "", "How the video travels (default: tcp)")->check(CLI::IsMember({"tcp", "udp"}));
  add("timeout", "MS", "Reconnect after this many milliseconds without video (default: 5000)");
  add("ca-file", "FILE", "The authorities that may sign an rtsps:// camera's certificate");
  add("fingerprint", "SHA256", "The only certificate to accept from an rtsps:// camera");
}

// Each flag sets a property of torchoverlay.
void add_drawing_options(CLI::App& parser, Properties& drawing) {
  const auto add = [&](const std::string& flag, const char* property, const char* type, const char* meaning) {
    const auto keep = [&drawing, flag, property](const std::string& value) {
      const ElementPtr overlay = make_element("torchoverlay");
      const std::string problem =
          problem_with_value(g_object_class_find_property(G_OBJECT_GET_CLASS(overlay.get()), property), value);
      if (!problem.empty()) throw CLI::ValidationError(flag, printable(problem));
      drawing.emplace_back(property, value);
    };
    parser.add_option_function<std::string>(flag, keep, meaning)
        ->type_name(type)
        ->needs(parser.get_option("--out"))
        ->excludes(parser.get_option("--no-video"))
        ->group("The annotated copies");
  };
  add("--draw", "draw", "PARTS",
      "Draw only these, separated by commas: boxes, masks, keypoints, labels, attributes, trails and zones");
  add("--draw-size", "size", "FACTOR", "Make lines and text larger or smaller, as with 1.5 or 0.5");
  add("--colors", "colors", "COLORS", "class, track, or a list such as person=orange,car=#3080ff (default: class)");
  add("--label-format", "label-format", "FORMAT",
      "What a label says, such as \"{label} {percent}\" or \"{attributes}\"");
  add("--trail-length", "trail-length", "MS", "The milliseconds of a track's path that its trail shows");
}

// An unset shell variable must not silently mean "no output".
std::string refuse_empty_path(const std::string& path) {
  return path.empty() ? "The name is empty." : "";
}

// Other tools take the name of the output file here.
std::string refuse_file_name(const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  const bool names_file = format_named_by(path) || extension == ".json" || extension == ".jsonl" || extension == ".csv";
  if (std::error_code ignored; !names_file || std::filesystem::exists(path, ignored)) return "";
  return "It takes a folder, in which each output gets its input's name. Write --out results, for example.";
}

}  // namespace

Subcommand add_detect(CLI::App& parent) {
  constexpr int kMostJobs = 256;
  const auto options = std::make_shared<DetectOptions>();
  CLI::App* parser = parent.add_subcommand("detect", "Find the objects in videos, pictures and cameras");
  parser->footer(kDetectExamples);
  add_model_options(*parser, options->models, {.classifiers = true, .later_models = true});
  parser->add_option("INPUT", options->inputs, "Files, folders, globs, rtsp:// addresses, or webcams such as 0")
      ->required()
      ->type_name("");
  CLI::Option* out =
      parser->add_option("-o,--out", options->out, "Write each input's JSON Lines and annotated copy into this folder");
  out->type_name("FOLDER")->check(refuse_empty_path)->check(refuse_file_name);
  parser->add_flag("--no-video", options->no_video, "Leave out the annotated videos and pictures")->needs(out);
  parser->add_flag("--track", options->track, "Give each object an id that lasts from frame to frame");
  parser->add_option("-z,--zones", options->zones, "Track objects, and count them at this file's lines and polygons")
      ->type_name("FILE")
      ->check(refuse_empty_path);
  parser->add_option("-j,--jobs", options->jobs, "How many files run at once (default: enough to fill a batch)")
      ->type_name("N")
      ->check(CLI::Range(1, kMostJobs).description(""));
  add_drawing_options(*parser, options->drawing);
  // Each extension adds its own flags here, as options->extensions.push_back(add_NAME_options(*parser)).
  options->extensions.push_back(make_client_extension());
  options->extensions.push_back(add_dataset_options(*parser));
  options->extensions.push_back(add_survey_options(*parser));
  options->extensions.push_back(make_attribute_sheet());
  add_camera_options(*parser, options->camera);
  return {parser, [options] { return run_detect(*options); }};
}

}  // namespace gsttorch::app
