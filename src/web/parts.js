// Small pieces that several views share.

import { addressOf, addressOfSubject, adjust, here } from './address.js';
import { h } from './dom.js';
import { UNKNOWN, known, nameOf, size, visible } from './format.js';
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

/** @param {string} thing @param {Child} [reason] @returns {import('./app.js').View} */
export function noSuch(thing, reason) {
    return {
        title: `No such ${thing}`,
        content: placeholder(`There is no such ${thing}`, reason && [reason, ' '],
            h('a', { href: addressOf('') }, 'Go to the overview')),
    };
}

/**
 * Text to copy. The clipboard's own interface exists only over HTTPS.
 * @param {string} text
 */
export function command(text) {
    const onclick = (/** @type {{currentTarget: Element}} */ { currentTarget: button }) => {
        /** @type {Selection} */ (getSelection()).selectAllChildren(/** @type {Node} */ (button.previousSibling));
        document.execCommand('copy');
    };

    return h('div.command', { key: 'command' }, h('pre', null, text.split('\n').map(visible).join('\n')),
        h('button', { onclick }, 'Copy'));
}

/**
 * One of several, of which the address names one.
 * @param {string} label
 * @param {{title: string, isChosen: boolean, changes: import('./address.js').Parameters}[]} choices
 */
export function tabs(label, choices) {
    return h('div.tabs', { key: label, role: 'group', 'aria-label': label }, choices.map((choice) =>
        h('button', { 'aria-pressed': String(choice.isChosen), onclick: () => adjust(choice.changes) }, choice.title)));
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
        details.map((detail) => detail && h('div.detail', null, detail)));
}

/** @param {Kind} kind @param {Labels} labels @param {Figure} [at] */
export function link(kind, labels, at) {
    return h('a', { href: addressOfSubject(kind, labels, at) }, nameOf(kind, labels));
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

/** @param {string} colour a class @param {string} name @param {Child} value @param {string} [href] */
export function legendItem(colour, name, value, href) {
    return h('li', { key: name }, h('span.swatch', { class: colour }), href ? h('a', { href }, name) : name, ' ',
        h('b', null, value));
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

/** @param {string} parameter of the address @param {string} label @param {(text: string) => void} onChange */
export function searchBox(parameter, label, onChange) {
    return h('input.search', {
        type: 'search', placeholder: label, 'aria-label': label, maxlength: 200, spellcheck: 'false',
        value: here().parameters[parameter] || '',
        oninput: (/** @type {{target: HTMLInputElement}} */ event) => onChange(event.target.value),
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
