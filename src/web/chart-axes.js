// Round sizes and times for a chart's axes.

import { size } from './format.js';

/** @typedef {{value: number, label: string}} Tick */

const MINUTE = 60, HOUR = 3600, DAY = 86400;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE,
    HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY];
const MAX_SIZE_TICKS = 5;
const PIXELS_PER_TIME = 130;

/** @param {number} from @param {number} to @param {number} step @param {number} [offset] */
function multiples(from, to, step, offset = 0) {
    const first = Math.ceil((from - offset) / step);
    return Array.from({ length: Math.max(Math.floor((to - offset) / step) - first + 1, 0) },
        (_, index) => (first + index) * step + offset);
}

/** @param {number} low @param {number} high @returns {Tick[]} */
export function sizeTicks(low, high) {
    const least = Math.max((high - low) / MAX_SIZE_TICKS, 1), unit = 1024 ** Math.floor(Math.log2(least) / 10);
    const step = unit * ([1, 2, 5, 10, 20, 50, 100, 200, 256, 512].find((each) => each * unit >= least) || 1024);
    // Close together, sizes in the usual unit would all read the same.
    const label = (/** @type {number} */ value) => high < 10 * step ? size(value) : size(value, unit);

    return multiples(low, high, step).map((value) => ({ value, label: label(value) }));
}

/** @param {number} since @param {number} until @returns {Tick[]} */
export function timeTicks(since, until) {
    const least = (until - since) / Math.max(Math.min(innerWidth, 1200) / PIXELS_PER_TIME, 3.5);
    const step = TIME_STEPS.find((each) => each >= least) || Math.ceil(least / DAY) * DAY;

    return multiples(since, until, step, new Date(since * 1000).getTimezoneOffset() * MINUTE).map((value) => {
        const date = new Date(value * 1000);
        const isDay = step >= DAY || (step >= HOUR && date.getHours() === 0);

        // Half a day later, since the clocks may have gone back.
        return { value, label: isDay
            ? new Date((value + DAY / 2) * 1000).toLocaleDateString([], { month: 'short', day: 'numeric' })
            : date.toTimeString().slice(0, step < MINUTE ? 8 : 5) };
    });
}
