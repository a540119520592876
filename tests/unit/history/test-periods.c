#include "harness.h"
#include "history/periods.h"

enum {
    SERIES = 5000,
    LONGEST = 300000
};

/* A few are longer than a slab, as they may be in a damaged file. */
static size_t name_length(int64_t id)
{
    return id % 1000 == 7 ? LONGEST - (size_t)id : (size_t)id % 97;
}

TEST(a_list_keeps_its_own_copy_of_each_series_whatever_their_sizes)
{
    static char letters[LONGEST + 1];
    CLEANUP(series_list_done) SeriesList list = { 0 };
    Database database = { 0 };

    memset(letters, 'x', LONGEST);
    for (int64_t id = SERIES; id > 0; id--) {
        Series series = { .id = id };

        for (SeriesText text = 0; text < TEXT_COUNT; text++)
            series.texts[text] = series_text_names[text];
        series.texts[TEXT_NAME] = letters + LONGEST - name_length(id);
        series_list_add(&database, &list, &series);
    }
    memset(letters, 0, LONGEST);
    series_list_sort(&list);

    ck_assert_int_eq(database.error, 0);
    ck_assert_uint_eq(list.count, SERIES);
    for (int64_t id = 1; id <= SERIES; id++) {
        const Series *series = list.items[id - 1];

        assert_that(series_list_find(&list, id) == id - 1 &&
                        strlen(series->texts[TEXT_NAME]) == name_length(id) &&
                        streq(series->texts[TEXT_ENDING], "ending"),
                    "series %d", (int)id);
    }
}
