#include "engine/sinks/mqtt/mqtt_settings.hpp"

#include <glib.h>
#include <mosquitto.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::size_t kLongestText = 65535;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";  // Some editors begin a file with it.

[[noreturn]] void refuse_setting(const std::string& text) {
  throw Error(Error::Kind::bad_setting, text);
}

[[noreturn]] void refuse_address(const char* fault) {
  refuse_setting(concat("The MQTT address ", fault, ". Write location=mqtt://[USER:PASSWORD@]HOST[:PORT]/TOPIC."));
}

bool is_mqtt_text(const std::string& text) {
  return text.size() <= kLongestText &&
         mosquitto_validate_utf8(text.c_str(), static_cast<int>(text.size())) == MOSQ_ERR_SUCCESS;
}

void parse_authority(std::string_view authority, MqttAddress& address) {
  const bool bracketed = authority.starts_with('[');
  const std::size_t bracket = bracketed ? authority.find(']') : 0;
  const std::size_t colon = authority.find(':', bracket);
  std::string_view host = authority.substr(0, colon);
  if (bracketed) host = host.ends_with(']') ? host.substr(1, host.size() - 2) : "";
  if (host.empty()) refuse_address("names no host");
  address.host = host;
  address.port = address.tls ? 8883 : 1883;
  if (colon != kNowhere) address.port = parse_natural(authority.substr(colon + 1)).value_or(0);
  if (address.port < 1 || address.port > 65535) refuse_address("has a port that is not from 1 to 65535");
}

std::string parse_topic(const std::string& path) {
  if (path.empty()) refuse_address("names no topic");
  const std::unique_ptr<gchar, decltype(&g_free)> decoded(g_uri_unescape_string(path.c_str(), nullptr), g_free);
  if (!decoded) refuse_address("has a stray % in its topic, which should be %25");
  std::string topic = decoded.get();
  if (topic.find_first_of("+#") != kNowhere) refuse_address("has + or # in its topic, and those are for subscribers");
  if (!is_mqtt_text(topic)) refuse_address("has a topic that is not printable UTF-8");
  return topic;
}

std::ifstream open_file(const char* property, const std::string& path) {
  std::ifstream file(path);
  if (std::error_code ignored; !file || std::filesystem::is_directory(path, ignored)) {
    throw Error(Error::Kind::missing_file,
                concat("Cannot read ", property, "=\"", path, "\". Check the path and its permissions."));
  }
  return file;
}

// Returns the start of the file, or nothing if none is named.
std::string check_pem(const char* property, const std::string& path, std::string_view heading) {
  if (path.empty()) return {};
  std::ifstream file = open_file(property, path);
  std::string text(std::size_t{1} << 16, '\0');
  file.read(text.data(), std::ssize(text));
  if (!mentions(text, concat(heading, "-----"))) {
    refuse_setting(concat(property, "=\"", path, "\" holds no ", lower_case(heading), ". Give one in PEM form."));
  }
  return text;
}

}  // namespace

bool is_mqtt_address(std::string_view location) {
  const std::string lower = lower_case(location);
  return lower.starts_with("mqtt:") || lower.starts_with("mqtts:");
}

MqttAddress parse_mqtt_address(std::string_view location) {
  MqttAddress address;
  address.tls = lower_case(location).starts_with("mqtts:");
  std::string_view rest = location.substr(location.find(':') + 1);
  if (!rest.starts_with("//")) refuse_address("lacks its two slashes");
  rest.remove_prefix(2);
  // Either could be the end of a password, which must not be taken for a host or a topic.
  if (rest.find_first_of("@?") != kNowhere) {
    refuse_address("has a stray @ or ?. In a password or a topic, / is %2F, @ is %40 and ? is %3F");
  }
  const std::size_t slash = rest.find('/');
  parse_authority(rest.substr(0, slash), address);
  address.topic = parse_topic(slash == kNowhere ? "" : std::string(rest.substr(slash + 1)));
  return address;
}

void check_topic(const char* property, const std::string& topic) {
  if (topic.find_first_of("+#") == kNowhere && is_mqtt_text(topic)) return;
  refuse_setting(concat(property, " must be printable UTF-8, without + or #. Choose another."));
}

// Some brokers tell customers apart by the user or the certificate alone, and some take a token for a user.
std::string spool_name(const MqttSettings& settings) {
  constexpr std::size_t kDigits = 16;
  const MqttAddress& to = settings.address;
  const std::string identity =
      concat(lower_case(to.host), '\n', to.port, '\n', to.topic, '\n', settings.user, '\n', settings.cert_file);
  const std::unique_ptr<gchar, decltype(&g_free)> digest(
      g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity.c_str(), -1), g_free);
  return concat("mqtt-", std::string_view(digest.get(), kDigits));
}

std::string read_password(const std::string& file) {
  std::string line(kLongestText + 1, '\0');
  open_file("password-file", file).read(line.data(), std::ssize(line));
  line.resize(std::min(line.find_first_of(std::string_view("\r\n\0", 3)), line.size()));
  if (line.starts_with(kUtf8Mark)) line.erase(0, kUtf8Mark.size());
  if (line.empty()) refuse_setting(concat("password-file=\"", file, "\" has no password. Put it on the first line."));
  return line;
}

void check(const MqttSettings& settings) {
  if (settings.user.empty() && !settings.password.empty()) refuse_address("has a password and no user");
  if (!is_mqtt_text(settings.user)) refuse_address("has a user that is not printable UTF-8");
  if (settings.password.size() > kLongestText)
    refuse_setting("The password is longer than MQTT allows. Use a shorter one.");
  if (!is_mqtt_text(settings.client_id)) refuse_setting("client-id is not printable UTF-8. Choose another.");
  if (!settings.address.tls && !(settings.ca_file + settings.cert_file + settings.key_file).empty()) {
    refuse_setting("ca-file, cert-file and key-file are for TLS, and mqtt:// is not encrypted. Write mqtts://.");
  }
  if (settings.cert_file.empty() != settings.key_file.empty())
    refuse_setting("Set both cert-file and key-file, or neither.");
  check_pem("ca-file", settings.ca_file, "CERTIFICATE");
  check_pem("cert-file", settings.cert_file, "CERTIFICATE");
  if (mentions(check_pem("key-file", settings.key_file, "PRIVATE KEY"), "ENCRYPTED")) {
    refuse_setting(concat("key-file=\"", settings.key_file, "\" needs a passphrase. Remove that with openssl pkey."));
  }
}

}  // namespace gsttorch
