#include "harness.h"

#include <stdio.h>
#include <string.h>

#include "agent/jvm/symbols.h"

/* Each test has a process of its own. */
static Symbols symbols;
static JvmTable table;

static uint32_t enter(const char *name_text, const char *file_text)
{
    Name name = { 0 }, file = { 0 };

    name_add_text(&name, name_text);
    name_add_text(&file, file_text);
    return symbols_enter(&symbols, &table, &name, &file);
}

static uint32_t enter_number(uint32_t number, int digits)
{
    char text[TABLE_NAME_SIZE];

    snprintf(text, sizeof(text), "%0*u", digits, number);
    return enter(text, "");
}

TEST(a_name_and_file_are_entered_once)
{
    uint32_t method = enter("A.run", "A.java"), type = enter("byte[]", "");

    ck_assert_uint_eq(enter("A.run", "A.java"), method);
    ck_assert_uint_ne(enter("A.run", "A.kt"), method);
    ck_assert_uint_eq(table.header.methods, 3);
    ck_assert_str_eq(table.named.names + table.named.functions[method].name, "A.run");
    ck_assert_str_eq(table.named.names + table.named.functions[method].file, "A.java");
    ck_assert_uint_eq(table.named.functions[type].file, 0);
}

TEST(a_table_full_of_methods_still_finds_those_it_has)
{
    for (uint32_t i = 0; i < TABLE_MAX_FUNCTIONS; i++)
        assert_that(enter_number(i, 1) == i, "%u", i);
    ck_assert_uint_eq(enter("new", ""), RECORDER_FULL);
    ck_assert_uint_eq(enter_number(12345, 1), 12345);
}

TEST(names_stop_at_the_end_of_their_space)
{
    uint32_t count = 0;

    while (enter_number(count, 999) != RECORDER_FULL)
        count++;
    ck_assert_uint_eq(count, TABLE_MAX_NAME_BYTES / 1000);
    ck_assert_uint_eq(table.header.name_bytes, JVM_FIRST_NAME + count * 1000);
}

TEST(a_garbled_table_leads_nowhere_outside_it)
{
    enter("A.run", "A.java");
    memset(&table.header, 0xff, sizeof(table.header));
    memset(table.named.functions, 0xff, sizeof(table.named.functions));
    ck_assert_uint_eq(enter("A.run", "A.java"), 1);
}
