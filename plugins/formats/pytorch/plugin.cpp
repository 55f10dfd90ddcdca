#include <weightmill/plugin.hpp>

#include "checkpoint.hpp"

WEIGHTMILL_PLUGINS(wm::Plugin("pytorch", "Reads PyTorch checkpoints without running their code")
                       .reader<pytorch::Reader>())
