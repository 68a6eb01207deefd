#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model/decoder_file.hpp"
#include "engine/model/model.hpp"
#include "engine/model/program_source.hpp"

namespace gsttorch {

// A model whose network is a program, from which a plan can be made.
struct LoadedProgram {
  Model model;
  std::shared_ptr<const Program> program;
};

// Loads a file into LibTorch, runs it once, and matches a task to its outputs. A file does not state all that it needs,
// so the loader tries again after some failures, and when the outputs call for a decoder, a head or another pixel
// scale. It remembers what worked, and reads the file only once. Its functions throw Error.
class ProgramLoader {
 public:
  ProgramLoader(const std::filesystem::path& path, const Device& device, const ModelOptions& options);

  // The precision that a package was compiled at, or else the one that the user asks for.
  std::optional<Precision> fixed_precision() const;
  bool can_be_planned() const;
  // Whether the file or the user has given the size of the input.
  bool is_told_size() const { return description_.input || options_.input_size; }

  LoadedProgram load(Precision precision, bool optimize) { return load_at_a_size({device_, precision, optimize}); }
  // The unchanged model at fp32 on the CPU, from which a plan for any device is made.
  LoadedProgram load_reference() { return load_at_a_size({Device{}, Precision::fp32, false}); }

 private:
  struct Mode {
    Device device;
    Precision precision = Precision::fp32;
    bool optimize = false;
  };

  const ModelFile& file() const { return source_.file(); }
  TaskRequest task_request() const;
  std::vector<Size> guess_sizes() const;
  LoadedProgram load_at_a_size(const Mode& mode);
  LoadedProgram load_adapting(const Mode& mode);
  bool adapt_to(const Error& error);
  std::optional<LoadedProgram> search_batch_size(const Mode& mode, const Error& error);
  LoadedProgram load_once(const Mode& mode, int min_batch);
  Target target_for(const Mode& mode, int min_batch) const;
  bool append_decoder(std::span<const NamedOutput> outputs);
  bool append_head(const ProbeRun& run, Precision precision);
  bool adopt_pixel_scale(const TaskInfo& info);
  BatchRange batch_range(int min_batch) const;

  ProgramSource source_;
  std::optional<DecoderFile> decoder_;
  Device device_;
  ModelOptions options_;
  std::vector<std::string> input_names_;
  // Failed runs and the outputs add to these.
  Description description_;
  std::string layout_;
  int min_batch_ = 1;
  bool channels_last_ = true;
  bool decoder_is_appended_ = false;
  std::optional<Head> head_;

  TaskType task_type_;
  InputHints hints_;
  Size input_;
  std::vector<Size> guessed_sizes_;  // For a classifier that does not state its size, until one has worked.
};

}  // namespace gsttorch
