// The dispatcher against simulated brokers, in simulated time.
#include "engine/sinks/dispatcher.hpp"

#include <functional>
#include <numeric>
#include <random>

#include "tests/support/common.hpp"

namespace gsttorch::test::dispatcher {
namespace {

using namespace std::chrono_literals;
using Verdict = Receipt::Verdict;
using Answer = std::optional<Verdict>;  // Nothing is a hang-up.

struct Link {
  // Messages have the ids 0, 1, 2 and so on.
  explicit Link(const std::vector<std::size_t>& sizes) {
    for (const std::size_t size : sizes) queue.push(std::string(size, 'x'), Worth::frame);
  }

  // Until the queue is empty, or for ten minutes.
  void run(const std::function<Answer(const MessageQueue::Message&)>& broker) {
    while (queue.size() > 0 && elapsed() < 10min) {
      std::vector<MessageQueue::Message> sent;
      while (const auto message = dispatcher.next(now)) sent.push_back(*message);
      now += 10ms;
      for (const MessageQueue::Message& message : sent) {
        const Answer answer = broker(message);
        if (!answer) {
          dispatcher.lose_connection(true, now);
          if (!dispatcher.wants_probe()) now += 250ms;
          break;
        }
        if (answer == Verdict::taken) taken.push_back(message.id);
        dispatcher.settle({message.id, *answer, "No"}, now);
      }
    }
  }

  Dispatcher::Clock::duration elapsed() const { return now.time_since_epoch(); }

  MessageQueue queue{{.messages = 10'000}};
  Dispatcher::Tally tally;
  Dispatcher dispatcher{queue, tally};
  Dispatcher::Clock::time_point now;
  std::vector<std::uint64_t> taken;
};

std::vector<std::size_t> alike(std::size_t count) {
  std::vector<std::size_t> sizes(count, 100);
  return sizes;
}

TEST(Dispatcher, LosesJustTheMessagesThatAreTooLargeAndSoonStopsTryingThem) {
  std::mt19937 random(1);
  std::vector<std::size_t> sizes(3000);
  for (std::size_t& size : sizes) size = 100 + random() % 1200;
  std::fill_n(sizes.begin(), 20, 2000);
  Link link(sizes);
  link.run([](const auto& message) { return message.size() > 1000 ? Answer() : Verdict::taken; });
  const auto fitting = std::ranges::count_if(sizes, [](std::size_t size) { return size <= 1000; });
  EXPECT_EQ(link.tally.delivered, fitting);
  EXPECT_EQ(link.tally.lost, sizes.size() - fitting);
  EXPECT_LT(link.elapsed(), 2min);
}

TEST(Dispatcher, GetsPastARunOfMessagesOnWhichTheBrokerHangsUpWhateverTheirSize) {
  for (const std::uint64_t run : {2, 3, 8, 40}) {
    Link link(alike(300));
    link.run([&](const auto& message) { return message.id >= 5 && message.id < 5 + run ? Answer() : Verdict::taken; });
    EXPECT_EQ(link.tally.delivered, 300 - run);
    EXPECT_EQ(link.tally.lost, run);
  }
}

TEST(Dispatcher, LosesNothingToABrokerThatHangsUpOnEverythingForAWhile) {
  Link link(alike(300));
  link.run([&](const auto& /*message*/) { return link.elapsed() < 1min ? Answer() : Verdict::taken; });
  EXPECT_EQ(link.tally.delivered, 300);
}

TEST(Dispatcher, LosesNothingToALinkThatBreaksAtRandom) {
  std::mt19937 random(2);
  Link link(alike(3000));
  link.run([&](const auto& /*message*/) { return random() % 5 == 0 ? Answer() : Verdict::taken; });
  EXPECT_EQ(link.tally.delivered, 3000);
}

TEST(Dispatcher, LosesNothingToALimitOnTheRate) {
  for (const Answer& over_the_limit : {Answer(), Answer(Verdict::busy)}) {
    Link link(alike(200));
    auto free_at = link.now;
    link.run([&](const auto& /*message*/) {
      if (link.now < free_at) return over_the_limit;
      free_at = link.now + 700ms;
      return Answer(Verdict::taken);
    });
    EXPECT_EQ(link.tally.delivered, 200);
  }
}

TEST(Dispatcher, KeepsTheOrderThroughALongRefusal) {
  Link link(alike(500));
  link.run([&](const auto& /*message*/) { return link.elapsed() < 1min ? Verdict::busy : Verdict::taken; });
  std::vector<std::uint64_t> in_order(500);
  std::iota(in_order.begin(), in_order.end(), 0);
  EXPECT_EQ(link.taken, in_order);
}

TEST(Dispatcher, GivesUpOneMessageThatIsAlwaysRefusedUnlessTheBrokerIsBusy) {
  for (const Verdict verdict : {Verdict::unclear, Verdict::busy}) {
    Link link(alike(100'000));
    link.run([&](const auto& message) { return message.id == 3 ? verdict : Verdict::taken; });
    EXPECT_EQ(link.tally.delivered, 99'999);
    EXPECT_EQ(link.tally.lost, verdict == Verdict::unclear ? 1 : 0);
  }
}

}  // namespace
}  // namespace gsttorch::test::dispatcher
