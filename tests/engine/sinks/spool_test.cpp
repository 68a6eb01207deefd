#include "engine/sinks/spool.hpp"

#include <sys/resource.h>

#include "engine/core/text.hpp"
#include "engine/sinks/message_queue.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::spool {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Version 1 of the format, as it lies on users' disks. Every later release must read it.
constexpr const char* kVersionOne =
    "gst-torch spool 1\n"
    "-96ac1d89 {\"id\":\"delivered\"}\n"
    "+5927e236 {\"id\":\"first\"}\n"
    "+5893766b {\"id\":\"second\"}\n";

std::vector<std::string> payloads(const Spool::Recovered& found) {
  std::vector<std::string> all;
  all.reserve(found.events.size());
  for (const Spool::Event& event : found.events) all.push_back(event.payload);
  return all;
}

std::vector<std::string> left_in(const std::string& folder) {
  return payloads(Spool(folder).recover(SIZE_MAX));
}

std::uintmax_t bytes_in(const std::string& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) bytes += file.file_size();
  return bytes;
}

TEST(Spool, OpensAStoredVersionOne) {
  const TempFolder folder;
  folder.write("spool/001767225600000000-1a2b3c4d.spool", kVersionOne);
  const Spool::Recovered found = Spool(folder / "spool").recover(SIZE_MAX);
  EXPECT_THAT(payloads(found), ElementsAre(R"({"id":"first"})", R"({"id":"second"})"));
  EXPECT_EQ(found.damaged, 0);
}

TEST(Spool, StillWritesVersionOne) {
  const TempFolder folder;
  Spool spool(folder / "spool");
  const SpoolEntry delivered = spool.add(R"({"id":"delivered"})");
  for (const char* payload : {R"({"id":"first"})", R"({"id":"second"})"}) spool.add(payload);
  delivered.mark_done();
  EXPECT_EQ(read_file(std::filesystem::directory_iterator(folder / "spool")->path()), kVersionOne);
}

TEST(Spool, RefusesANewerVersionAndKeepsIt) {
  const TempFolder folder;
  const std::string newer = folder.write("spool/1.spool", "gst-torch spool 2\nanything");
  EXPECT_THAT([&] { left_in(folder / "spool"); }, refuses_with("has format version 2"));
  EXPECT_EQ(read_file(newer), "gst-torch spool 2\nanything");
}

TEST(Spool, KeepsEachWholeRecordOfAFileTornAtAnyByte) {
  const std::string whole = kVersionOne;
  for (std::size_t kept = 0; kept <= whole.size(); ++kept) {
    const TempFolder folder;
    const std::string torn = whole.substr(0, kept);
    folder.write("spool/0.spool", torn);
    std::vector<std::string> expected;
    for (const char* payload : {R"({"id":"first"})", R"({"id":"second"})"}) {
      if (mentions(torn, payload)) expected.emplace_back(payload);
    }
    {
      Spool restarted(folder / "spool");
      const Spool::Recovered found = restarted.recover(SIZE_MAX);
      restarted.add(expected.emplace_back("new"));
    }
    ASSERT_EQ(left_in(folder / "spool"), expected) << kept;
  }
}

TEST(Spool, SkipsAndCountsDamageInTheMiddle) {
  const std::string whole = kVersionOne;
  const std::size_t record = whole.find('+');
  for (const std::string& damaged : {std::string(whole).replace(whole.find("first"), 1, "F"),
                                     std::string(whole).replace(record, whole.rfind('+') - record, 20, '\0')}) {
    const TempFolder folder;
    folder.write("spool/1.spool", damaged);
    const Spool::Recovered found = Spool(folder / "spool").recover(SIZE_MAX);
    ASSERT_THAT(payloads(found), ElementsAre(R"({"id":"second"})"));
    EXPECT_EQ(found.damaged, 1);
    found.events[0].spool_entry.mark_done();
    EXPECT_TRUE(std::filesystem::is_empty(folder / "spool"));
  }
}

TEST(Spool, GivesAWritersEventsToOneOtherAndOnlyOnceItHasGone) {
  const TempFolder folder;
  SpoolEntry held = Spool(folder / "spool").add("a");
  EXPECT_THAT(left_in(folder / "spool"), IsEmpty());
  held = {};
  const Spool::Recovered heir = Spool(folder / "spool").recover(SIZE_MAX);
  EXPECT_THAT(payloads(heir), ElementsAre("a"));
  EXPECT_THAT(left_in(folder / "spool"), IsEmpty());
}

TEST(Spool, LeavesWhatDoesNotFitForLater) {
  const TempFolder folder;
  for (const char* payload : {"aaa", "bbb", "ccc"}) Spool(folder / "spool").add(payload);
  Spool spool(folder / "spool");
  const Spool::Recovered first = spool.recover(7);
  EXPECT_THAT(payloads(first), ElementsAre("aaa", "bbb"));
  EXPECT_TRUE(first.has_more);
  const Spool::Recovered rest = spool.recover(7);
  EXPECT_THAT(payloads(rest), ElementsAre("ccc"));
  EXPECT_FALSE(rest.has_more);
}

TEST(Spool, RefusesAnEventOnAFullDiskAndKeepsTheOthers) {
  const TempFolder folder;
  {
    Spool spool(folder / "spool");
    const SpoolEntry first = spool.add("a");
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{100, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const bool is_refused = testing::Value([&] { spool.add(std::string(200, 'b')); }, refuses_with("a disk with room"));
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_TRUE(is_refused);
    spool.add("c");
  }
  EXPECT_THAT(left_in(folder / "spool"), ElementsAre("a", "c"));
}

TEST(Spool, IsBoundedByItsQueuesBytesAndNotByItsCount) {
  constexpr std::size_t kMegabyte = std::size_t{1} << 20;
  const TempFolder folder;
  Spool spool(folder / "spool");
  MessageQueue queue({.messages = 1, .bytes = 3 * kMegabyte});
  std::uint64_t lost = 0;
  for (char letter = 'a'; letter < 'o'; ++letter) {
    const std::string payload(kMegabyte, letter);
    queue.push(payload, MessagePriority::event, spool.add(payload));
    lost += queue.trim();
    EXPECT_LT(bytes_in(folder / "spool"), 7 * kMegabyte);
  }
  EXPECT_EQ(lost, 11);
  EXPECT_EQ(queue.take().value_or(MessageQueue::Message{}).id, 11);
}

}  // namespace
}  // namespace gsttorch::test::spool
