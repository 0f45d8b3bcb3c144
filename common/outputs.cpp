#include "common/outputs.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "common/error.h"
#include "common/file.h"

namespace ds::outputs {
namespace {

namespace fs = std::filesystem;

// The same under every link to a file, and every spelling of its path.
using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> id_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

// One spelling of a path at which there may be no file yet.
fs::path place_of(const fs::path& path) {
  fs::path target = link_target(fs::absolute(path));
  if (is_device_or_pipe(target)) return target;
  std::error_code reported_by_the_trial;
  const fs::path place = fs::weakly_canonical(target, reported_by_the_trial);
  if (place.empty()) return target;
  return place.has_filename() ? place : place.parent_path();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

struct Ledger {
  bool in_program = false, overwrites = false;
  std::map<fs::path, Output> outputs;  // by place, so that a folder is followed by what lies in it
  std::set<FileId> inputs;
  std::vector<fs::path> input_folders;
  // The files that are now where the outputs go, once that is known. A corpus's other files then cost no memory.
  std::optional<std::set<FileId>> at_risk;
  std::set<fs::path> tried_folders;
};

std::recursive_mutex ledger_mutex;  // Output::is_own may open files
Ledger ledger;
std::atomic<bool> notes_inputs = false;

std::vector<fs::path> files_at(const Output& output) {
  if (output.kind == Kind::updated) return {};
  if (output.kind == Kind::file) return id_of(output.path) ? std::vector{output.path} : std::vector<fs::path>();
  std::vector<fs::path> files;
  std::error_code absent;
  fs::recursive_directory_iterator entry(output.path, fs::directory_options::skip_permission_denied, absent);
  for (; entry != fs::recursive_directory_iterator(); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (id_of(entry->path())) {
      files.push_back(entry->path());
    }
  }
  return files;
}

// For a file that is no input. Looking at it to decide this does not make it one.
bool is_own(const Output& output, const fs::path& file) {
  const bool own = output.is_own && output.is_own(file);
  ledger.inputs.erase(id_of(file).value_or(FileId()));
  return own;
}

bool is_in_input_folder(const fs::path& file) {
  return std::any_of(ledger.input_folders.begin(), ledger.input_folders.end(), [&](const fs::path& folder) {
    std::error_code absent;
    return fs::equivalent(folder, fs::absolute(file).parent_path(), absent) ||
           fs::equivalent(folder, place_of(file).parent_path(), absent);
  });
}

// Throws if one of the files that it would replace is an input. Returns those for which it lacks leave.
std::vector<fs::path> files_in_the_way(const Output& output) {
  std::vector<fs::path> files;
  for (const fs::path& file : files_at(output)) {
    const bool was_read = ledger.inputs.contains(id_of(file).value_or(FileId()));
    // Standard output that the shell has sent to a file is added to.
    if (!was_read && (is_device_or_pipe(link_target(file)) || is_own(output, file))) continue;
    if (was_read || is_in_input_folder(file)) {
      fail<UsageError>("{} is an input, and {} would replace it; write the output elsewhere", file.string(),
                       output.name);
    }
    if (!ledger.overwrites) files.push_back(file);
  }
  return files;
}

void require_right_type(const Output& output) {
  std::error_code absent;
  const fs::file_status status = fs::status(output.path, absent);
  if (output.kind == Kind::folder && fs::exists(status) && !fs::is_directory(status))
    fail<UsageError>("{} needs a folder, and {} is a file", output.name, output.path.string());
  if (output.kind != Kind::folder && (fs::is_directory(status) || !output.path.has_filename()))
    fail<UsageError>("{} needs a file, and {} is a folder", output.name, output.path.string());
}

void try_writing(const fs::path& place, const Output& output) {
  const fs::path folder = place.parent_path();
  if (output.kind != Kind::file || is_device_or_pipe(place) || ledger.tried_folders.contains(folder)) return;
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) fail("cannot make the folder for {}: {}", output.path.string(), problem.message());
  const AtomicFile trial(output.path);
  if (ledger.in_program) ledger.tried_folders.insert(folder);
}

[[noreturn]] void refuse(const Output& output, const fs::path& file, size_t count) {
  const std::string cause = output.kind == Kind::folder
                                ? fmt::format("{} is not empty: it holds {}", output.path.string(),
                                              file.lexically_relative(output.path).string())
                                : fmt::format("{} exists{}, and {} would replace it", file.string(),
                                              output.is_own ? " and is not from this command" : "", output.name);
  fail<UsageError>("{}{}. Write the output elsewhere{}.{}{}", cause,
                   count > 1 ? fmt::format(" ({} files are in the way)", count) : "",
                   ledger.in_program ? ", or give --overwrite" : "", output.advice.empty() ? "" : " ", output.advice);
}

template <class Iterator>
void check_range(Iterator first, Iterator last) {
  std::vector<std::pair<const Output*, fs::path>> in_the_way;
  for (Iterator entry = first; entry != last; ++entry) {
    require_right_type(entry->second);
    for (fs::path& file : files_in_the_way(entry->second)) in_the_way.emplace_back(&entry->second, std::move(file));
  }
  if (!in_the_way.empty()) {
    refuse(*in_the_way.front().first, in_the_way.front().second, in_the_way.size());
  }
  for (Iterator entry = first; entry != last; ++entry) try_writing(entry->first, entry->second);
}

auto entry_of(const fs::path& path) {
  const auto entry = ledger.outputs.find(place_of(path));
  if (entry == ledger.outputs.end()) fail("{} no longer leads where it did when the command began", path.string());
  return entry;
}

void start_anew(Ledger fresh) {
  const std::lock_guard lock(ledger_mutex);
  ledger = std::move(fresh);
  notes_inputs = ledger.in_program;
}

}  // namespace

Command::Command(bool overwrites) { start_anew({.in_program = true, .overwrites = overwrites}); }

Command::~Command() { start_anew({}); }

void add(Output output) {
  const fs::path place = place_of(output.path);
  const std::lock_guard lock(ledger_mutex);
  if (!ledger.in_program) ledger.outputs.clear();  // the library's calls are no one command
  const auto require_apart = [&](const auto& other) {
    if (!lies_in(place, other.first) && !lies_in(other.first, place)) return;
    if (place == other.first &&
        (is_device_or_pipe(place) || (other.second.name == output.name && other.second.path == output.path)))
      return;
    fail<UsageError>("{} and {} would both write {}; give each a place of its own", other.second.name, output.name,
                     (lies_in(place, other.first) ? other.second.path : output.path).string());
  };
  // No output lies in another, so only the neighbours can be in this one's way.
  const auto next = ledger.outputs.lower_bound(place);
  if (next != ledger.outputs.end()) require_apart(*next);
  if (next != ledger.outputs.begin()) require_apart(*std::prev(next));
  ledger.outputs.insert_or_assign(place, std::move(output));
  ledger.at_risk.reset();
  notes_inputs = ledger.in_program;
}

void note_input(const fs::path& path) {
  const std::optional<FileId> id = notes_inputs ? id_of(path) : std::nullopt;
  if (!id) return;
  const std::lock_guard lock(ledger_mutex);
  if (!ledger.at_risk || ledger.at_risk->contains(*id)) ledger.inputs.insert(*id);
}

void note_input_folder(const fs::path& folder) {
  const std::lock_guard lock(ledger_mutex);
  ledger.input_folders.push_back(folder);
}

void check_all() {
  const std::lock_guard lock(ledger_mutex);
  check_range(ledger.outputs.begin(), ledger.outputs.end());
  std::set<FileId>& at_risk = ledger.at_risk.emplace();
  for (const auto& entry : ledger.outputs) {
    for (const fs::path& file : files_at(entry.second)) at_risk.insert(id_of(file).value_or(FileId()));
  }
  notes_inputs = ledger.in_program && !at_risk.empty();
}

void check(const fs::path& path) {
  const std::lock_guard lock(ledger_mutex);
  const auto entry = entry_of(path);
  check_range(entry, std::next(entry));
}

bool needs_overwrite(const fs::path& path) {
  const std::lock_guard lock(ledger_mutex);
  return !files_in_the_way(entry_of(path)->second).empty();
}

void write(const fs::path& path, std::string_view bytes) {
  check(path);
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

bool is_marked(const fs::path& path, std::string_view mark) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return false;
  std::string opening(1024, '\0');
  opening.resize(file.read(opening.data(), std::ssize(opening)).gcount());
  return opening.empty() || opening.find(mark) != std::string::npos;
}

fs::path link_target(fs::path path) {
  constexpr int kMostLinks = 40;  // as in Linux
  std::error_code absent;
  for (int links = 0; fs::is_symlink(path, absent) && !is_device_or_pipe(path); ++links) {
    if (links == kMostLinks) fail("cannot write {}: its links go round in a circle", path.string());
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

}  // namespace ds::outputs
