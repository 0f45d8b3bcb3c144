#include "engine/io/file_kind.h"

#include <algorithm>
#include <array>

#include "common/strings.h"

namespace ds {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes, description;
};

constexpr std::string_view kAudioNotModel = "it is audio";
constexpr std::string_view kWebPage = "it is a web page, which a failed download leaves; download the file again";
constexpr std::array<Signature, 13> kSignatures{{
    {0, "version https://git-lfs", "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {0, "/annex/objects/", "it is a git-annex pointer; fetch the real file with `git annex get`"},
    {0, "\x1f\x8b", "it is compressed with gzip; unpack it first, with `tar xf` or `gunzip`"},
    {0, "BZh", "it is compressed with bzip2; unpack it first, with `tar xf` or `bunzip2`"},
    {1, "7zXZ", "it is compressed with xz; unpack it first, with `tar xf` or `unxz`"},
    {257, "ustar", "it is a tar archive; unpack it first, with `tar xf`"},
    {0, "GGUF", "it is a GGUF model"},
    {0, "lmgg", "it is a ggml model"},
    {1, "HDF\r\n", "it is an HDF5 file"},
    {4, "TFL3", "it is a TensorFlow Lite model"},
    {0, "RIFF", kAudioNotModel},
    {0, "fLaC", kAudioNotModel},
    {0, "OggS", kAudioNotModel},
}};

std::string first_bytes(const File& file) {
  std::string start(std::min<uint64_t>(file.size(), 512), '\0');
  file.read_at(0, start.data(), start.size());
  return start;
}

bool has_at(std::string_view start, size_t offset, std::string_view bytes) {
  return offset <= start.size() && start.substr(offset).starts_with(bytes);
}

}  // namespace

FileKind file_kind(const File& file) {
  using namespace std::string_view_literals;
  const std::string start = first_bytes(file);
  if (has_at(start, 4, "\0\0\0\0{"sv)) return FileKind::safetensors;
  if (start.starts_with("PK\x03\x04")) return FileKind::zip;
  // A pickle of PyTorch's magic number. From protocol 4 on, the length of a frame comes before it.
  constexpr std::string_view kMagicNumber = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  if (start.starts_with('\x80') && (has_at(start, 2, kMagicNumber) || has_at(start, 11, kMagicNumber)))
    return FileKind::legacy_pytorch;
  return FileKind::other;
}

bool may_be_tar(const File& file) {
  const std::string start = first_bytes(file);
  return start.starts_with("\x1f\x8b") || has_at(start, 257, "ustar");
}

std::string describe_file(const File& file) {
  const FileKind kind = file_kind(file);
  if (kind == FileKind::safetensors) return "it is a safetensors file";
  if (kind != FileKind::other) return "it looks like a PyTorch checkpoint";
  const std::string start = first_bytes(file);
  if (start.empty()) return "it is empty";
  for (const Signature& signature : kSignatures) {
    if (has_at(start, signature.offset, signature.bytes)) return std::string(signature.description);
  }
  if (start.starts_with('\x80')) return "it is a pickle that torch.save() did not write";
  const std::string lower = ascii_lower(trim(start));
  if (lower.starts_with("<!doctype") || lower.starts_with("<html")) return std::string(kWebPage);
  return start.find('\0') == std::string::npos ? "it holds text" : "its format is not known";
}

}  // namespace ds
