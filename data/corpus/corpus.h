#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "common/packing.h"
#include "common/random.h"
#include "data/corpus/corpus_options.h"
#include "data/corpus/hold_out.h"
#include "data/corpus/text_column.h"
#include "data/corpus/utterance.h"

namespace ds::data {

class Memos;
class RowTable;
struct TextRules;

// A pass over a corpus, whose result is saved with the corpus's index.
struct Pass {
  std::string_view work;  // for the user, and unique: "spelling transcripts"
  RandomKey key{0};       // of all that the result depends on, but for the rows
};

// Totals over the utterances of a corpus.
struct CorpusSummary {
  struct Set {
    int64_t utterances = 0, samples = 0;
  };
  struct Some {
    int64_t count = 0, first = 0;  // an index

    void add(const Some& later) {
      if (count == 0) first = later.first;
      count += later.count;
    }
  };

  int64_t samples = 0, longest = 0;
  std::map<int32_t, Set> sets;
  std::map<int32_t, Some> ready_widths;
  std::map<std::string, Some> languages;  // "" is for none
  Some untranscribed;
  int64_t in_shards = 0;
  int64_t bytes_in_blocks = 0;  // of the members that have to be unpacked

  int64_t ready() const;
  void add(int64_t index, const Utterance& utterance);
  void add(const CorpusSummary& later);
  static auto fields(auto& s) {
    return std::tie(s.samples, s.longest, s.sets, s.ready_widths, s.languages, s.untranscribed, s.in_shards,
                    s.bytes_in_blocks);
  }
};

// The utterances of some manifests, in input order. It holds no audio, and where its rows are in a saved index, only
// four bytes for each. Threads may share one that does not change.
class Corpus {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Utterance;
    using difference_type = int64_t;
    using pointer = void;
    using reference = Utterance;

    Iterator() = default;
    Iterator(const Corpus* corpus, int64_t index) : corpus_(corpus), index_(index) {}

    Utterance operator*() const { return (*corpus_)[index_]; }
    Iterator& operator++() { return *this = {corpus_, index_ + 1}; }
    Iterator operator++(int) { return {corpus_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const Corpus* corpus_ = nullptr;
    int64_t index_ = 0;
  };
  using const_iterator = Iterator;
  using value_type = Utterance;

  // Each of the `manifests` may be a pattern, or stand for shards. Probes every row's audio, unless the saved index
  // knows it. A bad row joins skipped(), and it is for the caller to report those; only a manifest that cannot be read
  // at all throws. `warn` hears once of resampling and once of down-mixing, and must last as long as the corpus.
  static Corpus read(const std::vector<std::string>& manifests, const CorpusOptions& options, const Warn& warn);
  static Corpus read(const std::vector<std::string>& manifests, int sample_rate, int threads, const Warn& warn) {
    return read(manifests, {.sample_rate = sample_rate, .threads = threads}, warn);
  }

  // For items that a program makes up: an empty corpus, to add() to.
  explicit Corpus(int sample_rate) : sample_rate_(sample_rate) {}
  Corpus() = default;
  // Copies the item's texts, and sets its position to the number of items added before. With a `problem`, it joins
  // skipped(). Copies and splits of a corpus share their rows, so only one of them may be added to.
  void add(const Utterance& item, std::string problem = {});

  int64_t size() const { return std::ssize(positions_); }
  bool empty() const { return positions_.empty(); }
  Utterance operator[](int64_t index) const { return at_position(positions_[index]); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
  // In input order.
  const std::vector<Skipped>& skipped() const { return skipped_; }
  // All that its manifests list: usable, skipped or held out.
  int64_t rows() const { return size() + std::ssize(skipped_) + held_out_; }

  int sample_rate() const { return sample_rate_; }
  CorpusSummary summary() const;
  double seconds() const;
  std::vector<double> durations() const;
  std::vector<std::string_view> texts() const;
  // A hash of the ids, texts and lengths in order. Moving the files does not change it.
  uint64_t fingerprint() const;
  // Gives each utterance its `content`, if it was not read with that. `pipes` are those that it was read with. Skips
  // what cannot be read any more.
  void hash_contents(int threads, const Pipes* pipes = nullptr);
  // A hash of those in order.
  uint64_t content_fingerprint() const;

  // Rewrites the transcripts, those of skipped rows too.
  void apply(const TextRules& rules);
  // By set. One that is not empty takes the place of its rows' own.
  void set_languages(std::vector<std::string> languages);

  using Reason = std::function<std::string(const Utterance&)>;
  // Moves to skipped() each utterance for which `reason` returns a text that is not empty. It is asked in order.
  void skip_if(const Reason& reason);
  // The same as a pass, in which it is asked from several threads.
  void skip_if(const Pass& pass, const Reason& reason);
  // The reasons by index.
  void skip(const std::map<int64_t, std::string>& reasons);

  // Removes the rows_to_hold_out() and returns them; skipped() stays here. It needs their `content`.
  Corpus hold_out(const HoldOut& how);

  // What `compute` returns, now or in an earlier run. A saved result is computed again if `holds` doubts it.
  template <class Compute, class Result = std::invoke_result_t<Compute>>
  Result remembered(const Pass& pass, const Compute& compute,
                    const std::function<bool(const std::type_identity_t<Result>&)>& holds = nullptr) const;
  // A remembered Tally, made by add(Tally&, index, utterance) on several threads and then by Tally::add(later).
  template <class Tally, class Add>
  Tally tally(const Pass& pass, const Add& add) const;
  // Stands for all that can be seen of the corpus, as a part of another's Pass.
  RandomKey state() const { return state_; }

  // These two show their progress, and keep the index's pages from piling up in this process.
  void for_each(std::string_view work, const std::function<void(int64_t index, const Utterance&)>& visit) const;
  // Calls work(i) for each i below `count` on several threads, and then(i) for each in order on this one.
  void in_parallel(std::string_view work_name, int64_t count, const std::function<void(int64_t)>& work,
                   const std::function<void(int64_t)>& then = nullptr) const;
  // The most calls of work() that it makes before those of then().
  int64_t round_size() const { return int64_t{16} * threads_; }

 private:
  static constexpr int64_t kRowsInBlock = 4096;

  Utterance at_position(int64_t position) const;
  Blob memo(const Pass& pass, const std::function<void(const WriteBytes&)>& compute, bool renews = false) const;
  void after_round(std::string_view work, int64_t done, int64_t total) const;
  void settle_names(const Warn& warn);
  void refresh_skipped();

  std::shared_ptr<RowTable> table_;
  std::vector<uint32_t> positions_;
  std::vector<Skipped> skipped_;
  int sample_rate_ = 0;
  int64_t held_out_ = 0;

  // What has changed since the rows were stored, by position. Texts stay valid, so none of their columns is dropped.
  TextColumn ids_, speakers_;
  std::vector<TextColumn> texts_;
  std::shared_ptr<const std::vector<uint64_t>> contents_;
  std::shared_ptr<const std::vector<std::string>> languages_;
  bool has_contents_ = false;

  std::shared_ptr<const Memos> memos_;  // null if nothing is saved
  RandomKey state_{0};
  int threads_ = 1;
  OnProgress progress_;
};

template <class Compute, class Result>
Result Corpus::remembered(const Pass& pass, const Compute& compute,
                          const std::function<bool(const std::type_identity_t<Result>&)>& holds) const {
  if (!memos_) return compute();
  bool is_new = false;
  const auto recall = [&](bool renews) {
    const auto write_result = [&](const WriteBytes& write) {
      is_new = true;
      write(packed(compute()));
    };
    const Blob blob = memo(pass, write_result, renews);
    std::string_view bytes = blob.bytes();
    return unpack<Result>(bytes);
  };
  Result result = recall(/*renews=*/false);
  return is_new || !holds || holds(result) ? std::move(result) : recall(/*renews=*/true);
}

template <class Tally, class Add>
Tally Corpus::tally(const Pass& pass, const Add& add) const {
  return remembered(pass, [&] {
    Tally total;
    std::vector<Tally> of_block((size() + kRowsInBlock - 1) / kRowsInBlock);
    const auto count = [&](int64_t block) {
      for (int64_t i = block * kRowsInBlock; i < std::min(size(), (block + 1) * kRowsInBlock); ++i)
        add(of_block[block], i, (*this)[i]);
    };
    in_parallel(pass.work, std::ssize(of_block), count,
                [&](int64_t block) { total.add(Tally(std::move(of_block[block]))); });
    return total;
  });
}

// A Tally that keeps the first value of each key.
template <class Key, class Value>
struct FirstOfEach {
  std::map<Key, Value> found;

  void add(FirstOfEach later) { found.merge(later.found); }
  static auto fields(auto& self) { return std::tie(self.found); }
};

}  // namespace ds::data
