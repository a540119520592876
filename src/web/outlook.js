// Where a subject is heading, in sentences and as lines for its chart.

import { duration, known, limitPhrase, rate, size } from './format.js';

/** @typedef {import('./chart.js').Line} Line */

// A limit further above the figures than this would flatten them, so the legend alone names it.
const MAX_LIMIT_RATIO = 2.5;
// Speeding up is worth a word if the rate will have grown by this many doublings at the limit.
const MIN_DOUBLINGS = 0.25;
const CURVE_POINTS = 24;

export const TOO_EARLY = 'It is too early to tell a leak from a start-up or a burst.';

/** @param {Figure | undefined} seconds */
export function inAbout(seconds) {
    return !known(seconds) ? 'soon' : seconds < 5 ? 'at any moment' : `in about ${duration(seconds)}`;
}

/**
 * What it will have added after so long, by the daemon's own rule.
 * @param {Forecast} forecast @param {number} seconds
 */
function added({ growth_bytes_per_second: growth, doubling_seconds: doubling }, seconds) {
    return (growth || 0) * (doubling ? (2 ** (seconds / doubling) - 1) * doubling / Math.LN2 : seconds);
}

/** @param {Forecast} forecast */
function speedsUp({ doubling_seconds: doubling, time_to_limit_seconds: left }) {
    return known(doubling) && (!known(left) || left > MIN_DOUBLINGS * doubling);
}

/**
 * The limit that a subject is heading for. That need not be the one with the least room: an rlimit is in no danger
 * while the size that it limits stands still.
 * @param {Subject} subject
 */
export function limitAhead(subject) {
    const further = /^rlimit/.test(subject.limit_kind || '') &&
        added(subject, subject.time_to_limit_seconds || 0) > 1.5 * (subject.headroom_bytes || 0);

    return further ? 'the limit of its cgroup or host' : limitPhrase(subject);
}

/**
 * "3 MiB/s", or "3 MiB/s, and speeds up".
 * @param {Forecast} forecast
 */
export function pace(forecast) {
    return rate(forecast.growth_bytes_per_second) + (speedsUp(forecast) ? ', and speeds up' : '');
}

/** @param {Forecast} forecast @param {string} event as "it runs out" */
export function whenSentence(forecast, event) {
    const { time_to_limit_seconds: left, doubling_seconds: doubling } = forecast;

    return known(left) && (speedsUp(forecast)
        ? `The rate doubles every ${duration(doubling)}. If that goes on, ${event} ${inAbout(left)}.`
        : `At this rate ${event} ${inAbout(left)}.`);
}

/**
 * @param {Subject} subject
 * @param {{times: number[], bytes: Figure[]}} past
 * @param {number} futureRatio how much longer than the past the future may be; 0 if it has none
 * @returns {Line[]}
 */
export function outlookLines(subject, { times, bytes: figures }, futureRatio) {
    const { limit_bytes: limit, headroom_bytes: headroom, time_to_limit_seconds: left } = subject;
    const start = times[0], now = times[times.length - 1], bytes = subject.consumption_bytes || 0;
    const grows = subject.trend === 'growing' && Boolean(subject.growth_bytes_per_second) && futureRatio > 0;
    const reach = !grows ? 0 : Math.min(futureRatio * (now - start), known(left) ? left : Infinity,
        known(left) ? Infinity : 4 * (subject.doubling_seconds || Infinity));
    const projected = bytes + added(subject, reach), end = now + 1.05 * reach;
    const top = MAX_LIMIT_RATIO * Math.max(projected, ...figures.map(Number));
    // Others under a shared limit take their part of it.
    const share = grows && known(limit) && known(headroom) && bytes + headroom < 0.95 * limit && bytes + headroom;
    const level = (/** @type {number} */ from, /** @type {number} */ value) =>
        value <= top ? [[from, value], [end, value]] : [];
    const curve = Array.from({ length: CURVE_POINTS + 1 }, (_, index) => reach * index / CURVE_POINTS)
        .map((seconds) => [now + seconds, bytes + added(subject, seconds)]);
    const name = `Projected in ${duration(reach)}`;

    return [
        ...grows ? [{ name, colour: 'projected', bytes: projected, points: curve }] : [],
        ...share ? [{ name: 'Its share of the limit', colour: 'share', bytes: share, points: level(now, share) }] : [],
        ...known(limit) ? [{ name: 'Limit', colour: 'limit', bytes: limit, points: level(start, limit) }] : [],
    ];
}

/** @param {Subject} subject */
export function roomSentence(subject) {
    return known(subject.headroom_bytes) && `${size(subject.headroom_bytes)} is left under ${limitPhrase(subject)}.`;
}
