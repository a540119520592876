// What needs attention, most urgent first, in plain sentences.

import { addressOf, adjust, here } from './address.js';
import { culprit } from './culprit.js';
import { h } from './dom.js';
import { count, duration, known, limitPhrase, rate, size, visible } from './format.js';
import { NEWEST_INCIDENTS, incidentSentence } from './incidents.js';
import { TOO_EARLY, inAbout, limitAhead, pace, whenSentence } from './outlook.js';
import { link, notice, waiting } from './parts.js';
import { watch, watchIncidents } from './source.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {{seconds: number, level: string, sentence: Child, details: Child[], pid?: Labels['pid']}} Concern */

const FIRST_SHOWN = 3;
const MAX_GROWING = 25;
const MAX_GROWERS = 3;
// Each costs the daemon a heap profile.
const MAX_CULPRITS = 2;
const RECENT_SECONDS = 86400;
const NEW_SECONDS = 600;
// Where an alert has no time, as for a stall, it ranks as if it had this one.
const ASSUMED_SECONDS = { critical: 0, warning: 3600, none: Infinity };

/** @param {Alert} alert @returns {Child} */
function alertSentence(alert) {
    const limit = size(alert.limit_bytes), when = inAbout(alert.time_to_limit_seconds);
    const stopped = !known(alert.time_to_limit_seconds);
    const stall = alert.reason === 'stall' && ' keeps waiting for memory';

    if (alert.limit_kind === 'host' || alert.limit_kind === 'commit')
        return [link('host', {}), stall || (stopped ? ' is short of memory' : ` runs out of memory ${when}`)];
    if (alert.limit_cgroup)
        return [link('cgroup', { ...alert, cgroup: alert.limit_cgroup }),
            stall || (stopped ? ` has stopped near its ${limit} limit` : ` reaches its ${limit} limit ${when}`)];
    return [link(alert.pool ? 'pool' : 'process', alert),
        stopped ? ` has stopped near ${limitPhrase(alert)}` : ` reaches ${limitPhrase(alert)} ${when}`];
}

/** @param {Alert} alert @param {Subject[]} growing which tell whether a grower speeds up @returns {Concern} */
function ofAlert(alert, growing) {
    const { growers, time_to_limit_seconds: left } = alert;
    const own = growing.find(({ pid, pool }) => pid === alert.pid && (pool || null) === alert.pool);

    return {
        seconds: known(left) && alert.reason !== 'stall' ? left : ASSUMED_SECONDS[alert.alert],
        level: alert.alert, pid: (growers[0] || alert).pid,
        sentence: [h('span.badge', { class: alert.alert }, alert.alert), alertSentence(alert)],
        details: [own ? `It grows by ${pace(own)}.` : growers.length === 0 ? visible(alert.why.summary)
            : [growers.slice(0, MAX_GROWERS).map((grower, index) => [
                index > 0 && ', ', link('process', grower), ` (PID ${grower.pid}) ${index === 0 ? 'grows ' : ''}by `,
                pace(growing.find(({ pid, pool }) => pid === grower.pid && !pool) || grower)]), '.']],
    };
}

/** @param {Subject} subject @returns {Concern} */
function ofGrowth(subject) {
    const kind = subject.pool ? 'pool' : subject.pid ? 'process' : 'cgroup', left = subject.time_to_limit_seconds;

    return {
        seconds: known(left) ? left : Infinity, level: 'growing', pid: subject.pid,
        sentence: [link(kind, subject), known(subject.pid) && ` (PID ${subject.pid})`, ` grows by ${pace(subject)}`],
        details: [whenSentence(subject, `it reaches ${limitAhead(subject)}`)],
    };
}

/** @param {Rising} process @param {number} now @returns {Concern} */
function ofRise(process, now) {
    const isNew = now - (process.start_time_seconds || 0) < NEW_SECONDS, speed = process.rise_bytes_per_second;

    return {
        seconds: (process.headroom_bytes || Infinity) / speed, level: 'rising',
        sentence: [isNew && 'A new process, ', link('process', process),
            ` (PID ${process.pid})${isNew ? ',' : ''} is rising fast: ${rate(speed)}`],
        details: [`It holds ${size(process.consumption_bytes)}.`, TOO_EARLY],
    };
}

/**
 * The nearest to their limits. Returns null until they are known.
 * @param {'processes' | 'pools' | 'cgroups'} plural
 */
function watchGrowing(plural) {
    /** @type {Listing | null} */
    const found = watch(`growing ${plural}`,
        `${plural}?sort=time_to_limit_seconds&order=ascending&limit=${MAX_GROWING}`).data;
    return found && found[plural].filter((subject) => subject.trend === 'growing' && subject.growth_bytes_per_second);
}

/** @param {Subject} a @param {Subject} b */
function bySoonest(a, b) {
    return Number(a.time_to_limit_seconds) - Number(b.time_to_limit_seconds);
}

/**
 * A process is named once, with its nearest limit. A cgroup is named if neither a process nor one below explains it.
 * @param {Alerts} reply @param {Subject[]} growing processes and pools @param {Subject[]} cgroups
 */
function concernsOf({ alerts, rising, time }, growing, cgroups) {
    const named = new Set(alerts.flatMap((alert) => [alert, ...alert.growers]).map(({ pid }) => pid));
    const isNew = (/** @type {Labels} */ { pid }) => !named.has(pid) && Boolean(named.add(pid));
    const isExplained = (/** @type {Subject} */ { cgroup, growers = [] }) => growers.length > 0 ||
        cgroups.some((other) => (other.cgroup || '').startsWith(`${cgroup}/`)) ||
        alerts.some(({ limit_cgroup: above }) => above && `${cgroup}/`.startsWith(`${above}/`));

    return [
        ...alerts.map((alert) => ofAlert(alert, growing)),
        ...[...growing].sort(bySoonest).filter(isNew).map(ofGrowth),
        ...cgroups.filter((cgroup) => !isExplained(cgroup)).map(ofGrowth),
        ...rising.filter(isNew).map((process) => ofRise(process, time)),
    ].sort((a, b) => a.seconds === b.seconds ? 0 : a.seconds - b.seconds);
}

/** @param {Subject} host @param {Alert[]} alerts */
function hostOutlook(host, alerts) {
    return host.trend === 'growing' && Boolean(host.growth_bytes_per_second) &&
        !alerts.some(({ limit_kind: kind }) => kind === 'host') &&
        notice('growing brief', [link('host', {}), `’s memory grows by ${pace(host)}`],
            whenSentence(host, 'it runs out'));
}

/** @param {Subject} host */
function allClear(host) {
    const still = host.growing_processes;

    if (host.trend === 'learning')
        return notice('learning', 'Still learning what is normal here',
            `The daemon has watched for ${duration(host.observed_seconds)}. Slow growth takes a few minutes to show.`);
    return notice('steady', 'Nothing needs attention', !still ? 'No process is growing, and no limit is in danger.'
        : still === 1 ? 'One process has grown, and now stands still.'
            : `${count(still)} processes have grown, and now stand still.`);
}

function recentIncidents() {
    const { data } = watchIncidents(NEWEST_INCIDENTS);

    return !data ? [] : data.incidents
        .filter(({ kind, time }) => kind !== 'critical-alert' && data.time - time < RECENT_SECONDS)
        .map((incident) => notice('past brief', [
            h('a', { href: addressOf('incident', { id: incident.id }) }, incidentSentence(incident)),
            `, ${duration(Math.max(data.time - incident.time, 0))} ago`]));
}

/** @param {number} hidden @param {number} unlisted those that even the whole list lacks */
function moreButton(hidden, unlisted) {
    const showsAll = here().parameters.attention === 'all';

    return (hidden + unlisted > 0 || showsAll) && h('p.more', { key: 'more' },
        showsAll && unlisted > 0 && `and ${count(unlisted)} more; sort the processes by “Limit in” to see them. `,
        h('button.link', { onclick: () => adjust({ attention: showsAll ? null : 'all' }) },
            showsAll ? 'Show fewer' : `and ${count(hidden + unlisted)} more`));
}

/** @param {Subject} host */
export function attention(host) {
    /** @type {import('./source.js').Reply<Alerts>} */
    const reply = watch('alerts', 'alerts');
    const processes = host.growing_processes ? watchGrowing('processes') : [];
    const pools = watchGrowing('pools'), cgroups = watchGrowing('cgroups'), past = recentIncidents();
    if (!reply.data)
        return waiting(reply);

    const concerns = concernsOf(reply.data, [...processes || [], ...pools || []], cgroups || []);
    const showsAll = here().parameters.attention === 'all', outlook = hostOutlook(host, reply.data.alerts);
    const shown = showsAll ? concerns : concerns.slice(0, FIRST_SHOWN);
    const shownPast = showsAll ? past : past.slice(0, Math.max(FIRST_SHOWN - shown.length, 1));
    const unlisted = processes && processes.length === MAX_GROWING ? Number(host.growing_processes) - MAX_GROWING : 0;
    const isCalm = processes && pools && cgroups && concerns.length === 0 && !outlook;
    const notices = shown.map(({ level, sentence, details, pid }, index) => notice(level, sentence,
        [...details, known(pid) && index < MAX_CULPRITS && culprit(pid)].map((detail) => detail && [detail, ' '])));
    const hostSeconds = known(host.time_to_limit_seconds) ? host.time_to_limit_seconds : Infinity;
    const sooner = shown.filter(({ seconds }) => seconds <= hostSeconds).length;

    return h('section.attention', { key: 'attention', 'aria-label': 'What needs attention' },
        notices.slice(0, sooner), outlook, notices.slice(sooner),
        shownPast, isCalm && (past.length === 0 || host.trend !== 'steady') && allClear(host),
        moreButton(concerns.length - shown.length + past.length - shownPast.length, unlisted));
}
