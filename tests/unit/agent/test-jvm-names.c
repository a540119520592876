#include "harness.h"

#include <string.h>

#include "agent/jvm/names.h"

static const char *type_of(const char *signature)
{
    static Name name;

    name_clear(&name);
    name_add_type(&name, signature);
    return name.text;
}

TEST(a_signature_reads_as_in_java_source)
{
    ck_assert_str_eq(type_of("[B"), "byte[]");
    ck_assert_str_eq(type_of("[[J"), "long[][]");
    ck_assert_str_eq(type_of("LMain;"), "Main");
    ck_assert_str_eq(type_of("[Ljava/util/HashMap$Node;"), "java.util.HashMap$Node[]");
    ck_assert_str_eq(type_of("La/v2/Outer$1;"), "a.v2.Outer$1");
}

TEST(generated_classes_lose_their_addresses_and_serial_numbers)
{
    ck_assert_str_eq(type_of("La/B$$Lambda$14/1234567;"), "a.B$$Lambda");
    ck_assert_str_eq(type_of("La/B$$Lambda$14/0x0000000800c01200;"), "a.B$$Lambda");
    ck_assert_str_eq(type_of("La/B$$Lambda$14.0x0000000800c01200;"), "a.B$$Lambda");
    ck_assert_str_eq(type_of("[La/B$$Lambda.0x0000000800c01200;"), "a.B$$Lambda[]");
    ck_assert_str_eq(type_of("Lcom/sun/proxy/$Proxy12;"), "com.sun.proxy.$Proxy");
    ck_assert_str_eq(type_of("Lr/GeneratedMethodAccessor7;"), "r.GeneratedMethodAccessor");
    ck_assert_str_eq(type_of("La/Proxy12;"), "a.Proxy12");
}

TEST(modified_utf8_becomes_utf8)
{
    ck_assert_str_eq(type_of("LGr\xc3\xb6\xe2\x82\xac;"), "Gr\u00f6\u20ac");
    ck_assert_str_eq(type_of("L\xed\xa0\xbd\xed\xb8\x80;"), "\U0001f600");
    ck_assert_str_eq(type_of("L\xc0\x80x\xed\xa0\xbdy\xed\xb8\x80z\xe2\x82;"), "\ufffdx\ufffdy\ufffdz\ufffd");
}

TEST(a_long_name_is_cut_between_characters)
{
    Name name = { 0 };

    for (int i = 0; i < TABLE_NAME_SIZE; i++)
        name_add_text(&name, "\xc3\xb6");
    ck_assert_uint_eq(name.length, TABLE_NAME_SIZE - 2);
    ck_assert_str_eq(name.text + name.length - 2, "\u00f6");
}

TEST(no_signature_gives_a_name_with_a_surrogate_or_a_nul)
{
    char text[24];

    for (int i = 0; i < 50000; i++) {
        Name name = { 0 };

        random_text(text, sizeof(text), "LL[B;/.0$\xc0\x80\xed\xa0\xb8\xff");
        name_add_type(&name, text);
        assert_that(strlen(name.text) == name.length && !strstr(name.text, "\xed\xa0") &&
                        !strstr(name.text, "\xed\xb8") && !strpbrk(name.text, "\xc0\xff"),
                    "\"%s\"", text);
    }
}
