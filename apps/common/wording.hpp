// The elements' messages name properties as a pipeline sets them. The command's user knows them as flags.
#pragma once

#include <string>

namespace gsttorch::app {

// Rewrites a message of an element: "Set device=cpu" becomes "Set --device cpu". It leaves alone
// what is in quotes or within a word, since that is the user's own path, address or class name.
std::string in_command_words(const std::string& message);

}  // namespace gsttorch::app
