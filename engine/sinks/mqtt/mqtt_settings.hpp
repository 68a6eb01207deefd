#pragma once

#include <string>
#include <string_view>

namespace gsttorch {

struct MqttAddress {
  bool tls = false;
  std::string host;
  int port = 0;
  std::string topic;
};

// Whether a location is meant for MQTT, be it well-formed or not.
bool is_mqtt_address(std::string_view location);

// mqtt://HOST[:PORT]/TOPIC, or mqtts://, with no login. Throws Error, which quotes none of it: it may hold a stray
// part of a password.
MqttAddress parse_mqtt_address(std::string_view location);

struct MqttSettings {
  MqttAddress address;
  std::string user;
  std::string password;
  std::string client_id;  // A random one if empty.
  std::string ca_file;    // The system's authorities if empty.
  std::string cert_file;
  std::string key_file;
};

// The file's first line. Throws Error.
std::string read_password(const std::string& file);

// Throws Error for what no broker could accept, and for files that cannot be used.
void check(const MqttSettings& settings);

// Throws Error unless the property's value can begin a topic.
void check_topic(const char* property, const std::string& topic);

// A folder's name that is the same for all who publish to this broker and topic as this user. It holds no secret.
std::string spool_name(const MqttSettings& settings);

}  // namespace gsttorch
