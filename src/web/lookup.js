// Finds the subject that the address names: among those that are running, or else in the history.

import { query } from './address.js';
import { known } from './format.js';
import { LISTS } from './listing.js';
import { pickedMoment } from './range.js';
import { SLOW_MS, watch, watchDaemon } from './source.js';
import { visitNumber } from './visit.js';

/**
 * @typedef {object} Found
 * @property {Subject | null} subject null until it is known, or if there is none
 * @property {Subject | null} lastSeen its figures while it ran, if it has gone during this visit
 * @property {boolean} isGone
 * @property {boolean} isMissing
 * @property {number} now
 * @property {string | null} error
 */

// Start times are read from two clocks.
const SLACK_SECONDS = 2;

let last = { visit: 0, age: 0, subject: /** @type {Subject | null} */ (null) };

/** @param {Kind} kind @param {import('./address.js').Parameters} key */
function findRunning(kind, key) {
    // A list answers for what is gone without an error.
    const path = kind === 'host' ? 'host' : LISTS[kind].plural + query(key), reply = watch(path, path);
    /** @type {Subject | undefined} */
    const subject = reply.data && (kind === 'host' ? reply.data : reply.data[LISTS[kind].plural][0]);
    const start = subject && subject.start_time_seconds, age = known(start) ? reply.data.time - start : 0;

    if (last.visit !== visitNumber())
        last = { visit: visitNumber(), age: 0, subject: null };
    // A process that is younger than it was, or than the moment, is another with the same PID.
    const isPresent = Boolean(subject) && age > last.age - 1 &&
        !(known(start) && start > (pickedMoment() || Infinity) + SLACK_SECONDS);
    if (subject && isPresent)
        last = { ...last, age, subject };
    else if (last.subject && kind === 'process')
        last.age = Infinity;
    return { reply, isPresent };
}

/**
 * @param {Kind} kind @param {import('./address.js').Parameters} key
 * @returns {{subject: Subject | null, isMissing: boolean, error: string | null}}
 */
function findPast(kind, key) {
    const started = last.subject && last.subject.start_time_seconds, by = started || pickedMoment();
    const until = by && Math.ceil(by + SLACK_SECONDS);
    const path = kind === 'process' ? `lives${query({ ...key, until, limit: 1 })}`
        : `history${query({ subject: kind, ...key, since: 0, points: 1 })}`;
    const { data, error, isMissing } = watch(`past ${kind}${query(key)} ${visitNumber()}`, path, SLOW_MS);

    if (kind !== 'process')
        return { subject: data && { ...data, end_time_seconds: data.until }, isMissing: Boolean(isMissing), error };
    return { subject: data && data.lives[0], isMissing: Boolean(isMissing || (data && !data.lives[0])), error };
}

/** @param {Kind} kind @param {import('./address.js').Parameters} key @returns {Found} */
export function lookUp(kind, key) {
    const { reply, isPresent } = findRunning(kind, key), daemon = watchDaemon();
    const found = { subject: last.subject, lastSeen: null, isGone: false, isMissing: false, error: reply.error,
        now: reply.data ? reply.data.time : 0 };

    if (isPresent || !reply.data || !daemon)
        return found;
    const past = daemon.history_seconds ? findPast(kind, key) : { subject: null, isMissing: true, error: null };
    return { ...found, ...past, subject: past.subject || last.subject, lastSeen: last.subject, isGone: true,
        isMissing: past.isMissing && !last.subject };
}
