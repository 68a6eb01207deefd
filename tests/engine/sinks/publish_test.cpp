#include <glib.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "engine/core/text.hpp"
#include "engine/sinks/json_line.hpp"
#include "engine/sinks/mqtt/mqtt_transport.hpp"
#include "engine/sinks/outbox.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

TEST(JsonLine, HasTheDocumentedKeysInOrder) {
  EXPECT_EQ(json_line({.stream = "door",
                       .pts = 0,
                       .analysis = {.frame = {768, 576},
                                    .source = ObjectSource::inferred,
                                    .objects = {object_at("person", 0, 0.91F, 252.4F, 219.1F, 33.2F, 88.7F)}}}),
            R"({"stream":"door","frame":0,"pts":0,"width":768,"height":576,"inferred":true,"objects":[)"
            R"({"id":0,"label":"person",)"
            R"("class_id":0,"confidence":0.91,"x":252.4,"y":219.1,"width":33.2,"height":88.7}]})"
            "\n");
}

TEST(JsonLine, StaysStrictWhateverItIsGiven) {
  EXPECT_EQ(json_line({.stream = "a\"\\\n\xFF",
                       .frame = 7,
                       .analysis = {.frame = {1, 1}, .objects = {object_at("é", {}, NAN, 1, 2, 3, 4)}}}),
            R"({"stream":"a\"\\\n�","frame":7,"pts":null,"width":1,"height":1,"inferred":false,"objects":[)"
            R"({"id":0,"label":"é",)"
            R"("class_id":null,"confidence":null,"x":1.0,"y":2.0,"width":3.0,"height":4.0}]})"
            "\n");
}

TEST(JsonLine, IsTheSameInALocaleWithDecimalCommas) {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const FrameRecord record{
      .stream = "door",
      .frame = 12345,
      .analysis = {.frame = {1920, 1080}, .objects = {object_at("<b>\"&", 0, 0.5F, 1234.5F, 1, 1, 1)}}};
  const std::string usual = json_line(record);
  const std::locale before = std::locale::global({std::locale::classic(), new Commas});
  EXPECT_EQ(json_line(record), usual);
  std::locale::global(before);
}

TEST(MqttAddress, HasDefaultPortsAndEscapes) {
  using testing::FieldsAre;
  EXPECT_THAT(parse_mqtt_address("mqtt://host/a/b"), FieldsAre(false, "host", 1883, "a/b"));
  EXPECT_THAT(parse_mqtt_address("MQTTS://host//a%20%40"), FieldsAre(true, "host", 8883, "/a @"));
  EXPECT_THAT(parse_mqtt_address("mqtt://[::1]:7/t"), FieldsAre(false, "::1", 7, "t"));
}

TEST(MqttAddress, KeepsTheTopicAndTheHostAsWritten) {
  for (const std::string topic : {"a/../b/./c", "{stream}/a b", "a:b;c=d&e", "a//b/", "$SYS/[1]", "tür/门"}) {
    EXPECT_EQ(parse_mqtt_address("mqtt://host:1/" + topic).topic, topic);
  }
  EXPECT_EQ(parse_mqtt_address("mqtt://host/a%3Fb%25c%2Fd").topic, "a?b%c/d");
  for (const std::string host : {"Broker.Example", "my_broker", "bücher.example", "10.0.0.1"}) {
    EXPECT_EQ(parse_mqtt_address("mqtt://" + host + "/t").host, host);
  }
  EXPECT_EQ(parse_mqtt_address("mqtt://[fe80::1%25eth0]/t").host, "fe80::1%eth0");
  EXPECT_EQ(parse_mqtt_address("mqtt://[fe80::1%eth0]:7/t").host, "fe80::1%eth0");
  EXPECT_EQ(parse_mqtt_address("mqtt://[fe80::1%2]/t").host, "fe80::1%2");
  EXPECT_EQ(parse_mqtt_address("mqtt://[::1]/a%20b").topic, "a b");
}

TEST(MqttAddress, KeepsItsSpoolWhenThePasswordChanges) {
  const MqttAddress address{false, "host", 1883, "t"};
  EXPECT_EQ(spool_name({address, "ann", "old"}), "mqtt-8f763ecf3ef93915") << "a later release must find it too";
  EXPECT_EQ(spool_name({address, "ann", "new"}), spool_name({address, "ann", "old"}));
  EXPECT_NE(spool_name({address, "bob", "old"}), spool_name({address, "ann", "old"}));
}

TEST(MqttAddress, NamesEachMistake) {
  for (const auto& [address, words] : {std::pair{"mqtt://host", "no topic"},
                                       {"mqtt://host/", "no topic"},
                                       {"mqtt:///t", "no host"},
                                       {"mqtt://[::1/t", "no host"},
                                       {"mqtt:host/t", "two slashes"},
                                       {"mqtt://host:65536/t", "port"},
                                       {"mqtt://host:/t", "port"},
                                       {"mqtt://host:0/t", "port"},
                                       {"mqtt://host:x/t", "port"},
                                       {"mqtt://host/+/b", "for subscribers"},
                                       {"mqtt://host/a%23", "for subscribers"},
                                       {"mqtt://host/a%00b", "UTF-8"},
                                       {"mqtt://host/t?qos=1", "stray @ or ?"},
                                       {"mqtt://host/a/#", "for subscribers"},
                                       {"mqtt://host/100%", "%25"},
                                       {"mqtt://host/%FF", "UTF-8"},
                                       {"mqtt://ann:12/34@host/t", "stray @"}}) {
    EXPECT_THAT([&] { parse_mqtt_address(address); }, refuses_with(words)) << address;
  }
}

std::string take_all(MessageQueue& queue) {
  std::string payloads;
  while (const auto message = queue.take()) payloads += *message->payload;
  return payloads;
}

std::uint64_t push(MessageQueue& queue, const std::string& payload, MessagePriority priority) {
  queue.push(payload, priority);
  return queue.trim();
}

TEST(MessageQueue, GivesUpFramesBeforeEventsAndKeepsTheOrder) {
  MessageQueue queue({.messages = 3});
  std::uint64_t lost = 0;
  for (const char letter : std::string("aBcDe"))
    lost += push(queue, {letter}, letter < 'a' ? MessagePriority::event : MessagePriority::frame);
  EXPECT_EQ(lost, 2);
  EXPECT_EQ(take_all(queue), "BDe");
  queue.requeue();
  for (const char* event : {"F", "G"}) EXPECT_EQ(push(queue, event, MessagePriority::event), 1);
  EXPECT_EQ(push(queue, "h", MessagePriority::frame), 1);
  EXPECT_EQ(take_all(queue), "DFG");
}

TEST(MessageQueue, KeepsRoomForEventsWhileNothingIsConfirmed) {
  MessageQueue queue({.messages = 8});
  for (int i = 0; i < 8; ++i) push(queue, "a", MessagePriority::frame);
  while (queue.may_send_more()) queue.take();
  for (int i = 0; i < 6; ++i) push(queue, "B", MessagePriority::event);
  EXPECT_EQ(take_all(queue), "BBBBBB");
}

TEST(MessageQueue, IsBoundedInBytesAndKeepsWhatIsUnderWay) {
  MessageQueue queue({.messages = 99, .bytes = 5});
  push(queue, "aa", MessagePriority::frame);
  const std::uint64_t first = queue.take().value_or(MessageQueue::Message{99}).id;
  push(queue, "bb", MessagePriority::frame);
  EXPECT_EQ(push(queue, "cc", MessagePriority::frame), 1);
  queue.remove(first);
  EXPECT_EQ(push(queue, "ddd", MessagePriority::frame), 0);
  EXPECT_EQ(take_all(queue), "ccddd");
}

// A real broker, here for the sanitizers' sake. tests/gst/publish/mqtt has the other cases.
class Mosquitto {
 public:
  // It lies in sbin, which is seldom on the path. Empty if there is none.
  static std::string program() {
    const std::unique_ptr<gchar, decltype(&g_free)> client(g_find_program_in_path("mosquitto_sub"), g_free);
    const auto path = std::filesystem::path(client ? client.get() : "").parent_path() / "../sbin/mosquitto";
    return std::filesystem::exists(path) ? path.string() : "";
  }

  static int free_port() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(bind(probe, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(probe, reinterpret_cast<sockaddr*>(&address), &size);
    close(probe);
    return ntohs(address.sin_port);
  }

  explicit Mosquitto(int port) {
    std::string path = program();
    std::string option = "-c";
    std::string file = folder_.write(
        "conf", concat("listener ", port, " 127.0.0.1\nallow_anonymous true\nlog_dest none\nuser nobody\n"));
    const std::array<char*, 4> arguments{path.data(), option.data(), file.data(), nullptr};
    if (posix_spawn(&process_, path.c_str(), nullptr, nullptr, arguments.data(), environ) != 0) {
      throw std::runtime_error("Cannot start " + path);
    }
  }
  ~Mosquitto() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  Mosquitto(const Mosquitto&) = delete;
  Mosquitto& operator=(const Mosquitto&) = delete;

 private:
  TempFolder folder_;
  pid_t process_ = 0;
};

TEST(Outbox, AccountsForEveryMessageAcrossRestartsOfTheBroker) {
  if (Mosquitto::program().empty()) GTEST_SKIP() << "mosquitto is not installed";
  const int port = Mosquitto::free_port();
  const TempFolder folder;
  const auto start = [&] {
    return Outbox(make_mqtt_transport({{false, "127.0.0.1", port, "t"}}), {.messages = 1000},
                  std::make_unique<Spool>(folder / "spool"), [](auto, const auto&) {});
  };
  const auto has_counts = [](int queued, int delivered, int lost, int spooled) {
    return testing::FieldsAre(queued, delivered, lost, spooled, testing::_, testing::_, testing::_);
  };
  Outbox outbox = start();
  const auto post_some = [&] {
    for (int i = 0; i < 200; ++i)
      outbox.post("{}", i % 4 == 0 ? MessagePriority::event : MessagePriority::frame, Outbox::Overflow::drop);
  };
  for (int round = 1; round <= 2; ++round) {
    post_some();
    const Mosquitto broker(port);
    outbox.set_status({"state", "up", "gone"});
    std::jthread another_stream(post_some);
    post_some();
    another_stream.join();
    outbox.drain(std::chrono::minutes(1), {});
    EXPECT_THAT(outbox.delivery_stats(), has_counts(0, 600 * round, 0, 0));
  }
  post_some();
  outbox.close({});
  EXPECT_THAT(outbox.delivery_stats(), has_counts(50, 1200, 150, 50));

  const Mosquitto broker(port);
  Outbox next = start();
  next.drain(std::chrono::minutes(1), {});
  EXPECT_THAT(next.delivery_stats(), has_counts(0, 50, 0, 0));
}

}  // namespace
}  // namespace gsttorch::test
