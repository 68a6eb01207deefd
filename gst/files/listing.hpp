// Lists the files that torchfilesrc's location names.
#pragma once

#include <string>
#include <vector>

namespace gsttorch::files {

struct ListedFile {
  std::string path;
  std::string problem;  // Why it cannot be played, if that is plain without opening it.
};

struct Listing {
  std::vector<ListedFile> files;  // In the order of their paths' bytes.
  std::size_t subfolders = 0;     // This many subfolders were skipped.
};

// `location` is a file, a folder or a glob. Throws an Error if it names no file.
Listing list_files(const std::string& location);

}  // namespace gsttorch::files
