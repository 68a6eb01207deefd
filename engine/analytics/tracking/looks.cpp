#include "engine/analytics/tracking/looks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

namespace gsttorch {
namespace {

// A longer embedding is folded to this length, which keeps its cosines nearly as they are.
constexpr std::size_t kLongestLook = 1024;
constexpr std::size_t kMaxScales = 32;

// Taking off the mean of few objects would make them each other's opposites, and a newcomer like them all.
constexpr int kFewestTypicalTracks = 5;
constexpr float kShareOfMean = 0.8F;
constexpr int kTypicalTracksRemembered = 64;
constexpr int kFewestCentredSamples = 30;

constexpr int kFewestSamples = 6;
constexpr int kSamplesRemembered = 4000;
constexpr float kLeastSeparation = 1.3F;
// Objects change more while they are hidden than while they are followed, so no scale is trusted beyond this.
constexpr float kMostSeparation = 3.5F;
// Few samples may lie apart by chance, by this many standard errors.
constexpr float kChanceSeparation = 3.0F;
// Where a pair is as likely one object as two, from 0 at the mean of different objects to 1 at that of the same.
constexpr float kUndecided = 0.48F;
// The tails are longer than normal ones, so a pair this far beyond either mean says no more.
constexpr float kBeyondMean = 0.25F;
// A smaller difference between cosines is rounding.
constexpr double kLeastGap = 1e-4;

// Several sums let the compiler use vector instructions.
float dot(const std::vector<float>& a, const std::vector<float>& b) {
  constexpr std::size_t kLanes = 8;
  std::array<float, kLanes> sums{};
  std::size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  float sum = 0;
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  for (const float each : sums) sum += each;
  return sum;
}

void normalise(std::vector<float>& values) {
  const float squares = dot(values, values);
  if (!std::isnormal(squares)) {
    values.clear();
    return;
  }
  const float factor = 1 / std::sqrt(squares);
  for (float& value : values) value *= factor;
}

}  // namespace

void Look::read(const Detection& object) {
  values.clear();
  for (const Attribute& attribute : object.attributes) {
    if (!attribute.embedding) continue;
    const std::vector<float>& all = *attribute.embedding;
    values.assign(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(std::min(all.size(), kLongestLook)));
    for (std::size_t i = kLongestLook; i < all.size(); ++i) {
      const bool is_negated = std::popcount(i * 0x9E3779B97F4A7C15U) % 2 != 0;
      values[i % kLongestLook] += is_negated ? -all[i] : all[i];
    }
    normalise(values);
    model = std::hash<std::string>()(attribute.name) + all.size();
    if (!empty()) return;
  }
}

void Look::blend(const Look& other, float share) {
  if (!is_comparable(other)) {
    *this = other;
    return;
  }
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += share * (other.values[i] - values[i]);
  normalise(values);
}

void LookScale::add_typical(const Look& look) {
  if (look.empty()) return;
  centre_.resize(look.values.size());
  tracks_ = std::min(tracks_ + 1, kTypicalTracksRemembered);
  const float share = 1 / static_cast<float>(tracks_);
  for (std::size_t i = 0; i < centre_.size(); ++i) centre_[i] += share * (kShareOfMean * look.values[i] - centre_[i]);
}

// The cosine between the looks, less the centre. A blurred crop would otherwise be rather like everyone.
std::optional<float> LookScale::centred_cosine(const Look& a, const Look& b) const {
  if (tracks_ < kFewestTypicalTracks || !a.is_comparable(b) || a.values.size() != centre_.size()) return std::nullopt;
  const float of_a = dot(a.values, centre_);
  const float of_b = dot(b.values, centre_);
  const float own = dot(centre_, centre_);
  return (dot(a.values, b.values) - of_a - of_b + own) / std::sqrt((1 - 2 * of_a + own) * (1 - 2 * of_b + own));
}

void LookScale::add_same(const Look& a, const Look& b) {
  add(&Calibration::same, a, b);
}

void LookScale::add_different(const Look& a, const Look& b) {
  add(&Calibration::different, a, b);
}

void LookScale::add(Moments Calibration::* kind, const Look& a, const Look& b) {
  if (&in_use() == &plain_ && a.is_comparable(b)) plain_.add(kind, dot(a.values, b.values));
  if (const std::optional<float> cosine = centred_cosine(a, b)) centred_.add(kind, *cosine);
}

const LookScale::Calibration& LookScale::in_use() const {
  return centred_.samples() >= kFewestCentredSamples ? centred_ : plain_;
}

void LookScale::Calibration::add(Moments Calibration::* kind, float similarity) {
  Moments& moments = this->*kind;
  moments.count = std::min(moments.count + 1, kSamplesRemembered);
  const double before = similarity - moments.mean;
  moments.mean += before / moments.count;
  moments.variance += (before * (similarity - moments.mean) - moments.variance) / moments.count;

  separation = 0;
  const double gap = same.mean - different.mean;
  if (samples() < kFewestSamples || gap < kLeastGap) return;
  const double measured = gap / std::max(std::sqrt((same.variance + different.variance) / 2), kLeastGap);
  const auto sure = static_cast<float>(measured - (kChanceSeparation + measured / 2) / std::sqrt(samples()));
  if (sure >= kLeastSeparation) separation = std::min(sure, kMostSeparation);
}

// Both kinds of pair are taken to be normal, with one variance.
float LookScale::evidence(const Look& a, const Look& b) const {
  const Calibration& known = in_use();
  if (known.separation == 0 || !a.is_comparable(b)) return 0;
  const std::optional<float> cosine = &known == &centred_ ? centred_cosine(a, b) : dot(a.values, b.values);
  if (!cosine) return 0;
  const auto place = static_cast<float>((*cosine - known.different.mean) / (known.same.mean - known.different.mean));
  return known.separation * known.separation * (std::clamp(place, -kBeyondMean, 1 + kBeyondMean) - kUndecided);
}

LookScale& LookScales::of(const Look& look, const std::string& label) {
  auto found = std::ranges::find_if(entries_,
                                    [&](const Entry& each) { return each.model == look.model && each.label == label; });
  if (found == entries_.end()) {
    if (entries_.size() == kMaxScales) entries_.erase(std::ranges::min_element(entries_, {}, &Entry::used));
    found = entries_.insert(entries_.end(), {look.model, label});
  }
  found->used = ++uses_;
  return found->scale;
}

float LookScales::evidence(const Look& a, const Look& b, const std::string& label) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.model == a.model && each.label == label; });
  return found == entries_.end() ? 0 : found->scale.evidence(a, b);
}

}  // namespace gsttorch
