// The list of incidents.

import { addressOf } from './address.js';
import { h } from './dom.js';
import { count, moment, nameOf, podName, sharedBy, size, visible } from './format.js';
import { card, placeholder, table, waiting } from './parts.js';
import { watchIncidents } from './source.js';

// How far other views look into the list.
export const NEWEST_INCIDENTS = 20;

/** @param {Incident} incident */
export function incidentSentence(incident) {
    const name = nameOf('process', incident), times = incident.count > 1 ? ` ${count(incident.count)} times` : '';

    if (incident.kind === 'oom-kill')
        return `${name} was killed${times} for lack of memory` +
            (incident.killer && incident.killer !== 'kernel' ? ` by ${visible(incident.killer)}` : '');
    if (incident.kind === 'oom-exit')
        return `${name} ${incident.victim === 'inferred' ? 'probably ' : ''}exited at its own limit${times}`;
    if (incident.kind === 'stall')
        return `${incident.pid ? name : `Work under ${sharedBy(incident)}`} kept waiting for memory${times}`;
    if (incident.kind === 'jvm-oom')
        return `${name} raised an OutOfMemoryError${times}`;
    if (incident.kind === 'critical-alert')
        return `The alert on ${sharedBy(incident) || name} became critical${times}`;
    return `${name}: ${visible(incident.kind)}`;
}

/** @type {import('./parts.js').Column<Incident>[]} */
const COLUMNS = [{
    title: 'What happened', style: 'name',
    cell: (incident) => [
        h('a', { href: addressOf('incident', { id: incident.id }) }, incidentSentence(incident)),
        h('small', null, [moment(incident.time), incident.has_heap && 'heap profile',
            podName(incident) || visible(incident.unit)].filter(Boolean).join(' · '))],
}, { title: 'Memory', style: 'figure', cell: (incident) => size(incident.used_bytes || incident.consumption_bytes) },
{ title: 'Limit', style: 'figure wide', cell: (incident) => size(incident.limit_bytes) }];

/** @returns {import('./app.js').View} */
export function incidentList() {
    const reply = watchIncidents(), incidents = reply.data && reply.data.incidents;

    return {
        title: 'Incidents',
        content: [
            h('h1', null, 'Incidents'),
            card('Newest first', null, !incidents ? waiting(reply)
                : incidents.length > 0 ? table(COLUMNS, incidents, ({ id }) => id)
                    : placeholder('No incidents', 'An OOM kill or exit, an OutOfMemoryError, a stall or a critical ' +
                        'alert is recorded here, with its history and its heap as they were at that moment.')),
        ],
    };
}
