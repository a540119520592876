#include "harness.h"

#include <locale.h>

#include "base/text.h"
#include "cli/client/client.h"
#include "cli/output/writer.h"

static Columns name_and_size(void)
{
    Columns columns = { 0 };

    columns_add(&columns, "comm");
    columns_add_field(&columns, FIELD_RECENT_PEAK);
    return columns;
}

static void assert_list(const Writer *writer, const char *json, const char *expected)
{
    CLEANUP(cJSON_Deletep) cJSON *rows = cJSON_Parse(json);
    CLEANUP(buffer_done) Buffer output = { 0 };
    Columns columns = name_and_size();

    ck_assert_ptr_nonnull(rows);
    writer->write_list(&output, &columns, rows, rows);
    ck_assert_str_eq(buffer_text(&output), expected);
}

static cJSON *row_of(const char *name, double bytes)
{
    cJSON *row = cJSON_CreateObject();

    cJSON_AddStringToObject(row, "comm", name);
    cJSON_AddNumberToObject(row, "recent_peak_bytes", bytes);
    return row;
}

TEST(a_table_aligns_wide_and_combining_characters)
{
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    assert_list(&table_writer,
                "[{\"comm\": \"日本語日本\", \"recent_peak_bytes\": 1536}, {\"comm\": \"e\\u0301\"}]",
                "COMMAND     RECENT-PEAK\n"
                "日本語日本      1.5 KiB\n"
                "e\xcc\x81                     -\n");
}

TEST(an_empty_list_still_has_its_header)
{
    assert_list(&table_writer, "[]", "COMMAND  RECENT-PEAK\n");
    assert_list(&csv_writer, "[]", "comm,recent_peak_bytes\n");
}

TEST(csv_quotes_names_and_leaves_unknown_cells_empty)
{
    assert_list(&csv_writer,
                "[{\"comm\": \"a,\\\"b\\\"\", \"recent_peak_bytes\": null}, {\"recent_peak_bytes\": 1e999}]",
                "comm,recent_peak_bytes\n\"a,\"\"b\"\"\",\n,\n");
}

TEST(a_name_cannot_be_a_formula_but_a_number_can_be_negative)
{
    assert_list(&csv_writer,
                "[{\"comm\": \"=1\"}, {\"comm\": \"+1\"}, {\"comm\": \" @a\"}, {\"comm\": \"a;=1\"},"
                " {\"comm\": \"\\t=1\"}, {\"comm\": \"-sh\", \"recent_peak_bytes\": -5}]",
                "comm,recent_peak_bytes\n'=1,\n'+1,\n\"' @a\",\n\"a;=1\",\n\\x09=1,\n'-sh,-5\n");
}

TEST(json_keeps_unknown_keys_and_every_digit)
{
    static const char text[] =
        "[{\"new\":[9007199254740991,1000000000000000,1700000000.123,0.30000000000000004],"
        "\"more\":[true,false,null,{},\"\\ud83d\\ude00\"]}]\n";

    assert_list(&json_writer, text, text);
}

TEST(any_name_and_number_read_back_from_json)
{
    for (int i = 0; i < 3000; i++) {
        double bytes = random_uniform(-1, 1) * pow(10, random_uniform(-9, 20));
        CLEANUP(buffer_done) Buffer output = { 0 };
        char name[16], valid[3 * sizeof name];

        random_text(name, sizeof name, NULL);
        text_make_valid(valid, sizeof valid, name);
        CLEANUP(cJSON_Deletep) cJSON *row = row_of(name, bytes);
        json_writer.write_one(&output, NULL, row);
        CLEANUP(cJSON_Deletep) cJSON *again = cJSON_Parse(output.data);
        assert_that(again && streq(again->child->valuestring, valid) &&
                        again->child->next->valuedouble == bytes,
                    "%s", output.data);
    }
}

TEST(no_name_puts_a_control_character_or_a_second_line_in_any_format)
{
    static const Writer *const writers[] = { &table_writer, &json_writer, &csv_writer };
    Columns columns = name_and_size();

    for (int i = 0; i < 6000; i++) {
        CLEANUP(buffer_done) Buffer output = { 0 };
        char name[16], printable[1024];

        /* NOLINTNEXTLINE(misc-misleading-bidirectional): the override is what is under test */
        random_text(name, sizeof name, i % 2 ? "\n\r\x1b\x7f\xc2\x9b\xae\x80\xe2\"," : NULL);
        CLEANUP(cJSON_Deletep) cJSON *row = row_of(name, 1);
        writers[i % 3]->write_next(&output, &columns, row, false);
        assert_that(output.data[output.length - 1] == '\n', "row %d does not end", i);
        output.data[output.length - 1] = '\0';
        text_make_printable(printable, sizeof printable, output.data);
        assert_that(streq(printable, output.data), "%s", printable);
    }
}
