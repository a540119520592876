// What needs attention, most urgent first, in plain sentences.

import { addressOf, query } from './address.js';
import { h } from './dom.js';
import { duration, frameName, framePlace, known, limitPhrase, ownFrames, rate, size } from './format.js';
import { lacksAgent } from './heap.js';
import { NEWEST_INCIDENTS, incidentSentence } from './incidents.js';
import { link, notice, waiting } from './parts.js';
import { SLOW_MS, watch, watchIncidents } from './source.js';

/** @typedef {import('./dom.js').Child} Child */

const MAX_ALERTS = 10;
const MAX_GROWING = 3;
const MAX_INCIDENTS = 3;
// Each costs the daemon a heap profile.
const MAX_CULPRITS = 2;
const RECENT_SECONDS = 86400;

/** @param {Figure | undefined} seconds */
export function inAbout(seconds) {
    return !known(seconds) ? 'soon' : seconds < 5 ? 'at any moment' : `in about ${duration(seconds)}`;
}

/**
 * The limit that a subject is heading for. That need not be the one with the least room: an rlimit is in no danger
 * while the size that it limits stands still.
 * @param {Subject} subject
 */
export function limitAhead(subject) {
    const distance = (subject.time_to_limit_seconds || 0) * (subject.growth_bytes_per_second || 0);
    const further = /^rlimit/.test(subject.limit_kind || '') && distance > 1.5 * (subject.headroom_bytes || 0);

    return further ? 'the limit of its cgroup or host' : limitPhrase(subject);
}

/** @param {Alert} alert @returns {Child} */
function alertSentence(alert) {
    const limit = size(alert.limit_bytes), when = inAbout(alert.time_to_limit_seconds);
    const stopped = !known(alert.time_to_limit_seconds);

    if (alert.limit_kind === 'host' || alert.limit_kind === 'commit')
        return [link('host', {}), stopped ? ' is short of memory' : ` runs out of memory ${when}`];
    if (alert.limit_cgroup)
        return [link('cgroup', { cgroup: alert.limit_cgroup }),
            stopped ? ` has stopped near its ${limit} limit` : ` reaches its ${limit} limit ${when}`];
    return [link(alert.pool ? 'pool' : 'process', alert),
        stopped ? ` has stopped near ${limitPhrase(alert)}` : ` reaches ${limitPhrase(alert)} ${when}`];
}

/** @param {Subject[]} growers @returns {Child} */
function growersSentence(growers) {
    return growers.length > 0 && growers.slice(0, MAX_GROWING).map((grower, index) => [
        index > 0 && ', ', link('process', grower), ` (PID ${grower.pid}) ${index === 0 ? 'grows ' : ''}by `,
        rate(grower.growth_bytes_per_second)]).concat([['.']]);
}

/**
 * The code behind a process's growth, if it has an agent.
 * @param {Labels['pid']} pid
 * @returns {Child}
 */
function culprit(pid) {
    /** @type {Listing | null} */
    const found = watch(`culprit ${pid}`, `processes${query({ pid })}`, SLOW_MS).data;

    if (!found || found.total === 0)
        return null;
    if (lacksAgent(found.processes[0]))
        return [h('a', { href: addressOf('process', { pid }) }, 'Add the agent'), ' to see which code allocates it: ',
            h('code', null, `memmon attach ${pid}`)];

    /** @type {Heap | null} */
    const heap = watch(`culprit's heap ${pid}`, `processes/${pid}/heap?view=growth&limit=1`, SLOW_MS).data;
    const [frame, caller] = heap && heap.stacks.length > 0 ? ownFrames(heap.stacks[0]) : [];
    return frame && ['Its fastest-growing allocation is in ',
        h('a', { href: addressOf('process', { pid, view: 'growth' }) }, h('code', null, frameName(frame))),
        ` (${framePlace(frame)})`, caller && [', called by ', h('code', null, frameName(caller))], '.'];
}

/** @param {'process' | 'pool'} kind @param {'processes' | 'pools'} plural */
function fastestGrowing(kind, plural) {
    /** @type {Listing | null} */
    const found = watch(`growing ${plural}`, `${plural}?sort=growth_bytes_per_second&limit=${MAX_ALERTS}`).data;
    return found && found[plural].filter(({ trend }) => trend === 'growing').map((subject) => ({ kind, subject }));
}

/**
 * Returns null until that is known.
 * @param {Subject} host @param {Alert[]} alerts
 */
function growingWithoutAlert(host, alerts) {
    const named = new Set(alerts.flatMap((alert) => [alert, ...alert.growers]).map(({ pid }) => pid));
    const processes = host.growing_processes ? fastestGrowing('process', 'processes') : [];
    const pools = fastestGrowing('pool', 'pools');

    return processes && pools && [...processes, ...pools]
        .filter(({ subject }) => !named.has(subject.pid) && named.add(subject.pid)).slice(0, MAX_GROWING);
}

/** @param {Subject} host */
function allClear(host) {
    if (host.trend === 'learning')
        return notice('learning', 'Still learning what is normal here',
            `The daemon has watched for ${duration(host.observed_seconds)}. Growth takes a few minutes to show.`);
    if (host.trend === 'growing' && host.growth_bytes_per_second)
        return notice('growing', [link('host', {}), `’s memory grows by ${rate(host.growth_bytes_per_second)}`],
            `No one process explains it. At this rate it runs out ${inAbout(host.time_to_limit_seconds)}.`);
    return notice('steady', 'Nothing needs attention', 'No process is growing, and no limit is in danger.');
}

function recentIncidents() {
    const { data } = watchIncidents(NEWEST_INCIDENTS);

    return !data ? [] : data.incidents
        .filter(({ kind, time }) => kind !== 'critical-alert' && data.time - time < RECENT_SECONDS)
        .slice(0, MAX_INCIDENTS)
        .map((incident) => notice('past', [
            h('a', { href: addressOf('incident', { id: incident.id }) }, incidentSentence(incident)),
            `, ${duration(Math.max(data.time - incident.time, 0))} ago`]));
}

/** @param {Subject} host */
export function attention(host) {
    /** @type {import('./source.js').Reply<{alerts: Alert[]}>} */
    const reply = watch('alerts', 'alerts');
    if (!reply.data)
        return waiting(reply);

    const { alerts } = reply.data;
    const growing = growingWithoutAlert(host, alerts);
    let culprits = 0;
    const codeOf = (/** @type {Labels} */ { pid }) => pid && culprits++ < MAX_CULPRITS ? culprit(pid) : null;
    const present = [
        ...alerts.slice(0, MAX_ALERTS).map((alert) => notice(alert.alert,
            [h('span.badge', { class: alert.alert }, alert.alert), alertSentence(alert)],
            growersSentence(alert.growers), codeOf(alert.growers[0] || alert))),
        ...(growing || []).map(({ kind, subject }) => notice('growing',
            [link(kind, subject), ` (PID ${subject.pid}) grows by ${rate(subject.growth_bytes_per_second)}`],
            known(subject.time_to_limit_seconds) &&
                `At this rate it reaches ${limitAhead(subject)} ${inAbout(subject.time_to_limit_seconds)}.`,
            codeOf(subject))),
    ];
    const past = recentIncidents();

    return h('section.attention', { key: 'attention', 'aria-label': 'What needs attention' }, present,
        alerts.length > MAX_ALERTS && notice('warning', `${alerts.length - MAX_ALERTS} more limits are in danger`),
        past, growing && present.length === 0 && (past.length === 0 || host.trend !== 'steady') && allClear(host));
}
