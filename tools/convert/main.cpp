#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "common/outputs.h"
#include "common/strings.h"
#include "engine/infer/diarize.h"
#include "engine/infer/recognize.h"
#include "engine/model/model_file.h"
#include "models/open/build_model.h"
#include "models/open/hugging_face.h"
#include "models/open/near_model.h"
#include "models/open/peft.h"
#include "models/registry.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/program.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;

enum class Storing { same, fp32, bf16, fp16, int8 };

std::optional<DType> matrix_type(Storing storing) {
  constexpr std::array kTypes = {DType::f32, DType::bf16, DType::f16, DType::i8};
  return storing == Storing::same ? std::nullopt : std::optional(kTypes.at(static_cast<size_t>(storing) - 1));
}

struct ConvertOptions {
  Storing storing = Storing::same;
  bool adapter = false;
  // The other fields only take and show the options. What counts is which of them were given.
  std::string model_conf, labels_path, cmvn_path, fbank_conf, embedder, language;
  bool last_tanh = false;
  int num_heads = 5, eend_heads = 4;
  data::FeatureOptions features;
  DecodeOptions decoding;
  DiarizeOptions diarizing;

  void describe(OptionList& list) {
    list.group("Storing");
    list.add_choice("precision", storing, {"same", "fp32", "bf16", "fp16", "int8"},
                    "The type in which OUT holds the weights' matrices; same keeps those of IN");
    list.add("adapter", adapter,
             "Write only the LoRA adapters of IN, as peft's folder OUT/; otherwise they are merged");
    list.group("Making a diarizer of two published models");
    list.add("embedder", embedder, "The CAM++ checkpoint, or its folder, to join with pyannote's segmenter IN");

    list.group("Side files; by default they are looked for beside IN and in its recipe");
    list.add("model-conf", model_conf, "ESPnet's model.json or model.conf, or EEND_PyTorch's train.yaml");
    list.add("cmvn-path", cmvn_path, "The cmvn.ark of an ESPnet model, which lets it take audio");
    list.add("fbank-conf", fbank_conf, "Kaldi's options for the filterbank of such a model");
    list.add("labels-path", labels_path, "The labels of deepspeech.pytorch or end2end-asr-pytorch, if IN has none");
    list.group("Network; what is not given here or below is as IN has it");
    list.add("last-tanh", last_tanh, "ESPnet: a tanh follows the last projection, as it did up to release 0.5.4");
    list.add("num-heads", num_heads, "end2end-asr-pytorch: attention heads").within(1, 256);
    list.add("transformer-encoder-n-heads", eend_heads, "EEND_PyTorch: attention heads").within(1, 1024);
    list.add("language", language, "Whisper: the language that it is to expect, or auto");
    features.describe(list);
    list.group("Decoding that a recogniser stores");
    decoding.describe_search(list);
    list.group("Decisions that a diarizer stores");
    diarizing.describe_stored(list);
  }
};

bool names_folder(const fs::path& out) {
  std::error_code absent;
  return !out.has_extension() || fs::is_directory(out, absent);
}

void claim_output(const fs::path& in, const fs::path& out) {
  require_local_output("OUT", out);
  if (!names_folder(out) && out.extension() != ".safetensors")
    fail<UsageError>("OUT must end in .safetensors, or in / for a Hugging Face folder, but is {}", out.string());
  outputs::add({.name = "OUT", .path = out, .kind = names_folder(out) ? outputs::Kind::folder : outputs::Kind::file});
  outputs::note_input(in);
  outputs::note_input_folder(in);
  outputs::check_all();
}

// So that the options apply to a model of ours as they do to any other.
ForeignModel describe_own(const std::string& path, Stream& stream) {
  const std::unique_ptr<Model> model = load_model(path, stream, make_architecture);
  ForeignModel own{.system = "dsengine",
                   .architecture = model->architecture_name(),
                   .architecture_settings = model->architecture_settings(),
                   .features = settings_of(model->features().options()),
                   .decoding = model->decoding(),
                   .scoring = model->scoring(),
                   .longest_clip_seconds = model->longest_clip_seconds(),
                   .cmvn = model->features().options().cmvn};
  if (model->has_labels()) own.labels = model->labels().spec();
  for (const Parameter& parameter : model->parameters().all()) own.tensors[parameter.name()] = parameter.stored(stream);
  return own;
}

void add_given_decoding(const Settings& given, ForeignModel& foreign) {
  const Settings known = make_architecture(foreign.architecture)->decoding({}, {});
  for (const auto& [name, text] : given) {
    if (known.contains(name)) foreign.decoding[name] = text;
  }
}

void require_usable_decoding(const Model& model) {
  if (model.job() == Job::recognition) {
    model.labels();  // throws for a model that was only pretrained
    decode_options(model);
  } else {
    diarize_options(model);
  }
}

void warn_about_idle(const OptionList& list, const Model& model, const std::vector<std::string>& side_files) {
  Settings effective = settings_of(model.features().options());
  effective.insert(model.architecture_settings().begin(), model.architecture_settings().end());
  effective.insert(model.decoding().begin(), model.decoding().end());
  Settings given = list.given_settings();
  given.erase("precision");
  given.erase("adapter");
  std::erase_if(given, [&](const auto& option) {
    const bool was_read = std::count(side_files.begin(), side_files.end(), option.second) > 0;
    const bool is_idle = !was_read && !effective.contains(option.first);
    if (is_idle && option.first == "embedder")
      fail<UsageError>("--embedder goes with pyannote's segmenter as IN, and this is another model");
    if (is_idle) warn(fmt::format("--{} has no effect on this model", option.first));
    return is_idle;
  });
  ConvertOptions options;
  OptionList rest;
  options.describe(rest);
  rest.apply_defaults(effective);
  rest.apply(given);
  rest.warn_about_unused(warn);
}

// transformers wants all tensors in one floating type.
DType type_for_folder(const Model& model, Storing storing) {
  if (const std::optional<DType> asked_for = matrix_type(storing)) return *asked_for;
  std::set<DType> types;
  for (const Parameter& parameter : model.parameters().all()) {
    if (parameter.is_linear()) types.insert(parameter.stored_type());
  }
  if (types.size() == 1 && !types.contains(DType::i8)) return *types.begin();
  if (!types.empty()) note("a Hugging Face folder has one floating type, so all tensors are written in fp32");
  return DType::f32;
}

std::string summary_of(const Model& model) {
  const data::FeatureOptions& features = model.features().options();
  const std::string input = !features.takes_audio() ? fmt::format("ready features of width {}", features.feature_width)
                                                    : fmt::format("audio at {} Hz as {} features", features.sample_rate,
                                                                  settings_of(features).at("features"));
  const std::string labels = model.has_labels() ? ", " + counted(model.labels().size(), "label") : "";
  return fmt::format("{}, {}{}; takes {}", model.architecture_name(),
                     counted(model.parameters().weight_count(), "parameter"), labels, input);
}

void run(const CommandLine& command_line) {
  ConvertOptions options;
  OptionList list;
  options.describe(list);
  Operands files{.usage = "IN OUT"};
  if (!command_line.parse(list,
                          "Writes the checkpoint IN, another system's or dsengine's, as the model file OUT.safetensors "
                          "or as the Hugging Face folder OUT/.",
                          &files))
    return;
  if (files.words.size() != 2 || files.words[0].empty() || files.words[1].empty())
    fail<UsageError>("give two files: IN and OUT.safetensors");
  const std::string& out = files.words[1];
  outputs::note_input(options.embedder);
  claim_output(files.words[0], out);
  const std::string in = fetch_model(files.words[0]);
  suggest_near_model(in);

  const Settings given = list.given_settings();
  if (options.adapter) {
    if (!names_folder(out) || given.size() > 1)
      fail<UsageError>("--adapter writes a folder OUT/, and takes no other option");
    export_peft(in, out);
    return print_result(fmt::format("{}: LoRA adapters\n", printable(out)));
  }
  const std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  ForeignModel foreign = is_model_file(in) ? describe_own(in, *stream) : import_model(in, given);
  note(fmt::format("reading a model of {}{}{}", foreign.system, foreign.side_files.empty() ? "" : ", with ",
                   fmt::join(foreign.side_files, ", ")));
  add_given_decoding(given, foreign);
  const std::unique_ptr<Model> model = build_model(foreign, in, *stream, {given, warn});
  require_usable_decoding(*model);
  warn_about_idle(list, *model, foreign.side_files);
  outputs::check_all();
  if (names_folder(out)) {
    export_hugging_face(*model, *stream, out, type_for_folder(*model, options.storing));
  } else {
    save_model(out, *model, *stream, {.matrix_type = matrix_type(options.storing)});
  }
  print_result(fmt::format("{}: {}\n", printable(out), summary_of(*model)));
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-convert", argc, argv, ds::cli::run); }
