// One incident, as things stood at that moment.

import { here } from './address.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { duration, known, limitSource, moment, nameOf, rate, size, visible } from './format.js';
import { agentAdvice, heapCards } from './heap.js';
import { incidentLimit, incidentSentence } from './incidents.js';
import { card, facts, notice, table, waiting } from './parts.js';
import { SLOW_MS, watch } from './source.js';
import { makeUp, whereabouts } from './subject.js';

/** @type {Record<string, string>} */
const DOUBTS = {
    inferred: 'The kernel names no victim; this process is the likeliest.',
    unknown: 'The kernel names no victim, and none was found. It may have lived for less than a poll.',
};

/** @param {WholeIncident} incident */
function story(incident) {
    const { trend, growth_bytes_per_second: growth, time_to_limit_seconds: left } = incident.forecast || {};

    return notice('past', [incident.count > 1 && `From ${moment(incident.first_time)} to `, moment(incident.time)],
        incident.count > 1 && 'What follows is from the latest time.',
        incidentLimit(incident) && `The limit was ${incidentLimit(incident)}.`,
        incident.oom_error && `The JVM ran out of: ${visible(incident.oom_error)}.`,
        trend === 'growing' && `It was growing by ${rate(growth)}` +
            (known(left) && incident.kind === 'critical-alert' ? `, with about ${duration(left)} left.` : '.'),
        incident.kind === 'oom-kill' && DOUBTS[incident.victim]);
}

/** @param {Subject[]} processes */
function neighbours(processes) {
    return processes.length > 0 && card('Others under the same limit', null, table([
        { title: 'Name', style: 'name', cell: (/** @type {Subject} */ process) =>
            [nameOf('process', process),
                h('small', null, [process.pid, visible(process.unit)].filter(Boolean).join(' · '))] },
        { title: 'Growth', style: 'figure', cell: (process) => rate(process.growth_bytes_per_second || null) },
        { title: 'Memory', style: 'figure', cell: (process) => size(process.consumption_bytes) },
    ], processes, ({ pid }) => pid));
}

/** @param {WholeIncident} incident @param {string} path */
function heap(incident, path) {
    const title = 'Heap at that moment';

    if (!incident.heap)
        return incident.process && agentAdvice(title, 'This process had no agent.', incident.process);
    return heapCards(title, path, (view) => ({
        data: view === 'live' ? incident.heap : (incident.heap_views || {})[view], error: 'This view was not kept.',
    }));
}

/** @returns {import('./app.js').View | null} */
export function incidentView() {
    const { id } = here().parameters;
    if (!id)
        return null;

    const path = `incidents/${encodeURIComponent(id)}`;
    /** @type {import('./source.js').Reply<WholeIncident>} */
    const reply = watch(path, path, SLOW_MS), incident = reply.data;
    if (!incident)
        return { title: 'Incident', content: [h('h1', null, 'Incident'), waiting(reply)] };

    const { process, history_subject: charted, limit_history: limitHistory } = incident;
    const limit = { limit_bytes: incident.limit_bytes };
    return {
        title: incidentSentence(incident),
        content: [
            h('h1', null, h('small', null, `incident ${visible(incident.id)}`), incidentSentence(incident)),
            whereabouts('process', process || { pid: incident.pid, cgroup: incident.cgroup }),
            story(incident),
            card(`Consumption of the ${charted || 'process'}`, null,
                facts('figures', [['Process’s memory', size(incident.consumption_bytes)],
                    ['Limit', size(incident.limit_bytes)],
                    ['Watched for', duration(process && process.observed_seconds)]]),
                chart(incident.history, limit, true)),
            heap(incident, path),
            process && makeUp('process', process),
            limitHistory.length > 1 && charted === 'process' &&
                card(`All of ${limitSource(incident)}`, null, chart(limitHistory, limit, true)),
            neighbours(incident.neighbours),
        ],
    };
}
