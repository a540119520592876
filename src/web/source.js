// Keeps fresh whatever the last drawing asked for. A view names what it needs, and draws with what has come so far.

import { redraw } from './redraw.js';

export const QUICK_MS = 2000;
export const SLOW_MS = 10000;

// The daemon may wait ten seconds for the names in a heap profile.
const PATIENCE_MS = 15000;
// Together, these bound the time until a daemon that hangs is shown as lost.
const HEARTBEAT_MS = 1500;
const HEARTBEAT_PATIENCE_MS = 3000;
// A changed path waits this long, so that typing a search does not cost the daemon a scan for each key.
const TYPING_MS = 100;
// Replies for views that were left are kept, so that Back shows them at once.
const MAX_SLOTS = 40;

/**
 * @template T
 * @typedef {object} Reply
 * @property {T | null} data the last that was good
 * @property {string | null} error the daemon's sentence, if it refused the latest request
 * @property {boolean} [isMissing] whether that was because there is no such thing
 */
/**
 * @typedef {object} Schedule
 * @property {string} path
 * @property {number} period
 * @property {number} due
 * @property {number} asked
 * @property {AbortController | null} request
 * @property {boolean} lost whether the latest request had no answer from the daemon
 * @property {number} answered when its data came, in Unix seconds
 */
/** @typedef {Reply<any> & Schedule} Slot */

/** @type {Map<string, Slot>} */
const slots = new Map();
/** @type {Set<Slot>} */
const wanted = new Set();

let outage = { lost: false, since: Infinity };

/** Whether the view that is drawn has lost the daemon, and the time of its oldest figures. */
export function connection() {
    return outage;
}

/** @param {Slot} slot @param {AbortController} request */
async function ask(slot, request) {
    // Not the document's address, as fetch() refuses one that holds a password.
    const url = new URL(`api/v1/${slot.path}`, location.origin + location.pathname);
    const timer = setTimeout(() => request.abort(), PATIENCE_MS);

    try {
        const response = await fetch(url.href, { signal: request.signal, cache: 'no-store' });
        const body = await response.json();
        if (response.ok)
            return { data: body, error: null, isMissing: false, answered: Date.now() / 1000 };
        // Any other refusal is a proxy's, or shuts out the whole page.
        const expected = url.pathname.endsWith('/heap') ? [400, 403, 404, 429, 503] : [400, 404, 429, 503];
        return expected.includes(response.status) && typeof body.error === 'string' &&
            { error: body.error, isMissing: response.status === 404 };
    } catch (error) {
        return false;
    } finally {
        clearTimeout(timer);
    }
}

/** @param {Slot} slot */
async function refresh(slot) {
    const request = slot.request = new AbortController();
    slot.asked = performance.now();
    const reply = await ask(slot, request);

    if (slot.request !== request)
        return;
    const due = performance.now() + (reply ? slot.period : QUICK_MS);
    Object.assign(slot, reply, { request: null, lost: !reply, due });
    redraw();
}

function refreshDue() {
    for (const slot of wanted)
        if (!slot.request && slot.due <= performance.now() && (!document.hidden || slot.due === 0))
            refresh(slot);

    const heartbeat = slots.get('daemon');
    if (heartbeat && heartbeat.request && !heartbeat.lost &&
        performance.now() > heartbeat.asked + HEARTBEAT_PATIENCE_MS) {
        heartbeat.lost = true;
        redraw();
    }
}

/**
 * When the path of a name changes, as by sorting, the old data stays until the new has come.
 * @param {string} name
 * @param {string | null} path under api/v1; null asks for nothing, and keeps what came before
 * @param {number} [period]
 * @returns {Reply<any>}
 */
export function watch(name, path, period = QUICK_MS) {
    const slot = slots.get(name) ||
        { data: null, error: null, path: '', period, due: 0, asked: 0, request: null, lost: false, answered: Infinity };

    slots.delete(name);
    slots.set(name, slot);
    if (path === null)
        return slot;
    if (slot.path !== path) {
        if (slot.request)
            slot.request.abort();
        Object.assign(slot, {
            path, error: null, isMissing: false, due: slot.path ? performance.now() + TYPING_MS : 0, request: null,
        });
    }
    slot.period = period;
    wanted.add(slot);
    return slot;
}

/**
 * Runs a drawing, and from then on keeps fresh only what it watched.
 * @param {() => void} draw
 */
export function watching(draw) {
    wanted.clear();
    draw();
    for (const name of Array.from(slots.keys()).slice(0, -MAX_SLOTS))
        slots.delete(name);
    refreshDue();

    const lost = Array.from(wanted).filter((slot) => slot.lost), before = outage;
    outage = { lost: lost.length > 0, since: Math.min(...lost.map(({ answered }) => answered)) };
    if (outage.lost !== before.lost || outage.since !== before.since)
        redraw();
}

setInterval(refreshDue, TYPING_MS);

/** @returns {Daemon | null} */
export function watchDaemon() {
    return watch('daemon', 'daemon', HEARTBEAT_MS).data;
}

/** @param {number} [limit] @returns {Reply<{time: number, incidents: Incident[]}>} */
export function watchIncidents(limit) {
    const path = limit ? `incidents?limit=${limit}` : 'incidents';
    return watch(path, path);
}
