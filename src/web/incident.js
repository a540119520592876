// One incident, as things stood at that moment.

import { addressOf, here } from './address.js';
import { chart, emptyChart } from './chart.js';
import { h } from './dom.js';
import { duration, known, limitPhrase, moment, nameOf, rate, sharedBy, size, visible } from './format.js';
import { agentAdvice, heapCards, kept } from './heap.js';
import { incidentSentence } from './incidents.js';
import { outlookLines } from './outlook.js';
import { card, command, facts, noSuch, notice, placeholder, table, waiting } from './parts.js';
import { SLOW_MS, watch } from './source.js';
import { makeUp, whereabouts } from './subject.js';
import { undivided } from './timeline.js';

const FOLDING_SECONDS = 600;

// An agent would not have shown these.
const BEYOND_STACKS = ['tmpfs', 'kernel', 'sockets', 'shared-memory', 'copy-on-write', 'processes'];

/** @type {Record<string, string>} */
const DOUBTS = {
    inferred: 'The kernel names no victim; this process is the likeliest.',
    unknown: 'The kernel names no victim, and none was found. It may have lived for less than a poll.',
};

/** @param {WholeIncident} incident */
function story(incident) {
    const { trend, growth_bytes_per_second: growth, time_to_limit_seconds: left } = incident.forecast || {};
    const when = [incident.count > 1 && `From ${moment(incident.first_time)} to `, moment(incident.time)];

    return notice('past', incident.why ? visible(incident.why.summary) : when,
        [incident.why && [when, '. '], h('a', { href: addressOf('', { at: Math.floor(incident.time) - 1 }) },
            incident.why ? 'See the whole host just before' : 'See the whole host then')],
        incident.count > 1 && 'What follows is from the latest time.',
        incident.has_first && `“memmon incidents ${visible(incident.id)} --evidence first” shows the first.`,
        known(incident.limit_bytes) && `It was under ${limitPhrase(incident)}.`,
        incident.oom_error && `The error was of the kind “${visible(incident.oom_error)}”.`,
        trend === 'growing' && growth === 0 && 'It had grown, and then stood still.',
        trend === 'growing' && growth !== 0 && `It was growing by ${rate(growth)}` +
            (known(left) && incident.kind === 'critical-alert' ? `, with about ${duration(left)} left.` : '.'),
        incident.killer === 'systemd-oomd' ? 'systemd-oomd killed the whole cgroup.'
            : incident.killer === 'kubelet' ? 'The kubelet evicted the whole pod.'
                : incident.kind === 'oom-kill' && DOUBTS[incident.victim],
        !incident.kind.startsWith('oom-') && incident.why && incident.why.next &&
            [h('p.muted', null, 'Next step'), command(incident.why.next)]);
}

/** @param {WholeIncident} incident @param {Point[]} points @param {boolean} isSecond */
function lastPoints({ limit_bytes: limit }, points, isSecond) {
    const past = undivided(points);

    return points.length < 2 ? emptyChart('Too few samples for a chart', 'It was seen only briefly.') : chart({
        ...past, name: `incident ${isSecond}`, layers: [{ name: 'Memory', colour: 'plain', bytes: past.bytes }],
        lines: outlookLines({ limit_bytes: limit }, past, 0), marks: [], isSecond,
    });
}

/** @param {WholeIncident} incident */
function neighbours(incident) {
    const title = sharedBy(incident) ? 'Others under the same limit' : 'Others on the host';

    return incident.neighbours.length > 0 && card(title, null, table([
        { title: 'Name', style: 'name', cell: (/** @type {Subject} */ process) =>
            [nameOf('process', process),
                h('small', null, [process.pid, visible(process.unit)].filter(Boolean).join(' · '))] },
        { title: 'Growth', style: 'figure', cell: (process) => rate(process.growth_bytes_per_second || null) },
        { title: 'Memory', style: 'figure', cell: (process) => size(process.consumption_bytes) },
    ], incident.neighbours, ({ pid }) => pid));
}

/** @param {WholeIncident} incident @param {string} path */
function heap(incident, path) {
    const title = 'Heap at that moment';

    if (!incident.heap && incident.has_heap && incident.withheld)
        return card(title, null, placeholder('No profile', incident.withheld));
    if (!incident.heap && incident.why && BEYOND_STACKS.includes(incident.why.cause || ''))
        return null;
    if (!incident.heap)
        return incident.process && agentAdvice(title, 'This process had no agent.', incident.process);
    return heapCards(title, path, (view) =>
        kept(view === 'live' ? incident.heap : (incident.heap_views || {})[view], 'This view was not kept.'));
}

/** @returns {import('./app.js').View} */
export function incidentView() {
    const { id } = here().parameters;
    if (!/^[\w-]+$/.test(id || ''))
        return noSuch('incident');

    const path = `incidents/${encodeURIComponent(id)}`;
    /** @type {import('./source.js').Reply<WholeIncident>} */
    const reply = watch(path, null), incident = reply.data;
    // Its file is large, and changes only while names are looked up or repeats are folded in.
    watch(path, path, incident && Date.now() / 1000 - incident.time > FOLDING_SECONDS ? 30 * SLOW_MS : SLOW_MS);
    if (!incident && reply.isMissing)
        return noSuch('incident', `None has the ID ${visible(id)}. It may have made room for newer ones.`);
    if (!incident)
        return { title: 'Incident', content: [h('h1', null, 'Incident'), waiting(reply)] };

    const { process, history_subject: charted, limit_history: limitHistory } = incident;
    return {
        title: incidentSentence(incident),
        content: [
            h('h1', null, h('small', null, `incident ${visible(incident.id)}`), incidentSentence(incident)),
            whereabouts('process', process || { ...incident, group: null }),
            story(incident),
            card(`Memory of the ${charted || 'process'}`, null,
                facts('figures', [known(incident.used_bytes) ? ['Used of the limit', size(incident.used_bytes)]
                    : ['Process’s memory', size(incident.consumption_bytes)],
                ['Limit', size(incident.limit_bytes)],
                ['Watched for', duration(process && process.observed_seconds)]]),
                lastPoints(incident, incident.history, false)),
            heap(incident, path),
            process && makeUp('process', process),
            limitHistory.length > 1 && charted === 'process' &&
                card(`All of ${sharedBy(incident)}`, null, lastPoints(incident, limitHistory, true)),
            neighbours(incident),
        ],
    };
}
