#include "engine/decode/options/decode_options.h"
#include "engine/model/network.h"

namespace ds {

Settings Architecture::decoding(const Settings& stored, const Settings& given) const {
  return settings_of(overlay<DecodeOptions>(stored, given));
}

std::string Architecture::why_no_labels() const {
  return "this model was only pretrained, and has no output layer; train one with dsengine-train --finetune-from";
}

}  // namespace ds
