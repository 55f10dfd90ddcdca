#include <weightmill/plugin.hpp>

#include "phonon.hpp"

WEIGHTMILL_PLUGINS(wm::Plugin("phonon", "Phonon release archives (.bps.tar.zst)")
                       .text("profile", "parity", "the name of the release in its manifest")
                       .writer<phonon::Writer>({.needs = WM_NEEDS_FILE_RANGES,
                                                .memory = phonon::Writer::kMemory})
                       .archive<phonon::Reader>())
