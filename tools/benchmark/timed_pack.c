// The example's packer, which also adds the seconds that it takes to the file `seconds`.
#include <stdint.h>
#include <stdio.h>
#include <time.h>

void pack_weights(const int8_t* weights, int32_t rows, int32_t columns, int8_t* packed);

void timed_pack(const int8_t* weights, int32_t rows, int32_t columns, int8_t* packed) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  pack_weights(weights, rows, columns, packed);
  clock_gettime(CLOCK_MONOTONIC, &end);
  FILE* log = fopen("seconds", "a");
  fprintf(log, "%lde-6\n", (long)((end.tv_sec - start.tv_sec) * 1000000 + (end.tv_nsec - start.tv_nsec) / 1000));
  fclose(log);
}
