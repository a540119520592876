// The page of one process, group, cgroup or pool, or of the host.

import { here, keyOf } from './address.js';
import { answer, obituary } from './answer.js';
import { h } from './dom.js';
import { count, known, nameOf, podName, size, visible } from './format.js';
import { liveHeap } from './heap.js';
import { listing, memoryNote } from './listing.js';
import { lookUp } from './lookup.js';
import { card, facts, hostSplit, link, noSuch, notice, split, waiting } from './parts.js';
import { momentBar } from './range.js';
import { serviceCards } from './service.js';
import { timelineCard } from './timeline.js';

const MAX_PID = 2 ** 31 - 1;
const COLLECTED_POOLS = ['jvm-heap', 'jvm-direct', 'node-heap', 'node-external', 'go-heap'];

/** @param {Subject} subject */
function isCollected({ pool }) {
    return COLLECTED_POOLS.includes(pool || '');
}

/** @param {string} name @param {string} id */
function nameAndId(name, id) {
    return name && id ? `${name} (${id})` : name || id;
}

/**
 * Where a subject belongs.
 * @param {Kind} kind
 * @param {Subject} subject
 */
export function whereabouts(kind, subject) {
    const { pid, program, user, group, cgroup } = subject;
    const parent = kind === 'cgroup' ? (cgroup || '').replace(/\/[^/]*$/, '') : cgroup;

    return facts('whereabouts', [
        ['PID', known(pid) && String(pid)],
        ['Process', kind === 'pool' && link('process', { pid, program })],
        ['Path', kind === 'cgroup' && visible(cgroup)],
        ['User', visible(user)],
        ['Group', kind !== 'group' && group && link('group', { group })],
        ['In cgroup', parent !== '/' && parent && link('cgroup', { cgroup: parent })],
        ['Container', nameAndId(visible(subject.container_name), visible(subject.container_id).slice(0, 12))],
        ['Pod', nameAndId(podName(subject), visible(subject.pod_uid))],
    ]);
}

/** @param {Subject} subject */
function figures(subject) {
    return facts('figures', [
        [isCollected(subject) ? 'Held after collection' : 'Memory', size(subject.consumption_bytes)],
        ['RSS, as in ps', size(subject.pid ? subject.resident_bytes : null)],
        ['Peak', size(subject.peak_bytes)],
        ['Room left', size(subject.headroom_bytes)],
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
        pool: () => known(used) && known(committed) && split([
            [isCollected(subject) ? 'Held after collection' : 'Live', bytes, 'anon'],
            ['Not yet collected', used - bytes, 'shared'], ['Committed and free', committed - used, 'free']]),
        process: () => split([['Anonymous', subject.anon_bytes, 'anon'],
            ['Mapped files', subject.file_bytes, 'file'], ['Shared', subject.shmem_bytes, 'shared'],
            ['Swap', subject.swap_bytes, 'swap']]),
    }[kind === 'group' ? 'process' : kind]();

    return card('What it is made of', null, figures(subject), bar, kind === 'process' && memoryNote());
}

/** @param {Kind} kind @param {Subject} subject */
function members(kind, { group, cgroup }) {
    return kind !== 'process' && kind !== 'pool' &&
        [momentBar(), listing('process', kind === 'group' ? { group } : { cgroup }, `This ${kind} has none now.`)];
}

/** @param {Kind} kind @returns {import('./app.js').View} */
export function subjectView(kind) {
    const { parameters } = here(), key = keyOf(kind, /** @type {Labels} */ (parameters));
    if (!Object.values(key).every(Boolean))
        return noSuch(kind, 'The address does not name one.');
    if ('pid' in key && !(/^[1-9]\d*$/.test(parameters.pid) && Number(parameters.pid) <= MAX_PID))
        return noSuch(kind, `“${visible(parameters.pid)}” is not a PID.`);

    const found = lookUp(kind, key), { subject, lastSeen, isGone, now } = found;
    const title = nameOf(kind, subject || key);
    const heading = h('h1', null, kind !== 'host' && h('small', null, kind), title);
    if (found.isMissing)
        return noSuch(kind, `The daemon has no record of ${title}.`);
    if (!subject)
        return { title, content: [heading, waiting(found)] };

    const present = isGone ? lastSeen : subject;
    return {
        title,
        content: [
            heading,
            whereabouts(kind, subject),
            isGone ? obituary(kind, subject, now) : answer(kind, subject),
            subject.jvm_problem && notice('learning', 'The JVM’s figures are incomplete', subject.jvm_problem),
            timelineCard('Memory over time', { kind, subject, now, isGone }, isCollected(subject) &&
                h('p.muted.note', null, 'This is what is still held after collection, since garbage comes and goes.')),
            members(kind, subject),
            serviceCards(kind, subject),
            present && liveHeap(kind, present, isGone),
            !isGone && makeUp(kind, subject),
            kind === 'process' && !isGone && listing('pool', { pid: subject.pid }, null),
        ],
    };
}
