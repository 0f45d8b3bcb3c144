#pragma once

#include <thread>

#include "common/tar_writer.h"
#include "tests/data/helpers.h"
#include "tests/support/scoped_variable.h"

namespace ds::data {

// With a saved index of its own.
class WithShards : public WithFiles {
 protected:
  using Members = std::vector<std::pair<std::string, std::string>>;

  std::string write_tar(const std::string& name, const Members& members) const {
    TarWriter tar(folder_.write(name, ""));
    for (const auto& [member, bytes] : members) tar.add(member, bytes);
    tar.commit();
    return folder_ / name;
  }
  // Row N has 100 + N samples and the text "text N".
  static Members samples(int first, int count) {
    Members members;
    for (int n = first; n < first + count; ++n) {
      members.emplace_back(fmt::format("{}.wav", n), wav_bytes(hiss(100 + n, n)));
      members.emplace_back(fmt::format("{}.txt", n), fmt::format("text {}", n));
    }
    return members;
  }
  // An index does not trust a file that was written within a tick of the clock.
  static void let_files_settle() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

  Corpus open(const std::vector<std::string>& names) {
    const auto count_work = [this](std::string_view work, int64_t done, int64_t total) {
      if (done == total) work_[std::string(work)] += total;
    };
    warnings_.clear();
    work_.clear();
    return Corpus::read(names, {.threads = 3, .hashes_contents = true, .progress = count_work}, warn());
  }
  Corpus open(const std::filesystem::path& name) { return open(std::vector{name.string()}); }

  static std::vector<std::string> problems_of(const Corpus& corpus) {
    std::vector<std::string> all;
    for (const Skipped& row : corpus.skipped()) all.push_back(row.message());
    return all;
  }

  test::TempDir index_;
  test::ScopedVariable variable_{"DSENGINE_INDEX_FOLDER", index_.path().c_str()};
  std::map<std::string, int64_t> work_;  // how much of each kind was done since the last open()
};

}  // namespace ds::data
