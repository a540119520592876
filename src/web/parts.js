// Small pieces that several views share.

import { addressOfSubject, adjust, here } from './address.js';
import { h } from './dom.js';
import { UNKNOWN, known, nameOf, size } from './format.js';
import { connection } from './source.js';

/** @typedef {import('./dom.js').Child} Child */

/** @param {string} title @param {Child} tools @param {...Child} content */
export function card(title, tools, ...content) {
    return h('section.card', { key: title, 'aria-label': title },
        h('header', null, h('h2', null, title), tools), content);
}

/**
 * What stands in for content that there is none of.
 * @param {string} title
 * @param {...Child} explanation
 */
export function placeholder(title, ...explanation) {
    return h('div.placeholder', { key: 'placeholder' }, h('strong', null, title), h('p', null, explanation));
}

/**
 * For a reply that has no data yet.
 * @param {{error: string | null}} reply
 */
export function waiting({ error }) {
    if (error)
        return placeholder('The daemon could not answer', error);
    return h('p.loading', { key: 'loading' }, connection().lost ? 'Waiting for the daemon…' : 'Loading…');
}

/** @param {string} level a class, for its colour @param {Child} sentence @param {...Child} details */
export function notice(level, sentence, ...details) {
    const line = h('p.sentence', null, sentence);
    // Keyed by what it links to, so that focus and selection follow it when the order changes.
    const key = line.children.map((child) => typeof child === 'string' ? '' : child.props.href).join('');

    return h('div.notice', { key, class: level }, line,
        details.map((detail) => detail && h('p', null, detail)));
}

/** @param {Kind} kind @param {Labels} labels */
export function link(kind, labels) {
    return h('a', { href: addressOfSubject(kind, labels) }, nameOf(kind, labels));
}

/** @param {Forecast} forecast */
export function stateOf({ alert, trend }) {
    return alert && alert !== 'none' ? alert : trend || 'steady';
}

/** @param {Forecast} forecast */
export function badge(forecast) {
    return h('span.badge', { class: stateOf(forecast) }, stateOf(forecast));
}

/**
 * Leaves out what is unknown.
 * @param {string} style a class
 * @param {[string, Child][]} pairs
 */
export function facts(style, pairs) {
    return h('dl', { class: style }, pairs.filter(([, value]) => value && value !== UNKNOWN)
        .map(([name, value]) => h('div', { key: name }, h('dt', null, name), h('dd', null, value))));
}

/** @param {string} colour a class @param {string} name @param {Child} value */
export function legendItem(colour, name, value) {
    return h('li', { key: name }, h('span.swatch', { class: colour }), `${name} `, h('b', null, value));
}

/**
 * A bar divided among its parts.
 * @param {[string, Figure | undefined, string][]} parts name, bytes and colour
 */
export function split(parts) {
    const present = parts.filter(([, bytes]) => known(bytes))
        .map(([name, bytes, colour]) => ({ name, bytes: Math.max(bytes || 0, 0), colour }));

    return [
        h('div.split', { 'aria-hidden': 'true' }, present.map(({ name, bytes, colour }) =>
            bytes > 0 && h('span', { key: name, class: colour, style: `flex-grow: ${bytes}` }))),
        h('ul.legend', null, present.map(({ name, bytes, colour }) => legendItem(colour, name, size(bytes)))),
    ];
}

/** @param {Subject} host */
export function hostSplit(host) {
    const total = host.total_bytes || 0, available = host.available_bytes || 0;
    const free = Math.min(total - (host.usage_bytes || 0), available);

    return split([['In use', total - available, 'anon'], ['Cache', available - free, 'file'], ['Free', free, 'free'],
        ['Swap in use', host.swap_bytes || null, 'swap']]);
}

/**
 * Unlike a disabled button, it keeps the focus when it has done all that it can.
 * @param {string} title @param {boolean} usable @param {import('./address.js').Parameters} changes
 */
export function adjustButton(title, usable, changes) {
    return h('button', { 'aria-disabled': !usable, onclick: () => usable && adjust(changes) }, title);
}

/** @param {string} parameter of the address @param {string} label */
export function searchBox(parameter, label) {
    return h('input.search', {
        type: 'search', placeholder: label, 'aria-label': label, maxlength: 200, spellcheck: 'false',
        value: here().parameters[parameter] || '',
        oninput: (/** @type {{target: HTMLInputElement}} */ event) => adjust({ [parameter]: event.target.value }),
    });
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {Child} title
 * @property {(row: Row) => Child} cell
 * @property {string} [style] classes: "figure" aligns right, and "wide" is left out on a phone
 * @property {string} [sorted] "ascending" or "descending"
 */

/** @template Row @param {Column<Row>[]} columns @param {Row[]} rows @param {(row: Row) => unknown} keyOfRow */
export function table(columns, rows, keyOfRow) {
    return h('table', null,
        h('thead', null, h('tr', null, columns.map(({ title, style, sorted }) =>
            h('th', { scope: 'col', class: style, 'aria-sort': sorted }, title)))),
        h('tbody', null, rows.map((row) => h('tr', { key: keyOfRow(row) },
            columns.map(({ cell, style }) => h('td', { class: style }, cell(row)))))));
}
