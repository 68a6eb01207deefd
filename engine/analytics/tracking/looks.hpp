// What objects look like, by their embeddings, and how much that says of who they are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// The direction of an embedding, or of the mean of several.
struct Look {
  std::size_t model = 0;  // A hash of the attribute's name and length.
  std::vector<float> values;

  bool empty() const { return values.empty(); }
  bool is_comparable(const Look& other) const {
    return !empty() && model == other.model && values.size() == other.values.size();
  }
  // Takes the object's first embedding that is finite and not zero. It is empty if there is none.
  void read(const Detection& object);
  // Moves it by this share of the way to `other`, or replaces it if the two cannot be compared.
  void blend(const Look& other, float share);
};

// Each model has its own scale: a cosine of 0.8 may mean the same person, or any two. So the scale is learnt from the
// stream, from how alike one track is over time, and how alike neighbouring tracks are.
class LookScale {
 public:
  // Call this once for each track. Once there have been several, looks are compared by how they differ from the
  // typical one.
  void add_typical(const Look& look);
  void add_same(const Look& a, const Look& b);
  void add_different(const Look& a, const Look& b);

  // By how many standard deviations the two kinds of pair surely lie apart. It is 0 until the scale is known, and for a
  // model that does not tell objects apart.
  float separation() const { return in_use().separation; }
  // The log of how much likelier it is that the looks are of one object than of two. It is 0 if they say nothing.
  float evidence(const Look& a, const Look& b) const;

 private:
  struct Moments {
    int count = 0;
    double mean = 0;
    double variance = 0;
  };

  // Of one measure of similarity.
  struct Calibration {
    Moments same;
    Moments different;
    float separation = 0;

    int samples() const { return std::min(same.count, different.count); }
    void add(Moments Calibration::* kind, float similarity);
  };

  const Calibration& in_use() const;
  std::optional<float> centred_cosine(const Look& a, const Look& b) const;
  void add(Moments Calibration::* kind, const Look& a, const Look& b);

  std::vector<float> centre_;
  int tracks_ = 0;
  Calibration plain_;
  Calibration centred_;
};

// A scale for each model and class, since a model that tells people apart may see no difference between cars.
class LookScales {
 public:
  // The reference lasts until the next call.
  LookScale& of(const Look& look, const std::string& label);
  float evidence(const Look& a, const Look& b, const std::string& label) const;

 private:
  struct Entry {
    std::size_t model = 0;
    std::string label;
    LookScale scale;
    std::uint64_t used = 0;
  };

  std::vector<Entry> entries_;
  std::uint64_t uses_ = 0;
};

// What a track has looked like. A weight is in seconds of a clear view.
struct Appearance {
  Look recent;
  float recent_weight = 0;
  double recent_at = 0;  // In seconds. A track may be followed for a while without looks.
  Look lasting;
  float weight = 0;
  Look earlier;  // `lasting` as it was a while ago.
  float earlier_age = 0;
  float doubt = 0;          // The evidence so far that the track has gone over to another object.
  bool is_typical = false;  // Its scale has counted it among the typical looks.
};

}  // namespace gsttorch
