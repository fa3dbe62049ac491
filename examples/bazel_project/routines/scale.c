#include "scale.h"

#include <stdint.h>

void scale(const int32_t* in, int32_t* out) {
  for (int i = 0; i < 6; ++i) out[i] = SCALE * in[i];
}
