#include "engine/sinks/mqtt/mqtt_settings.hpp"

#include <glib.h>
#include <mosquitto.h>

#include <algorithm>
#include <memory>
#include <system_error>

#include "engine/core/error.hpp"
#include "engine/core/file_start.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::size_t kMaxText = 65535;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";  // Some editors begin a file with a byte order mark.

[[noreturn]] void refuse_setting(const std::string& text) {
  throw Error(Error::Kind::bad_setting, text);
}

[[noreturn]] void refuse_address(const char* fault) {
  refuse_setting(concat("The MQTT address ", fault, ". Write location=mqtt://[USER:PASSWORD@]HOST[:PORT]/TOPIC."));
}

bool is_mqtt_text(const std::string& text) {
  return text.size() <= kMaxText &&
         mosquitto_validate_utf8(text.c_str(), static_cast<int>(text.size())) == MOSQ_ERR_SUCCESS;
}

using GlibText = std::unique_ptr<gchar, decltype(&g_free)>;

constexpr const char* kBadHost = "names no host";
constexpr const char* kBadPort = "has a port that is not from 1 to 65535";

// GLib's own message is not shown, since it quotes the address.
[[noreturn]] void refuse_malformed_address(GError* problem) {
  const int code = problem->code;
  g_error_free(problem);
  if (code == G_URI_ERROR_BAD_HOST) refuse_address(kBadHost);
  if (code == G_URI_ERROR_BAD_PORT) refuse_address(kBadPort);
  refuse_address("has a topic that is not UTF-8, or has a stray %, which should be %25");
}

// A link-local host is written [fe80::1%eth0] by `ip` and `ping`, and [fe80::1%25eth0] in a URI. Both are accepted.
std::string with_escaped_zone(std::string location) {
  const std::size_t host = location.find("://") + 3;
  const std::size_t zone = location.find_first_of("%]/", host);
  const bool has_zone = zone != kNowhere && location[host] == '[' && location[zone] == '%';
  if (has_zone && location.compare(zone, 3, "%25") != 0) location.insert(zone + 1, "25");
  return location;
}

std::string read_setting_file(const char* property, const std::string& path) {
  std::error_code error;
  std::string text = read_start(path, kMaxText + 1, error);
  if (error) {
    throw Error(Error::Kind::missing_file,
                concat("Cannot read ", property, "=\"", path, "\". Check the path and its permissions."));
  }
  return text;
}

// Returns the start of the file, or nothing if none is named.
std::string check_pem(const char* property, const std::string& path, std::string_view heading) {
  if (path.empty()) return {};
  std::string text = read_setting_file(property, path);
  if (!mentions(text, concat(heading, "-----"))) {
    refuse_setting(concat(property, "=\"", path, "\" holds no ", lower_case(heading), ". Give one in PEM form."));
  }
  return text;
}

}  // namespace

bool is_mqtt_address(const std::string& location) {
  const char* scheme = g_uri_peek_scheme(location.c_str());
  return g_strcmp0(scheme, "mqtt") == 0 || g_strcmp0(scheme, "mqtts") == 0;
}

MqttAddress parse_mqtt_address(const std::string& location) {
  if (location.find("://") != location.find(':')) refuse_address("lacks its two slashes");
  // Either could be the end of a password, which must not be taken for a host or a topic.
  if (location.find_first_of("@?") != kNowhere) {
    refuse_address("has a stray @ or ?. In a password or a topic, / is %2F, @ is %40 and ? is %3F");
  }
  gchar* host = nullptr;
  gchar* path = nullptr;
  gint port = -1;
  GError* problem = nullptr;
  // g_uri_parse() would remove the levels "." and ".." from the topic. NON_DNS keeps the host as it is written.
  if (g_uri_split(with_escaped_zone(location).c_str(), G_URI_FLAGS_NON_DNS, nullptr, nullptr, &host, &port, &path,
                  nullptr, nullptr, &problem) == FALSE) {
    refuse_malformed_address(problem);
  }
  const GlibText owned_host(host, g_free);
  const GlibText owned_path(path, g_free);
  if (host == nullptr || *host == '\0') refuse_address(kBadHost);
  // A URI may have an empty port, but here it is more likely an unset shell variable.
  const bool has_empty_port = location.substr(0, location.find('/', location.find("://") + 3)).ends_with(':');
  if (port == 0 || has_empty_port) refuse_address(kBadPort);

  const bool tls = g_strcmp0(g_uri_peek_scheme(location.c_str()), "mqtts") == 0;
  const int default_port = tls ? 8883 : 1883;
  MqttAddress address{tls, host, port < 0 ? default_port : port, *path == '/' ? path + 1 : path};
  if (mentions(location, "#") || address.topic.find_first_of("+#") != kNowhere) {
    refuse_address("has + or # in its topic, and those are for subscribers");
  }
  if (address.topic.empty()) refuse_address("names no topic");
  if (!is_mqtt_text(address.topic)) refuse_address("has a topic that is not printable UTF-8");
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
  const GlibText digest(g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity.c_str(), -1), g_free);
  return concat("mqtt-", std::string_view(digest.get(), kDigits));
}

std::string read_password(const std::string& file) {
  std::string line = read_setting_file("password-file", file);
  line.resize(std::min(line.find_first_of(std::string_view("\r\n\0", 3)), line.size()));
  if (line.starts_with(kUtf8Mark)) line.erase(0, kUtf8Mark.size());
  if (line.empty()) refuse_setting(concat("password-file=\"", file, "\" has no password. Put it on the first line."));
  return line;
}

void check(const MqttSettings& settings) {
  if (settings.user.empty() && !settings.password.empty()) refuse_address("has a password and no user");
  if (!is_mqtt_text(settings.user)) refuse_address("has a user that is not printable UTF-8");
  if (settings.password.size() > kMaxText)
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
