#include "runtime/table.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "model/family.h"
#include "runtime/names.h"
#include "runtime/runtimes.h"

#define REQUIRED_SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

enum {
    NODES_PER_READ = 1024,
    /* What a module costs a profile, beside its path. */
    MODULE_BYTES = 320,
};

/* Nodes are most of a table, so the copy leaves out what only the agent needs. */
typedef struct CopiedNode {
    uint64_t frame;
    uint32_t parent;
    uint32_t in_profile : 24; /* 0 until added, as only the root maps to 0 */
    uint32_t depth : 8;
} CopiedNode;

/* A private copy of a table, and what its entries are called in the profile. */
typedef struct Copy {
    const TableFile *file;
    Profile *profile;
    TableHeader header;
    TableAnnex annex;
    TableSite *sites;
    CopiedNode *nodes;
    TableModule *modules;
    char *paths;
    uint64_t *held;
    FrameNames names;
    int *profile_modules; /* index plus one; the last is for no module */
} Copy;

bool table_is_memfd(int fd)
{
    return fcntl(fd, F_GET_SEALS) >= 0;
}

int table_check(int fd, TableFile *ret, Error *error)
{
    int seals = fcntl(fd, F_GET_SEALS);
    TableHeader header;
    struct stat status;

    if (seals < 0 || (seals & REQUIRED_SEALS) != REQUIRED_SEALS)
        return error_set(error, -EINVAL, "The table is not a memfd that is sealed against resizing.");
    if (file_read_exactly(fd, &header, sizeof header, 0) < 0 || header.magic != TABLE_MAGIC)
        return error_set(error, -EINVAL, "The descriptor does not hold an agent's table.");
    if (header.version != TABLE_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "The table has version %u, and this daemon reads version %d.", header.version,
                         TABLE_VERSION);
    if (header.agent >= AGENT_KINDS || !runtimes[header.agent]->language)
        return error_set(error, -EPROTONOSUPPORT,
                         "The table is from an agent of kind %u, which this daemon does not know.",
                         header.agent);
    size_t size = fstat(fd, &status) < 0 ? 0 : (size_t)status.st_size;
    if (size != sizeof(NamedTable) && (size != sizeof(Table) || runtimes[header.agent]->has_survivors))
        return error_set(error, -EINVAL, "The table has the wrong size.");
    *ret = (TableFile){ fd, header.agent, .has_names = size == sizeof(NamedTable) };
    return 0;
}

/* The kernel refuses this seal for as long as a writable mapping exists. */
bool table_is_abandoned(int fd)
{
    return fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

/* Most of a table is holes, which would take memory if they were copied. */
int table_copy_file(int fd)
{
    CLEANUP(closep) int copy = memfd_create("table", MFD_CLOEXEC);

    if (copy < 0 || ftruncate(copy, lseek(fd, 0, SEEK_END)) < 0)
        return -errno;
    for (off_t offset = 0; (offset = lseek(fd, offset, SEEK_DATA)) >= 0;) {
        size_t length = (size_t)(lseek(fd, offset, SEEK_HOLE) - offset);

        if (lseek(copy, offset, SEEK_SET) < 0 || sendfile(copy, fd, &offset, length) <= 0)
            return -EIO;
    }
    return TAKE_FD(copy);
}

int table_read_header(int fd, TableHeader *ret)
{
    int r = file_read_exactly(fd, ret, sizeof *ret, 0);

    if (r < 0)
        return r;
    ret->modules = MIN(ret->modules, TABLE_MAX_MODULES);
    ret->path_bytes = MIN(ret->path_bytes, TABLE_MAX_PATH_BYTES);
    ret->nodes = MIN(ret->nodes, TABLE_MAX_NODES);
    ret->sites = MIN(ret->sites, TABLE_MAX_SITES);
    ret->control.garbage = MIN(ret->control.garbage, TABLE_MAX_GARBAGE);
    ret->control.sample_bytes = MIN(ret->control.sample_bytes, TABLE_MAX_SAMPLE_BYTES);
    return 0;
}

TableSite *table_read_sites(int fd, uint32_t count)
{
    return file_read_array(fd, offsetof(Table, sites), count, sizeof(TableSite));
}

uint64_t *table_read_held(const TableFile *file, uint32_t count)
{
    if (runtimes[file->kind]->has_survivors)
        return file_read_array(file->fd, offsetof(NamedTable, named.survivor_bytes), count, sizeof(uint64_t));

    CLEANUP(freep) TableSite *sites = table_read_sites(file->fd, count);
    uint64_t *held = sites ? calloc(count + 1, sizeof *held) : NULL;
    for (uint32_t i = 0; held && i < count; i++)
        held[i] = sites[i].counts.born_bytes - MIN(sites[i].counts.dead_bytes, sites[i].counts.born_bytes);
    return held;
}

static void write_build_id(const TableModule *entry, Module *module)
{
    for (size_t i = 0; i < MIN(entry->build_id_length, TABLE_BUILD_ID_SIZE); i++)
        snprintf(module->build_id + 2 * i, 3, "%02x", entry->build_id[i]);
}

int table_read_module(const TableFile *file, uint32_t index, Module *ret, char path[static PATH_MAX])
{
    TableModule entry;
    int r =
        file_read_exactly(file->fd, &entry, sizeof entry, offsetof(Table, modules) + index * sizeof entry);

    if (r < 0 || entry.path_length == 0)
        return r < 0 ? r : -EAGAIN;
    if (entry.path_length >= PATH_MAX ||
        (uint64_t)entry.path_offset + entry.path_length > TABLE_MAX_PATH_BYTES)
        return -EBADMSG;
    if ((r = file_read_exactly(file->fd, path, entry.path_length,
                               offsetof(Table, paths) + entry.path_offset)) < 0)
        return r;
    path[entry.path_length] = '\0';
    *ret = (Module){ .pid = file->pid, .uid = file->uid, .path = path };
    write_build_id(&entry, ret);
    return 0;
}

int table_write_control(int fd, const TableControl *control)
{
    return pwrite(fd, control, sizeof *control, offsetof(Table, header.control)) < 0 ? -errno : 0;
}

double table_live_bytes(const TableCounts *counts)
{
    return counts->born_bytes > counts->dead_bytes ? (double)(counts->born_bytes - counts->dead_bytes) : 0;
}

double table_live_total(const TableHeader *header, const TableAnnex *annex)
{
    double bytes = table_live_bytes(&annex->unclassed);

    for (int i = 0; i < TABLE_SIZE_CLASSES; i++)
        bytes += table_live_bytes(&header->size_classes[i]);
    return bytes;
}

static void copy_done(Copy *copy)
{
    free(copy->sites);
    free(copy->nodes);
    free(copy->modules);
    free(copy->paths);
    free(copy->held);
    frame_names_done(&copy->names);
    free(copy->profile_modules);
}

static CopiedNode *read_nodes(int fd, uint32_t count)
{
    CLEANUP(freep) CopiedNode *nodes = calloc(count + 1, sizeof *nodes);
    TableNode batch[NODES_PER_READ];

    for (uint32_t first = 0; nodes && first < count; first += NODES_PER_READ) {
        uint32_t length = MIN(count - first, NODES_PER_READ);

        if (file_read_exactly(fd, batch, length * sizeof *batch,
                              offsetof(Table, nodes) + first * sizeof *batch) < 0)
            return NULL;
        for (uint32_t i = 0; i < length; i++)
            nodes[first + i] = (CopiedNode){ batch[i].frame, .parent = batch[i].parent };
    }
    return TAKE_POINTER(nodes);
}

/* The sites are read first, so whatever they refer to is complete by the time that it is read. */
static int copy_read(Copy *copy, int fd)
{
    TableHeader *header = &copy->header;
    int r = table_read_header(fd, header);
    uint32_t sites = header->sites;

    if (r < 0)
        return r;
    copy->sites = table_read_sites(fd, sites);
    copy->held = table_read_held(copy->file, sites);
    if ((r = table_read_header(fd, header)) < 0)
        return r;
    header->sites = sites;
    copy->annex = annex_read(fd);
    copy->nodes = read_nodes(fd, header->nodes);
    copy->modules = file_read_array(fd, offsetof(Table, modules), header->modules, sizeof(TableModule));
    copy->paths = file_read_array(fd, offsetof(Table, paths), header->path_bytes, 1);
    copy->profile_modules = calloc(header->modules + 1, sizeof(int));
    return copy->sites && copy->held && copy->nodes && copy->modules && copy->paths && copy->profile_modules
               ? 0
               : -ENOMEM;
}

static int add_module(Copy *copy, uint32_t index)
{
    index = MIN(index, copy->header.modules);
    if (copy->profile_modules[index] > 0)
        return copy->profile_modules[index] - 1;

    const TableModule *entry = &copy->modules[index]; /* the spare one at the end is zero */
    char path[PATH_MAX] = "";
    Module module = { .pid = copy->file->pid, .uid = copy->file->uid, .path = path };

    if (entry->path_length < sizeof path &&
        (uint64_t)entry->path_offset + entry->path_length <= copy->header.path_bytes)
        memcpy(path, copy->paths + entry->path_offset, entry->path_length);
    write_build_id(entry, &module);

    int r = profile_module(copy->profile, &module);
    copy->profile_modules[index] = r + 1;
    return r;
}

static int add_frame(Copy *copy, uint32_t parent, uint64_t frame)
{
    uint32_t source = table_frame_module(frame);

    if ((copy->file->has_names || copy->annex.version != 0) &&
        (source == TABLE_MODULE_FUNCTION || source == TABLE_MODULE_TYPE))
        return frame_names_add_node(&copy->names, copy->profile, parent, frame);

    int module = add_module(copy, source);
    return module < 0 ? module
                      : profile_node(copy->profile, parent, (uint32_t)module, table_frame_address(frame));
}

/* Parents must come first, which rules out a cycle; the depth keeps a chain from growing without end. Returns
 * the node's index in the profile. */
static int add_node(Copy *copy, uint32_t index)
{
    uint32_t chain[TABLE_MAX_DEPTH], length = 0;

    for (uint32_t above = copy->header.nodes;
         index != 0 && index < above && copy->nodes[index].in_profile == 0 && length < TABLE_MAX_DEPTH;
         above = index, index = copy->nodes[index].parent)
        chain[length++] = index;

    bool known = index < copy->header.nodes && copy->nodes[index].in_profile > 0;
    uint32_t depth = known ? copy->nodes[index].depth : 0;
    int node = known ? copy->nodes[index].in_profile : 0;
    if (depth + length > TABLE_MAX_DEPTH)
        node = 0, depth = 0;

    while (length > 0 && node >= 0) {
        CopiedNode *entry = &copy->nodes[chain[--length]];

        node = add_frame(copy, (uint32_t)node, entry->frame);
        entry->in_profile = (uint32_t)MAX(node, 0);
        entry->depth = ++depth;
    }
    return node;
}

static unsigned marks_of_site(const Copy *copy, uint32_t site)
{
    uint32_t index = copy->sites[site].node;
    uint64_t frame = index != 0 && index < copy->header.nodes ? copy->nodes[index].frame : 0;

    return table_frame_module(frame) == TABLE_MODULE_MARKS ? frame & TABLE_MARKS : 0;
}

static Stack *stack_of_site(Copy *copy, uint32_t site)
{
    uint32_t index = copy->sites[site].node;
    unsigned marks = marks_of_site(copy, site);
    int node = add_node(copy, marks != 0 ? copy->nodes[index].parent : index);

    return node < 0 ? NULL : profile_stack(copy->profile, (uint32_t)node, marks & ~TABLE_MARK_INHERITED);
}

static void amount_add(Amount *amount, uint64_t bytes, uint64_t scaled_objects)
{
    amount->bytes += (double)bytes;
    amount->objects += (double)scaled_objects / TABLE_OBJECT_SCALE;
}

static bool is_cut_short(Profile *profile)
{
    bool full = profile_is_full(profile);

    profile->truncated |= full;
    return full;
}

/* A slot that holds another death than expected is being written, or has been overtaken. */
static int add_recent_garbage(Copy *copy, int fd)
{
    const TableHeader *header = &copy->header;
    size_t slots = MIN(header->deaths, TABLE_MAX_GARBAGE);
    CLEANUP(freep) TableGarbage *ring = file_read_array(fd, offsetof(Table, garbage), slots, sizeof *ring);

    if (!ring)
        return -ENOMEM;
    for (uint64_t age = 0; age < MIN(header->control.garbage, slots); age++) {
        const TableGarbage *death = &ring[(header->deaths - age - 1) % TABLE_MAX_GARBAGE];

        if (death->number < header->deaths - age || death->site >= header->sites)
            continue;
        if (is_cut_short(copy->profile))
            break;
        Stack *stack = stack_of_site(copy, death->site);
        if (!stack)
            return -ENOMEM;
        amount_add(&stack->recent_garbage, death->bytes, death->objects);
    }
    return 0;
}

static void add_totals(Profile *profile, const TableHeader *header, const TableAnnex *annex)
{
    family_begin_table(profile, annex->family);
    if (annex->attach_unix_seconds != 0)
        profile->attach_unix_time = fmin(profile->attach_unix_time > 0 ? profile->attach_unix_time : INFINITY,
                                         (double)annex->attach_unix_seconds);
    profile->sampling |= header->control.enabled != 0;
    profile->sample_bytes = fmax(profile->sample_bytes, (double)header->control.sample_bytes);
    profile->garbage = MAX(profile->garbage, header->control.garbage);
    profile->samples += (double)header->samples;
    profile->dropped_samples += (double)header->dropped_samples;
    profile->uncounted_samples += (double)annex->uncounted_samples;
    profile->live_bytes += table_live_total(header, annex) + table_live_bytes(&annex->mapped);
    for (int i = 0; i < TABLE_SIZE_CLASSES; i++) {
        profile->size_classes[i].births += (double)header->size_classes[i].born_objects / TABLE_OBJECT_SCALE;
        profile->size_classes[i].deaths += (double)header->size_classes[i].dead_objects / TABLE_OBJECT_SCALE;
    }
}

static int copy_begin(Copy *copy)
{
    const TableFile *file = copy->file;
    int r = copy_read(copy, file->fd);

    copy->names = (FrameNames){ file->fd, file->uid, .language = runtimes[file->kind]->language };
    /* pprof takes the first module for the program. */
    if (r == 0 && (copy->header.modules > 0 || (!file->has_names && file->kind == AGENT_NATIVE)))
        r = add_module(copy, 0);
    if (r >= 0 && file->has_names)
        r = frame_names_read(&copy->names, copy->profile);
    if (r >= 0)
        add_totals(copy->profile, &copy->header, &copy->annex);
    return MIN(r, 0);
}

static void add_counts(Copy *copy, Stack *stack, TableCounts counts, unsigned marks)
{
    bool is_whole = copy->profile->duration_seconds == 0 && copy->profile->since_time == 0;
    Amount live = { 0, 0 };

    amount_add(&live, counts.born_bytes - MIN(counts.dead_bytes, counts.born_bytes),
               counts.born_objects - MIN(counts.dead_objects, counts.born_objects));
    if (is_whole && marks & TABLE_MARK_INHERITED) {
        family_add_inherited(copy->profile, stack, live);
        counts.born_bytes = counts.dead_bytes;
        counts.born_objects = counts.dead_objects;
    } else if (is_whole && copy->annex.flags & ANNEX_HAS_FORKED) {
        family_add_parents(copy->profile, stack, live);
    }
    amount_add(&stack->born, counts.born_bytes, counts.born_objects);
    amount_add(&stack->dead, counts.dead_bytes, counts.dead_objects);
}

static int add_sites(Copy *copy, SiteVisitor *visit, void *context)
{
    for (uint32_t i = 0; i < copy->header.sites; i++) {
        const TableCounts *counts = &copy->sites[i].counts;

        if (counts->born_bytes == 0 && counts->dead_bytes == 0)
            continue;
        if (is_cut_short(copy->profile))
            break;
        Stack *stack = stack_of_site(copy, i);
        if (!stack)
            return -ENOMEM;
        add_counts(copy, stack, *counts, marks_of_site(copy, i));
        if (visit)
            visit(i, &copy->sites[i], (double)copy->held[i], stack, context);
    }
    return 0;
}

int table_add_to_profile(const TableFile *file, Profile *profile, SiteVisitor *visit, void *context)
{
    CLEANUP(copy_done) Copy copy = { .file = file, .profile = profile };
    int r = copy_begin(&copy);

    return r < 0 || (r = add_sites(&copy, visit, context)) < 0 ? r : add_recent_garbage(&copy, file->fd);
}

static uint64_t rise(uint64_t before, uint64_t now)
{
    return now - MIN(before, now);
}

int table_add_change_to_profile(const TableFile *file, const TableBaseline *baseline, Profile *profile)
{
    CLEANUP(copy_done) Copy copy = { .file = file, .profile = profile };
    int r = copy_begin(&copy);

    if (r < 0)
        return r;
    for (uint32_t i = 0; i < MIN(baseline->count, copy.header.sites); i++) {
        const TableCounts *before = &baseline->sites[i].counts;
        TableCounts *now = &copy.sites[i].counts;

        *now = (TableCounts){ rise(before->born_bytes, now->born_bytes),
                              rise(before->born_objects, now->born_objects),
                              rise(before->dead_bytes, now->dead_bytes),
                              rise(before->dead_objects, now->dead_objects) };
    }
    return add_sites(&copy, NULL, NULL);
}

int table_add_peak_to_profile(const TableFile *file, Profile *profile)
{
    CLEANUP(copy_done) Copy copy = { .file = file, .profile = profile };
    double bytes = profile->live_bytes;
    int r = copy_begin(&copy);

    if (r < 0)
        return r;
    CLEANUP(freep) TablePeak *peaks = annex_read_peaks(file->fd, &copy.annex, copy.header.sites);
    if (!peaks)
        return -ENOMEM;
    for (uint32_t i = 0; i < copy.header.sites; i++) {
        TableCounts *counts = &copy.sites[i].counts;

        if (marks_of_site(&copy, i) & (TABLE_MARK_MAPPED | TABLE_MARK_INHERITED)) {
            *counts = (TableCounts){ 0 };
        } else if (peaks[i].serial == copy.annex.peak_serial) {
            counts->dead_bytes = rise(peaks[i].bytes, counts->born_bytes);
            counts->dead_objects = rise(peaks[i].objects, counts->born_objects);
        }
        bytes += table_live_bytes(counts);
    }
    profile->live_bytes = bytes;
    return add_sites(&copy, NULL, NULL);
}

size_t table_profile_bytes(const TableFile *file)
{
    TableHeader header;

    if (table_read_header(file->fd, &header) < 0)
        return 0;

    bool is_named = file->has_names || file->kind != AGENT_NATIVE || annex_read(file->fd).python;
    return profile_bytes_for(header.nodes, header.sites) + (size_t)(header.modules + 1) * MODULE_BYTES +
           2 * (size_t)header.path_bytes + (is_named ? frame_names_bytes(file->fd, header.nodes) : 0);
}
