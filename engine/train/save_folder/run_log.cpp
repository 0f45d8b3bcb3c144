#include "engine/train/save_folder/run_log.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "engine/train/report/page.h"
#include "engine/train/save_folder/event_log.h"
#include "engine/train/save_folder/step_lines.h"

namespace ds {
namespace {

namespace fs = std::filesystem;
using report::History;
using Line = StepLines::Line;

// A field, or `otherwise` if it is null or an edit has left it missing or of another type.
template <class T>
T field(const Line& line, const char* name, T otherwise) {
  const auto found = line.find(name);
  if (found == line.end()) return otherwise;
  const Line example = otherwise;
  const bool fits = example.is_number_float()     ? found->is_number()
                    : example.is_number_integer() ? found->is_number_integer()
                                                  : found->type() == example.type();
  return fits ? found->get<T>() : otherwise;
}

double number(const Line& line, const char* name) { return field<double>(line, name, NAN); }

double to_microseconds(double seconds) { return std::round(seconds * 1e6) / 1e6; }

report::Series& series_named(History::NamedSeries& all, const std::string& name) {
  const auto found = std::find_if(all.begin(), all.end(), [&](const auto& entry) { return entry.first == name; });
  return found != all.end() ? found->second : all.emplace_back(name, report::Series()).second;
}

void read_validation(History& history, int64_t step, const Line& line) {
  History::Best latest{.step = step};
  for (const char* name : {"wer", "cer", "der"}) {
    const std::string key = std::string("val_") + name;
    if (line.contains(key)) latest.errors.emplace_back(ascii_upper(name), number(line, key.c_str()));
  }
  if (latest.errors.empty()) return;
  if (line.contains("set")) {
    series_named(history.set_errors, field<std::string>(line, "set", "")).add(step, latest.errors.front().second);
    return;
  }
  history.validation_loss.add(step, number(line, "val_loss"));
  for (const auto& [name, value] : latest.errors) series_named(history.errors, name).add(step, value);
  for (const auto& [key, name] : {std::pair{"val_miss", "miss"}, std::pair{"val_false_alarm", "false alarm"},
                                  std::pair{"val_confusion", "confusion"}}) {
    if (line.contains(key)) series_named(history.errors, name).add(step, number(line, key));
  }
  if (field(line, "best", false)) history.best = latest;
}

void read_metrics(History& history, EventLog& events, const Line& line) {
  events.add_metrics(line);
  const int64_t step = history.step = line["step"];
  history.epoch = field(line, "epoch", history.epoch);
  if (line.contains("loss")) {
    history.loss.add(step, line.contains("skipped") ? NAN : number(line, "loss"));
    history.gradient_norm.add(step, number(line, "grad_norm"));
    history.lr.add(step, number(line, "lr"));
  } else if (line.contains("val_loss")) {
    read_validation(history, step, line);
  }
}

// A turn is [speaker, start, end].
Line turns_as_json(const std::vector<data::Turn>& turns) {
  Line all = Line::array();
  for (const data::Turn& turn : turns)
    all.push_back(Line::array({turn.speaker, to_microseconds(turn.start), to_microseconds(turn.end)}));
  return all;
}

std::vector<data::Turn> turns_in(const Line& line, const char* name) {
  std::vector<data::Turn> turns;
  for (const Line& turn : line.value(name, Line::array())) {
    if (turn.is_array() && turn.size() == 3 && turn[0].is_string() && turn[1].is_number() && turn[2].is_number())
      turns.push_back({turn[0].get<std::string>(), turn[1].get<double>(), turn[2].get<double>()});
  }
  return turns;
}

Sample sample_in(const Line& line) {
  Sample sample{.reference = field<std::string>(line, "reference", ""),
                .hypothesis = field<std::string>(line, "hypothesis", ""),
                .held_out = field(line, "held_out", false)};
  if (line.contains("blank_percent")) sample.blank_percent = field(line, "blank_percent", 0.0);
  if (line.contains("chunk")) {
    sample.timelines = Timelines{.chunk = field<std::string>(line, "chunk", ""),
                                 .seconds = field(line, "chunk_s", 0.0),
                                 .der = number(line, "der"),
                                 .reference = turns_in(line, "reference"),
                                 .hypothesis = turns_in(line, "hypothesis")};
  }
  return sample;
}

void read_progress(History& history, EventLog& events, const Line& line) {
  const int64_t step = line["step"];
  if (line.contains("hypothesis")) {
    history.samples.push_front({.step = step, .sample = sample_in(line)});
    events.add_sample(step, history.samples.front().sample);
    if (history.samples.size() > History::kMostSamples) history.samples.pop_back();
  } else if (const double seconds = number(line, "seconds"); seconds > 0) {
    const double audio_seconds = field(line, "audio_s", 0.0);
    history.seconds += seconds;
    history.audio_seconds += audio_seconds;
    history.timed_steps += field<int64_t>(line, "steps", 0);
    history.share_of_peak.add(number(line, "at_peak_s"), seconds);
    history.throughput.add(step, audio_seconds / seconds, seconds);
    const double data_wait = 100 * number(line, "data_wait_s") / seconds;
    const double rank_wait = 100 * number(line, "rank_wait_s") / seconds;
    history.data_wait_percent.add(step, data_wait, seconds);
    history.rank_wait_percent.add(step, rank_wait, seconds);
    events.add_scalars(step, {{"speed/audio_s_per_s", audio_seconds / seconds},
                              {"speed/data_wait_percent", data_wait},
                              {"speed/rank_wait_percent", rank_wait}});
  }
}

// Consecutive steps whose times share a line of progress.jsonl.
struct Stretch {
  int64_t last_step = 0, steps = 0;
  double seconds = 0, audio_seconds = 0, data_wait_seconds = 0, rank_wait_seconds = 0, seconds_at_peak = 0;
};

std::string name_of(const fs::path& folder) {
  const fs::path whole = fs::absolute(folder / "").lexically_normal();
  return whole.parent_path().filename().string();
}

}  // namespace

// The history and the events learn only from lines, so a resumed run and an unbroken one show the same.
struct RunLog::State {
  State(fs::path save_folder, RunDescription run, int64_t resumed_step)
      : folder(std::move(save_folder)),
        description(std::move(run)),
        events(folder),
        metrics(folder / "metrics.jsonl", resumed_step,
                [this](const Line& line) { read_metrics(history, events, line); }),
        progress(folder / "progress.jsonl", resumed_step,
                 [this](const Line& line) { read_progress(history, events, line); }) {
    events.end_replay();
  }

  void end_stretch() {
    if (stretch.steps == 0) return;
    Line line = {{"step", stretch.last_step},
                 {"steps", stretch.steps},
                 {"seconds", to_microseconds(stretch.seconds)},
                 {"audio_s", to_microseconds(stretch.audio_seconds)},
                 {"data_wait_s", to_microseconds(stretch.data_wait_seconds)},
                 {"rank_wait_s", to_microseconds(stretch.rank_wait_seconds)}};
    if (stretch.seconds_at_peak > 0) line["at_peak_s"] = stretch.seconds_at_peak;
    progress.append(line);
    stretch = {};
  }

  fs::path folder;
  RunDescription description;
  History history;
  EventLog events;
  StepLines metrics, progress;
  Stretch stretch;
};

RunLog::RunLog(const fs::path& folder, RunDescription description, int64_t resumed_step)
    : state_(std::make_unique<State>(folder, std::move(description), resumed_step)) {}

RunLog::~RunLog() = default;

void RunLog::add_step(const StepReport& report) {
  Line line = {{"step", report.step},
               {"epoch", report.epoch},
               {"loss", report.result.loss},
               {"grad_norm", report.result.gradient_norm},
               {"lr", report.lr},
               {"utterances", report.utterances},
               {"audio_s", report.audio_seconds}};
  for (const auto& [name, value] : report.result.terms) line["loss_" + name] = value;
  if (report.result.loss_scale != 1) line["loss_scale"] = report.result.loss_scale;
  if (!report.result.applied) line["skipped"] = true;
  state_->metrics.append(line);

  Stretch& stretch = state_->stretch;
  stretch.last_step = report.step;
  ++stretch.steps;
  stretch.seconds += report.seconds;
  stretch.audio_seconds += report.audio_seconds;
  stretch.data_wait_seconds += report.data_wait_seconds;
  stretch.rank_wait_seconds += report.rank_wait_seconds;
  stretch.seconds_at_peak += report.seconds_at_peak;
  // Stretches grow with the run, so that a short one has curves and a long one a small file.
  if (stretch.seconds >= std::clamp(state_->history.seconds / 100, History::kLeastSeconds, 30.0)) state_->end_stretch();
}

void RunLog::add_validation(const MilestoneReport& report) {
  const auto line_of = [&report](const Scores& scores) {
    Line line = {{"step", report.step}, {"epoch", report.epoch}, {"val_loss", scores.loss.value()}};
    for (const Figure& figure : scores.errors) line["val_" + figure.name] = figure.value();
    for (const Figure& figure : scores.others) line["val_" + figure.name] = figure.value();
    line["val_utterances"] = scores.utterances;
    if (scores.capped > 0) line["val_capped"] = scores.capped;
    return line;
  };
  const Validation& validation = *report.validation;
  for (size_t i = 0; validation.sets.size() > 1 && i < validation.sets.size(); ++i) {
    Line line = line_of(validation.sets[i].scores);
    line["set"] = validation.sets[i].name;
    state_->metrics.append(line);
  }
  Line line = line_of(validation.pooled());
  if (report.keep) line["best"] = true;
  state_->metrics.append(line);
}

void RunLog::add_sample(int64_t step, const Sample& sample) {
  Line line = {{"step", step}, {"reference", sample.reference}, {"hypothesis", sample.hypothesis}};
  if (sample.blank_percent) line["blank_percent"] = *sample.blank_percent;
  if (const std::optional<Timelines>& timelines = sample.timelines) {
    line["reference"] = turns_as_json(timelines->reference);
    line["hypothesis"] = turns_as_json(timelines->hypothesis);
    line["chunk"] = timelines->chunk;
    line["chunk_s"] = to_microseconds(timelines->seconds);
    line["der"] = timelines->der;
  }
  line["held_out"] = sample.held_out;
  state_->progress.append(line);
}

void RunLog::sync() {
  state_->end_stretch();
  state_->metrics.sync();
  state_->progress.sync();
}

void RunLog::write_report(const std::string& status, bool live) {
  if (!live) state_->end_stretch();
  AtomicFile file(state_->folder / "report.html");
  file.write(report::draw_page(state_->description, state_->history,
                               {.name = name_of(state_->folder), .status = status, .live = live}));
  file.commit_unsynced();
}

}  // namespace ds
