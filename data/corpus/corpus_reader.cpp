// Corpus::read: from the names of manifests to probed utterances.
#include <algorithm>
#include <numeric>

#include "common/profile.h"
#include "common/strings.h"
#include "data/corpus/channel_notes.h"
#include "data/corpus/row_table.h"
#include "data/index/memos.h"

namespace ds::data {
namespace {

constexpr int64_t kMostRows = UINT32_MAX - 1;

std::vector<SourceRows> sources_of_all(const std::vector<std::string>& manifests) {
  std::vector<SourceRows> all;
  std::vector<std::string> listed;
  for (int32_t set = 0; set < std::ssize(manifests); ++set) {
    for (Source& source : sources_of(manifests[set])) {
      if (!source.is_shard()) listed.push_back(source.path);
      all.push_back({std::move(source), set});
    }
  }
  std::erase_if(all, [&](const SourceRows& rows) {
    return !rows.source.is_shard() && is_read_with_another(rows.source.path, listed);
  });
  return all;
}

void require_rows(const std::vector<std::string>& manifests, const std::vector<SourceRows>& sources) {
  std::map<int32_t, bool> has_rows;
  for (const SourceRows& rows : sources) has_rows[rows.set] = has_rows[rows.set] || !rows.parts.empty();
  for (const auto& [set, has_any] : has_rows) {
    if (!has_any) fail("{} has no rows to use", manifests[set]);
  }
}

RandomKey place_of(const std::vector<std::string>& manifests, const CorpusOptions& options) {
  RandomKey place = key_of(options, /*of_shard=*/false);
  std::error_code no_working_folder;
  for (const std::string& name : manifests)
    place = place / std::filesystem::absolute(name, no_working_folder).lexically_normal().native();
  return place;
}

std::vector<std::string> notes_on_channels(const Corpus& corpus, int threads) {
  constexpr int64_t kRowsListenedTo = 100;
  return corpus.remembered({"listening to channels"}, [&] {
    std::vector<std::string> notes;
    ChannelNotes(corpus, kRowsListenedTo, threads).report(corpus, [&](const std::string& note) {
      notes.push_back(note);
    });
    return notes;
  });
}

}  // namespace

Corpus Corpus::read(const std::vector<std::string>& manifests, const CorpusOptions& options, const Warn& warn) {
  const profile::Span span("read manifests");
  std::vector<SourceRows> sources = sources_of_all(manifests);
  index_sources(sources, options, warn);
  require_rows(manifests, sources);

  Corpus corpus(options.sample_rate);
  corpus.table_ = std::make_shared<RowTable>();
  corpus.threads_ = options.threads;
  corpus.progress_ = options.progress;
  AudioNotices notices;
  std::map<int64_t, std::string> problems;
  bool are_all_members = true;
  for (const SourceRows& source : sources) {
    int64_t first = corpus.table_->size();
    corpus.state_ = corpus.state_ / source.set / source.source.path.filename().native();
    for (const SourceRows::Part& part : source.parts) {
      corpus.state_ = corpus.state_ / part.checksum;
      notices.add(part.facts.notices);
      for (const RowProblem& problem : part.facts.problems) problems.emplace(first + problem.index, problem.reason);
      first += part.facts.rows;
    }
    corpus.table_->add(source);
    are_all_members = are_all_members && source.source.is_shard();
  }
  if (corpus.table_->size() > kMostRows) fail("there are over {}, which is the limit", counted(kMostRows, "row"));
  corpus.has_contents_ = options.hashes_contents || are_all_members;
  corpus.positions_.resize(corpus.table_->size());
  std::iota(corpus.positions_.begin(), corpus.positions_.end(), 0);
  if (std::ranges::any_of(sources, &SourceRows::is_saved))
    corpus.memos_ = std::make_shared<const Memos>(place_of(manifests, options), corpus.state_, warn);

  if (options.keeps_audio) notices.resampled = {};
  notices.report(options.sample_rate, warn);
  corpus.settle_names(warn);
  corpus.skip(problems);
  std::ranges::for_each(notes_on_channels(corpus, options.threads), warn);
  return corpus;
}

}  // namespace ds::data
