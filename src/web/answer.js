// What a subject's page opens with: why it holds its memory, where it is heading, and the next step.

import { addressOf, keyOf, query } from './address.js';
import { leakingLine } from './culprit.js';
import { h } from './dom.js';
import { count, duration, known, nameOf, rate, size, visible } from './format.js';
import { lacksAgent } from './heap.js';
import { NEWEST_INCIDENTS, incidentSentence } from './incidents.js';
import { endOf } from './listing.js';
import { TOO_EARLY, limitAhead, pace, roomSentence, whenSentence } from './outlook.js';
import { command, link, notice, stateOf } from './parts.js';
import { SLOW_MS, watch, watchIncidents } from './source.js';

// The report of a kill may come this long after the exit.
const REPORT_SECONDS = 120;

/** @param {Subject} subject @returns {import('./dom.js').Child[]} a sentence, and what follows it */
function verdict(subject) {
    const growing = subject.growing_processes;
    const members = `${count(subject.processes)} ${subject.processes === 1 ? 'process' : 'processes'}`;

    if (!subject.trend)
        return [growing ? `${growing} of its ${members} ${growing === 1 ? 'is' : 'are'} growing.`
            : `The group has ${members}, with ${size(subject.consumption_bytes)}.`];
    if (subject.trend === 'learning')
        return ['Still learning.',
            `It has been watched for ${duration(subject.observed_seconds)}, and slow growth takes minutes to show.`];
    if (subject.trend === 'steady')
        return ['Steady.', roomSentence(subject)];
    if (subject.growth_bytes_per_second === 0)
        return ['It has grown, and now stands still.', roomSentence(subject)];
    return [`In all, it grows by ${pace(subject)}.`, whenSentence(subject, `it reaches ${limitAhead(subject)}`),
        known(subject.headroom_bytes) && `${size(subject.headroom_bytes)} is left.`];
}

/** @param {Subject} subject */
function riseOf({ pid, pool }) {
    /** @type {Alerts | null} */
    const found = pid && !pool ? watch('alerts', 'alerts').data : null;
    const rising = found && found.rising.find((process) => process.pid === pid);

    return rising && [`${nameOf('process', rising)} is rising fast: ${rate(rising.rise_bytes_per_second)}.`, TOO_EARLY];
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
        .map((pool) => notice(stateOf(pool), [link('pool', pool), ` grows by ${pace(pool)}`],
            whenSentence(pool, `it reaches ${limitAhead(pool)}`)));
}

/**
 * The member that grows fastest, or else the largest.
 * @param {Subject} group @returns {Subject | undefined}
 */
function leaderOf({ group, growing_processes: growing }) {
    const sort = growing ? 'growth_bytes_per_second' : 'consumption_bytes';
    const { data } = watch(`leader ${group}`, `processes${query({ group, sort, limit: 1 })}`, SLOW_MS);

    return data && data.processes[0];
}

/** @param {Kind} kind @param {Subject} subject */
export function answer(kind, subject) {
    // The daemon explains no groups.
    const asked = kind === 'group' ? leaderOf(subject) : subject, askedKind = kind === 'group' ? 'process' : kind;
    const path = asked && `why${query({ subject: askedKind, ...keyOf(askedKind, asked) })}`;
    /** @type {Why | null} */
    const why = path ? watch(path, path, SLOW_MS).data : null;
    const pools = kind === 'process' ? poolVerdicts(subject) : [], rise = asked && riseOf(asked);
    const [first, ...rest] = rise || (pools.length > 0 && subject.trend !== 'growing' ? [] : verdict(subject));
    const grows = asked && (asked.trend === 'growing' || pools.length > 0);
    const state = stateOf(asked || { trend: 'learning' }), isCalm = state === 'steady' || state === 'learning';
    const level = !isCalm ? state : rise ? 'rising' : pools.length > 0 ? 'growing' : state;

    return h('section.answer', { key: 'answer', 'aria-label': 'Answer' },
        (why || first) && notice(level, why ? visible(why.summary) : first,
            [why && first, ...rest].map((sentence) => sentence && [sentence, ' ']),
            asked && grows && asked.pid && (asked.pool || !lacksAgent(asked)) ? leakingLine(asked.pid) : null,
            why && why.next && [h('p.muted', null, 'Next step'), command(why.next)]),
        pools);
}

/** @param {Kind} kind @param {Subject} subject from the history, or as it was last seen @param {number} now */
export function obituary(kind, subject, now) {
    const { data } = watchIncidents(NEWEST_INCIDENTS);
    const { pid, cgroup, start_time_seconds: start, end_time_seconds: end } = subject, ended = known(end) ? end : now;
    // PIDs and paths are used again, so an incident of another time may be about another.
    const incident = data && data.incidents.find((each) => Math.abs(each.time - ended) < REPORT_SECONDS &&
        (pid ? each.pid === pid : kind === 'cgroup' && each.cgroup === cgroup));
    const how = kind === 'process' && endOf(subject);

    return h('section.answer', { key: 'answer', 'aria-label': 'Answer' },
        notice('past', how ? `This process ${/^(killed|last)/.test(how) ? 'was ' : ''}${how}` : `This ${kind} is gone`,
            known(start) && known(end) &&
                `It ran for ${duration(end - start)}, and its peak was ${size(subject.peak_bytes)}.`,
            incident && h('a', { href: addressOf('incident', { id: incident.id }) }, incidentSentence(incident))));
}
