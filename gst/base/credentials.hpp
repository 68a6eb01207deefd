// Finds the secrets in a URI. GUri cannot do this: people paste passwords unescaped, so one may hold any character, and
// it must be hidden even in a URI that does not parse.
#pragma once

#include <string>
#include <string_view>

namespace gsttorch {

// Replaces each password with ***. Where the URI is ambiguous, it hides too much.
std::string redact(std::string_view uri);

// Returns the values of parameters such as password= and token=, concatenated.
std::string secret_parameters(std::string uri);

struct Login {
  bool is_given() const { return !user.empty() || !password.empty(); }

  std::string location;  // This is the URI without the user and the password.
  std::string user;
  std::string password;
};

// Percent escapes in the user and the password are decoded.
Login split_login(std::string_view uri);

}  // namespace gsttorch
