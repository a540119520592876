// The heap profile of a process, a group or an incident, in its four views.

import { here, query } from './address.js';
import { h } from './dom.js';
import { flame } from './flame.js';
import { count, duration, percent, size, visible } from './format.js';
import { card, command, placeholder, table, tabs, waiting } from './parts.js';
import { SLOW_MS, watch, watchDaemon } from './source.js';
import { topStacks } from './stacks.js';
import { reveal } from './visit.js';

/** @typedef {import('./source.js').Reply<Heap>} Reply */

// A view with fewer stacks than this was not cut short, even in an incident.
const FEWEST_WHEN_CUT = 50;

// In the daemon's sentences, a command for a shell follows the last of these.
const COMMAND_INTRO = ' like this: ';

/**
 * Which agent has the stacks of each pool, and which of them are the pool's.
 * @type {Record<string, {agent: string, source: string}>}
 */
const POOL_STACKS = {
    'native-heap': { agent: 'native', source: 'heap' },
    'python-heap': { agent: 'native', source: 'heap' },
    'native-mappings': { agent: 'native', source: 'mmap' },
    'shared-memory': { agent: 'native', source: 'mmap' },
    'jvm-heap': { agent: 'jvm', source: 'heap' },
    'jvm-direct': { agent: 'jvm', source: 'mmap' },
    'node-heap': { agent: 'node', source: 'heap' },
    'node-external': { agent: 'node', source: 'mmap' },
    'go-heap': { agent: 'go', source: 'heap' },
    'go-stacks': { agent: 'go', source: 'mmap' },
};

const VIEWS = [
    { view: 'live', title: 'Live', meaning: 'Memory that is allocated and not yet freed.',
        whenEmpty: 'No sampled allocation is live.' },
    { view: 'growth', title: 'Growth', meaning: 'Stacks that keep rising: the leak, not the steady cache.',
        whenEmpty: 'No stack has kept growing.' },
    { view: 'recent-garbage', title: 'Recent garbage', meaning: 'What was freed last.',
        whenEmpty: 'No sampled allocation has been freed.' },
    { view: 'frequent-garbage', title: 'Frequent garbage', meaning: 'The stacks that have freed the most.',
        whenEmpty: 'No sampled allocation has been freed.' },
];

/** @param {Heap | null | undefined} heap @param {string} whyNot @returns {Reply} */
export function kept(heap, whyNot) {
    return { data: heap || null, error: heap ? null : whyNot };
}

/**
 * Only the agent of a process's runtime can see into that runtime's heap.
 * @param {Subject} process
 */
export function lacksAgent({ agent, runtime }) {
    return !agent || !agent.split(',').includes(runtime || '');
}

/** @param {string} sentence the daemon's, on why stacks are missing */
function explanation(sentence) {
    const at = sentence.lastIndexOf(COMMAND_INTRO), end = at < 0 ? sentence.length : at + COMMAND_INTRO.length;

    return [h('p', null, visible(sentence.slice(0, end).trim())),
        at >= 0 && command(sentence.slice(end))];
}

/** @param {Stack[]} stacks */
function sumOf(stacks) {
    return stacks.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** @param {SizeClass[]} classes */
function sizeClasses(classes) {
    const most = Math.max(...classes.map(({ live }) => live));

    return classes.length > 0 && card('Size classes', h('span.muted', null, 'estimated objects'), table([
        { title: 'Up to', style: 'figure', cell: (/** @type {SizeClass} */ row) => size(row.max_bytes) },
        { title: 'Live', style: 'figure', cell: (row) => count(row.live) },
        { title: '', cell: (row) => h('div.meter', { style: `width: ${percent(row.live, most)}` }) },
        { title: 'Allocated', style: 'figure wide', cell: (row) => count(row.births) },
        { title: 'Freed', style: 'figure wide', cell: (row) => count(row.deaths) },
    ], classes, (row) => row.max_bytes));
}

/**
 * So that the graph's full width is the whole heap.
 * @param {Heap} heap
 */
function withRemainder({ view, stacks, live_bytes: whole }) {
    const bytes = whole - sumOf(stacks);
    const frames = [{ function: '[other stacks]', file: null, line: null, module: null, offset: null }];

    return view === 'live' && bytes > 0.01 * whole
        ? [...stacks, { bytes, objects: 0, growth_bytes_per_second: 0, type: null, frames }] : stacks;
}

/** @param {Heap} heap */
function caveats(heap) {
    const shown = sumOf(heap.stacks);

    return [
        heap.view !== 'live' ? heap.stacks.length >= FEWEST_WHEN_CUT && `These are the first ${heap.stacks.length}.`
            : shown < 0.99 * heap.live_bytes && `These stacks hold ${size(shown)} of ${size(heap.live_bytes)}.`,
        heap.sampling ? `One sample stands for ${size(heap.sample_bytes)}.` : 'Sampling is switched off.',
        heap.attach_time && `It counts only the ${duration(heap.time - heap.attach_time)} since memmon attach.`,
        heap.dropped_samples > 0 && `${count(heap.dropped_samples)} samples were dropped.`,
        heap.symbols_pending && 'Some names had not been looked up yet.',
        heap.withheld,
    ].filter(Boolean).join(' ');
}

/**
 * @param {string} title
 * @param {string | null} path the profile's owner, as in the API; null if it can be downloaded no longer
 * @param {(view: string) => Reply} replyFor
 */
export function heapCards(title, path, replyFor) {
    const { view, meaning, whenEmpty } = VIEWS.find((each) => each.view === here().parameters.view) || VIEWS[0];
    const reply = replyFor(view), heap = reply.error ? null : reply.data;
    const { view: asked, zoom, box } = here().parameters, isAskedFor = Boolean(asked && !zoom && !box);
    const download = path && h('a', {
        href: `${path}/debug/pprof/heap${query({ view: view === 'live' ? null : view })}`, download: `${view}.pb.gz`,
    }, 'Download for pprof');

    return [
        card(title, download,
            h('div', { key: 'views', after: heap && reveal('heap', isAskedFor && 'start') },
                tabs('View', VIEWS.map((each) => ({ title: each.title, isChosen: each.view === view,
                    changes: { view: each.view, zoom: null, box: null } })))),
            heap && heap.problem && explanation(heap.problem),
            reply.error ? placeholder('No profile', reply.error) : !heap ? waiting(reply)
                : heap.stacks.length === 0 ? !heap.problem && placeholder('No stacks', whenEmpty)
                    : [h('p.muted', null, `${meaning} ${caveats(heap)}`), topStacks(heap), flame(withRemainder(heap)),
                        (heap.missing_names || []).map(({ message }) => h('p.muted', null, visible(message)))]),
        heap && sizeClasses(heap.size_classes),
    ];
}

/**
 * For a process that has gone, and so cannot be looked into: the line that loads each agent that may suit it.
 * @param {string} title
 * @param {string} lack
 * @param {Subject} subject
 */
export function agentAdvice(title, lack, { runtime, unit, container_id: container }) {
    const daemon = watchDaemon();
    if (!daemon)
        return null;

    const known = daemon.runtimes.filter(({ name }) => name === runtime);
    const choices = (known.length > 0 ? known : daemon.runtimes).filter(choice => choice.agent_environment);
    if (choices.length === 0)
        return card(title, null, h('p', null, `${lack} If it does not use pprof, run `,
            h('code', null, 'memmon attach PID'), ' once it has started.'));

    const service = !container && unit && unit.endsWith('.service');
    return card(title, null,
        h('p', null, `${lack} To see which code allocates the memory, `, service
            ? ['add this to ', h('code', null, visible(unit)), ' with ', h('code', null, 'systemctl edit'),
                ', and restart it:']
            : 'start it with this in its environment:'),
        choices.map(({ language, agent_environment: variable }) => [
            choices.length > 1 && h('p.muted', null, `For a ${language} program:`),
            command(service ? `[Service]\nEnvironment=${variable}` : `${variable}`)]),
        h('p.muted', null, 'That does not suit a static program, and the agent may need MEMMON_RUNTIME_DIR. ',
            'Once it runs again, its page gives the line that works.'),
        container && h('p.muted', null,
            'The container needs that library, and the daemon’s agent folder mounted at /run/memmond/agent.'));
}

/** @param {string} title @param {string} route at which the daemon says why there are no stacks */
function refusal(title, route) {
    /** @type {{advice: string | null} | null} */
    const reply = watch(`refusal ${route}`, route, SLOW_MS).data;

    return reply && reply.advice && card(title, null, explanation(reply.advice));
}

/** @param {string} group @returns {boolean | null} null until that is known */
function hasProfiledMember(group) {
    /** @type {{labels: Labels}[] | null} */
    const targets = watch('profile-targets', 'profile-targets', SLOW_MS).data;
    return targets && targets.some(({ labels }) => labels.group === group);
}

/** @type {WeakMap<Heap, Heap>} */
const narrowed = new WeakMap();

/**
 * The same object each time, so that its flame graph is built once.
 * @param {Heap} heap @param {string} source
 */
function onlyFrom(heap, source) {
    const stacks = heap.stacks.filter((stack) => (stack.source || 'heap') === source), own = sumOf(stacks);

    if (!narrowed.has(heap))
        narrowed.set(heap, source === 'heap'
            ? { ...heap, stacks, live_bytes: heap.live_bytes - sumOf(heap.stacks) + own }
            : { ...heap, stacks, live_bytes: own, size_classes: [] });
    return /** @type {Heap} */ (narrowed.get(heap));
}

/**
 * A pool that has no stacks of its own gets all of its process's.
 * @param {Subject} pool
 */
function poolHeap({ pid, pool }) {
    const path = `processes/${pid}`, { agent = null, source = null } = POOL_STACKS[pool || ''] || {};
    /** @type {Listing | null} */
    const found = watch(`culprit ${pid}`, `processes${query({ pid })}`, SLOW_MS).data;
    const title = source ? 'Heap profile' : 'Heap profile of its process', process = found && found.processes[0];

    if (!process)
        return null;
    if (!process.agent || (agent && !process.agent.split(',').includes(agent)))
        return refusal(title, `${path}/heap-advice${query({ agent })}`);
    return heapCards(title, path, (view) => {
        const { data, error } = watch(`${path} ${pool} ${view}`, `${path}/heap${query({ view, agent })}`, SLOW_MS);
        return { data: data && source ? onlyFrom(data, source) : data, error };
    });
}

/** @param {Kind} kind @param {Subject} subject @param {boolean} gone */
export function liveHeap(kind, subject, gone) {
    const title = 'Heap profile', group = subject.group || '';
    if (kind === 'pool')
        return !gone && poolHeap(subject);
    if (kind !== 'process' && kind !== 'group')
        return null;

    const profiled = kind === 'group' ? hasProfiledMember(group) : Boolean(subject.agent);
    const path = kind === 'group' ? `groups/${encodeURIComponent(group)}` : `processes/${subject.pid}`;
    const replyFor = (/** @type {string} */ view) =>
        watch(`${path} ${view}`, gone ? null : `${path}/heap?view=${view}`, SLOW_MS);
    const daemon = kind === 'process' && !gone && lacksAgent(subject) && watchDaemon();
    const runtime = daemon && daemon.runtimes.find(({ name }) => name === subject.runtime);

    if (!profiled)
        return profiled !== null && !gone && refusal(title, `${path}/heap-advice`);

    const advice = runtime && refusal(`${runtime.language} heap profile`, `${path}/heap-advice?agent=${runtime.name}`);
    return [advice, heapCards(title, gone ? null : path, (view) =>
        gone ? kept(replyFor(view).data, 'This view went with the process.') : replyFor(view))];
}
