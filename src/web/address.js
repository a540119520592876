// The view lives in the address's fragment, as #/PAGE?NAME=VALUE, so the server and any proxy see only one page.

import { redraw } from './redraw.js';

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

/** @param {Parameters} parameters @returns {string} empty, or with its question mark */
export function query(parameters) {
    const pairs = Object.entries(parameters).filter(([, value]) => value || value === 0)
        .map(([name, value]) => `${name}=${encodeURIComponent(String(value)).replace(/%2F/g, '/')}`);
    return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

/** @returns {{page: string, parameters: Record<string, string>}} */
export function here() {
    const [page, ...rest] = location.hash.replace(/^#\/?/, '').split('?');
    return { page, parameters: Object.fromEntries(new URLSearchParams(rest.join('?'))) };
}

/** @param {string} page @param {Parameters} [parameters] */
export function addressOf(page, parameters = {}) {
    return `#/${page}${query(parameters)}`;
}

/**
 * This view with some parameters changed, or with null removed.
 * @param {Parameters} changes
 */
export function addressWith(changes) {
    const { page, parameters } = here();
    return addressOf(page, { ...parameters, ...changes });
}

/**
 * Changes the view without a new entry in the browser's history.
 * @param {Parameters} changes
 */
export function adjust(changes) {
    history.replaceState(history.state, '', addressWith(changes));
    redraw();
}

/**
 * The labels that identify a subject, here and in the API.
 * @param {Kind} kind
 * @param {Labels} labels
 */
export function keyOf(kind, { pid, pool, group, cgroup }) {
    return { host: {}, cgroup: { cgroup }, group: { group }, process: { pid }, pool: { pid, pool } }[kind];
}

/**
 * A moment goes along, and so tells a process from a later one with its PID.
 * @param {Kind} kind @param {Labels} labels @param {Figure} [at]
 */
export function addressOfSubject(kind, labels, at = null) {
    return addressOf(kind, { ...keyOf(kind, labels), at });
}

/** @param {string} parameter @returns {Figure} null unless the address has a number there */
export function numberHere(parameter) {
    const text = here().parameters[parameter] || '';
    return /^\d{1,16}(\.\d+)?$/.test(text) ? Number(text) : null;
}
