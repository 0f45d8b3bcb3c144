// Kaldi's data directories as manifests.
#pragma once

#include <string_view>

#include "data/manifests/kaldi_directory.h"
#include "data/manifests/manifest.h"

namespace ds::data {

bool is_kaldi_directory(const std::filesystem::path& folder, const ManifestOptions& options);
void read_kaldi_directory(const std::filesystem::path& folder, const ManifestOptions& options, const RowSink& sink);

// What a file that starts with this text is an index of, if it is an scp file.
std::optional<KaldiDirectory::Source> kaldi_index_kind(const std::filesystem::path& path, std::string_view text);
// An scp file, with the rest of the directory that it is in.
void read_kaldi_index(const std::filesystem::path& index, KaldiDirectory::Source source, const ManifestOptions& options,
                      const RowSink& sink);

}  // namespace ds::data
