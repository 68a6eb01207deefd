#pragma once

#include <string>

namespace gsttorch {

struct MqttAddress {
  bool tls = false;
  std::string host;
  int port = 0;
  std::string topic;
};

// Whether the location has an MQTT scheme. It need not be well-formed.
bool is_mqtt_address(const std::string& location);

// Parses mqtt://HOST[:PORT]/TOPIC or mqtts://, after split_login() has removed the login. The Error that it throws does
// not quote the address, which may still hold part of a password.
MqttAddress parse_mqtt_address(const std::string& location);

struct MqttSettings {
  MqttAddress address;
  std::string user;
  std::string password;
  std::string client_id;  // A random id is used if this is empty.
  std::string ca_file;    // The system's CAs are used if this is empty.
  std::string cert_file;
  std::string key_file;
};

// Returns the file's first line. Throws Error.
std::string read_password(const std::string& file);

// Throws Error for what no broker could accept, and for files that cannot be used.
void check(const MqttSettings& settings);

// Throws Error unless the property's value can begin a topic.
void check_topic(const char* property, const std::string& topic);

// Returns a folder name that is the same for everyone who publishes to this broker and topic as this user. It holds no
// secret.
std::string spool_name(const MqttSettings& settings);

}  // namespace gsttorch
