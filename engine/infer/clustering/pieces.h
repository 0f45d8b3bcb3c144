// Short, overlapping stretches of speech, and the voice in each.
#pragma once

#include <vector>

#include "engine/infer/clustering/segmentation.h"
#include "engine/infer/clustering/voice.h"

namespace ds::clustering {

struct Piece {
  FrameRange frames;
  Voice voice;  // of unit length
};

// In order. None is too short to embed.
std::vector<FrameRange> find_pieces(const Segmentation& segmentation);

// Reads the recording again, as far as its last piece.
std::vector<Piece> embed_pieces(Stream& stream, const Model& model, const data::AudioSource& audio,
                                const Segmentation& segmentation, const OnSeconds& on_progress);

// The places of those that describe one voice well: they are long enough, and mostly of one person. Failing any, all.
std::vector<int64_t> clear_pieces(const Segmentation& segmentation, std::span<const Piece> pieces);

}  // namespace ds::clustering
