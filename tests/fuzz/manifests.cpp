// The bytes as a manifest of any format. Form feeds part them into the files of a Kaldi directory, or a lhotse pair.
#include "common/file.h"
#include "common/strings.h"
#include "data/manifests/manifest.h"
#include "data/manifests/shell.h"

namespace {

// These files find each other by name, so they need a folder.
std::filesystem::path input_file(const char* name, std::string_view bytes) {
  static const ds::data::ScratchFolder folder;
  ds::File file = ds::File::create(folder.path() / name);
  file.write(bytes);
  return file.path();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto read = [](const std::filesystem::path& path) {
    try {
      ds::data::read_manifest(path, [](const ds::data::ManifestRow& /*row*/) {});
    } catch (const ds::Error&) {
      return;
    }
  };
  const std::vector<std::string_view> parts = ds::split(bytes, '\f');
  const auto write = [&](const char* name, size_t part) {
    return input_file(name, part < parts.size() ? parts[part] : "");
  };
  write("text", 1);
  write("segments", 2);
  write("utt2spk", 3);
  write("reco2dur", 4);
  write("recordings", 1);
  read(input_file("manifest", bytes));
  if (parts.size() == 2) read(write("supervisions", 0));
  if (parts.size() > 2) read(write("wav.scp", 0));
  return 0;
}
