// How a further output plugs into `gst-torch detect`. apps/detect/command_line.cpp lists the extensions.
//
// An extension never writes into the output folder itself. It is given an empty folder, and writes there under the
// names that it wants. detect then moves the files into place, records them, removes those that an earlier run wrote in
// their stead, and refuses to replace anyone else's.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "apps/common/inputs.hpp"
#include "apps/common/pipeline.hpp"
#include "apps/detect/frame.hpp"
#include "apps/model/model_info.hpp"

namespace gsttorch::app {

struct RunDetector {
  std::string name;  // As it was typed, less a file's folders.
  ModelInfo info;
  bool is_within = false;
  bool has_region = false;
  std::string inference_interval;
};

struct DetectRun {
  std::filesystem::path out;    // Empty without --out.
  std::filesystem::path zones;  // Empty without --zones.
  bool tracks = false;
  // The rest is known once the models have loaded.
  std::vector<RunDetector> detectors;
  std::vector<std::string> classes;     // The class names of each detector in turn, by id.
  std::vector<std::string> attributes;  // The names of those that are a class or a text.
  std::string model_name;               // The models' names, as in "a.onnx and b.onnx".
};

// Takes one input's frames, in order. Its calls never overlap, but those for other inputs run at the same time. The
// pipeline waits for each call, and an exception fails the input.
class FrameOutput {
 public:
  FrameOutput() = default;
  virtual ~FrameOutput() = default;
  FrameOutput(const FrameOutput&) = delete;
  FrameOutput& operator=(const FrameOutput&) = delete;

  virtual void write(const Frame& frame) = 0;
  // Comes after the last frame, unless the input failed.
  virtual void finish() {}
};

// An input that has a file of JSON Lines in the output folder, from this run or from an earlier one.
struct InputResults {
  Input input;
  std::string stem;             // Its outputs' path in the folder, without the extension. No other input has it.
  std::filesystem::path lines;  // The file of JSON Lines.
  bool is_whole = true;         // False if the input was damaged.
};

// An input of an earlier run that this run was not given.
struct EarlierResults {
  std::string stem;
  std::filesystem::path lines;
};

class Extension {
 public:
  Extension() = default;
  virtual ~Extension() = default;
  Extension(const Extension&) = delete;
  Extension& operator=(const Extension&) = delete;

  // The files and folders that it may write at the top of the output folder, whether or not its flags are set. No
  // input's outputs get these names.
  virtual std::vector<std::string> reserved_names() const { return {}; }

  // Comes before the models load. Throws an Error if the flags do not fit together.
  // Returns whether the extension has work in this run. If not, it gets none of the calls below.
  virtual bool is_wanted(const DetectRun& run) = 0;

  // Those of its options that change an input's lines or files. If they differ, a finished input runs again.
  virtual std::string settings() const { return {}; }
  // What conclude() will write at the top of the output folder. If someone else's file is there, the run does not
  // start.
  virtual std::vector<std::string> concluding_names() const { return {}; }
  // What conclude() writes in other runs, and what would contradict this one. It is removed if an earlier run wrote it.
  virtual std::vector<std::string> outdated_names() const { return {}; }

  // Comes once, after the models have loaded.
  virtual void start(const DetectRun& /*run*/) {}

  // Several threads call the next two, once for each input that runs. Either element may be null.
  virtual void configure(GstElement* /*torchtrack*/, GstElement* /*torchzones*/) const {}
  // Returns null if it needs no frames. The names of its files in `folder` must contain `stem`, whose last part leaves
  // 35 bytes for an ending. Both are empty without --out.
  virtual std::unique_ptr<FrameOutput> open(const Input& /*input*/, const std::string& /*stem*/,
                                            const std::filesystem::path& /*folder*/) {
    return nullptr;
  }

  // Comes before conclude(), for each input that has no results because it failed or was not finished.
  virtual void note_missing(const Input& /*input*/) {}

  // Comes before conclude(), once.
  virtual void note_earlier(const std::vector<EarlierResults>& /*others*/) {}

  // Writes what is made from the JSON Lines. It comes after the last input, but only with --out and at least one
  // result. After Ctrl-C it comes only if a camera ran. The results are in the inputs' order, and include those that
  // were skipped as finished.
  virtual void conclude(const std::vector<InputResults>& /*results*/, const std::filesystem::path& /*folder*/) {}
};

}  // namespace gsttorch::app
