#include "tools/eval/tune_lm.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>

#include "engine/decode/guide.h"
#include "engine/infer/trials.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"
#include "tools/eval/json.h"
#include "tools/eval/outputs.h"

namespace ds::cli {
namespace {

// Points are numbered by alpha, then beta.
struct WeightGrid {
  std::vector<double> alphas, betas;
  bool by_characters = false;  // for a script without spaces
  std::vector<ErrorCounts> errors;

  int64_t size() const { return std::ssize(alphas) * std::ssize(betas); }
  int64_t row(int64_t point) const { return point / std::ssize(betas); }
  int64_t column(int64_t point) const { return point % std::ssize(betas); }
  double alpha(int64_t point) const { return alphas[row(point)]; }
  double beta(int64_t point) const { return betas[column(point)]; }
  double rate(int64_t point) const {
    return (by_characters ? errors[point].characters : errors[point].words).percent();
  }

  // How much worse its neighbours are, on average.
  double rise_around(int64_t point) const {
    double sum = 0, count = 0;
    for (int64_t other = 0; other < size(); ++other) {
      if (std::abs(row(other) - row(point)) > 1 || std::abs(column(other) - column(point)) > 1) continue;
      sum += rate(other) - rate(point);
      ++count;
    }
    return sum / count;
  }

  // A small set has many ties. The middle of a plateau is the safest of them, and then the nearest to the defaults.
  int64_t best() const {
    const DecodeOptions usual;
    const auto standing = [&](int64_t point) {
      return std::tuple(rise_around(point), std::hypot(alpha(point) - usual.alpha, beta(point) - usual.beta));
    };
    int64_t found = 0;
    for (int64_t point = 1; point < size(); ++point) {
      if (rate(point) < rate(found) || (rate(point) == rate(found) && standing(point) < standing(found))) found = point;
    }
    return found;
  }
};

// The weights suit only the search that they were found with.
Settings tuned_settings(const WeightGrid& grid, const Settings& given) {
  Settings tuned{{"alpha", fmt::format("{}", grid.alpha(grid.best()))},
                 {"beta", fmt::format("{}", grid.beta(grid.best()))}};
  Settings search = settings_of(DecodeOptions());
  // A model file names no files or phrases, and --lm-path implies the beam.
  for (const char* name : {"lm-path", "boost", "boost-file", "decoder"}) search.erase(name);
  for (const auto& [name, value] : given) {
    if (search.contains(name)) tuned[name] = value;
  }
  return tuned;
}

void warn_about_edges(const WeightGrid& grid) {
  const auto check = [](const char* name, const std::vector<double>& values, double best, bool can_fall) {
    if (values.size() > 1 && (best == values.back() || (best == values.front() && can_fall)))
      warn(fmt::format("the best {0} is at the edge of the grid; a wider --{0}-grid may do better", name));
  };
  check("alpha", grid.alphas, grid.alpha(grid.best()), grid.alphas.front() > 0);
  check("beta", grid.betas, grid.beta(grid.best()), true);
}

std::string rates_text(const ErrorCounts& errors) {
  return fmt::format("WER {:.2f}%  CER {:.2f}%", errors.words.percent(), errors.characters.percent());
}

std::string tuning_table(const WeightGrid& grid, const ErrorCounts& without, const Settings& tuned) {
  const int64_t best = grid.best();
  std::string text =
      fmt::format("{} in percent, by alpha (down) and beta (across)\n{:7}", grid.by_characters ? "CER" : "WER", "");
  for (const double beta : grid.betas) text += fmt::format(" {:7}", beta);
  for (int64_t point = 0; point < grid.size(); ++point) {
    if (grid.column(point) == 0) text += fmt::format("\n{:7}", grid.alpha(point));
    text += fmt::format(" {:>7}", fmt::format("{}{:.2f}", point == best ? "*" : "", grid.rate(point)));
  }
  text += fmt::format("\n\nwithout the language model: {}\nbest: {}\nuse:", rates_text(without),
                      rates_text(grid.errors[best]));
  for (const auto& [name, value] : tuned) text += fmt::format(" --{} {}", name, value);
  return text;
}

Json tuning_json(const WeightGrid& grid, const ErrorCounts& without, const Settings& tuned) {
  const auto entry = [](double alpha, double beta, const ErrorCounts& errors) {
    return Json{
        {"alpha", alpha}, {"beta", beta}, {"wer", errors.words.percent()}, {"cer", errors.characters.percent()}};
  };
  Json points = Json::array();
  for (int64_t point = 0; point < grid.size(); ++point)
    points.push_back(entry(grid.alpha(point), grid.beta(point), grid.errors[point]));
  Json all = points.at(static_cast<size_t>(grid.best()));
  all["options"] = tuned;
  all["without_lm"] = entry(0, 0, without);
  all["grid"] = std::move(points);
  return all;
}

}  // namespace

std::string tune_lm(Communicator& ranks, Model& model, const data::Corpus& corpus, const EvaluationOptions& evaluation,
                    SkipReport& skips, const EvalOptions& options) {
  const bool first = ranks.rank() == 0;
  const std::string& tuned_model = options.tuned_model;
  DecodeOptions decoding = evaluation.decoding;
  WeightGrid grid{.alphas = options.tuning.alphas(),
                  .betas = options.tuning.betas(),
                  .by_characters = !decoding.guidance->alphabet.has_space()};
  std::vector<DecodeOptions> decodings;
  for (int64_t point = 0; point <= grid.size(); ++point) {
    decoding.alpha = point < grid.size() ? grid.alpha(point) : 0;
    decoding.beta = point < grid.size() ? grid.beta(point) : 0;
    decodings.push_back(decoding);
  }

  std::optional<Progress> progress;
  if (first) progress.emplace(corpus.seconds());
  Trials trials = try_decodings(ranks, model, corpus, evaluation, decodings, [&](const data::Batch& batch) {
    skips.add(batch);
    if (progress) progress->advance(batch.audio_seconds, "");
  });
  progress.reset();
  const ErrorCounts without = trials.errors.back();
  if (without.words.reference_length == 0) fail("no row of the manifests has both usable audio and words to tune on");
  std::string fault = options.fault_of_score(std::ssize(skips.skipped()), corpus.rows(), trials.finite);
  if (!first) return fault;

  grid.errors = std::move(trials.errors);
  const Settings tuned = tuned_settings(grid, options.given);
  warn_about_edges(grid);
  if (options.json) {
    Json json = tuning_json(grid, without, tuned);
    json["skipped"] = skipped_as_json(skipped_rows(skips));
    print_result(as_line(json));
  } else {
    print_result(tuning_table(grid, without, tuned) + incomplete_remark(skipped_rows(skips), trials.utterances) + '\n');
  }
  if (tuned_model.empty() || !fault.empty()) return fault;
  model.set_scoring(scoring_options(model, options.given));
  save_tuned_model(model, tuned, ranks.stream(), options);
  note(printable(fmt::format("{} has these as its defaults, and needs only --lm-path{}", tuned_model,
                             decoding.boosts() ? " and the phrases to boost" : "")));
  return fault;
}

}  // namespace ds::cli
