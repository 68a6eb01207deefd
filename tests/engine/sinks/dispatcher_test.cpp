// The dispatcher against simulated brokers, in simulated time.
#include "engine/sinks/dispatcher.hpp"

#include <functional>
#include <numeric>
#include <random>

#include "tests/support/common.hpp"

namespace gsttorch::test::dispatcher {
namespace {

using namespace std::chrono_literals;
using Result = Ack::Result;
using Answer = std::optional<Result>;  // Nothing is a hang-up.

struct Link {
  // Messages have the ids 0, 1, 2 and so on.
  explicit Link(const std::vector<std::size_t>& sizes) {
    for (const std::size_t size : sizes) queue.push(std::string(size, 'x'), MessagePriority::frame);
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
        if (answer == Result::accepted) taken.push_back(message.id);
        dispatcher.acknowledge({message.id, *answer, "No"}, now);
      }
    }
  }

  Dispatcher::Clock::duration elapsed() const { return now.time_since_epoch(); }

  MessageQueue queue{{.messages = 10'000}};
  Dispatcher::Counters counters;
  Dispatcher dispatcher{queue, counters};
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
  link.run([](const auto& message) { return message.size() > 1000 ? Answer() : Result::accepted; });
  const auto fitting = std::ranges::count_if(sizes, [](std::size_t size) { return size <= 1000; });
  EXPECT_EQ(link.counters.delivered, fitting);
  EXPECT_EQ(link.counters.lost, sizes.size() - fitting);
  EXPECT_LT(link.elapsed(), 2min);
}

TEST(Dispatcher, GetsPastARunOfMessagesOnWhichTheBrokerHangsUpWhateverTheirSize) {
  for (const std::uint64_t run : {2, 3, 8, 40}) {
    Link link(alike(300));
    link.run(
        [&](const auto& message) { return message.id >= 5 && message.id < 5 + run ? Answer() : Result::accepted; });
    EXPECT_EQ(link.counters.delivered, 300 - run);
    EXPECT_EQ(link.counters.lost, run);
  }
}

TEST(Dispatcher, LosesNothingToABrokerThatHangsUpOnEverythingForAWhile) {
  Link link(alike(300));
  link.run([&](const auto& /*message*/) { return link.elapsed() < 1min ? Answer() : Result::accepted; });
  EXPECT_EQ(link.counters.delivered, 300);
}

TEST(Dispatcher, LosesNothingToALinkThatBreaksAtRandom) {
  std::mt19937 random(2);
  Link link(alike(3000));
  link.run([&](const auto& /*message*/) { return random() % 5 == 0 ? Answer() : Result::accepted; });
  EXPECT_EQ(link.counters.delivered, 3000);
}

TEST(Dispatcher, LosesNothingToALimitOnTheRate) {
  for (const Answer& over_the_limit : {Answer(), Answer(Result::busy)}) {
    Link link(alike(200));
    auto free_at = link.now;
    link.run([&](const auto& /*message*/) {
      if (link.now < free_at) return over_the_limit;
      free_at = link.now + 700ms;
      return Answer(Result::accepted);
    });
    EXPECT_EQ(link.counters.delivered, 200);
  }
}

TEST(Dispatcher, KeepsTheOrderThroughALongRefusal) {
  Link link(alike(500));
  link.run([&](const auto& /*message*/) { return link.elapsed() < 1min ? Result::busy : Result::accepted; });
  std::vector<std::uint64_t> in_order(500);
  std::iota(in_order.begin(), in_order.end(), 0);
  EXPECT_EQ(link.taken, in_order);
}

TEST(Dispatcher, GivesUpOneMessageThatIsAlwaysRefusedUnlessTheBrokerIsBusy) {
  for (const Result result : {Result::unclear, Result::busy}) {
    Link link(alike(100'000));
    link.run([&](const auto& message) { return message.id == 3 ? result : Result::accepted; });
    EXPECT_EQ(link.counters.delivered, 99'999);
    EXPECT_EQ(link.counters.lost, result == Result::unclear ? 1 : 0);
  }
}

}  // namespace
}  // namespace gsttorch::test::dispatcher
