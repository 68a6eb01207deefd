#include "engine/sinks/spool.hpp"

#include <glib.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// A healthy broker has acknowledged an event by then, which saves the disk write.
constexpr std::chrono::milliseconds kSyncDelay(500);
// Each file stays open until its events are delivered.
constexpr std::size_t kMaxRecoveredFiles = 24;

[[noreturn]] void refuse_spool(const std::filesystem::path& folder, const std::error_code& code) {
  throw Error(Error::Kind::output, concat("Cannot use the spool ", folder, ": ", code.message(),
                                          ". Set spool= to a folder that you may write, on a disk with room."));
}

}  // namespace

// g_get_user_state_dir() would accept a relative path, and would keep its first answer when the variable changes.
std::filesystem::path Spool::default_root() {
  const char* chosen = g_getenv("XDG_STATE_HOME");
  const bool is_chosen = chosen != nullptr && g_path_is_absolute(chosen) != FALSE;
  return (is_chosen ? chosen : std::filesystem::path(g_get_home_dir()) / ".local/state") / "gst-torch/spool";
}

void Spool::require_usable(const std::filesystem::path& root) {
  if (g_mkdir_with_parents(root.c_str(), 0700) != 0 || access(root.c_str(), W_OK | X_OK) != 0) {
    refuse_spool(root, {errno, std::generic_category()});
  }
}

Spool::~Spool() {
  syncer_ = {};
  rmdir(folder_.c_str());  // This fails unless the folder is empty.
}

SpoolEntry Spool::add(std::string_view payload) try {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<SpoolFile> file = current_.lock();
  std::optional<off_t> offset = file ? file->append(payload) : std::nullopt;
  while (!offset) {
    current_ = file = SpoolFile::create(folder_);
    offset = file->append(payload);
  }
  std::erase_if(unsynced_, [](const auto& each) { return each.expired(); });
  if (unsynced_.empty() || unsynced_.back().lock() != file) unsynced_.push_back(file);
  if (!syncer_.joinable()) syncer_ = std::jthread([this](const std::stop_token& stop) { sync_until(stop); });
  written_.notify_one();
  return {file, *offset};
} catch (const std::system_error& problem) {
  refuse_spool(folder_, problem.code());
}

Spool::Recovered Spool::recover(std::size_t room) try {
  Recovered found;
  std::vector<std::shared_ptr<SpoolFile>> recovered;
  for (const std::filesystem::path& path : list_files()) {
    const std::shared_ptr<SpoolFile> file = SpoolFile::take_over(path);
    if (!file) continue;
    SpoolFile::Contents contents = file->load();
    std::size_t bytes = 0;
    for (const SpoolFile::Record& record : contents.waiting) bytes += record.payload.size();
    found.has_more = !recovered.empty() && (bytes > room || recovered.size() == kMaxRecoveredFiles);
    if (found.has_more) break;
    room -= std::min(room, bytes);
    found.damaged += contents.damaged;
    for (auto& [offset, payload] : contents.waiting) found.events.push_back({std::move(payload), {file, offset}});
    if (!contents.waiting.empty()) recovered.push_back(file);
  }
  // New events go into the last recovered file, so that a process in a restart loop does not leave a file each time.
  const std::scoped_lock lock(mutex_);
  if (!recovered.empty() && current_.expired()) current_ = recovered.back();
  return found;
} catch (const std::system_error& problem) {
  refuse_spool(folder_, problem.code());
}

std::vector<std::filesystem::path> Spool::list_files() const {
  std::vector<std::filesystem::path> files;
  // A folder that cannot be opened counts as empty, and add() reports the cause.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    if (entry.path().extension() == SpoolFile::kSuffix && entry.is_regular_file(ignored)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void Spool::sync_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (written_.wait(lock, stop, [&] { return !unsynced_.empty(); })) {
    written_.wait_for(lock, stop, kSyncDelay, [] { return false; });
    const std::vector<std::weak_ptr<SpoolFile>> due = std::exchange(unsynced_, {});
    lock.unlock();
    for (const std::weak_ptr<SpoolFile>& each : due) {
      if (const std::shared_ptr<SpoolFile> file = each.lock()) file->sync();
    }
    lock.lock();
  }
}

}  // namespace gsttorch
