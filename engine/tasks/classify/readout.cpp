#include "engine/tasks/classify/readout.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/backends/libtorch/graph_traits.hpp"
#include "engine/core/text.hpp"
#include "engine/model/named_output.hpp"

namespace gsttorch {
namespace {

using OrderedOutputs = std::vector<const NamedOutput*>;

// `problem` follows the shapes, and ends with the remedy.
UnsuitableModel unsuitable(const ProbeRun& run, std::string_view problem) {
  return UnsuitableModel(concat("The model gives ", describe_shapes(run.in_file_order), " for one ",
                                to_string(run.input), " picture", problem));
}

bool name_mentions(const NamedOutput& output, std::initializer_list<std::string_view> words) {
  const std::string name = lower_case(output.name);
  return std::ranges::any_of(words, [&](std::string_view word) { return mentions(name, word); });
}

bool is_score_vector(const NamedOutput& output) {
  return output.is_floating() && output.has_batch() && !output.values.empty() &&
         std::cmp_equal(std::ranges::max(output.shape), output.values.size());
}

bool is_score_table(const NamedOutput& output) {
  return output.is_floating() && output.has_batch() && output.shape.size() == 3 &&
         std::min(output.shape[1], output.shape[2]) > 1;
}

bool may_hold_boxes(const NamedOutput& output) {
  return name_mentions(output, {"box"}) ||
         (output.shape.size() > 1 && !is_score_vector(output) && output.shape.back() == 4);
}

bool rows_add_up(const std::vector<float>& values, const ScoreRows& layout, bool are_logarithms) {
  for (std::size_t row = 0; std::cmp_less(row, layout.rows); ++row) {
    double sum = 0;
    for (std::size_t index = 0; std::cmp_less(index, layout.classes); ++index) {
      const float value = values.at(row * layout.row_stride + index * layout.class_stride);
      if (value < 0 && !are_logarithms) return false;
      sum += are_logarithms ? std::exp(value) : value;
    }
    // Quantised probabilities are coarse.
    if (!(std::abs(sum - 1) < 0.03)) return false;
  }
  return true;
}

bool are_probabilities_or_their_logarithms(const NamedOutput& output, const ScoreRows& layout) {
  return rows_add_up(output.values, layout, false) || rows_add_up(output.values, layout, true);
}

ScoreRows as_one_row(const NamedOutput& output) {
  const auto count = static_cast<int>(output.values.size());
  return {1, count, count, 1};
}

// A few logits may add up to 1 by chance, so further pictures must agree.
Readout::Scores kind_of_scores(const ProbeRun& run, int output, const ScoreRows& layout) {
  const auto adds_up = [&](int picture) {
    return rows_add_up(try_out(run.program, picture).at(output).values, layout, false);
  };
  if (run.outputs.size() == 1 && traits_of(run.program).ends_in_sigmoid) return Readout::Scores::sigmoid;
  const bool is_softmax = layout.classes > 1 && rows_add_up(run.outputs.at(output).values, layout, false) &&
                          (layout.per_image() > 16 || (adds_up(1) && adds_up(2)));
  return is_softmax ? Readout::Scores::softmax : Readout::Scores::logits;
}

// Nothing if neither the name nor the values tell.
std::optional<OutputKind> evident_kind(const NamedOutput& output) {
  if (output.values.size() > 1 && are_probabilities_or_their_logarithms(output, as_one_row(output)))
    return OutputKind::label;
  if (name_mentions(output, {"embed", "pooler", "feat", "descriptor"})) return OutputKind::embedding;
  if (name_mentions(output, {"logit", "prob", "score"})) return OutputKind::label;
  return std::nullopt;
}

OutputKind likely_kind(const NamedOutput& output) {
  const bool has_usual_length = output.values.size() >= 128 && output.values.size() % 64 == 0;
  return evident_kind(output).value_or(has_usual_length ? OutputKind::embedding : OutputKind::label);
}

int choose_vector(const ProbeRun& run, const OrderedOutputs& outputs, OutputKind wanted) {
  std::vector<int> vectors;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (is_score_vector(*outputs[i])) vectors.push_back(i);
  }
  if (vectors.size() == 1) return vectors.front();
  const auto is_of = [&](OutputKind kind) { return [&, kind](int i) { return likely_kind(*outputs[i]) == kind; }; };
  if (std::ranges::count_if(vectors, is_of(wanted)) == 1) return *std::ranges::find_if(vectors, is_of(wanted));
  std::vector<std::string> choices;
  if (std::ranges::count_if(vectors, is_of(OutputKind::label)) == 1) choices.emplace_back("output=class");
  if (std::ranges::count_if(vectors, is_of(OutputKind::embedding)) == 1) choices.emplace_back("output=embedding");
  choices.emplace_back("decoder= to a small model that returns one of them");
  throw unsuitable(run, concat(", and torchclassify reads one output. Set ", join(choices, ", or "), '.'));
}

Readout read_vector(const ProbeRun& run, const OrderedOutputs& outputs, OutputKind wanted) {
  const int index = choose_vector(run, outputs, wanted);
  const NamedOutput& output = *outputs[index];
  Readout readout{wanted, index, as_one_row(output)};
  if (wanted == OutputKind::embedding) return readout;
  readout.scores = kind_of_scores(run, index, readout.layout);
  if (wanted == OutputKind::label) return readout;
  const bool is_sigmoid = readout.scores == Readout::Scores::sigmoid;
  if (output.values.size() == 1 && !is_sigmoid) {
    throw unsuitable(run,
                     ", which may be a logit or a measurement. Set output=class to choose between two classes by its "
                     "sign, or output=embedding to get the number itself.");
  }
  readout.kind = is_sigmoid ? OutputKind::label : likely_kind(output);
  readout.may_be_embedding =
      !is_sigmoid && !evident_kind(output) && output.values.size() >= 32 && output.values.size() % 16 == 0;
  return readout;
}

// Most readers give [batch, steps, symbols], and some give [batch, symbols, steps].
ScoreRows steps_of(const NamedOutput& output, Size input) {
  const auto first = static_cast<int>(output.shape[1]);
  const auto second = static_cast<int>(output.shape[2]);
  const ScoreRows steps_first{first, second, second, 1};
  const ScoreRows steps_last{second, first, 1, second};
  if (are_probabilities_or_their_logarithms(output, steps_first)) return steps_first;
  if (are_probabilities_or_their_logarithms(output, steps_last)) return steps_last;
  return first > input.width / 2 && second <= input.width / 2 ? steps_last : steps_first;
}

Readout read_steps(const ProbeRun& run, const OrderedOutputs& outputs, OutputKind wanted) {
  const auto table = std::ranges::find_if(outputs, [](const NamedOutput* each) { return is_score_table(*each); });
  if (table == outputs.end()) {
    throw unsuitable(run,
                     wanted == OutputKind::text
                         ? ", and a reader of text gives [1,steps,symbols]. Unset output, or export the model with "
                           "the batch as its first dimension."
                         : ", which is no class, text or embedding. If it is a detector, use torchdetect.");
  }
  const ScoreRows layout = steps_of(**table, run.input);
  const auto index = static_cast<int>(table - outputs.begin());
  if (wanted != OutputKind::text) {
    if (name_mentions(**table, {"hidden_state"}))
      throw unsuitable(run,
                       ", one vector for each patch. Export it with a pooled output, or set decoder= to pool them.");
    constexpr int kHighestLine = 64;
    const bool takes_lines = run.input.height <= kHighestLine && run.input.width >= 2 * run.input.height;
    if (outputs.size() > 1 || layout.rows > run.input.width ||
        !(takes_lines || are_probabilities_or_their_logarithms(**table, layout))) {
      throw unsuitable(run, ", as a detector does. Use it with torchdetect, or set output=text if it reads text.");
    }
    if (wanted != OutputKind::attribute) throw unsuitable(run, ", as a reader of text does. Set output=text.");
    // A reader with one step for each letter would lose its double letters.
    if (takes_lines && layout.rows * 12 < run.input.width)
      throw unsuitable(run, ", which is few steps for CTC. Set output=text if the model was trained with CTC.");
  }
  return {OutputKind::text, index, layout, kind_of_scores(run, index, layout)};
}

}  // namespace

std::optional<OutputKind> stated_output(const Description& description) {
  if (description.task == "classify") return OutputKind::label;
  if (description.task == "text") return OutputKind::text;
  if (description.task == "embed") return OutputKind::embedding;
  return description.task.empty() ? std::nullopt : std::optional(OutputKind::objects);
}

Readout find_readout(const TaskRequest& request, const ProbeRun& run) {
  const OrderedOutputs outputs = in_task_order(run.in_file_order);
  const OutputKind wanted = request.output == OutputKind::attribute
                                ? stated_output(request.description).value_or(OutputKind::attribute)
                                : request.output;
  if (std::ranges::any_of(run.in_file_order, may_hold_boxes) && (outputs.size() > 1 || wanted != OutputKind::text))
    throw unsuitable(run, ", so it is a detector. Use it with torchdetect.");
  const bool has_vector = std::ranges::any_of(run.in_file_order, is_score_vector);
  Readout readout =
      has_vector && wanted != OutputKind::text ? read_vector(run, outputs, wanted) : read_steps(run, outputs, wanted);
  if (request.description.exporter == Exporter::gst_torch) {
    const auto keys = nlohmann::json::parse(request.description.json);
    readout.is_multi_label = keys.value("multi_label", nlohmann::json()) == true;
  }
  readout.layout.are_logits = readout.scores == Readout::Scores::logits;
  return readout;
}

}  // namespace gsttorch
