#include "engine/tasks/classify/questions.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace gsttorch {
namespace {

void squeeze_to_input(View& view, Size input) {
  const double longest = static_cast<double>(input.width) / input.height;
  if (view.warp) {
    const Size size{std::max(1, static_cast<int>(view.warp->size.height * longest)), view.warp->size.height};
    if (size.width >= view.warp->size.width) return;
    view.warp = {Homography::between(whole_box(size), whole_box(view.warp->size)).then(view.warp->to_frame), size};
    return;
  }
  const double stored = static_cast<double>(view.area.width) / view.area.height;
  view.pixel_aspect = view.orientation.transpose ? std::max(view.pixel_aspect, 1 / (longest * stored))
                                                 : std::min(view.pixel_aspect, longest / stored);
}

float side_of_view(const View& view) {
  return std::sqrt(whole_box(view.warp ? view.warp->size : view.area.size()).area());
}

std::vector<Attribute> voted_answers(TrackVotes& track, std::vector<Attribute> look, float size) {
  if (!look.empty()) track.votes.resize(look.size());
  for (std::size_t i = 0; i < look.size(); ++i) track.votes[i].add(std::move(look[i]), size);
  std::vector<Attribute> answers;
  answers.reserve(track.votes.size());
  for (const Vote& vote : track.votes) {
    if (const std::optional<Attribute>& answer = vote.answer()) answers.push_back(*answer);
  }
  return answers;
}

void replace_attributes(std::vector<Attribute>& attributes, std::vector<Attribute> answers) {
  if (!attributes.empty()) {
    std::unordered_set<std::string_view> names;
    for (const Attribute& answer : answers) names.insert(answer.name);
    std::erase_if(attributes, [&](const Attribute& old) { return names.contains(old.name); });
  }
  std::ranges::move(answers, std::back_inserter(attributes));
}

}  // namespace

Questions Questioner::begin_frame(const FrameAnalysis& analysis, double seconds, const Rules& rules) {
  Questions questions{rules.name};
  if (rules.crops.within.is_all()) {
    questions.subjects.emplace_back();
    return questions;
  }
  Voters::Rules timing{rules.interval_seconds};
  if (analysis.tracker) timing.max_age_seconds = analysis.tracker->max_age_seconds;
  voters_.begin_frame(seconds, timing, analysis.objects.size());
  // After a compositor, objects of two cameras may have one id. They get no vote, which would mix their answers.
  std::unordered_map<std::uint64_t, std::size_t> holders;
  for (std::size_t i = 0; i < analysis.objects.size(); ++i) {
    const Detection& object = analysis.objects[i];
    if (!rules.crops.within.includes(object)) continue;
    Questions::Subject& subject = questions.subjects.emplace_back(Questions::Subject{object.id, i});
    const std::optional<std::uint64_t> track = object.track_id();
    if (!track) continue;
    if (const auto [holder, is_first] = holders.emplace(*track, questions.subjects.size() - 1); is_first) {
      subject.track = voters_.votes_of(*track);
    } else {
      questions.subjects[holder->second].track = nullptr;
      voters_.forget(*track);
    }
  }
  return questions;
}

CropPlan Questioner::choose_crops(Questions& questions, const FrameAnalysis& analysis, const View& picture,
                                  const Rules& rules) {
  CropPlan plan{{picture}, {0}};
  if (!rules.crops.within.is_all()) {
    plan = planner_.plan(analysis.objects, picture, rules.crops,
                         [&](const Detection& object) { return voters_.is_due(object); });
  }
  for (std::size_t region = 0; region < plan.views.size(); ++region) {
    Questions::Subject& subject =
        *std::ranges::lower_bound(questions.subjects, plan.parents[region], {}, &Questions::Subject::index);
    subject.region = region;
    subject.size = side_of_view(plan.views[region]);
    if (subject.track) voters_.note_look(analysis.objects[subject.index]);
    if (rules.squeezes_long_lines) squeeze_to_input(plan.views[region], rules.crops.style.input);
  }
  return plan;
}

void attach_answers(const Questions& questions, std::span<FrameAnalysis> looks, FrameAnalysis& analysis) {
  std::unordered_map<int, Detection*> objects;
  for (Detection& object : analysis.objects) objects.emplace(object.id, &object);
  for (const Questions::Subject& subject : questions.subjects) {
    std::vector<Attribute> answers;
    if (subject.region && *subject.region < looks.size()) answers = std::move(looks[*subject.region].attributes);
    if (subject.track) {
      if (subject.region && answers.empty()) subject.track->missed_look = true;
      answers = voted_answers(*subject.track, std::move(answers), subject.size);
    }
    if (answers.empty()) answers.push_back({.name = questions.name, .kind = Attribute::Kind::skipped});
    if (!subject.object) {
      replace_attributes(analysis.attributes, std::move(answers));
    } else if (const auto found = objects.find(*subject.object); found != objects.end()) {
      replace_attributes(found->second->attributes, std::move(answers));
    }
  }
}

}  // namespace gsttorch
