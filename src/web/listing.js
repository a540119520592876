// Tables of subjects. The daemon sorts, searches and cuts them, so their cost does not grow with the host.

import { addressOfSubject, adjust, here, query } from './address.js';
import { h } from './dom.js';
import { count, duration, known, moment, rate, size, visible } from './format.js';
import { adjustButton, badge, card, link, placeholder, stateOf, table, waiting } from './parts.js';
import { pickedMoment } from './range.js';
import { QUICK_MS, watch } from './source.js';

/** @typedef {import('./parts.js').Column<Subject> & {sort?: string, ascending?: boolean}} Column */

const MAX_UNCERTAIN_SHARE = 0.05;
const FIRST_ROWS = 10;
const MAX_ROWS = 250;
const SPARKLINE_POINTS = 30;
const PAST_MS = 60000;

/** @param {Subject} subject */
function sparkline(subject) {
    const figures = subject.sparkline || [];
    const high = Math.max(...figures), low = Math.min(...figures);
    // A wobble of a few pages must not look like a mountain.
    const range = Math.max(high - low, high / 5, 1), middle = (high + low) / 2;
    const points = figures.map((figure, index) =>
        `${(100 * index / (figures.length - 1)).toFixed(1)},${(12 - 20 * (figure - middle) / range).toFixed(1)}`);

    return figures.length > 1 && h('svg.sparkline', {
        class: stateOf(subject), viewBox: '0 0 100 24', preserveAspectRatio: 'none', role: 'img',
        'aria-label': `from ${size(figures[0])} to ${size(figures[figures.length - 1])}`,
    }, h('polyline', { points: points.join(' ') }));
}

/**
 * A group's members may share pages that could not be read.
 * @param {Subject} subject @param {string} field
 */
function bound(subject, field) {
    const doubtful = (subject.uncertain_bytes || 0) > MAX_UNCERTAIN_SHARE * (subject.consumption_bytes || 0);

    return field === 'consumption_bytes' && doubtful ? '≤ ' : '';
}

/** @param {string} title @param {`${string}_bytes`} field @param {string} [style] @returns {Column} */
function sizeColumn(title, field, style = 'figure wide') {
    return { title, sort: field, style, cell: (subject) => bound(subject, field) + size(subject[field]) };
}

/** @param {string} title @param {'processes' | 'growing_processes'} field @returns {Column} */
function countColumn(title, field) {
    return { title, sort: field, style: 'figure wide', cell: (subject) => count(subject[field]) };
}

/**
 * @param {Kind} kind @param {string} sort @param {(subject: Subject) => unknown[]} describe
 * @returns {Column[]}
 */
function firstColumns(kind, sort, describe) {
    return [{
        title: 'Name', sort, ascending: true, style: 'name',
        cell: (subject) => [link(kind, subject), subject.trend === 'growing' && badge(subject),
            known(subject.time_to_limit_seconds) &&
                h('small.narrow', null, `limit in ${duration(subject.time_to_limit_seconds)}`),
            h('small', null, visible(describe(subject).filter(Boolean).join(' · ')))],
    }, { title: 'Recent', style: 'spark', cell: sparkline }, sizeColumn('Memory', 'consumption_bytes', 'figure')];
}

/** @type {Column[]} */
const FORECAST_COLUMNS = [{ ...sizeColumn('Room left', 'headroom_bytes'), ascending: true }, {
    title: 'Growth', sort: 'growth_bytes_per_second', style: 'figure wide',
    cell: (subject) => subject.trend === 'growing' ? rate(subject.growth_bytes_per_second)
        : h('span.muted', null, subject.trend),
}, {
    title: 'Limit in', sort: 'time_to_limit_seconds', ascending: true, style: 'figure wide',
    cell: (subject) => duration(subject.time_to_limit_seconds),
}];

/** @type {Record<string, {plural: 'processes' | 'groups' | 'cgroups' | 'pools', columns: Column[]}>} */
export const LISTS = {
    cgroup: {
        plural: 'cgroups',
        columns: [...firstColumns('cgroup', 'cgroup', ({ cgroup, own_limit_bytes: limit }) =>
            [known(limit) && `limit ${size(limit)}`, cgroup]), ...FORECAST_COLUMNS],
    },
    group: {
        plural: 'groups',
        columns: [...firstColumns('group', 'group', () => []), countColumn('Processes', 'processes'),
            countColumn('Growing', 'growing_processes'), sizeColumn('Peak', 'peak_bytes')],
    },
    process: {
        plural: 'processes',
        columns: [...firstColumns('process', 'program', ({ pid, user, unit, agent }) =>
            [pid, user, agent && 'profiled', unit]), ...FORECAST_COLUMNS],
    },
    pool: {
        plural: 'pools',
        columns: [...firstColumns('pool', 'pool', ({ limit_bytes: limit }) => [known(limit) && `limit ${size(limit)}`]),
            ...FORECAST_COLUMNS],
    },
};

/** @param {Subject} life */
export function endOf({ ending, end_time_seconds: end }) {
    const verb = ending === 'oom-kill' ? 'killed for lack of memory'
        : ending === 'oom-exit' ? 'exited at its limit' : ending === 'unseen' ? 'last seen' : 'exited';

    return known(end) && `${verb} on ${moment(end)}`;
}

/**
 * The history has only these figures.
 * @param {Kind} kind @param {number} at @returns {Column[]}
 */
function pastColumns(kind, at) {
    return [{
        title: 'Name', style: 'name',
        cell: (subject) => [link(kind, subject, at),
            known(subject.end_time_seconds) && h('span.badge.past', null, 'exited'),
            h('small', null, visible([kind === 'cgroup' && subject.cgroup, subject.pid, subject.user,
                kind === 'process' && subject.unit, endOf(subject)].filter(Boolean).join(' · ')))],
    }, sizeColumn('Memory', 'consumption_bytes', 'figure'),
    ...kind === 'process' ? [sizeColumn('Peak', 'peak_bytes')] : []];
}

export function memoryNote() {
    return h('p.muted.note', null, '“Memory” is what a process holds that the kernel cannot simply drop. ',
        'It is the RSS of ps, without mapped files such as libraries, and with what has been swapped out.');
}

/** @param {string} plural @param {Column} column @param {boolean | undefined} ascending */
function sortBy(plural, column, ascending) {
    adjust({ [`${plural}.sort`]: column.sort, [`${plural}.order`]: ascending ? 'ascending' : '' });
}

/**
 * A phone has no room for every heading.
 * @param {string} plural @param {Column[]} columns @param {string} sort
 */
function sortMenu(plural, columns, sort) {
    const choices = columns.filter((column) => column.sort);
    const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
        sortBy(plural, choices[target.selectedIndex], choices[target.selectedIndex].ascending);

    return choices.length > 1 && h('select.narrow', { 'aria-label': 'Sort by', value: sort, onchange },
        choices.map((column) => h('option', { value: column.sort }, 'By ', String(column.title).toLowerCase())));
}

/** @param {Column} column @param {string} plural @param {string} sort @param {string} order @returns {Column} */
function sortable(column, plural, sort, order) {
    const active = column.sort === sort;
    const ascending = active ? order !== 'ascending' : column.ascending;
    const onclick = () => sortBy(plural, column, ascending);

    return !column.sort ? column : {
        ...column, sorted: active ? order : undefined, title: h('button', { onclick }, column.title),
        style: active && (column.style || '').includes('wide') ? 'figure promoted' : column.style,
    };
}

/** @param {string} plural @param {number} rows @param {number} total */
function footer(plural, rows, total) {
    return total > FIRST_ROWS && h('footer', null,
        adjustButton('Show more', rows < total && rows < MAX_ROWS, { [`${plural}.rows`]: rows * 5 }),
        adjustButton('Show fewer', rows > FIRST_ROWS, { [`${plural}.rows`]: null }),
        rows < total && rows >= MAX_ROWS && h('span.muted', null, 'Sort or search to find the rest.'));
}

/**
 * @param {Kind} kind
 * @param {import('./address.js').Parameters} filter
 * @param {string | null} whenEmpty what to say if there are none, or null to leave the card out
 * @param {import('./dom.js').Child} [note]
 */
export function listing(kind, filter, whenEmpty, note) {
    const { plural } = LISTS[kind], at = pickedMoment();
    const columns = known(at) ? pastColumns(kind, at) : LISTS[kind].columns;
    const { page, parameters } = here();
    const asked = parameters[`${plural}.sort`];
    const sort = columns.some((column) => asked && column.sort === asked) ? asked : 'consumption_bytes';
    const order = parameters[`${plural}.order`] === 'ascending' ? 'ascending' : 'descending';
    const limit = Math.min(Math.max(parseInt(parameters[`${plural}.rows`], 10) || 0, FIRST_ROWS), MAX_ROWS);
    const search = (parameters.search || '').trim(), sparklines = known(at) ? null : SPARKLINE_POINTS;
    /** @type {import('./source.js').Reply<Listing>} */
    const reply = watch(`${page} ${plural}${query(filter)} ${known(at)}`,
        plural + query({ ...filter, at, search, sort, order, limit, sparkline: sparklines }),
        known(at) ? PAST_MS : QUICK_MS);
    const title = plural[0].toUpperCase() + plural.slice(1);

    if (reply.isMissing)
        return kind === 'process' && card(title, null, placeholder('Nothing is known of that moment', reply.error));
    if (!reply.data || (known(at) && reply.error))
        return whenEmpty !== null && card(title, null, waiting(reply));
    const { total, [plural]: rows } = reply.data;
    if (total === 0)
        return whenEmpty !== null && card(title, null,
            placeholder(`No ${plural}`, search ? `None matches “${search}”.`
                : known(at) ? 'There were none at that moment.' : whenEmpty));

    const tools = h('div.tools', null, sortMenu(plural, columns, sort),
        h('span.muted', null, total > rows.length && `${rows.length} of `, count(total)));
    return card(title, tools,
        table(columns.map((column) => sortable(column, plural, sort, order)), rows,
            (row) => addressOfSubject(kind, row)),
        footer(plural, limit, total), note);
}
