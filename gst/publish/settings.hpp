#pragma once

#include <array>

#include "gst/base/settings.hpp"

namespace gsttorch {

struct PublishSettings {
  static constexpr std::size_t kLocationIndex = 0;

  std::string location;
  std::string stream_name;
  bool append = false;
  int content = 0;
  bool masks = true;
  bool embeddings = false;
  int queue_size = 0;
  int drain_timeout = 0;
  std::string spool;
  std::string state_topic;
  std::string password_file;
  std::string client_id;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;

  bool events_alone() const { return content == 1; }

  static const std::vector<Property<PublishSettings>>& properties() {
    static constexpr std::array<GEnumValue, 3> kContents{
        {{0, "A message for each frame, with its events", "frames"}, {1, "A message for each event", "events"}, {}}};
    const auto text = [](const char* name, const char* title, const char* meaning) {
      return g_param_spec_string(name, title, meaning, nullptr, kBeforeStart);
    };
    static const std::vector<Property<PublishSettings>> all{
        {g_param_spec_string("location", "Location",
                             "A file, - for standard output, bus:// for element messages, or "
                             "mqtt[s]://[USER:PASSWORD@]HOST[:PORT]/TOPIC. It reads back without its password",
                             "-", kBeforeStart),
         &PublishSettings::location},
        {text("stream-name", "Stream name",
              "The \"stream\" of each line; the source's stream-name or the element's name if unset"),
         &PublishSettings::stream_name},
        {g_param_spec_boolean("append", "Append", "Keep the results that the file already holds", FALSE, kBeforeStart),
         &PublishSettings::append},
        {g_param_spec_enum("content", "Content", "What each line or message stands for",
                           g_enum_register_static("GstTorchPublishContent", kContents.data()), 0, kBeforeStart),
         &PublishSettings::content},
        {g_param_spec_boolean("masks", "Masks", "Write the mask of each object that has one", TRUE, kBeforeStart),
         &PublishSettings::masks},
        {g_param_spec_boolean("embeddings", "Embeddings", "Write the attributes that are embeddings", FALSE,
                              kBeforeStart),
         &PublishSettings::embeddings},
        {g_param_spec_int("queue-size", "Queue size",
                          "The most messages that wait for a broker, apart from events in the spool", 1, 1'000'000,
                          10'000, kBeforeStart),
         &PublishSettings::queue_size},
        {g_param_spec_int("drain-timeout", "Drain timeout",
                          "The most milliseconds to wait for a broker that takes nothing; -1 is 5000 for a live source "
                          "and 30000 for any other",
                          -1, G_MAXINT, -1, kBeforeStart),
         &PublishSettings::drain_timeout},
        {text("spool", "Spool",
              "The folder in which events wait for a broker, or none; one in the user's state folder if unset"),
         &PublishSettings::spool},
        {text("state-topic", "State topic",
              "The topic under which a camera's state is published, or none; camera-state/TOPIC if unset"),
         &PublishSettings::state_topic},
        {text("password-file", "Password file", "A file whose first line is the password for the broker"),
         &PublishSettings::password_file},
        {text("client-id", "Client id", "The name to give the broker; a random one if unset"),
         &PublishSettings::client_id},
        {text("ca-file", "CA file", "The authorities that may sign the broker's certificate; the system's if unset"),
         &PublishSettings::ca_file},
        {text("cert-file", "Certificate file", "A certificate to show the broker, as PEM"),
         &PublishSettings::cert_file},
        {text("key-file", "Key file", "The private key of cert-file, as PEM with no passphrase"),
         &PublishSettings::key_file},
    };
    return all;
  }
};

}  // namespace gsttorch
