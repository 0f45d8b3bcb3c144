/* Prints what is said in a file. Build: cc transcribe.c $(pkg-config --cflags --libs dsengine) */
#include <dsengine/dsengine.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "Usage: %s MODEL AUDIO\n", argv[0]);
    return 2;
  }
  ds_model* model = NULL;
  ds_session* session = NULL;
  ds_audio* audio = NULL;
  ds_result* result = NULL;

  ds_status status = ds_model_load(argv[1], NULL, &model);
  if (status == DS_OK) status = ds_session_create(model, NULL, &session);
  if (status == DS_OK) status = ds_audio_from_file(argv[2], &audio);
  const ds_audio* batch[] = {audio};
  if (status == DS_OK) status = ds_transcribe(session, batch, 1, &result);

  if (status != DS_OK) {
    fprintf(stderr, "%s\n", ds_last_error());
  } else {
    const ds_item* item = ds_result_item(result, 0);
    status = item->status;
    fprintf(status == DS_OK ? stdout : stderr, "%s\n", status == DS_OK ? item->text : item->error);
  }

  ds_result_free(result);
  ds_audio_free(audio);
  ds_session_free(session);
  ds_model_free(model);
  return status == DS_OK ? 0 : 1;
}
