// One model of a run. It stays loaded while this object lives, so all pipelines share it, and share its batches.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/common/pipeline.hpp"
#include "apps/common/wording.hpp"
#include "apps/model/arguments.hpp"
#include "apps/model/model_info.hpp"
#include "apps/model/properties.hpp"
#include "engine/model/file_kind.hpp"
#include "engine/sinks/file_io.hpp"

namespace gsttorch::app {

struct ExportJob;

// Any thread may call its methods.
class Model {
 public:
  // Finds the model, exports it if that is needed, loads it and prints its warnings. It throws one Error in the
  // command's words if that fails, or if a signal interrupts the export. `subject` starts its warnings.
  explicit Model(const ModelArguments& arguments, std::string subject = {}, std::string within = {});

  // Sets further properties, or throws an Error. Call it before other threads use the model.
  void configure(const Properties& properties);
  // Gives a detector's classes these names, by id. It still reports the same ones. Call it at most once, and as early.
  void rename_classes(const std::vector<std::string>& labels);

  // A torchdetect or a torchclassify with the model and its options. `overrides` are set last.
  ElementPtr make_element(const Properties& overrides = {}) const;

  // As it was typed, less a file's folders.
  const std::string& name() const { return name_; }
  ModelRole role() const { return role_; }
  // The classes that it looks within. It is empty if the model looks at the whole frame.
  const std::string& within() const { return within_; }
  // This includes readers of text and embedding models.
  bool is_classifier() const { return element_ == ModelElement::classifier; }
  bool gives_embeddings() const { return info_.task == "embed"; }

  const ModelInfo& info() const { return info_; }
  // The names of its classes before rename_classes().
  const std::vector<std::string>& own_labels() const { return own_labels_.empty() ? info_.labels : own_labels_; }
  // The value that its element has for a property.
  std::string setting(std::string_view property) const;
  // The file that runs. It lies in the cache if MODEL had to be exported.
  const std::filesystem::path& file() const { return file_; }
  // Empty if there is none.
  const std::filesystem::path& decoder() const { return decoder_; }
  // What MODEL was, as in "an Ultralytics checkpoint", if it had to be exported. Otherwise it is empty.
  const std::string& exported_from() const { return exported_from_; }
  std::chrono::duration<double> load_time() const { return load_time_; }

  // A detector's threshold: the user's, or else the one that suits the model.
  float threshold() const;
  // That threshold is neither the user's nor torchdetect's own default.
  bool has_family_threshold() const { return has_family_threshold_; }

  // A hash of the content of the model, its decoder and their side files, the class names and each option that can
  // change a result. It leaves out the file's name, the device and the other options for speed. Each call reads the
  // file, so keep the result.
  std::string identity() const;

  // Pass each warning on a bus here. If it comes from this model's element, this prints it in the command's words, once
  // in a run, and returns true. Each new element repeats the warnings of the load.
  bool report_warning(GstMessage* message) const;
  std::vector<std::string> warnings() const;

 private:
  void check_settings();
  void load_exported(const ExportJob& job, bool again);
  // Returns the element's refusal if the file is not a model. It throws any other failure.
  std::optional<NotAModel> try_loading(const std::filesystem::path& file);
  void load();
  void require_known_properties() const;

  std::string name_;
  ModelRole role_;
  std::string subject_;
  std::string within_;
  ModelElement element_ = ModelElement::detector;
  std::filesystem::path file_;
  std::filesystem::path decoder_;
  std::string exported_from_;
  Properties properties_;
  ModelInfo info_;
  std::vector<std::string> own_labels_;
  FileDescriptor labels_file_;
  bool has_family_threshold_ = false;
  std::chrono::duration<double> load_time_{};
  std::unique_ptr<Pipeline> holder_;  // Its paused element gets no frames, and only keeps the model loaded.
  mutable std::mutex mutex_;
  mutable std::vector<std::string> warnings_;
};

}  // namespace gsttorch::app
