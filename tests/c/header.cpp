// The header compiles as C++, and its names link.
#include <dovetail.h>

int main() {
  dovetail_result result{};
  result.size = sizeof result;
  bool refused = dovetail_tracker_shuffles(0, &result) == DOVETAIL_INVALID_ARGUMENT;
  return refused && dovetail_abi_version() == DOVETAIL_ABI_VERSION ? 0 : 1;
}
