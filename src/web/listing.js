// Tables of subjects. The daemon sorts, searches and cuts them, so their cost does not grow with the host.

import { addressOfSubject, adjust, here, query } from './address.js';
import { h } from './dom.js';
import { count, duration, known, rate, size, visible } from './format.js';
import { adjustButton, badge, card, link, placeholder, stateOf, table, waiting } from './parts.js';
import { watch } from './source.js';

/** @typedef {import('./parts.js').Column<Subject> & {sort?: string, ascending?: boolean}} Column */

const MAX_UNCERTAIN_SHARE = 0.05;
const FIRST_ROWS = 10;
const MAX_ROWS = 250;
const SPARKLINE_POINTS = 30;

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
const FORECAST_COLUMNS = [{ ...sizeColumn('Headroom', 'headroom_bytes'), ascending: true }, {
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
            countColumn('Growing', 'growing_processes'), sizeColumn('Ceiling', 'ceiling_bytes')],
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

/** @param {Column} column @param {string} plural @param {string} sort @param {string} order @returns {Column} */
function sortable(column, plural, sort, order) {
    const active = column.sort === sort;
    const ascending = active ? order !== 'ascending' : column.ascending;
    const onclick = () =>
        adjust({ [`${plural}.sort`]: column.sort, [`${plural}.order`]: ascending ? 'ascending' : '' });

    return !column.sort ? column
        : { ...column, sorted: active ? order : undefined, title: h('button', { onclick }, column.title) };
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
 */
export function listing(kind, filter, whenEmpty) {
    const { plural, columns } = LISTS[kind];
    const { page, parameters } = here();
    const asked = parameters[`${plural}.sort`];
    const sort = columns.some((column) => asked && column.sort === asked) ? asked : 'consumption_bytes';
    const order = parameters[`${plural}.order`] === 'ascending' ? 'ascending' : 'descending';
    const limit = Math.min(Math.max(parseInt(parameters[`${plural}.rows`], 10) || 0, FIRST_ROWS), MAX_ROWS);
    const search = parameters.search;
    /** @type {import('./source.js').Reply<Listing>} */
    const reply = watch(`${page} ${plural}${query(filter)}`,
        plural + query({ ...filter, search, sort, order, limit, sparkline: SPARKLINE_POINTS }));
    const title = plural[0].toUpperCase() + plural.slice(1);

    if (!reply.data)
        return whenEmpty !== null && card(title, null, waiting(reply));
    const { total, [plural]: rows } = reply.data;
    if (total === 0)
        return whenEmpty !== null && card(title, null,
            placeholder(`No ${plural}`, search ? `None matches “${search}”.` : whenEmpty));
    return card(title, h('span.muted', null, total > rows.length && `${rows.length} of `, count(total)),
        table(columns.map((column) => sortable(column, plural, sort, order)), rows,
            (row) => addressOfSubject(kind, row)),
        footer(plural, limit, total));
}
