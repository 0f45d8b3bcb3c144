#include "data/timed/elan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/error.h"
#include "data/kaldi/table.h"
#include "data/timed/xml.h"

namespace ds::data {
namespace {

std::optional<double> from_milliseconds(std::string_view written) {
  const std::optional<double> value = parse_seconds(written);
  return value ? std::optional(*value / 1000) : std::nullopt;
}

// A project that has moved keeps its recordings beside it, so the bare name is a place to look too.
LinkedMedia media_of(const XmlElement& element) {
  LinkedMedia media{.origin = from_milliseconds(element["TIME_ORIGIN"]).value_or(0)};
  for (std::string_view url : {element["RELATIVE_MEDIA_URL"], element["MEDIA_URL"]}) {
    if (url.empty()) continue;
    if (url.starts_with("file:")) url.remove_prefix(url.starts_with("file://") ? 7 : 5);
    media.paths.emplace_back(url);
    media.paths.emplace_back(url.substr(url.find_last_of("/\\") + 1));
  }
  return media;
}

class ElanReader : public XmlVisitor {
 public:
  void open(const XmlElement& element) override {
    const std::string_view name = element.name;
    if (!std::exchange(has_root_, true) && name != "ANNOTATION_DOCUMENT")
      fail("it is XML of the kind <{:.40}>, and the only XML that is read is ELAN's", name);
    if (name == "HEADER") {
      const std::string_view units = element["TIME_UNITS"];
      if (!units.empty() && units != "milliseconds") fail("its times are in {:.40}, but must be milliseconds", units);
    } else if (name == "MEDIA_DESCRIPTOR") {
      constexpr size_t kMostMedia = 64;
      if (document_.media.size() < kMostMedia) document_.media.push_back(media_of(element));
    } else if (name == "TIME_SLOT") {
      if (const auto seconds = from_milliseconds(element["TIME_VALUE"]))
        slots_.emplace(element["TIME_SLOT_ID"], *seconds);
    } else if (name == "TIER") {
      open_tier(element);
    } else if (name == "ALIGNABLE_ANNOTATION" || name == "REF_ANNOTATION") {
      open_annotation(element);
    } else if (name == "ANNOTATION_VALUE") {
      in_value_ = !annotations_.empty();
    } else if (name == "LINGUISTIC_TYPE" && !element["CONTROLLED_VOCABULARY_REF"].empty()) {
      types_with_vocabulary_.emplace(element["LINGUISTIC_TYPE_ID"]);
    }
  }
  void text(std::string_view part) override {
    if (in_value_) annotations_.back().text += part;
  }
  void close(std::string_view /*name*/) override { in_value_ = false; }

  ElanDocument finish() {
    std::vector<Tier>& tiers = document_.tiers;
    for (size_t i = 0; i < tiers.size(); ++i) {
      const auto parent = std::ranges::find(tiers, parents_[i], &Tier::name);
      if (!parents_[i].empty() && parent != tiers.end()) tiers[i].parent = parent - tiers.begin();
      tiers[i].has_fixed_vocabulary = types_with_vocabulary_.contains(tiers[i].type);
    }
    const Annotation* previous = nullptr;
    for (Annotation& annotation : annotations_) {
      std::vector<Cue>& cues = tiers[annotation.tier].cues;
      // The parts of one annotation have no times of their own.
      if (previous != nullptr && previous->tier == annotation.tier && !annotation.refers_to.empty() &&
          previous->refers_to == annotation.refers_to) {
        cues.back().text += ' ' + annotation.text;
      } else {
        cues.push_back(cue_of(annotation));
      }
      previous = &annotation;
    }
    return std::move(document_);
  }

 private:
  struct Annotation {
    std::string start_slot, end_slot, refers_to, text;
    size_t tier = 0;
    int64_t line = 0;
  };

  void open_tier(const XmlElement& element) {
    if (document_.tiers.size() == kMostTiers) fail("it has more tiers than the limit of {}", kMostTiers);
    document_.tiers.push_back({.name = std::string(element["TIER_ID"]),
                               .participant = std::string(element["PARTICIPANT"]),
                               .type = std::string(element["LINGUISTIC_TYPE_REF"])});
    parents_.emplace_back(element["PARENT_REF"]);
  }

  void open_annotation(const XmlElement& element) {
    constexpr size_t kMostAnnotations = 1'000'000;
    if (document_.tiers.empty()) fail("an annotation stands outside any tier");
    if (annotations_.size() == kMostAnnotations) fail("it has more annotations than the limit of {}", kMostAnnotations);
    places_.emplace(element["ANNOTATION_ID"], annotations_.size());
    annotations_.push_back({.start_slot = std::string(element["TIME_SLOT_REF1"]),
                            .end_slot = std::string(element["TIME_SLOT_REF2"]),
                            .refers_to = std::string(element["ANNOTATION_REF"]),
                            .tier = document_.tiers.size() - 1,
                            .line = element.line});
  }

  Cue cue_of(Annotation& annotation) const {
    constexpr int kMostReferences = 16;  // they may form a circle
    const Annotation* timed = &annotation;
    for (int step = 0; step < kMostReferences && !timed->refers_to.empty(); ++step) {
      const auto place = places_.find(timed->refers_to);
      if (place == places_.end()) break;
      timed = &annotations_[place->second];
    }
    Cue cue{.text = std::move(annotation.text), .line = annotation.line};
    const auto start = slots_.find(timed->start_slot), end = slots_.find(timed->end_slot);
    if (start != slots_.end()) cue.start = cue.end = start->second;
    if (end != slots_.end()) cue.end = end->second;
    if (start == slots_.end()) cue.start = cue.end;
    if (start == slots_.end() || end == slots_.end()) cue.problem = "the annotation's start or end has no time";
    return cue;
  }

  ElanDocument document_;
  std::vector<std::string> parents_;  // of each tier
  std::map<std::string, double> slots_;
  std::vector<Annotation> annotations_;
  std::map<std::string, size_t> places_;  // among them, by id
  std::set<std::string> types_with_vocabulary_;
  bool has_root_ = false, in_value_ = false;
};

}  // namespace

ElanDocument parse_elan(std::string_view name, std::string_view text) {
  ElanReader reader;
  parse_xml(name, text, reader);
  return reader.finish();
}

}  // namespace ds::data
