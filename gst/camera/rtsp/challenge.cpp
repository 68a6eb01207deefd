#include "gst/camera/rtsp/challenge.hpp"

#include <algorithm>
#include <iomanip>
#include <map>

#include "engine/core/text.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch::camera {
namespace {

constexpr std::string_view kSessionSuffix = "-sess";

std::optional<GChecksumType> hash_named(std::string_view algorithm) {
  std::string name = lower_case(algorithm);
  if (name.ends_with(kSessionSuffix)) name.resize(name.size() - kSessionSuffix.size());
  if (name.empty() || name == "md5") return G_CHECKSUM_MD5;
  if (name == "sha-256" || name == "sha256") return G_CHECKSUM_SHA256;
  return std::nullopt;
}

std::optional<Challenge> digest_challenge(const GstRTSPAuthCredential& offer) {
  std::map<std::string, std::string> fields;
  for (GstRTSPAuthParam** field = offer.params; field != nullptr && *field != nullptr; ++field) {
    fields[lower_case(trim((*field)->name))] = (*field)->value;
  }
  Challenge challenge{.hash = hash_named(fields["algorithm"]),
                      .algorithm = fields["algorithm"],
                      .realm = fields["realm"],
                      .nonce = fields["nonce"],
                      .is_stale = lower_case(fields["stale"]) == "true"};
  if (fields.contains("opaque")) challenge.opaque = fields["opaque"];
  const std::vector<std::string> qops = split(lower_case(fields["qop"]), ',');
  for (const char* qop : {"auth-int", "auth"}) {
    if (std::ranges::count(qops, qop) > 0) challenge.qop = qop;
  }
  return challenge.hash ? std::optional(challenge) : std::nullopt;
}

}  // namespace

std::vector<Challenge> challenges_in(GstRTSPMessage* response) {
  const std::unique_ptr<GstRTSPAuthCredential*, decltype(&gst_rtsp_auth_credentials_free)> offers(
      gst_rtsp_message_parse_auth_credentials(response, GST_RTSP_HDR_WWW_AUTHENTICATE), gst_rtsp_auth_credentials_free);
  std::vector<Challenge> usable;
  bool has_basic = false;
  for (GstRTSPAuthCredential** offer = offers.get(); offer != nullptr && *offer != nullptr; ++offer) {
    if ((*offer)->scheme == GST_RTSP_AUTH_BASIC) {
      has_basic = true;
    } else if (std::optional<Challenge> digest = digest_challenge(**offer)) {
      usable.push_back(std::move(*digest));
    }
  }
  if (usable.empty() && has_basic) usable.emplace_back();
  return usable;
}

std::string authorization(Challenge& challenge, const Login& login, const std::string& method, const std::string& uri,
                          const std::string& client_nonce) {
  if (!challenge.hash) {
    const std::string pair = concat(login.user, ':', login.password);
    return concat("Basic ", TextPtr(g_base64_encode(reinterpret_cast<const guchar*>(pair.data()), pair.size())).get());
  }
  const auto hash = [type = *challenge.hash](const std::vector<std::string>& parts) {
    return std::string(TextPtr(g_compute_checksum_for_string(type, join(parts, ":").c_str(), -1)).get());
  };
  const bool is_session = lower_case(challenge.algorithm).ends_with(kSessionSuffix);
  std::string secret = hash({login.user, challenge.realm, login.password});
  if (is_session) secret = hash({secret, challenge.nonce, client_nonce});
  // No request has a body.
  const std::string request = challenge.qop == "auth-int" ? hash({method, uri, hash({})}) : hash({method, uri});
  const std::string count = concat(std::hex, std::setw(8), std::setfill('0'), ++challenge.uses);
  const std::string response = challenge.qop.empty()
                                   ? hash({secret, challenge.nonce, request})
                                   : hash({secret, challenge.nonce, count, client_nonce, challenge.qop, request});

  std::string header = concat("Digest username=", std::quoted(login.user), ", realm=", std::quoted(challenge.realm),
                              ", nonce=", std::quoted(challenge.nonce), ", uri=", std::quoted(uri),
                              ", response=", std::quoted(response));
  if (!challenge.algorithm.empty()) header += concat(", algorithm=", challenge.algorithm);
  if (challenge.opaque) header += concat(", opaque=", std::quoted(*challenge.opaque));
  if (!challenge.qop.empty()) header += concat(", qop=", challenge.qop, ", nc=", count);
  if (!challenge.qop.empty() || is_session) header += concat(", cnonce=", std::quoted(client_nonce));
  return header;
}

}  // namespace gsttorch::camera
