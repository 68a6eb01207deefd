// Finds the secrets in a URI. People paste passwords unescaped, so one may hold any character.
#pragma once

#include <string>
#include <string_view>

namespace gsttorch::camera {

// With *** for each password, even if the URI is malformed. Where it is ambiguous, too much is hidden.
std::string redact(std::string_view uri);

// The values of parameters such as password= and token=, run together.
std::string secret_parameters(std::string uri);

struct Login {
  bool is_given() const { return !user.empty() || !password.empty(); }

  std::string location;  // The URI without the two below.
  std::string user;
  std::string password;
};

// Percent escapes in the user and the password are decoded.
Login split_login(std::string_view uri);

}  // namespace gsttorch::camera
