#pragma once

#include "test/driver/machine/Program.h"

namespace standin {

/// Ranks the instructions so that each comes before those that every path from it must pass.
/// Diverged lanes then meet again as on a device, however the blocks are laid out. The last
/// instruction must be an exit.
void rankForReconvergence(std::vector<Instruction> &code);

} // namespace standin
