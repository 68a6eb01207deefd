#include "apps/model/model.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/common/hash.hpp"
#include "apps/model/cache.hpp"
#include "apps/model/properties.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// Any other property counts towards a model's identity, so a new one is safe without a change here. The first three
// count by what they hold or select.
constexpr std::array<std::string_view, 10> kNotInIdentity{
    "decoder",       "labels",      "classes",        "device",     "batch-size",
    "batch-timeout", "max-latency", "stats-interval", "cuda-graph", "optimize"};

// torchdetect's default suits YOLO. These families fill a fixed list with guesses, which often score above that.
std::string family_threshold(const ModelInfo& info) {
  if (info.default_threshold) return concat(*info.default_threshold);
  const std::string& layout = info.layout;
  if (layout == "detr") return "0.9";
  return layout == "rtdetr" || layout == "rfdetr" || layout == "torchvision" ? "0.5" : "";
}

// One element has refused the model, and says that it is one for the other.
class ForOtherElement : public Error {
 public:
  explicit ForOtherElement(const Error& error) : Error(error) {}
};

ModelElement other_than(ModelElement element) {
  return element == ModelElement::detector ? ModelElement::classifier : ModelElement::detector;
}

const char* kind_of_model(ModelElement element) {
  return element == ModelElement::detector ? "a detector" : "a classifier";
}

bool is_only_for(ModelElement element, const std::string& property) {
  return find_settable_property(other_than(element), property) == nullptr;
}

[[noreturn]] void throw_load_error(GstMessage* message) {
  const ElementError error = error_of(message);
  const GstStructure* details = nullptr;
  gst_message_parse_error_details(message, &details);
  const char* kind = details == nullptr ? nullptr : gst_structure_get_string(details, "file-kind");
  for (std::size_t i = 0; kind != nullptr && i < kFileKindNames.size(); ++i) {
    if (std::string_view(kind) == kFileKindNames.at(i)) throw NotAModel(static_cast<FileKind>(i), error.what());
  }
  const Error reworded(error.kind(), in_command_words(error.what()), error.detail());
  if (details != nullptr && gst_structure_has_field(details, "element") != FALSE) throw ForOtherElement(reworded);
  throw Error(reworded);
}

}  // namespace

Model::Model(const ModelArguments& arguments, std::string subject, std::string within)
    : name_(arguments.short_name()),
      role_(arguments.role),
      subject_(std::move(subject)),
      within_(std::move(within)),
      decoder_(arguments.given_value("decoder").value_or("")),
      properties_(arguments.given) {
  if (!within_.empty()) properties_.emplace_back("within", within_);
  const auto is_for_classifier = [](const auto& entry) { return is_only_for(ModelElement::classifier, entry.first); };
  if (role_ == ModelRole::reid || std::ranges::any_of(properties_, is_for_classifier))
    element_ = ModelElement::classifier;
  const ModelSource source = parse_model_source(arguments.source);
  if (!arguments.weights.empty() && source.kind != ModelSource::Kind::library) {
    throw Error(Error::Kind::bad_setting,
                "--weights is only for torchvision:NAME and timm:NAME. Any other MODEL has its own.");
  }
  if (std::error_code ignored; std::filesystem::is_fifo(arguments.given_value("labels").value_or(""), ignored)) {
    throw Error(Error::Kind::bad_setting, "--labels is a pipe, which can be read only once. Save it to a file.");
  }
  std::optional<ExportJob> job;
  if (source.kind != ModelSource::Kind::path) {
    check_settings();
    job = job_for_name(source, arguments);
  } else if (const std::optional<NotAModel> refusal = try_loading(source.name)) {
    job = job_for_path(source.name, refusal->file_kind(), arguments);
    if (!job) throw refusal_of(source.name, *refusal);
  }
  if (!job && !arguments.prompts.empty()) {
    throw Error(Error::Kind::bad_setting,
                concat(file_,
                       " has fixed classes, so it takes no --prompts. Choose among its classes with --classes, or give "
                       "an open-vocabulary MODEL such as google/owlvit-base-patch32."));
  }
  if (job) load_exported(*job, arguments.export_again);
  if (role_ == ModelRole::reid && !gives_embeddings()) {
    throw Error(
        Error::Kind::bad_setting,
        "The model gives no embeddings, so it cannot tell objects apart. Give a re-identification model such as "
        "OSNet, or add --output embedding if this is one.");
  }
  if (is_classifier()) return;
  if (const std::string suited = family_threshold(info_); !suited.empty() && !arguments.given_value("threshold")) {
    properties_.emplace_back("threshold", suited);
    has_family_threshold_ = true;
  }
}

void Model::configure(const Properties& properties) {
  properties_.insert(properties_.end(), properties.begin(), properties.end());
  load();
}

// The element takes names only from a file. One in memory cannot be left behind.
void Model::rename_classes(const std::vector<std::string>& labels) {
  labels_file_ = FileDescriptor(memfd_create("labels", MFD_CLOEXEC));
  const int code = labels_file_ ? 0 : errno;
  const std::string yaml = "names: " + nlohmann::json(labels).dump();
  if (const int failure = code != 0 ? code : labels_file_.write_whole(yaml); failure != 0) {
    throw Error(Error::Kind::output, concat("Its classes cannot be named: ", std::generic_category().message(failure),
                                            ". Name them with --labels FILE."));
  }
  own_labels_ = std::exchange(info_.labels, labels);
  configure({{"labels", concat("/proc/self/fd/", labels_file_.get())},
             {"classes", info_.classes.size() == labels.size() ? "" : join(reported_classes(info_), ",")}});
}

// The element checks its settings before it opens the file. So a file that is no model shows that they are good, and
// does so before a slow export.
void Model::check_settings() {
  try_loading("/dev/null");
}

void Model::load_exported(const ExportJob& job, bool again) {
  exported_from_ = job.description;
  std::erase_if(properties_, [](const auto& entry) { return entry.first == "input-size"; });  // The file will state it.
  const CacheEntry entry(job);
  if (!again && !try_loading(entry.file())) return;
  entry.fill();  // The file is missing, or has been damaged.
  if (const std::optional<NotAModel> refusal = try_loading(entry.file())) throw refusal_of(entry.file(), *refusal);
}

std::optional<NotAModel> Model::try_loading(const std::filesystem::path& file) {
  file_ = file;
  require_known_properties();
  try {
    load();
  } catch (const NotAModel& refusal) {
    return refusal;
  } catch (const ForOtherElement&) {
    element_ = other_than(element_);
    require_known_properties();
    load();
  } catch (const Error& error) {
    // Nothing in a file may say whether its values are scores or an embedding, but --reid does.
    if (role_ != ModelRole::reid || error.kind() != Error::Kind::bad_setting) throw;
    properties_.emplace(properties_.begin(), "output", "embedding");
    load();
  }
  return std::nullopt;
}

void Model::require_known_properties() const {
  const auto first_only_for = [&](ModelElement element) {
    return std::ranges::find_if(properties_, [&](const auto& entry) { return is_only_for(element, entry.first); });
  };
  const auto misfit = first_only_for(other_than(element_));
  if (misfit == properties_.end()) return;
  const auto cause = first_only_for(element_);
  const std::string reason = cause != properties_.end() ? concat("--", cause->first, " is for ") : "this model is ";
  throw Error(Error::Kind::bad_setting,
              concat("--", misfit->first, " is for ", kind_of_model(other_than(element_)), ", and ", reason,
                     kind_of_model(element_), ". A flag is for the last model that is named before it."));
}

void Model::load() {
  const auto start = std::chrono::steady_clock::now();
  auto pipeline = std::make_unique<Pipeline>();
  GstElement* element = pipeline->add(make_element({{"stats-interval", "0"}}));
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline->get()));
  if (gst_element_set_state(pipeline->get(), GST_STATE_PAUSED) == GST_STATE_CHANGE_FAILURE) {
    if (const MessagePtr error{gst_bus_pop_filtered(bus.get(), GST_MESSAGE_ERROR)}) throw_load_error(error.get());
    throw Error(Error::Kind::bad_file, "The model does not load. Run with GST_DEBUG=2 to see why.");
  }
  load_time_ = std::chrono::steady_clock::now() - start;
  info_ = read_model_info(element);
  while (const MessagePtr warning{gst_bus_pop_filtered(bus.get(), GST_MESSAGE_WARNING)}) report_warning(warning.get());
  // If device=auto has failed on the GPU, later elements must not each try it again.
  if (info_.device == "cpu") properties_.emplace_back("device", "cpu");
  holder_ = std::move(pipeline);
}

ElementPtr Model::make_element(const Properties& overrides) const {
  Properties all = properties_;
  all.emplace_back("model", file_);
  all.insert(all.end(), overrides.begin(), overrides.end());
  ElementPtr element = app::make_element(factory_of(element_), all);
  set_model_subject(element.get(), subject_);
  return element;
}

float Model::threshold() const {
  float value = 0;
  g_object_get(make_element().get(), "threshold", &value, nullptr);
  return value;
}

std::string Model::setting(std::string_view property) const {
  return current_value(make_element().get(), find_settable_property(element_, property));
}

std::string Model::identity() const {
  Hash hash;
  hash.add_file(file_);
  if (!decoder_.empty()) hash.add_file(decoder_);
  for (const std::filesystem::path& file : info_.side_files) hash.add_file(file);
  for (const std::string& label : info_.labels) hash.add_text(label);
  hash.add_text(join(info_.classes, ","));
  const ElementPtr element = make_element();
  for (GParamSpec* property : settable_properties(element_)) {
    if (std::ranges::count(kNotInIdentity, property->name) > 0) continue;
    hash.add_text(concat(property->name, '=', current_value(element.get(), property)));
  }
  return hash.finish();
}

bool Model::report_warning(GstMessage* message) const {
  if (model_subject_of(GST_MESSAGE_SRC(message)) != subject_) return false;
  const std::string text = in_command_words(text_of(message));
  const std::scoped_lock lock(mutex_);
  // An element in a pipeline puts its stream's name first.
  if (std::ranges::none_of(warnings_, [&](const std::string& earlier) { return text.ends_with(earlier); })) {
    warnings_.push_back(text);
    warn(subject_.empty() ? text : concat(subject_, ": ", text));
  }
  return true;
}

std::vector<std::string> Model::warnings() const {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

}  // namespace gsttorch::app
