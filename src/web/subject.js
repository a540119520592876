// The page of one process, group, cgroup or pool, or of the host.

import { addressOf, here, keyOf, query } from './address.js';
import { inAbout, limitAhead } from './attention.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { count, duration, known, limitPhrase, nameOf, rate, size, visible } from './format.js';
import { liveHeap } from './heap.js';
import { NEWEST_INCIDENTS, incidentSentence } from './incidents.js';
import { LISTS, listing } from './listing.js';
import { card, facts, hostSplit, link, notice, split, stateOf, waiting } from './parts.js';
import { watch, watchIncidents } from './source.js';

/** The last that was seen of the subject on show, which stays when it goes. */
let last = { visit: 0, time: 0, age: 0, subject: /** @type {Subject | null} */ (null) };

/** @param {Kind} kind @param {import('./address.js').Parameters} key @param {number} visit */
function find(kind, key, visit) {
    // A list answers for what is gone without an error.
    const path = kind === 'host' ? 'host' : LISTS[kind].plural + query(key), reply = watch(path, path);
    /** @type {Subject | undefined} */
    const subject = reply.data && (kind === 'host' ? reply.data : reply.data[LISTS[kind].plural][0]);
    const age = subject && known(subject.start_time_seconds) ? reply.data.time - subject.start_time_seconds : 0;

    if (last.visit !== visit)
        last = { visit, time: 0, age: 0, subject: null };
    // A process that is younger than it was is another, with the same PID.
    const present = subject !== undefined && subject !== null && age > last.age - 1;
    if (present)
        last = { visit, time: reply.data.time, age, subject };
    else if (last.subject && kind === 'process')
        last.age = Infinity;
    return { reply, subject: last.subject, gone: reply.data !== null && !present };
}

/** @param {Kind} kind @param {Labels} labels @param {boolean} seen */
function goneNotice(kind, labels, seen) {
    const { data } = watchIncidents(NEWEST_INCIDENTS);
    // PIDs and paths are used again, so an old incident may be about another.
    const incident = data && data.incidents.find(({ pid, cgroup, time }) =>
        time > (seen ? last.time - 60 : data.time - 3600) &&
        (labels.pid ? pid === Number(labels.pid) : kind === 'cgroup' && cgroup === labels.cgroup));

    return notice('past', seen || kind !== 'cgroup' ? `This ${kind} is gone` : 'This cgroup is gone, or is not watched',
        seen ? 'These are its last figures.' : 'It has ended, or the daemon cannot see it.',
        incident ? h('a', { href: addressOf('incident', { id: incident.id }) }, incidentSentence(incident))
            : h('a', { href: addressOf('') }, 'Back to the overview'));
}

/** @param {Subject} subject */
function verdict(subject) {
    const growth = `by ${rate(subject.growth_bytes_per_second)}`;

    if (!subject.trend)
        return Boolean(subject.growing_processes) &&
            notice('growing', `${subject.growing_processes} of its ${count(subject.processes)} processes ` +
                `${subject.growing_processes === 1 ? 'is' : 'are'} growing`);
    if (subject.trend === 'learning')
        return notice('learning', 'Still learning',
            `It has been watched for ${duration(subject.observed_seconds)}. Growth takes a few minutes to show.`);
    if (subject.trend === 'steady')
        return notice('steady', 'Steady',
            known(subject.headroom_bytes) && `${size(subject.headroom_bytes)} is left under ${limitPhrase(subject)}.`);
    if (subject.growth_bytes_per_second === 0)
        return notice(stateOf(subject), 'Has grown, and now stands still',
            known(subject.headroom_bytes) && `${size(subject.headroom_bytes)} is left under ${limitPhrase(subject)}.`);
    if (!known(subject.time_to_limit_seconds))
        return notice(stateOf(subject), `Growing ${growth}`);
    return notice(stateOf(subject), `Reaches ${limitAhead(subject)} ${inAbout(subject.time_to_limit_seconds)}`,
        `It grows ${growth}, and has ${size(subject.headroom_bytes)} left.`);
}

/**
 * A pool can be known to grow, or be near its own limit, while its process looks calm.
 * @param {Subject} process
 */
function poolVerdicts(process) {
    const path = `pools?pid=${process.pid}`;
    /** @type {Listing | null} */
    const found = watch(path, path).data;

    return (found ? found.pools : [])
        .filter((pool) => pool.trend === 'growing' && (pool.limit_kind === 'pool' || process.trend !== 'growing'))
        .map((pool) => notice(stateOf(pool), [link('pool', pool), ` grows by ${rate(pool.growth_bytes_per_second)}`],
            known(pool.time_to_limit_seconds) &&
                `It reaches ${limitAhead(pool)} ${inAbout(pool.time_to_limit_seconds)}.`));
}

/**
 * Where a subject belongs.
 * @param {Kind} kind
 * @param {Subject} subject
 */
export function whereabouts(kind, { pid, program, user, group, cgroup, container_id: container, pod_uid: pod }) {
    const parent = kind === 'cgroup' ? (cgroup || '').replace(/\/[^/]*$/, '') : cgroup;

    return facts('whereabouts', [
        ['PID', known(pid) && String(pid)],
        ['Process', kind === 'pool' && link('process', { pid, program })],
        ['Path', kind === 'cgroup' && visible(cgroup)],
        ['User', visible(user)],
        ['Group', kind !== 'group' && group && link('group', { group })],
        ['In cgroup', parent !== '/' && parent && link('cgroup', { cgroup: parent })],
        ['Container', visible(container).slice(0, 12)],
        ['Pod', visible(pod)],
    ]);
}

/** @param {Subject} subject */
function figures(subject) {
    return facts('figures', [
        ['Memory', size(subject.consumption_bytes)],
        ['Peak', size(subject.peak_bytes)],
        ['Ceiling', size(subject.ceiling_bytes)],
        ['Headroom', size(subject.headroom_bytes)],
        ['Processes', count(subject.processes)],
        ['PSS', size(subject.pss_bytes)],
        ['Beyond the heap', size(subject.beyond_heap_bytes)],
        ['Collections', count(subject.collections_total)],
        ['OOM kills', count(subject.oom_kills_total || null)],
        ['OOM errors', count(subject.oom_errors_total || null)],
    ]);
}

/** @param {Kind} kind @param {Subject} subject */
export function makeUp(kind, subject) {
    const bytes = subject.consumption_bytes || 0, swap = subject.swap_bytes || 0;
    const { used_bytes: used, committed_bytes: committed, usage_bytes: usage } = subject;
    const bar = {
        host: () => hostSplit(subject),
        cgroup: () => known(usage) && split([['In use', bytes - swap, 'anon'],
            ['Cache', usage - (bytes - swap), 'file'], ['Swap', subject.swap_bytes, 'swap']]),
        pool: () => known(used) && known(committed) && split([['Live', bytes, 'anon'],
            ['Not yet collected', used - bytes, 'shared'], ['Committed and free', committed - used, 'free']]),
        process: () => split([['Anonymous', subject.anon_bytes, 'anon'], ['File', subject.file_bytes, 'file'],
            ['Shared', subject.shmem_bytes, 'shared'], ['Swap', subject.swap_bytes, 'swap']]),
    }[kind === 'group' ? 'process' : kind]();

    return bar && card('What it is made of', null, bar);
}

/** @param {Kind} kind @param {Subject} subject */
function members(kind, { pid, group, cgroup }) {
    if (kind === 'process')
        return listing('pool', { pid }, null);
    if (kind === 'pool')
        return null;
    return listing('process', { group, cgroup }, `This ${kind} has none now.`);
}

/** @param {Kind} kind @param {number} visit @returns {import('./app.js').View | null} */
export function subjectView(kind, visit) {
    const asked = /** @type {Labels} */ (here().parameters), key = keyOf(kind, asked);
    if (!Object.values(key).every(Boolean))
        return null;

    const { reply, subject, gone } = find(kind, key, visit);
    const title = nameOf(kind, subject || key);
    const heading = h('h1', null, kind !== 'host' && h('small', null, kind), title);
    if (!subject)
        return { title, content: [heading, gone ? goneNotice(kind, key, false) : waiting(reply)] };

    const path = `history${query({ subject: kind, ...key })}`, history = watch(path, gone ? null : path);
    const pools = kind === 'process' && !gone ? poolVerdicts(subject) : [];
    return {
        title,
        content: [
            heading,
            whereabouts(kind, subject),
            pools,
            gone ? goneNotice(kind, subject, true)
                : (pools.length === 0 || subject.trend === 'growing') && verdict(subject),
            subject.jvm_problem && notice('learning', 'The JVM’s figures are incomplete', subject.jvm_problem),
            (history.data || !gone) && card('Consumption', null, figures(subject),
                history.data ? chart(history.data.points, subject, gone) : waiting(history)),
            makeUp(kind, subject),
            liveHeap(kind, subject, gone),
            !gone && members(kind, subject),
        ],
    };
}
