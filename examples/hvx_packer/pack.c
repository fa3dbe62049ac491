// Arranges i8 weights [rows][columns] as [rows / 32][columns / 4][32][4]. One HVX vector then holds four
// neighbouring weights of each of 32 output channels, which is what the vrmpy instruction multiplies.
//
// `rows` is a multiple of 32, `columns` of 128, and both buffers are aligned to 128 bytes.
#include <stdint.h>

#ifdef __HVX__
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

// Transposes 32 x 32 words. Each pass interleaves the two halves, and five passes swap the two indices.
static void pack_block(const int8_t* from, int32_t columns, int8_t* to) {
  HVX_Vector rows[32], next[32];
  for (int row = 0; row < 32; ++row) rows[row] = *(const HVX_Vector*)(from + row * columns);
  for (int pass = 0; pass < 5; ++pass) {
    for (int row = 0; row < 16; ++row) {
      HVX_VectorPair pair = Q6_W_vshuff_VVR(rows[row + 16], rows[row], -4);
      next[2 * row] = Q6_V_lo_W(pair);
      next[2 * row + 1] = Q6_V_hi_W(pair);
    }
    for (int row = 0; row < 32; ++row) rows[row] = next[row];
  }
  for (int row = 0; row < 32; ++row) ((HVX_Vector*)to)[row] = rows[row];
}
#else
static void pack_block(const int8_t* from, int32_t columns, int8_t* to) {
  for (int group = 0; group < 32; ++group)
    for (int row = 0; row < 32; ++row)
      for (int lane = 0; lane < 4; ++lane) *to++ = from[row * columns + 4 * group + lane];
}
#endif

void pack_weights(const int8_t* weights, int32_t rows, int32_t columns, int8_t* packed) {
  for (int32_t row = 0; row < rows; row += 32)
    for (int32_t column = 0; column < columns; column += 128, packed += 32 * 128)
      pack_block(weights + row * columns + column, columns, packed);
}
