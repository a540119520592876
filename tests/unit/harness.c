#include "harness.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/units.h"

/* Only a hang takes this long, even under sanitizers on a busy machine. */
#define TIMEOUT_SECONDS 120

#define SEED_VARIABLE "MEMMOND_TEST_SEED"

static SRunner *runner;
static uint64_t seed = 1;
static char run_directory[PATH_MAX / 2];

/* Each test starts from the seed, so it draws the same numbers alone as in a full run. */
static void start_test(void)
{
    random_seed(seed);
}

/* ".../tests/unit/base/test-units.c" gives "base/units". Check keeps the pointer. */
static char *suite_name(const char *file)
{
    const char *path = file;
    char *name;

    for (const char *found; (found = strstr(path, "tests/unit/"));)
        path = found + strlen("tests/unit/");
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    const char *topic = skip_prefix(base, "test-") ?: base;
    if (asprintf(&name, "%.*s%.*s", (int)(base - path), path, (int)strcspn(topic, "."), topic) < 0)
        abort();
    return name;
}

/* The constructors of one file run one after another. */
void harness_register(const TTest *test)
{
    static const char *current_file;
    static Suite *suite;

    if (!runner)
        runner = srunner_create(NULL);
    if (!current_file || !streq(current_file, test->file)) {
        current_file = test->file;
        suite = suite_create(suite_name(test->file));
        srunner_add_suite(runner, suite);
    }

    TCase *test_case = tcase_create(test->name);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(test_case, start_test, NULL);
    tcase_add_test(test_case, test);
    suite_add_tcase(suite, test_case);
}

const char *test_directory(void)
{
    static char path[sizeof run_directory + NAME_MAX];
    static const char *owner;

    if (owner != tcase_name()) {
        owner = tcase_name();
        snprintf(path, sizeof path, "%s/XXXXXX", run_directory);
        ck_assert_ptr_nonnull(mkdtemp(path));
    }
    return path;
}

const char *test_write_file(const char *name, const char *contents)
{
    static char path[PATH_MAX];

    ck_assert_int_lt(snprintf(path, sizeof path, "%s/%s", test_directory(), name), sizeof path);
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(contents, file), 0);
    ck_assert_int_eq(fclose(file), 0);
    return path;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path);
}

int main(void)
{
    const char *chosen_seed = getenv(SEED_VARIABLE);

    if (chosen_seed && parse_unsigned(chosen_seed, UINT64_MAX, &seed) < 0) {
        fprintf(stderr, SEED_VARIABLE " must be a whole number\n");
        return EXIT_FAILURE;
    }
    snprintf(run_directory, sizeof run_directory, "%s/memmond-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(run_directory)) {
        perror(run_directory);
        return EXIT_FAILURE;
    }

    srunner_run_all(runner, CK_ENV);
    nftw(run_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

    if (srunner_ntests_run(runner) == 0) {
        fprintf(stderr, "No test matches CK_RUN_SUITE and CK_RUN_CASE\n");
        return EXIT_FAILURE;
    }
    if (srunner_ntests_failed(runner) > 0) {
        printf("To draw the same random numbers again, set " SEED_VARIABLE "=%" PRIu64 "\n", seed);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
