#include "engine/metrics/alternatives.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "common/error.h"
#include "common/strings.h"

namespace ds {
namespace {

// The edit-distance recurrence, a row at a time. Each cell also knows which runs of words its best path has read.
class ReadingSearch {
 public:
  explicit ReadingSearch(std::string_view hypothesis) : heard_(split(hypothesis, ' ')), row_(heard_.size() + 1) {
    for (int64_t j = 0; j < std::ssize(row_); ++j) row_[j].cost = j * kGap;
  }

  size_t depth() const { return open_.size(); }

  void read(std::string run) {
    if (run.empty()) return;
    for (const std::string_view word : split(run, ' ')) {
      Cell diagonal = row_[0];
      row_[0].cost += kGap;
      for (size_t j = 1; j < row_.size(); ++j) {
        const Cell paired{diagonal.cost + (word == heard_[j - 1] ? 0 : kSubstitution), diagonal.link};
        diagonal = row_[j];
        const Cell gap = better(row_[j], row_[j - 1]);
        row_[j] = better(paired, {gap.cost + kGap, gap.link});
      }
    }
    runs_.push_back(std::move(run));
    const size_t older = links_.size();
    for (Cell& cell : row_) {
      if (links_.size() == older || links_.back().earlier != cell.link) links_.push_back({runs_.size() - 1, cell.link});
      cell.link = std::ssize(links_) - 1;
    }
  }

  void open() { open_.push_back({row_, Row(row_.size(), {std::numeric_limits<int64_t>::max()})}); }
  void next_alternative() {
    Choice& choice = open_.back();
    std::transform(choice.best.begin(), choice.best.end(), row_.begin(), choice.best.begin(), better);
    row_ = choice.entry;
  }
  void close() {
    next_alternative();
    row_ = std::move(open_.back().best);
    open_.pop_back();
  }

  std::string reading() const {
    std::vector<size_t> chosen;
    for (int64_t link = row_.back().link; link >= 0; link = links_[link].earlier) chosen.push_back(links_[link].run);
    std::string text;
    std::reverse(chosen.begin(), chosen.end());
    for (const size_t run : chosen) text += (text.empty() ? "" : " ") + runs_[run];
    return text;
  }

 private:
  // Errors count in the high half of a cost, and substitutions in the low half.
  static constexpr int64_t kGap = int64_t{1} << 32, kSubstitution = kGap + 1;

  struct Cell {
    int64_t cost = 0, link = -1;
  };
  struct Link {
    size_t run;
    int64_t earlier;
  };
  using Row = std::vector<Cell>;
  struct Choice {
    Row entry, best;
  };

  static Cell better(const Cell& a, const Cell& b) { return b.cost < a.cost ? b : a; }

  std::vector<std::string_view> heard_;
  Row row_;
  std::vector<Choice> open_;
  std::vector<std::string> runs_;
  std::vector<Link> links_;
};

}  // namespace

std::optional<std::string> best_reading(std::string_view reference, std::string_view hypothesis,
                                        const std::function<std::string(std::string_view)>& as_scored) {
  constexpr size_t kDeepest = 32;
  constexpr int64_t kMostCells = 10'000'000'000;  // about a minute
  const std::vector<std::string_view> words = split(reference, ' ');
  if (std::ssize(words) * std::count(hypothesis.begin(), hypothesis.end(), ' ') > kMostCells)
    fail("the reference \"{:.40}...\" is too long to have alternatives; cut it into utterances", reference);

  ReadingSearch search(hypothesis);
  std::string run;
  for (const std::string_view word : words) {
    const bool is_inside = search.depth() > 0;
    if (word == "@" && is_inside) continue;
    if (word != "{" && word != "}" && !(word == "/" && is_inside)) {
      run.append(word).push_back(' ');
      continue;
    }
    search.read(as_scored(trim(run)));
    run.clear();
    if (word == "{" ? search.depth() == kDeepest : !is_inside) return std::nullopt;
    if (word == "{") search.open();
    if (word == "/") search.next_alternative();
    if (word == "}") search.close();
  }
  if (search.depth() > 0) return std::nullopt;
  search.read(as_scored(trim(run)));
  return search.reading();
}

}  // namespace ds
