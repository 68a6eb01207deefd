#include <cmath>
#include <string>
#include <vector>

#include "cuda/portable/row_peak.hpp"
#include "engine/labels/labels_file.hpp"
#include "engine/tasks/classify/questions.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::votes {
namespace {

using testing::ElementsAre;

Attribute says(const std::string& label, float confidence = 0.9F, Attribute::Kind kind = Attribute::Kind::label) {
  return {"answer", label, confidence, kind};
}

// One letter for each look, and one for the answer after it.
std::string answers_to(const std::string& looks, Attribute::Kind kind = Attribute::Kind::label) {
  Vote vote;
  std::string answers;
  for (const char look : looks) {
    vote.add(says({look}, 0.9F, kind), 100);
    answers += vote.answer().value_or(Attribute()).label;
  }
  return answers;
}

TEST(Vote, OutlastsMistakesAndFollowsAChange) {
  EXPECT_EQ(answers_to("aabaabaacbaa"), "aaaaaaaaaaaa");
  EXPECT_EQ(answers_to("baaaa"), "bbaaa");
  EXPECT_EQ(answers_to("aaaaaaaabbbab"), "aaaaaaaaaabbb");
  EXPECT_EQ(answers_to("aabcdefghxxx", Attribute::Kind::text), "aaaaaaaaaaax");
}

TEST(Vote, IsLessSureOfADisputedAnswer) {
  Vote vote;
  for (const char* label : {"a", "a", "a"}) vote.add(says(label, 0.8F), 50);
  EXPECT_FLOAT_EQ(vote.answer().value_or(Attribute()).confidence, 0.8F);
  vote.add(says("b", 0.8F), 50);
  EXPECT_FLOAT_EQ(vote.answer().value_or(Attribute()).confidence, 0.6F);
}

TEST(Vote, KeepsACloseReadingWhileAPlateIsHiddenOrFarAway) {
  for (const Attribute& later : {says("", 0, Attribute::Kind::text), says("A8C", 0.7F, Attribute::Kind::text)}) {
    Vote vote;
    for (int look = 0; look < 3; ++look) vote.add(says("ABC", 0.9F, Attribute::Kind::text), 80);
    for (int look = 0; look < 6; ++look) vote.add(later, later.label.empty() ? 80 : 30);
    EXPECT_EQ(vote.answer().value_or(Attribute()).label, "ABC");
    for (int look = 0; look < 10; ++look) vote.add(later, 30);
    EXPECT_EQ(vote.answer().value_or(Attribute()).label, later.label);
  }
}

class Asking : public testing::Test {
 protected:
  struct Outcome {
    std::size_t looks = 0;
    std::vector<std::string> answers;
  };

  // The model says `label` of every crop. Overload drops the job if that is empty.
  Outcome frame(double seconds, std::vector<Detection> objects, const std::string& label = "a") {
    FrameAnalysis analysis = FrameAnalysis::blank({640, 480});
    for (Detection& object : objects) analysis.add(std::move(object));
    Questions questions = questioner_.begin_frame(analysis, seconds, rules_);
    Outcome outcome{questioner_.choose_crops(questions, analysis, whole(analysis.frame), rules_).views.size()};
    std::vector<FrameAnalysis> looks(label.empty() ? 0 : outcome.looks, {.attributes = {says(label)}});
    attach_answers(questions, looks, analysis);
    outcome.answers.reserve(analysis.objects.size());
    for (const Detection& object : analysis.objects) {
      const Attribute& answer = object.attributes.at(0);
      outcome.answers.push_back(answer.kind == Attribute::Kind::skipped ? "skipped" : answer.label);
    }
    return outcome;
  }

  static Detection person(std::optional<std::uint64_t> track, float height = 100) {
    return object_at("person", 0, 1, 10, 10, 40, height, track);
  }

  Questioner questioner_;
  Questioner::Rules rules_{"answer", {ClassChoice("person")}};
};

TEST_F(Asking, LooksAtATrackWhenItIsNewGrowsOrIsStale) {
  std::vector<int> looked;
  for (int index = 0; index < 100; ++index) {
    const Outcome outcome = frame(index / 30.0, {person(1, index < 50 ? 100 : 125)});
    EXPECT_THAT(outcome.answers, ElementsAre("a"));
    if (outcome.looks > 0) looked.push_back(index);
  }
  EXPECT_THAT(looked, ElementsAre(0, 3, 6, 36, 50, 80));
}

TEST_F(Asking, WaitsForADetectedBoxUnlessTheTrackHasNoAnswer) {
  Detection predicted = person(1);
  predicted.track = TrackInfo{.id = 1, .predicted = true};
  EXPECT_EQ(frame(0, {predicted}).looks, 1);
  EXPECT_EQ(frame(1.5, {predicted}).looks, 0);
  EXPECT_EQ(frame(2, {predicted}).looks, 1);
}

TEST_F(Asking, MarksWhatItHasNotSeenAndLooksAgainAtOnce) {
  rules_.crops.max_crops = 1;
  EXPECT_THAT(frame(0, {person(1)}, "").answers, ElementsAre("skipped"));
  EXPECT_THAT(frame(0.01, {person(1)}).answers, ElementsAre("a"));
  EXPECT_THAT(frame(0.02, {person(1), person(2), person(3)}, "b").answers, ElementsAre("a", "b", "skipped"));
  EXPECT_THAT(frame(0.03, {person(1), person(2), person(3)}, "c").answers, ElementsAre("a", "b", "c"));
  EXPECT_THAT(frame(1.5, {person(1)}, "").answers, ElementsAre("a"));
}

TEST_F(Asking, HasNoVoteWithoutAnIdOfTheObjectsOwn) {
  for (const char* label : {"a", "a", "b"}) {
    EXPECT_THAT(frame(0, {person(std::nullopt), person(7), person(7), person(7)}, label).answers, testing::Each(label));
  }
}

TEST(Voters, ForgetsAbsentTracksEvenIfTimeStandsStill) {
  for (const double step : {0.01, 0.0001}) {
    Voters voters;
    const std::shared_ptr<TrackVotes> staying = voters.votes_of(0);
    for (int frame = 1; frame < 20000; ++frame) {
      voters.begin_frame(frame * step, {1, step < 0.01 ? 3600.0 : 2.0}, 2);
      voters.votes_of(frame);
      ASSERT_EQ(voters.votes_of(0), staying);
      ASSERT_LT(voters.size(), step < 0.01 ? 4200 : 310);
    }
  }
}

TEST(RowPeak, GivesTheFirstBestClassAndItsSoftmax) {
  const std::vector<float> row{1000, -INFINITY, 1002, 1002};
  const RowPeak peak = peak_of_row(row.data(), {1, 4, 4, 1, true});
  EXPECT_EQ(peak.best, 2);
  EXPECT_FLOAT_EQ(peak.sum, 2 + std::exp(-2.0F));
  for (const bool are_logits : {false, true}) {
    for (const float fault : {NAN, INFINITY}) {
      for (std::size_t place = 0; place < row.size(); ++place) {
        std::vector<float> faulty = row;
        faulty[place] = fault;
        EXPECT_FALSE(peak_of_row(faulty.data(), {1, 4, 4, 1, are_logits}).is_valid());
      }
    }
  }
}

TEST(Alphabet, IsTheSameHoweverItsFileIsWritten) {
  const TempFolder folder;
  for (const char* text :
       {"<blank>\n1\n0\n#\n\"\né\n \n", "-\n1\n0\n#\n\"\né\n ", "\n1\n0\n#\n\"\né\n<space>\n", "1\n0\n#\n\"\né\n \n\n",
        "1\n0\n#\n\"\né\n", "blank\n1\n0\n#\n\"\né\n\n", "10#\"é\n", "\uFEFF1 \r\n0\r\n#\r\n\"\r\né\r\n"}) {
    EXPECT_THAT(LabelsFile(folder.write("keys.txt", text)).symbols(7), ElementsAre("", "1", "0", "#", "\"", "é", " "))
        << text;
  }
  const std::string paddle = "Global: {}\nPostProcess:\n  character_dict:\n  - '#'\n  - ' '\n  - 7\n";
  EXPECT_THAT(LabelsFile(folder.write("inference.yml", paddle)).symbols(5), ElementsAre("", "#", " ", "7", " "));
  EXPECT_THAT(LabelsFile(folder.write("last.txt", "a\nb\n<blank>\n")).symbols(3), ElementsAre("a", "b", ""));
  for (const int count : {2, 6}) {
    EXPECT_THAT([&] { LabelsFile(folder.write("abc.txt", "a\nb\nc\n")).symbols(count); },
                refuses_with("has 3 symbols, but the model has"));
  }
}

}  // namespace
}  // namespace gsttorch::test::votes
