#include "random.h"

#include <math.h>
#include <string.h>

static uint64_t state;

void random_seed(uint64_t seed)
{
    state = seed;
}

/* SplitMix64: a counter, scrambled. Any seed is as good as another. */
uint64_t random_bits(void)
{
    uint64_t bits = state += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

double random_uniform(double low, double high)
{
    return low + (high - low) * ((double)(random_bits() >> 11) * 0x1p-53);
}

int64_t random_range(int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits() % ((uint64_t)(high - low) + 1));
}

/* The Box-Muller transform. */
double random_normal(double mean, double deviation)
{
    double radius = sqrt(-2 * log(1 - random_uniform(0, 1)));

    return mean + deviation * radius * cos(random_uniform(0, 2 * M_PI));
}

void random_bytes(void *output, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((unsigned char *)output)[i] = (unsigned char)random_bits();
}

void random_text(char *output, size_t size, const char *alphabet)
{
    size_t length = random_bits() % size;

    for (size_t i = 0; i < length; i++)
        output[i] = (char)(alphabet ? alphabet[random_bits() % strlen(alphabet)] : random_range(1, 255));
    output[length] = '\0';
}
