// Prints what is said in a file, and then each word with its time.
#include <cstdio>
#include <dsengine/dsengine.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fprintf(stderr, "Usage: %s MODEL AUDIO\n", argv[0]);
    return 2;
  }
  const dsengine::Model model(argv[1]);  // all threads may share it
  dsengine::Session session(model);      // each thread has its own
  const dsengine::Transcript transcript = session.transcribe(dsengine::Audio::from_file(argv[2]));
  std::printf("%s\n", transcript.text.c_str());
  for (const dsengine::Word& word : transcript.words)
    std::printf("%.2f %.2f %s\n", word.start, word.end, word.text.c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
