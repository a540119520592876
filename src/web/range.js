// The stretch of time that charts show, and the moment that tables show. Both are in the address.

import { adjust, here, numberHere } from './address.js';
import { h } from './dom.js';
import { known, moment } from './format.js';
import { notice, tabs } from './parts.js';

const RANGES = [
    { name: '10m', title: '10 min', seconds: 600 },
    { name: '1h', title: '1 hour', seconds: 3600 },
    { name: '6h', title: '6 hours', seconds: 6 * 3600 },
    { name: '1d', title: 'Day', seconds: 86400 },
    { name: '7d', title: 'Week', seconds: 7 * 86400 },
    { name: '30d', title: 'Month', seconds: 30 * 86400 },
];

export const NO_ZOOM = { since: null, until: null, low: null, high: null };

/** @returns {[number, number] | null} */
export function zoomedTimes() {
    const since = numberHere('since'), until = numberHere('until');
    return known(since) && known(until) && since < until ? [since, until] : null;
}

/** The moment that was picked, or null for the present. */
export function pickedMoment() {
    return numberHere('at');
}

/**
 * Unless one is chosen, an hour; or as much more as reaches the picked moment and `earliest`.
 * @param {number} now @param {Figure} earliest
 */
export function currentRange(now, earliest) {
    const needed = now - Math.min(pickedMoment() || now, earliest || now);

    return RANGES.find(({ name }) => name === here().parameters.range) ||
        RANGES.slice(1).find(({ seconds }) => seconds > needed) || RANGES[RANGES.length - 1];
}

/** @param {{name: string}} current */
export function rangeTabs(current) {
    return tabs('Range', RANGES.map(({ name, title }) =>
        ({ title, isChosen: name === current.name && !zoomedTimes(), changes: { ...NO_ZOOM, range: name } })));
}

/** Says that the tables are of the past, and leads back. */
export function momentBar() {
    const at = pickedMoment();

    return known(at) && h('div.moment', { key: 'moment', role: 'status' }, notice('picked', [
        `The tables show ${moment(at)} `, h('button', { onclick: () => adjust({ at: null }) }, 'Back to now')]));
}
