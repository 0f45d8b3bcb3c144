#include "common/outputs.h"
#include "common/strings.h"
#include "data/manifests/pipes.h"
#include "data/simulation/mixture_folder.h"
#include "engine/infer/skip_report.h"
#include "engine/metrics/der.h"
#include "tools/cli/console.h"
#include "tools/data/commands.h"

namespace ds::cli {
namespace {

struct SimulateArguments {
  std::vector<std::string> manifests;
  std::string out;
  int64_t seed = 777;
  int sample_rate = 8000;
  data::SkipLimit skips;
  data::Pipes pipes;
  data::SimulateOptions simulation;

  void describe(OptionList& list) {
    list.add("manifest", manifests, "Utterances of single speakers; text is not needed (required)");
    list.add("out", out, "The Kaldi directory to write (required)");
    list.add("seed", seed, "The same seed, options and manifests give the same mixtures").at_least(0);
    list.add("sample-rate", sample_rate, "Of the mixtures, in Hz").within(4000, 48000);
    skips.describe(list);
    pipes.describe(list);
    list.group("Mixtures");
    simulation.describe(list);
    simulation.describe_length(list);
  }
};

// The figure that a diarizer must beat.
SpeakerErrors errors_of_one_speaker(const std::vector<data::Turn>& turns) {
  std::vector<data::Turn> merged = turns;
  for (data::Turn& turn : merged) turn.speaker.clear();
  const data::Interval extent = extent_of(turns);
  return count_speaker_errors(turns, merged, {&extent, 1}, {});
}

}  // namespace

void simulate_command(const CommandLine& command_line) {
  SimulateArguments options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Mixes utterances of single speakers into conversations, labelled in RTTM.")) return;
  if (options.manifests.empty()) fail<UsageError>("--manifest is required");
  if (options.out.empty()) fail<UsageError>("--out is required");
  const data::SimulateOptions& simulation = options.simulation;
  simulation.validate();
  list.warn_about_unused(warn);

  for (const std::string& manifest : options.manifests) outputs::note_input(manifest);
  outputs::add({.name = "--out", .path = options.out, .kind = outputs::Kind::folder});
  outputs::check_all();

  const data::Voices voices(
      data::read_single_voices(options.manifests, options.sample_rate, /*threads=*/1,
                               "dsengine-train --no-simulate takes conversations as they are.", warn, &options.pipes),
      simulation.cache_mib << 20, warn);
  SkipReport skips(options.skips, "the voices", voices.corpus(), warn);
  skips.add(voices.corpus().skipped());
  const data::Mixer mixer(simulation, warn);
  mixer.require_enough(voices);

  outputs::check_all();
  data::MixtureFolder folder(options.out, options.sample_rate);
  double seconds = 0;
  SpeakerErrors baseline;
  for (int64_t index = 0; index < simulation.count; ++index) {
    const data::Mixture mixture = mixer.mix(voices, RandomKey(options.seed) / "simulate" / index);
    skips.add(mixture.unusable);
    folder.add(fmt::format("{}{}_{:07}", data::kMixturePrefix, options.seed, index + 1), mixture);
    seconds += static_cast<double>(mixture.samples.size()) / options.sample_rate;
    baseline += errors_of_one_speaker(mixture.turns);
    show_status(fmt::format("{} of {}", index + 1, counted(simulation.count, "mixture")));
  }
  show_status("");
  folder.finish();
  print_result(fmt::format("{}: {}, {}, from {}\n", options.out, counted(simulation.count, "mixture"),
                           spoken_duration(seconds), counted(std::ssize(voices.speakers()), "speaker")));
  if (baseline.speech > 0) {
    print_result(fmt::format("calling all speech one speaker has a DER of {:.1f}% at collar {} s\n",
                             baseline.percent(baseline.total()), DerOptions().collar));
  }
}

}  // namespace ds::cli
