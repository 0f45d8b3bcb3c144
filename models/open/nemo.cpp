#include "models/open/nemo.h"

#include "models/family.h"
#include "models/registry.h"

namespace ds {

ForeignModel import_nemo(const std::filesystem::path& path) {
  NemoArchive archive = NemoArchive::read(path);
  for (const Family& family : all_families()) {
    if (!family.nemo || !family.nemo->recognises(archive)) continue;
    ForeignModel foreign = family.nemo->read(std::move(archive));
    foreign.system = "NeMo";
    foreign.architecture = family.make()->name();
    return foreign;
  }
  fail("{} holds a model of class {:.100}. Only FastConformer with a CTC, RNN-T or TDT head is supported",
       path.string(), archive.config.text("target").value_or("unknown"));
}

}  // namespace ds
