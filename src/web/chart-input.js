// Pointing at a chart, picking a moment and zooming, by mouse, touch or keyboard.

import { adjust } from './address.js';
import { NO_ZOOM } from './range.js';
import { redraw } from './redraw.js';

/**
 * @typedef {object} Viewport what a chart shows
 * @property {string} name
 * @property {number[]} times at which it has figures
 * @property {number} since
 * @property {number} until
 * @property {number} low
 * @property {number} high
 * @property {number | null} marked the time that its marker is on
 * @property {boolean} zoomsHeight
 */
/** @typedef {{x: number, y: number}} Spot from 0 to 1, rightwards and upwards */
/** @typedef {PointerEvent & {currentTarget: HTMLElement}} Pointing */

const MIN_DRAG_PIXELS = 12;
const MIN_SECONDS = 5;
const PAGE_SHARE = 0.1;

/** @type {{name: string, time: number} | null} */
let pointed = null;
/** @type {{name: string, from: Spot, to: Spot, axis: 'x' | 'y' | null} | null} */
let drag = null;

/** @param {string} name */
export function pointedTime(name) {
    return pointed && pointed.name === name ? pointed.time : null;
}

/** @param {string} name */
export function dragOn(name) {
    return drag && drag.name === name && drag.axis ? drag : null;
}

/** @param {number[]} times @param {number} time */
export function nearest(times, time) {
    return times.reduce((best, each, index) => Math.abs(each - time) < Math.abs(times[best] - time) ? index : best, 0);
}

/** @param {Viewport} frame @param {number | null} time */
function point({ name }, time) {
    if (pointedTime(name) === time)
        return;
    pointed = time === null ? null : { name, time };
    redraw();
}

/** @param {Pointing} event @returns {Spot} */
function spotOf(event) {
    const { left, bottom, width, height } = event.currentTarget.getBoundingClientRect();
    const clamp = (/** @type {number} */ share) => Math.min(Math.max(share, 0), 1);

    return { x: clamp((event.clientX - left) / width), y: clamp((bottom - event.clientY) / height) };
}

/** @param {Viewport} frame @param {number} share */
function timeAt({ since, until }, share) {
    return since + share * (until - since);
}

/** @param {Viewport} frame @param {Spot} spot */
function timeNear(frame, spot) {
    return frame.times[nearest(frame.times, timeAt(frame, spot.x))];
}

/**
 * It may not lie wholly in the future.
 * @param {Viewport} frame @param {number} from @param {number} to
 */
function zoomTime({ times }, from, to) {
    const since = Math.min(from, times[times.length - 1] - MIN_SECONDS);
    adjust({ since: Math.max(Math.floor(since), 0), until: Math.ceil(Math.max(to, since + MIN_SECONDS)) });
}

/** @param {Viewport} frame @param {number} factor of the time that is shown */
export function zoomBy(frame, factor) {
    const centre = frame.marked || Math.min(timeAt(frame, 0.5), frame.times[frame.times.length - 1]);
    zoomTime(frame, centre - factor * (centre - frame.since), centre + factor * (frame.until - centre));
}

/** @param {Viewport} frame @param {Pointing} event */
function onMove(frame, event) {
    const to = spotOf(event), { clientWidth, clientHeight } = event.currentTarget;

    point(frame, timeNear(frame, to));
    if (!drag)
        return;
    const across = Math.abs(to.x - drag.from.x) * clientWidth;
    const up = frame.zoomsHeight ? Math.abs(to.y - drag.from.y) * clientHeight : 0;
    drag = { ...drag, to, axis: Math.max(across, up) < MIN_DRAG_PIXELS ? null : across >= up ? 'x' : 'y' };
    redraw();
}

/** @param {Viewport} frame @param {Pointing} event */
function onRelease(frame, event) {
    const ended = drag, size = (/** @type {number} */ share) => frame.low + share * (frame.high - frame.low);

    drag = null;
    if (!ended)
        return;
    const [from, to] = [ended.from, ended.to].map((spot) => spot[ended.axis || 'x']).sort((a, b) => a - b);
    if (ended.axis === 'x')
        zoomTime(frame, timeAt(frame, from), timeAt(frame, to));
    else if (ended.axis === 'y')
        adjust({ low: Math.floor(size(from)), high: Math.ceil(size(to)) });
    else
        adjust({ at: timeNear(frame, spotOf(event)) });
}

/** @param {Viewport} frame @param {KeyboardEvent} event */
function onKey(frame, event) {
    const { times, marked } = frame, last = times.length - 1, index = marked ? nearest(times, marked) : last;
    const move = (/** @type {number} */ steps) => () => point(frame, times[Math.min(Math.max(index + steps, 0), last)]);
    const page = Math.ceil(PAGE_SHARE * times.length);
    /** @type {Record<string, () => void>} */
    const actions = {
        ArrowLeft: move(-1), ArrowRight: move(1), PageUp: move(-page), PageDown: move(page),
        Home: move(-last), End: move(last),
        Enter: () => adjust({ at: times[index] }),
        '+': () => zoomBy(frame, 0.5), '=': () => zoomBy(frame, 0.5), '-': () => zoomBy(frame, 2),
        Escape: () => adjust({ ...NO_ZOOM, at: null }),
    };

    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey)
        return;
    event.preventDefault();
    actions[event.key]();
}

/**
 * A finger that moves up or down scrolls the page, and the browser then cancels its pointer.
 * @param {Viewport} frame
 */
export function inputProps(frame) {
    const leave = () => {
        drag = null;
        point(frame, null);
        redraw();
    };

    return {
        onpointerdown: (/** @type {Pointing} */ event) => {
            if (event.button !== 0)
                return;
            event.currentTarget.setPointerCapture(event.pointerId);
            drag = { name: frame.name, from: spotOf(event), to: spotOf(event), axis: null };
        },
        onpointermove: (/** @type {Pointing} */ event) => onMove(frame, event),
        onpointerup: (/** @type {Pointing} */ event) => onRelease(frame, event),
        onpointercancel: leave,
        onpointerleave: (/** @type {Pointing} */ event) => event.currentTarget.matches(':focus-visible') || leave(),
        onblur: leave,
        ondblclick: () => adjust({ ...NO_ZOOM, at: null }),
        onkeydown: (/** @type {KeyboardEvent} */ event) => onKey(frame, event),
    };
}
