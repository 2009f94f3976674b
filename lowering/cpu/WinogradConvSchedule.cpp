#include "lowering/cpu/Schedules.h"

namespace ingot::cpu {

void scheduleWinogradConv(Kernel &k, WinogradConvOp op) {}

} // namespace ingot::cpu
