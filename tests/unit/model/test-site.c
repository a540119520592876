#include "harness.h"
#include "model/site.h"

TEST(libraries_are_told_from_the_users_own_code)
{
    static const struct {
        bool is_library;
        const char *module, *function, *file;
    } lines[] = {
        { false, "/srv/shop", "main", "/src/shop.c" },
        { false, "/usr/lib/postgresql/15/bin/postgres", "", "" },
        { false, "/opt/shop/libcart.so", "Cart::add", "cart.cc" },
        { false, "/srv/shop", "leak_by_malloc", "shop.c" },
        { false, "/srv/shop", "deep::main::{{closure}}", "/src/deep.rs" },
        { false, "/srv/shop", "<shop::Cart as core::clone::Clone>::clone", "src/cart.rs" },
        { false, "java", "javalin.Router.add", "Router.java" },
        { true, "/lib/x86_64-linux-gnu/libz.so.1", "deflateInit_", "" },
        { true, "/opt/conda/lib/libstdc++.so.6", "", "" },
        { true, "/srv/shop", "allocate", "/usr/include/c++/12/bits/new_allocator.h" },
        { true, "/srv/shop", "std::vector<int>::push_back", "" },
        { true, "/srv/shop", "<alloc::string::String as core::fmt::Write>::write_str", "" },
        { true, "/srv/shop", "serde_json::from_str", "/home/a/.cargo/registry/src/x/de.rs" },
        { true, "/srv/shop", "xmalloc", "util.c" },
        { true, "/usr/bin/redis-server", "ztrymalloc_usable", "" },
        { true, "java", "java.lang.String.format", "String.java" },
        { true, "", "", "" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_that(line_is_library(lines[i].module, &(SourceLine){ lines[i].function, lines[i].file, 1 }) ==
                        lines[i].is_library,
                    "%s in %s", lines[i].function, lines[i].module);
}
