#include "gst/camera/rtsp/address.hpp"

#include <algorithm>

#include "engine/core/text.hpp"
#include "gst/base/owned.hpp"
#include "gst/camera/connection_end.hpp"

namespace gsttorch::camera {
namespace {

constexpr guint16 kPlainPort = 554;
constexpr guint16 kEncryptedPort = 322;

bool is_absolute_uri(const std::string& text) {
  const std::string lower = lower_case(text);
  return lower.starts_with("rtsp://") || lower.starts_with("rtsps://");
}

std::string appended(const std::string& base, const std::string& name) {
  return concat(base, base.ends_with('/') || name.starts_with('/') ? "" : "/",
                base.ends_with('/') && name.starts_with('/') ? name.substr(1) : name);
}

}  // namespace

std::optional<Address> Address::parse(const std::string& location) {
  // A line break would end the request's first line.
  const bool is_one_line = std::ranges::none_of(location, [](char letter) { return g_ascii_iscntrl(letter); });
  GstRTSPUrl* url = nullptr;
  if (!is_one_line || !is_absolute_uri(location) || gst_rtsp_url_parse(location.c_str(), &url) != GST_RTSP_OK) {
    return std::nullopt;
  }
  Address address(url);
  if (address.host().empty() || url->user != nullptr) return std::nullopt;
  // GStreamer would default to the unencrypted port.
  if (url->port == 0 && address.is_encrypted()) url->port = kEncryptedPort;
  return address;
}

std::string Address::host() const {
  return lower_case(url_->host);
}

int Address::port() const {
  return url_->port != 0 ? url_->port : kPlainPort;
}

std::string Address::text() const {
  return TextPtr(gst_rtsp_url_get_request_uri(url_.get())).get();
}

std::string resolved(const std::string& base, const std::string& reference) {
  const TextPtr joined(gst_uri_join_strings(base.c_str(), reference.c_str()));
  return joined ? joined.get() : reference;
}

Target redirected(const Target& first, const Target& current, const std::string& asked, const std::string& location) {
  std::string whole = mentions(location, "://") || location.empty() ? location : resolved(asked, location);
  // A redirect of SETUP or PLAY may name the track, but a new session begins with the stream's URI.
  const std::string stream = current.address.text();
  if (asked.starts_with(stream) && whole.ends_with(asked.substr(stream.size()))) {
    whole.resize(whole.size() - (asked.size() - stream.size()));
  }
  const Login given = split_login(whole);
  const std::optional<Address> address = Address::parse(given.location);
  if (!address)
    throw ConnectionError(ConnectionEnd::Kind::lost, "The camera redirects to something that is no RTSP address.");
  if (current.address.is_encrypted() && !address->is_encrypted()) {
    throw ConnectionError(ConnectionEnd::Kind::lost,
                          "The camera redirects to an unencrypted address, which is not followed.");
  }
  if (given.is_given()) return {*address, given};
  if (address->host() == first.address.host()) return {*address, first.login};
  return {*address, {}, first.login.is_given()};
}

std::vector<std::string> control_uris(const std::string& base, const std::string& control) {
  if (control.empty() || control == "*") return {base};
  if (is_absolute_uri(control)) return {control};
  // Most cameras want the name at the very end, even after a query.
  std::vector<std::string> uris{appended(base, control)};
  if (const std::size_t query = base.find('?'); query != std::string::npos) {
    const std::size_t end = base.size() - (base.ends_with('/') ? 1 : 0);
    uris.push_back(appended(base.substr(0, query), control) + base.substr(query, end - query));
  }
  std::string standard = resolved(base, control);
  if (is_absolute_uri(standard) && std::ranges::count(uris, standard) == 0) uris.push_back(std::move(standard));
  return uris;
}

}  // namespace gsttorch::camera
