#include "gst/base/credentials.hpp"

#include <glib.h>

#include <algorithm>

#include "engine/core/text.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kMask = "***";

// Returns 0 if there is no scheme.
std::size_t after_scheme(std::string_view uri) {
  const std::size_t colon = uri.find(':');
  return colon != kNowhere && uri.substr(colon).starts_with("://") ? colon + 3 : 0;
}

bool is_host_and_port(std::string_view text) {
  if (text.find('@') != kNowhere) return false;
  const std::size_t colon = text.find(':');
  return colon == kNowhere || text.starts_with('[') || parse_natural(text.substr(colon + 1)).has_value();
}

std::string unescaped(std::string_view text) {
  const TextPtr decoded(g_uri_unescape_segment(text.data(), text.data() + text.size(), nullptr));
  return decoded ? decoded.get() : std::string(text);
}

// Some vendors take the login in the path or the query. Returns the values that it has hidden.
std::string mask_parameters(std::string& uri) {
  std::string hidden;
  for (const std::string_view key : {"password=", "passwd=", "pass=", "pas=", "pwd=", "pw=", "token=", "auth=", "key=",
                                     "secret=", "sig=", "signature="}) {
    for (std::size_t at = lower_case(uri).find(key); at != kNowhere; at = lower_case(uri).find(key, at)) {
      at += key.size();
      const std::size_t length = std::min(uri.find('&', at), uri.size()) - at;
      hidden += uri.substr(at, length);
      uri.replace(at, length, kMask);
    }
  }
  return hidden;
}

}  // namespace

std::string redact(std::string_view uri) {
  std::string shown(uri);
  const std::size_t colon = uri.find(':', after_scheme(uri));
  const std::size_t at = uri.rfind('@');
  if (at != kNowhere && colon < at) {
    // If the @ is inside a parameter's secret, what follows it is secret too.
    std::string without_parameters = shown;
    mask_parameters(without_parameters);
    const bool in_parameter = std::ranges::count(without_parameters, '@') < std::ranges::count(shown, '@');
    shown.replace(colon + 1, in_parameter ? kNowhere : at - colon - 1, kMask);
  }
  mask_parameters(shown);
  return shown;
}

std::string secret_parameters(std::string uri) {
  return mask_parameters(uri);
}

Login split_login(std::string_view uri) {
  const std::string_view scheme = uri.substr(0, after_scheme(uri));
  const std::string_view rest = uri.substr(scheme.size());
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const std::size_t at = authority.find('@') != kNowhere ? authority.rfind('@') : rest.rfind('@');
  if (at == kNowhere || is_host_and_port(authority)) return {.location = std::string(uri)};
  const std::string_view login = rest.substr(0, at);
  const std::size_t colon = login.find(':');
  return {.location = concat(scheme, rest.substr(at + 1)),
          .user = unescaped(login.substr(0, colon)),
          .password = colon == kNowhere ? "" : unescaped(login.substr(colon + 1))};
}

}  // namespace gsttorch
