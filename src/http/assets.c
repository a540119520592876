#include "http/assets.h"

#include <errno.h>
#include <libdeflate.h>

#include "http/negotiate.h"

/* The page shows names that other people chose, so nothing may run but its own files. */
#define CONTENT_SECURITY_POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

const Asset *asset_find(const char *name)
{
    for (const Asset *asset = assets; asset->name; asset++)
        if (streq(asset->name, name))
            return asset;
    return NULL;
}

int asset_unpack(const Asset *asset, Buffer *output)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();

    output->capacity = asset->size + 1;
    output->data = calloc(1, output->capacity);
    output->failed = !decompressor || !output->data ||
                     libdeflate_gzip_decompress(decompressor, asset->packed, asset->packed_size, output->data,
                                                asset->size, &output->length) != LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return output->failed ? -ENOMEM : 0;
}

/* Returns NULL for a file that is not part of the page. */
static const char *content_type_of(const Asset *asset)
{
    static const char *const types[][2] = {
        { ".html", "text/html; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (streq(strrchr(asset->name, '.'), types[i][0]))
            return types[i][1];
    return NULL;
}

static Response *response_from_asset(const Asset *asset, bool gzip)
{
    CLEANUP(buffer_done) Buffer body = { 0 };

    if (!gzip)
        return asset_unpack(asset, &body) < 0 ? NULL : response_from_buffer(&body, content_type_of(asset));

    Response *response =
        MHD_create_response_from_buffer(asset->packed_size, (void *)asset->packed, MHD_RESPMEM_PERSISTENT);
    response = response_add_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    return response_set_type(response, content_type_of(asset));
}

bool assets_reply(const Request *request, Outcome *ret)
{
    const char *name = streq(request->path, "/") ? "index.html" : skip_prefix(request->path, "/assets/");
    const Asset *asset = name ? asset_find(name) : NULL;

    if (!asset || !content_type_of(asset))
        return false;

    bool gzip = negotiate_gzip(request_header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING));
    if (!gzip && !reply_reserve(request->connection, asset->size, ret))
        return true;

    const char *cached = request_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    Response *response = response_from_asset(asset, gzip);

    /* A browser asks each time, so that after an upgrade it cannot mix old modules with new. */
    response = response_add_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    response = response_add_header(response, MHD_HTTP_HEADER_ETAG, asset->etag);
    response = response_add_header(response, MHD_HTTP_HEADER_VARY, "Accept-Encoding");
    response = response_add_header(response, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    *ret = reply(request->connection,
                 cached && strstr(cached, asset->etag) ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK, response);
    return true;
}
