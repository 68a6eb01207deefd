// The symbols of a reader of text, from the lists that people keep of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gsttorch {

// The pieces between line feeds, with their spaces.
std::vector<std::string> lines_of(std::string_view text);

// Returns one symbol for each of a reader's `count` outputs. CTC's blank is the empty one. It comes first, unless the
// list names it in its last place. As in PaddleOCR's dictionaries, the list may leave out the blank and a final space.
// A single line is a string of symbols. Returns nothing if the list has another length.
std::optional<std::vector<std::string>> complete_alphabet(std::vector<std::string> listed, int count);

}  // namespace gsttorch
