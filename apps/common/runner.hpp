// Runs inputs side by side, each in a pipeline of its own. It shows their progress, reports their failures, keeps a
// file that crashes or hangs a demuxer from the others, and ends the pipelines cleanly on Ctrl-C.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "apps/common/inputs.hpp"
#include "apps/common/pipeline.hpp"

namespace gsttorch::app {

struct Outcome {
  enum class State : std::uint8_t {
    not_started,  // The run stopped before its turn.
    done,         // A camera is done when the run is interrupted.
    damaged,      // Some frames are missing. The others went through the pipeline, and so did EOS.
    cut_short,    // The run was interrupted. The frames so far went through the pipeline, and so did EOS.
    failed,       // The outputs are of no use.
  };

  bool is_failure() const { return state == State::damaged || state == State::failed; }

  State state = State::not_started;
  std::uint64_t frames = 0;
  std::string problem;  // For a failure. It does not name the input.
};

// The work on one input. All calls come from one thread, and an exception from any of them fails the input.
class InputJob {
 public:
  InputJob() = default;
  virtual ~InputJob() = default;
  InputJob(const InputJob&) = delete;
  InputJob& operator=(const InputJob&) = delete;

  // Adds the rest of the pipeline. `source` gives decoded frames, which may be in CUDA memory. The job outlives the
  // pipeline.
  virtual void build(Pipeline& pipeline, GstElement* source) = 0;
  // Sees each message on the bus, except for errors. The runner prints the warnings, but for those of a model,
  // which are for Model::report_warning().
  virtual void handle_message(GstMessage* /*message*/) {}
  // Comes after the pipeline has stopped. It is not called if the pipeline could not start, or would not stop.
  virtual void finish(const Outcome& outcome) = 0;
};

struct RunOptions {
  int lanes = 1;  // How many files run at once. Cameras all run, and take no lane.
  // To bound memory, a video takes this many lanes for each 1920x1080 pixels, and a picture one for each 16 million.
  // With 0, each file takes one lane.
  int lanes_per_1080p = 0;
  Properties camera;  // For torchcamerasrc.
};

// Enough lanes to fill the model's batches of `batch_size`. Encoding a video takes much more memory than decoding it.
RunOptions default_run_options(int batch_size, bool encodes_video);

class Runner {
 public:
  // It gets the index of an input, and several threads call it.
  using MakeJob = std::function<std::unique_ptr<InputJob>(std::size_t index)>;

  // It starts to read the files' headers at once, so make it before the model loads.
  explicit Runner(std::vector<Input> inputs);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // Leaves an input out, and counts it as done. Call it before run().
  void skip(std::size_t index);

  // Returns each input's outcome. An error that every input would repeat, such as a bad setting or a lost GPU, stops
  // the run and is thrown.
  std::vector<Outcome> run(const RunOptions& options, const MakeJob& make_job);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Names what the folders and globs held besides the inputs.
void report_ignored(const InputList& list);
// Lists the inputs that failed, and returns the command's exit status.
int report_failures(const std::vector<Input>& inputs, const std::vector<Outcome>& outcomes);

}  // namespace gsttorch::app
