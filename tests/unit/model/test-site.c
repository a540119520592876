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
        { false, "python", "View.get", "/srv/shop/views.py" },
        { false, "python", "<module>", "<string>" },
        { true, "python", "loads", "/usr/lib/python3.11/json/__init__.py" },
        { true, "python", "Model.save", "/srv/shop/.venv/lib/python3.12/site-packages/django/db/base.py" },
        { true, "python", "_find_and_load", "<frozen importlib._bootstrap>" },
        { true, "/opt/conda/bin/python3.14", "PyThread_start_new_thread", "" },
        { true, "/srv/.venv/lib/python3.12/site-packages/numpy/_core/_umath.so", "", "" },
        { false, "javascript", "(anonymous)", "/srv/shop/app.js" },
        { true, "javascript", "set", "" },
        { true, "javascript", "emit", "node:events" },
        { true, "javascript", "next", "/srv/shop/node_modules/express/lib/router/index.js" },
        { false, "go", "main.record", "/home/a/go/pkg/mod/example.org/shop@v1.2.0/main.go" },
        { false, "go", "shop/cart.(*Cart).Add", "shop/cart/cart.go" },
        { false, "go", "go.example.org/shop.Add", "/src/shop/add.go" },
        { false, "go", "netwatch.Start", "/src/netwatch/start.go" },
        { true, "go", "net/http.(*conn).serve", "net/http/server.go" },
        { true, "go", "slices.Grow[example.org/shop.Item]", "/usr/lib/go/src/slices/slices.go" },
        { true, "go", "runtime.gcenable.func1", "/usr/lib/go/src/runtime/mgc.go" },
        { true, "go", "go.uber.org/zap.New", "go.uber.org/zap@v1.27.0/logger.go" },
        { true, "", "", "" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_that(line_is_library(lines[i].module, &(SourceLine){ lines[i].function, lines[i].file, 1 }) ==
                        lines[i].is_library,
                    "%s in %s", lines[i].function, lines[i].module);
}
