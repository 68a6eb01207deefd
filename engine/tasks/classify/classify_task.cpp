#include "engine/tasks/classify/classify_task.hpp"

#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include "engine/core/text.hpp"
#include "engine/labels/alphabet.hpp"
#include "engine/labels/labels_file.hpp"
#include "engine/model/output_difference.hpp"
#include "engine/tasks/classify/answers.hpp"
#include "engine/tasks/classify/input_habits.hpp"
#include "engine/tasks/classify/options.hpp"
#include "engine/tasks/wrong_element.hpp"

namespace gsttorch {
namespace {

// Each of a multi-label model's classes is an attribute of every object, up to this many.
constexpr std::size_t kMostClassAttributes = 128;

struct KindNames {
  Attribute::Kind kind;
  const char* task;
  const char* attribute;
  const char* model;
};

KindNames names_of_kind(OutputKind kind) {
  if (kind == OutputKind::text) return {Attribute::Kind::text, "text", "text", "a reader of text"};
  if (kind == OutputKind::embedding) return {Attribute::Kind::embedding, "embed", "embedding", "an embedding model"};
  return {Attribute::Kind::label, "classify", "class", "a classifier"};
}

class ClassifyTask final : public Task {
 public:
  ClassifyTask(TaskInfo info, const Readout& readout, bool has_labels)
      : info_(std::move(info)), readout_(readout), has_labels_(has_labels) {}

  const TaskInfo& info() const override { return info_; }

  std::shared_ptr<const TaskConfig> configure(const std::any& options,
                                              const std::vector<std::string>& labels) const override {
    const auto* given = std::any_cast<ClassifyOptions>(&options);
    const KindNames names = names_of_kind(readout_.kind);
    if (given == nullptr && options.has_value())
      throw Error(Error::Kind::bad_setting, concat("The model is ", names.model, ". Use it with torchclassify."));
    if (given != nullptr) require_suitable(*given);
    const ClassifyOptions chosen = given != nullptr ? *given : ClassifyOptions();

    auto config = std::make_shared<ClassifyConfig>();
    config->vocabulary = std::make_shared<const Vocabulary>(Vocabulary{labels, ClassChoice().mask(labels)});
    config->kind = names.kind;
    if (readout_.kind == OutputKind::embedding) config->embedding_size = readout_.layout.classes;
    config->names = {chosen.attribute.empty() ? names.attribute : chosen.attribute};
    config->has_independent_scores =
        readout_.kind == OutputKind::label && readout_.layout.classes > 1 &&
        (chosen.multi_label || readout_.is_multi_label || readout_.scores == Readout::Scores::sigmoid);
    if (!config->has_independent_scores || labels.size() > kMostClassAttributes) return config;
    if (std::set(labels.begin(), labels.end()).size() < labels.size()) {
      throw Error(Error::Kind::bad_setting,
                  "Two classes of the multi-label model have one name. Set labels= to a file that tells them apart.");
    }
    config->names.reserve(1 + labels.size());
    for (const std::string& label : labels) config->names.push_back(concat(config->names.front(), '.', label));
    return config;
  }

  std::unique_ptr<Decoder<Space::host>> make_cpu_decoder() const override { return make_cpu_answer_decoder(readout_); }

#if GSTTORCH_CUDA
  std::unique_ptr<Decoder<Space::device>> make_gpu_decoder(int max_batch, StreamHandle stream) const override {
    return make_gpu_answer_decoder(readout_, max_batch, stream);
  }
#endif

  double difference(const std::vector<PlainTensor>& found, const std::vector<PlainTensor>& expected) const override {
    return tensor_difference(found.at(readout_.output), expected.at(readout_.output));
  }

 private:
  void require_suitable(const ClassifyOptions& options) const {
    const auto refuse = [](const auto&... parts) { throw Error(Error::Kind::bad_setting, concat(parts...)); };
    const int count = readout_.layout.classes;
    const bool knows_labels = has_labels_ || options.has_labels_file;
    if (readout_.kind == OutputKind::text && !knows_labels) {
      refuse("The model reads text in ", count, " symbols, and its file does not list them. Set labels= to its ",
             "alphabet, with one symbol on each line.");
    }
    if (readout_.kind == OutputKind::embedding && options.has_labels_file) {
      refuse("The model's ", count, " values are read as an embedding, which has no labels. Set output=class if they ",
             "are scores of classes, or else unset labels.");
    }
    if (readout_.kind == OutputKind::label && readout_.may_be_embedding && !knows_labels && !options.multi_label) {
      refuse("The model's ", count, " values may be scores of classes or an embedding. Set output=class or labels= ",
             "for the first, or output=embedding for the second.");
    }
    if (options.multi_label && (readout_.kind != OutputKind::label || readout_.scores == Readout::Scores::softmax)) {
      refuse("multi-label=true needs a score for each class, and the model ",
             readout_.kind == OutputKind::label ? "picks one class with a softmax"
                                                : concat("is read as ", names_of_kind(readout_.kind).model),
             ". Unset multi-label.");
    }
  }

  TaskInfo info_;
  Readout readout_;
  bool has_labels_;
};

bool claims_for_classifying(const TaskRequest& request) {
  return request.output != OutputKind::objects ||
         stated_output(request.description).value_or(OutputKind::objects) != OutputKind::objects;
}

InputHints classifying_hints(const TaskRequest& request) {
  const Description& file = request.description;
  const bool has_layout = request.decoder == nullptr && !file.layout.empty();
  const OutputKind stated = stated_output(file).value_or(has_layout ? OutputKind::objects : OutputKind::attribute);
  if (request.output == OutputKind::objects) {
    throw WrongElement("torchclassify", concat("The model is ", names_of_kind(stated).model,
                                               ", and finds no boxes. Use it with torchclassify."));
  }
  if (stated == OutputKind::objects)
    throw WrongElement("torchdetect", "The model is a detector. Use it with torchdetect.");
  const OutputKind wanted = request.output == OutputKind::attribute ? stated : request.output;
  return {first_input_habit(file).preprocessing, false, usual_classifier_sizes(wanted, {}).front()};
}

// Empty unless the file has a name for each class.
std::vector<std::string> labels_in_file(const Description& file, const Readout& readout) {
  if (readout.kind == OutputKind::text)
    return complete_alphabet(file.labels, readout.classes()).value_or(std::vector<std::string>());
  const bool fits = readout.kind == OutputKind::label && std::cmp_equal(file.labels.size(), readout.classes());
  return fits ? file.labels : std::vector<std::string>();
}

std::shared_ptr<const Task> match_classifier(const TaskRequest& request, const ProbeRun& run) {
  const Description& file = request.description;
  const Readout readout = find_readout(request, run);
  const InputHabit habit = input_habit_of(file, run, readout.kind);
  const std::vector<std::string> labels = labels_in_file(file, readout);
  TaskInfo info{.layout = file.preprocessing ? names_of_kind(readout.kind).task : std::string(habit.layout),
                .preprocessing = habit.preprocessing,
                .outputs = readout.output + 1,
                .labels = labels,
                .counts_classes = readout.kind != OutputKind::embedding,
                .task = names_of_kind(readout.kind).task,
                .output = readout.kind};
  if (readout.kind == OutputKind::text) info.labels.resize(readout.classes());
  if (readout.kind == OutputKind::label) {
    info.labels = one_for_each_class(labels, readout.classes());
    if (labels.empty() && !file.labels.empty()) {
      info.warnings.push_back(concat("The model's file names ", file.labels.size(), " classes, but it has ",
                                     readout.classes(),
                                     ", so those names are not used. Set labels= to the right ones."));
    }
  }
  return std::make_shared<ClassifyTask>(std::move(info), readout, !labels.empty());
}

}  // namespace

TaskType classify_task_type() {
  return {"classify", claims_for_classifying, classifying_hints, match_classifier};
}

}  // namespace gsttorch
