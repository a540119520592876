/* What a process that only claims to be a Go program can do to its reader. Real ones are in test_go.py. */
#include <sys/mman.h>

#include "harness.h"
#include "procfs/go/functions.h"
#include "procfs/go/heap.h"

enum {
    WORDS = 2048,
    BYTES = WORDS * 8,
};

/* Small numbers and addresses within it, so that readers get far. */
static GoImage *make_image(void)
{
    GoImage *image = calloc(1, sizeof *image);
    uint64_t words[WORDS];

    for (size_t i = 0; i < WORDS; i++) {
        const uint64_t choices[] = { 0,
                                     1,
                                     random_bits() % 40,
                                     random_bits() % WORDS * 8,
                                     random_bits(),
                                     random_bits() % BYTES << 32 | random_bits() % BYTES };

        words[i] = choices[random_bits() % ARRAY_SIZE(choices)];
    }
    image->file_fd = memfd_create("image", 0);
    image->memory_fd = dup(image->file_fd);
    ck_assert_int_eq(write(image->file_fd, words, sizeof words), sizeof words);
    image->machine = random_range(0, 1) ? EM_X86_64 : EM_AARCH64;
    image->is_old = random_range(0, 1);
    image->segments[image->segment_count++] = (Elf64_Phdr){ .p_filesz = BYTES };
    memcpy(&image->module, words, sizeof image->module);
    return image;
}

TEST(any_image_is_read_within_bounds)
{
    for (int round = 0; round < 200; round++) {
        CLEANUP(go_image_freep) GoImage *image = make_image();
        GoVariables variables;
        GoCrowd crowds[GO_MAX_CROWDS];
        GoProfile profile = { 0 };
        GoLine line;

        assert_that(go_find_variables(image, &variables) == -EPROTO, "round %d", round);
        for (int i = 0; i < 20; i++) {
            go_find_line(image, image->module.code.start + random_bits() % BYTES, &line);
            assert_that(strlen(line.function) < sizeof line.function && strlen(line.file) < sizeof line.file,
                        "round %d", round);
        }
        variables =
            (GoVariables){ .buckets = random_bits() % WORDS * 8, .goroutines = random_bits() % WORDS * 8 };
        assert_that(go_read_goroutines(image, &variables, crowds) <= GO_MAX_CROWDS, "round %d", round);
        assert_that(go_read_profile(image, &variables, &profile) <= 0, "round %d", round);
        free(profile.buckets);
    }
}

TEST(a_list_of_buckets_that_has_no_end_is_refused)
{
    CLEANUP(go_image_freep) GoImage *image = make_image();
    const uint64_t words[] = { 8, 0, 8, 1, 0, 16, 0 };
    GoProfile profile;

    ck_assert_int_eq(pwrite(image->file_fd, words, sizeof words, 0), sizeof words);
    ck_assert_int_eq(go_read_profile(image, &(GoVariables){ .buckets = 0 }, &profile), -EPROTO);
}
