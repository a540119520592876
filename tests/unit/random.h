/* Repeatable random numbers for property tests. The harness seeds them before each test, from
 * MEMMOND_TEST_SEED or else with 1, and prints the seed after a failure. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void random_seed(uint64_t seed);

uint64_t random_bits(void);
double random_uniform(double low, double high);  /* low <= result < high */
int64_t random_range(int64_t low, int64_t high); /* both ends included */
double random_normal(double mean, double deviation);
void random_bytes(void *output, size_t length);

/* A string of random length that fits in `size`, drawn from `alphabet`, or with NULL from all bytes. */
void random_text(char *output, size_t size, const char *alphabet);
