#include "tools/serve/answers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "tools/client/formats.h"
#include "tools/client/voices.h"
#include "tools/serve/http/refusal.h"
#include "tools/serve/transcript_json.h"

namespace ds::serve {
namespace {

using Names = std::set<std::string>;

Response json_answer(const Json& json) { return {.body = as_text(json) + '\n'}; }

std::string subtitles(const std::string& format, const Finding& found) {
  return cli::formatted(format == "srt" ? cli::Format::srt : cli::Format::vtt, found.transcript,
                        {.seconds = found.seconds});
}

// OpenAI's is the text alone, which has no place for speakers.
Response brief_answer(const Finding& found) {
  Json body = {{"text", found.transcript.text}};
  if (cli::has_speakers(found.transcript)) body["segments"] = json_segments(found.transcript, found.seconds, false);
  return json_answer(body);
}

Response text_answer(const Finding& found) {
  const dsengine::Transcript& transcript = found.transcript;
  return {.body = cli::has_speakers(transcript) ? cli::formatted(cli::Format::text, transcript, {})
                                                : transcript.text + '\n',
          .content_type = "text/plain; charset=utf-8"};
}

Response verbose_answer(const Finding& found, const std::string& task, bool with_words) {
  const dsengine::Transcript& transcript = found.transcript;
  Json body = {{"task", task},
               {"language", transcript.language.empty() ? "unknown" : transcript.language},
               {"duration", to_thousandths(found.seconds)},
               {"text", transcript.text},
               {"segments", json_segments(transcript, found.seconds, true)}};
  if (with_words) body["words"] = json_words(transcript);
  return json_answer(body);
}

Response diarized_answer(const Finding& found) {
  return json_answer({{"task", "transcribe"},
                      {"duration", to_thousandths(found.seconds)},
                      {"text", found.transcript.text},
                      {"segments", json_speaker_segments(found.transcript)}});
}

Response last_events(const Finding& found, bool by_speaker) {
  const std::string& text = found.transcript.text;
  Response all = as_event(json_answer({{"type", "transcript.text.done"}, {"text", text}}));
  std::string before;
  if (by_speaker) {
    for (const Json& segment : json_speaker_segments(found.transcript)) before += as_event(json_answer(segment)).body;
  } else if (text.size() > found.told.size() && text.starts_with(found.told)) {
    before = text_event(text.substr(found.told.size())).body;
  }
  all.body = before + all.body + "data: [DONE]\n\n";
  return all;
}

// Completes a plan with the fields that steer Whisper, and names those that are neither such nor `known`.
Plan with_other_fields(Plan plan, const Upload& upload, const Offer& offer, Names known) {
  const bool prompts = offer.takes_prompts && plan.work.kind != Work::Kind::diarize;
  for (const std::string& name : prompts ? Names{"language", "prompt", "temperature"} : Names()) {
    known.insert(name);
    if (upload.field(name).empty()) continue;
    check_prompting(name, plan.work.settings[name] = upload.field(name));
  }
  Names others;
  for (const auto& field : upload.fields) {
    // They go into a header.
    const bool is_plain = std::ranges::all_of(field.first, [](char c) { return c > ' ' && c <= '~'; });
    if (!known.contains(field.first)) others.insert(is_plain ? field.first.substr(0, 64) : "?");
  }
  plan.ignored_fields = fmt::format("{}", fmt::join(others, ", "));
  return plan;
}

bool wants_words(const Upload& upload) {
  Names asked;
  for (const auto& [name, value] : upload.fields) {
    if (name != "timestamp_granularities[]" && name != "timestamp_granularities") continue;
    if (value != "word" && value != "segment") throw Refusal(400, "timestamp_granularities must be word or segment");
    asked.insert(value);
  }
  return asked.empty() || asked.contains("word");
}

std::function<Response(const Finding&)> openai_answer(const std::string& format, bool with_words, const Offer& offer,
                                                      const std::string& task) {
  if (format == "json") return brief_answer;
  if (format == "text") return text_answer;
  if (format == "verbose_json") return [=](const Finding& found) { return verbose_answer(found, task, with_words); };
  if (format == "srt" || format == "vtt") {
    return [format](const Finding& found) {
      return Response{.body = subtitles(format, found),
                      .content_type = format == "srt" ? "text/plain; charset=utf-8" : "text/vtt; charset=utf-8"};
    };
  }
  if (format != "diarized_json")
    throw Refusal(
        400,
        fmt::format("response_format must be json, verbose_json, diarized_json, text, srt or vtt, not {:.40}", format));
  if (!offer.diarizes) throw Refusal(400, "diarized_json needs a diarizer; start the server with --diarizer-path");
  return diarized_answer;
}

Plan plan_openai(const Upload& upload, const Offer& offer, const std::string& task) {
  const std::string format = upload.field("response_format", "json");
  Plan plan;
  plan.answer = openai_answer(format, wants_words(upload), offer, task);
  plan.is_in_events = upload.flag("stream");
  if (plan.is_in_events) {
    const bool by_speaker = format == "diarized_json";
    if (!by_speaker && format != "json" && format != "text")
      throw Refusal(400, "stream=true needs the response_format json, text or diarized_json");
    plan.answer = [by_speaker](const Finding& found) { return last_events(found, by_speaker); };
    plan.tells_early = !by_speaker;
    if (!by_speaker) plan.work.kind = Work::Kind::transcribe_without_speakers;
  }
  // Its clients must name a model.
  Names known = {"model", "response_format", "stream", "timestamp_granularities[]", "timestamp_granularities"};
  if (upload.field("chunking_strategy") == "auto") known.insert("chunking_strategy");
  return with_other_fields(plan, upload, offer, known);
}

}  // namespace

Plan plan_transcribe(const Upload& upload, const Offer& offer) {
  const auto answer = [with_subtitles = upload.flag("subtitles")](const Finding& found) {
    const dsengine::Transcript& transcript = found.transcript;
    Json texts = Json::array({transcript.text});
    for (size_t i = 1; i < transcript.hypotheses.size(); ++i) texts.push_back(transcript.hypotheses[i].text);
    Json body = {{"status", "OK"},
                 {"transcription", Json::array({texts})},
                 {"duration", to_thousandths(found.seconds)},
                 {"words", json_words(transcript)}};
    if (transcript.capped) body["capped"] = true;
    if (with_subtitles) body["subtitles"] = {{"srt", subtitles("srt", found)}, {"vtt", subtitles("vtt", found)}};
    return json_answer(body);
  };
  return with_other_fields({.answer = answer}, upload, offer, {"subtitles"});
}

Plan plan_openai_transcription(const Upload& upload, const Offer& offer) {
  return plan_openai(upload, offer, offer.task);
}

Plan plan_openai_translation(const Upload& upload, const Offer& offer) {
  if (!offer.takes_prompts)
    throw Refusal(400, "this server's model cannot translate; that needs a multilingual Whisper");
  Plan plan = plan_openai(upload, offer, "translate");
  plan.work.settings["task"] = "translate";
  return plan;
}

Plan plan_diarize(const Upload& upload, const Offer& offer) {
  const auto answer = [](const Finding& found) {
    return json_answer(
        {{"status", "OK"}, {"duration", to_thousandths(found.seconds)}, {"turns", json_turns(found.transcript)}});
  };
  return with_other_fields({.work = {.kind = Work::Kind::diarize}, .answer = answer}, upload, offer, {});
}

void check_prompting(const std::string& name, const std::string& value) {
  constexpr size_t kLongest = 8192;
  if (value.size() > kLongest || value.find('\0') != std::string::npos)
    throw Refusal(400, fmt::format("{} must be text of at most {} bytes", name, kLongest));
}

Response text_event(const std::string& more) {
  return as_event(json_answer({{"type", "transcript.text.delta"}, {"delta", more}}));
}

Response as_event(const Response& answer) {
  // The header keeps nginx from holding events back.
  return {.body = "data: " + answer.body + '\n',
          .content_type = "text/event-stream; charset=utf-8",
          .headers = {{"X-Accel-Buffering", "no"}}};
}

Response health_answer(const Offer& offer) {
  return json_answer({{"status", "OK"}, {"transcribes", offer.transcribes}, {"diarizes", offer.diarizes}});
}

Response models_answer(const std::string& path, const Offer& offer) {
  const Json model = {
      {"id", offer.model_name}, {"object", "model"}, {"created", offer.loaded_at}, {"owned_by", "dsengine"}};
  // Any name stands for the one model, here as in a request.
  return json_answer(path == "/v1/models" ? Json{{"object", "list"}, {"data", Json::array({model})}} : model);
}

Response error_answer(const std::string& path, int status, const std::string& message) {
  const char* type = status >= 500 ? "server_error" : status == 429 ? "rate_limit_error" : "invalid_request_error";
  Response response =
      json_answer(path.starts_with("/v1/")
                      ? Json{{"error", {{"message", message}, {"type", type}, {"param", nullptr}, {"code", nullptr}}}}
                      : Json{{"status", "error"}, {"message", message}});
  response.status = status;
  if (status == 429 || status == 503) response.headers["Retry-After"] = "1";
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

int status_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->status();
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return 503;
  const auto* failure = dynamic_cast<const dsengine::Error*>(&error);
  switch (failure != nullptr ? failure->status() : DS_FAILED) {
    case DS_BAD_AUDIO:
    case DS_INVALID_ARGUMENT: return 400;
    case DS_TOO_LONG: return 413;
    case DS_OUT_OF_MEMORY: return 503;
    default: return 500;
  }
}

}  // namespace ds::serve
