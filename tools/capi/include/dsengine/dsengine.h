/* dsengine's C interface. docs/embedding.md is its manual.
 *
 * Models, audio and results are immutable, and any number of threads may share them. A session or a stream serves one
 * thread at a time. Handles may be freed in any order, and freeing NULL does nothing.
 *
 * No call exits, prints or throws. One that fails sets its new handle to NULL.
 * Text is UTF-8. Times are seconds from the start of the audio.
 */
#ifndef DSENGINE_DSENGINE_H
#define DSENGINE_DSENGINE_H

/* NOLINTBEGIN(modernize-use-using): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add failures, so treat all but DS_OK as one. */
typedef enum ds_status {
  DS_OK = 0,
  DS_FAILED = 1,           /* for a cause that has no status of its own */
  DS_INVALID_ARGUMENT = 2, /* also an unknown setting, or a wrong value for one */
  DS_BAD_MODEL = 3,        /* missing, damaged or foreign */
  DS_BAD_AUDIO = 4,        /* missing, damaged or in an unsupported encoding */
  DS_UNSUPPORTED = 5,      /* this model cannot do that */
  DS_TOO_LONG = 6,
  DS_OUT_OF_MEMORY = 7,
  DS_CANCELLED = 8
} ds_status;

/* Why this thread's last failed call failed. It lasts until the thread's next failure. */
const char* ds_last_error(void);
const char* ds_version(void);
/* The GPUs that can be used. If there are none, ds_last_error() says why. */
int32_t ds_gpu_count(void);

/* Option structs start with their size, so that they can grow. A field of zero has its default, and so has every field
 * where NULL is passed for the struct:
 *
 *   ds_model_options options = {sizeof options};
 */

/* An option of dsengine-transcribe for decoding, channels, cutting or diarizing, without its dashes: {"decoder",
 * "beam"}. Each "boost" adds a phrase. Of any other name, the last counts. */
typedef struct ds_setting {
  const char* name;
  const char* value;
} ds_setting;

/* ---- Models ---- */

typedef struct ds_model ds_model;

typedef struct ds_model_options {
  size_t size;
  const char* device;         /* "cpu", the default, or "cuda:N" */
  const ds_setting* settings; /* over those of the model file; a language model is loaded once, here */
  size_t setting_count;
  /* Gets warnings, from any thread that uses the model, until its last handle is freed. */
  void (*log)(void* log_data, const char* message);
  void* log_data;
  const char* precision;   /* of matrix products in all its sessions: "fp32", the default, or another of --precision */
  const char* gpu_kernels; /* "auto", the default, or "plain": see --gpu-kernels */
  const char* rnn_method;  /* "auto", the default, "cudnn" or "steps": see --rnn-method */
} ds_model_options;

enum {
  DS_CAN_TRANSCRIBE = 1,
  DS_CAN_DIARIZE = 2,
  DS_CAN_STREAM = 4,
  DS_HAS_LOG_PROBS = 8,
  DS_TAKES_PROMPTS = 16 /* the settings language, task, prompt and temperature */
};

typedef struct ds_model_info {
  const char* architecture;
  uint32_t abilities;
  int32_t sample_rate;       /* other rates are resampled */
  double frame_seconds;      /* from one output frame to the next */
  const char* const* labels; /* a diarizer has none */
  int32_t label_count;
  int32_t blank;
  const char* gpu_kernels; /* "fast" if those passed their check when it was loaded, or "plain"; "" on the CPU */
  const char* rnn_method;  /* as it was chosen; "" on the CPU, and for a model with no recurrent layer */
  const char* precision;   /* what "auto" has become, or the one that was asked for */
  int32_t times_words;     /* not 0 if it finds when each word was said; otherwise words are spread over the sound */
} ds_model_info;

/* Takes whatever the programs' --model-path takes. */
ds_status ds_model_load(const char* path, const ds_model_options* options, ds_model** model);
/* Lasts as long as the model. */
const ds_model_info* ds_model_get_info(const ds_model* model);
void ds_model_free(ds_model* model);

/* ---- Audio ---- */

/* A recording of any length. Opening learns its length, for which some formats are read through.
 * It is decoded a block at a time when it is used. */
typedef struct ds_audio ds_audio;

/* The file is opened again, by this path, whenever it is used. */
ds_status ds_audio_from_file(const char* path, ds_audio** audio);
/* The bytes of an audio file. They are not copied, and must outlive the handle. */
ds_status ds_audio_from_bytes(const void* bytes, size_t count, ds_audio** audio);
/* One channel, with full scale at 1. They are not copied, and must outlive the handle. */
ds_status ds_audio_from_samples(const float* samples, size_t count, int32_t sample_rate, ds_audio** audio);
double ds_audio_seconds(const ds_audio* audio);
void ds_audio_free(ds_audio* audio);

/* ---- Results ---- */

/* Owns all that its accessors return. */
typedef struct ds_result ds_result;

/* The next four come in arrays, so they never change. A later release adds to ds_item instead. */
typedef struct ds_word {
  const char* text;
  double start, end;
  double confidence;      /* from 0 to 1 */
  int32_t speaker;        /* from 0, or -1 if no diarizer heard anyone */
  int32_t joins_previous; /* not 0 if no space comes before it, as in Chinese */
} ds_word;

typedef struct ds_word_detail {
  const int32_t* tokens; /* the labels that spell it */
  size_t token_count;
  double log_prob;    /* the sum of theirs */
  double piece_start; /* of the piece of the recording that it was heard in */
  double temperature; /* at which Whisper sampled that piece, or 0 */
  double no_speech;   /* Whisper's probability that nobody speaks in it, or 0 */
} ds_word_detail;

typedef struct ds_turn {
  double start, end;
  int32_t speaker; /* from 0 */
} ds_turn;

typedef struct ds_hypothesis {
  const char* text;
  double score; /* the search's, in natural logarithms; higher is better */
} ds_hypothesis;

/* What was found in one recording. */
typedef struct ds_item {
  ds_status status;  /* a bad recording fails alone, and its batch-mates are not affected */
  const char* error; /* "" with DS_OK */
  const char* text;
  const ds_word* words;
  size_t word_count;
  const ds_hypothesis* hypotheses; /* up to the setting "nbest", the best first */
  size_t hypothesis_count;
  const ds_turn* turns; /* by their start */
  size_t turn_count;
  int32_t capped; /* not 0 if a search reached its length limit, so that the text may be cut off or repeat itself */
  /* For each word, its channel from 0, or -1 if the channels were mixed. The words of channels that were transcribed
   * apart come a turn at a time, so their times may overlap. */
  const int32_t* word_channels;
  const char* language; /* the code of what most of it is spoken in, or "" if the model does not tell */
  /* By speaker, if the diarizer was given known voices; "" for one who is not among them. Otherwise the count is 0. */
  const char* const* speaker_names;
  size_t speaker_name_count;
  const ds_word_detail* word_details; /* for each word */
} ds_item;

/* Natural logarithms, as [batch, frames, classes] in input order, with zeros past each length. */
typedef struct ds_log_probs {
  const float* values;
  size_t batch, frames, classes; /* `frames` is the longest of `lengths` */
  const int32_t* lengths;
} ds_log_probs;

/* The items are in input order. NULL past the last. */
const ds_item* ds_result_item(const ds_result* result, size_t index);
/* NULL unless the result is ds_compute_log_probs()'s. */
const ds_log_probs* ds_result_log_probs(const ds_result* result);
void ds_result_free(ds_result* result);

/* ---- Sessions ---- */

/* One caller's threads and working memory. Keep it between calls, which then allocate little. */
typedef struct ds_session ds_session;

typedef struct ds_session_options {
  size_t size;
  int32_t threads;            /* the caller's included; the default is 1. Results do not depend on it */
  int64_t memory_limit_mib;   /* of working tensors; by default there is none */
  const ds_setting* settings; /* over those of the model */
  size_t setting_count;
  const ds_model* diarizer; /* gives the words their speakers; of the same device and precision */
  /* Called on the calling thread as work goes on, with the share of the call that is done. An answer other than 0 ends
   * the call with DS_CANCELLED. A stream's calls do not use it. */
  int (*progress)(void* progress_data, double done);
  void* progress_data; /* also for `text` */
  /* Called on the calling thread with the next part of a recording's text, once that is final. The parts start the
   * item's text. They end early, or never come, where channels are transcribed apart or the language is in doubt. */
  void (*text)(void* progress_data, size_t recording, const char* more);
  /* Another session of this model, whose threads and working memory are used in place of new ones, so that settings for
   * one call cost little. Only one of those that share may work at a time, but one may work while another waits in its
   * `progress`. */
  const ds_session* shares;
} ds_session_options;

ds_status ds_session_create(const ds_model* model, const ds_session_options* options, ds_session** session);
/* From any thread. The call in progress ends with DS_CANCELLED after its current batch, and so do all later ones. */
void ds_session_cancel(ds_session* session);
void ds_session_free(ds_session* session);

/* Long recordings are cut at pauses, and the pieces of all are batched. A recording's result does not depend on the
 * others. */
ds_status ds_transcribe(ds_session* session, const ds_audio* const* audio, size_t count, ds_result** result);
/* Times the words of a known transcript. It needs DS_HAS_LOG_PROBS. */
ds_status ds_align(ds_session* session, const ds_audio* audio, const char* text, ds_result** result);
/* Gives turns alone, by the session's model or else by its diarizer. */
ds_status ds_diarize(ds_session* session, const ds_audio* const* audio, size_t count, ds_result** result);
/* The CTC output for whole clips, an hour at most in all, for a decoder of your own. */
ds_status ds_compute_log_probs(ds_session* session, const ds_audio* const* audio, size_t count, ds_result** result);

/* ---- Streams ---- */

/* Live audio. It works in its session, so it must not be used while another thread uses that. */
typedef struct ds_stream ds_stream;

ds_status ds_stream_create(ds_session* session, int32_t sample_rate, ds_stream** stream);
/* Any number of samples, of one channel. */
ds_status ds_stream_feed(ds_stream* stream, const float* samples, size_t count);
/* The transcript so far. Its end may still change. */
ds_status ds_stream_partial(ds_stream* stream, ds_result** result);
/* The same from one of its words on, at a cost that does not grow with those before. `settled_words` gets the number of
 * words, from the stream's start, that can no longer change. `first_word` must be no more than that. */
ds_status ds_stream_partial_from(ds_stream* stream, size_t first_word, size_t* settled_words, ds_result** result);
/* Takes the audio to have ended and gives the whole transcript. Nothing can then be fed until a reset. */
ds_status ds_stream_finish(ds_stream* stream, ds_result** result);
/* Forgets all audio, for the next utterance. */
ds_status ds_stream_reset(ds_stream* stream);
void ds_stream_free(ds_stream* stream);

/* ---- Profiling ---- */

/* Starts to time each op of the library, on all threads. There is one profile at a time. */
ds_status ds_profile_start(const char* trace_path);
/* Writes the Chrome trace. `table`, unless it is NULL, gets the times as text for people to read, which lasts until the
 * next call. */
ds_status ds_profile_finish(const char** table);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using) */

#endif
