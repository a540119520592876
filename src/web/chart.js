// Memory over time: a whole, the parts that are stacked under it, and what lies ahead. The legend gives the figures
// at the marker.

import { adjust, numberHere } from './address.js';
import { sizeTicks, timeTicks } from './chart-axes.js';
import { dragOn, inputProps, nearest, pointedTime, zoomBy } from './chart-input.js';
import { h } from './dom.js';
import { known, moment, size } from './format.js';
import { adjustButton, legendItem, placeholder } from './parts.js';
import { NO_ZOOM, pickedMoment, zoomedTimes } from './range.js';

/** @typedef {import('./chart-input.js').Viewport} Viewport */
/** @typedef {{name: string, colour: string, bytes: Figure[], href?: string}} Layer */
/** @typedef {{name: string, colour: string, bytes: number, points: number[][]}} Line without points, off the chart */
/** @typedef {{time: number, kind: string, label: string, href: string}} Mark */
/**
 * @typedef {object} Plot
 * @property {string} name
 * @property {number[]} times
 * @property {Figure[]} bytes null in a gap
 * @property {Layer[]} layers from the bottom up; the last may lie above the whole
 * @property {Line[]} lines
 * @property {Mark[]} marks
 * @property {boolean} [isSecond] so that the height in the address is not its own
 */

const WIDTH = 1000, HEIGHT = 1000;
// Of the height, for what lies above the whole.
const HEADROOM = 1.06, HEADROOM_FOR_LAYER = 1.25;

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(2)}%`;
/** @param {Viewport} view @param {number} time */
const across = (view, time) => (time - view.since) / (view.until - view.since);
/** @param {Viewport} view @param {number} bytes */
const up = (view, bytes) => (bytes - view.low) / (view.high - view.low);

/** @param {Viewport} view @param {number[][]} points */
function trace(view, points) {
    return points.map(([time, bytes]) =>
        `${(WIDTH * across(view, time)).toFixed(1)},${(HEIGHT * (1 - up(view, bytes))).toFixed(1)}`).join('L');
}

/**
 * The indexes of each stretch between gaps.
 * @param {Figure[]} figures
 */
function stretches(figures) {
    /** @type {number[][]} */
    const all = [[]];

    figures.forEach((figure, index) => known(figure) ? all[all.length - 1].push(index) : all.push([]));
    return all.filter((indexes) => indexes.length > 0);
}

/**
 * A lone figure gets a little width.
 * @param {Plot} plot @param {Viewport} view @param {number[]} indexes @param {Figure[]} figures
 */
function pointsOf({ times }, view, indexes, figures) {
    const points = indexes.map((index) => [times[index], figures[index] || 0]), [[time, bytes]] = points;
    return points.length > 1 ? points : [[time - (view.until - view.since) / 400, bytes], [time, bytes]];
}

/** @param {Plot} plot @param {Viewport} view */
function drawing(plot, view) {
    const runs = stretches(plot.bytes);
    let floor = plot.times.map(() => 0);

    const areas = plot.layers.map((layer) => {
        const below = floor, above = floor = below.map((bytes, index) => bytes + (layer.bytes[index] || 0));
        const d = runs.map((run) => `M${trace(view,
            [...pointsOf(plot, view, run, above), ...pointsOf(plot, view, run, below).reverse()])}Z`).join('');
        return h('path.area', { key: layer.name, class: layer.colour, d });
    });
    return h('svg', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }, areas,
        h('path.line.whole',
            { d: runs.map((run) => `M${trace(view, pointsOf(plot, view, run, plot.bytes))}`).join('') }),
        plot.lines.map(({ name, colour, points }) =>
            points.length > 0 && h('path.line', { key: name, class: colour, d: `M${trace(view, points)}` })));
}

/** @param {Viewport} view @param {number} from @param {number} to */
function between(view, from, to) {
    const [left, right] = [from, to].map((time) => Math.min(Math.max(across(view, time), 0), 1));
    return `left: ${percent(left)}; width: ${percent(right - left)}`;
}

/** @param {Plot} plot @param {Viewport} view */
function gaps({ times, bytes }, view) {
    return stretches(bytes).map((run, index, runs) => index > 0 && h('div.gap',
        { style: between(view, times[runs[index - 1][runs[index - 1].length - 1]], times[run[0]]) },
        h('span', null, 'No figures')));
}

/** @param {Viewport} view */
function selection(view) {
    const drag = dragOn(view.name);
    if (!drag)
        return null;

    const [from, to] = [drag.from, drag.to].map((spot) => drag.axis === 'x' ? spot.x : spot.y).sort((a, b) => a - b);
    return h('div.selection', { style: drag.axis === 'x' ? `left: ${percent(from)}; width: ${percent(to - from)}`
        : `top: auto; bottom: ${percent(from)}; height: ${percent(to - from)}; width: 100%` });
}

/** @param {Plot} plot @returns {Viewport | null} */
function viewportOf(plot) {
    const ahead = plot.lines.flatMap(({ points }) => points);
    const [since, until] = zoomedTimes() ||
        [plot.times[0], Math.max(plot.times[plot.times.length - 1], plot.times[0] + 1, ...ahead.map(([time]) => time))];
    const shown = plot.times.map((time, index) => [time, plot.bytes[index]])
        .filter(([time, bytes]) => known(bytes) && Number(time) >= since && Number(time) <= until);
    const most = Math.max(1024, ...shown.map(([, bytes]) => Number(bytes)));
    const stacked = Math.max(...plot.times.map((_, index) =>
        plot.layers.reduce((sum, { bytes }) => sum + (bytes[index] || 0), 0)));
    const top = Math.max(Math.min(HEADROOM_FOR_LAYER * most, HEADROOM * Math.max(stacked, most)),
        ...ahead.map(([, bytes]) => HEADROOM * bytes));
    const low = numberHere('low'), high = numberHere('high'), picked = pickedMoment();
    const isZoomed = !plot.isSecond && known(low) && known(high) && low < high;

    return shown.length === 0 ? null : {
        name: plot.name, times: shown.map(([time]) => Number(time)), since, until,
        low: isZoomed ? low : 0, high: isZoomed ? high : top, zoomsHeight: !plot.isSecond,
        marked: pointedTime(plot.name) || (picked && picked >= since && picked <= until ? picked : null),
    };
}

/** @param {Plot} plot @param {Viewport} view */
function fitHeight(plot, view) {
    const figures = view.times.map((time) => plot.bytes[plot.times.indexOf(time)] || 0);
    const least = Math.min(...figures), most = Math.max(...figures), margin = Math.max((most - least) / 10, 4096);

    adjust({ low: Math.max(Math.floor(least - margin), 0), high: Math.ceil(most + margin) });
}

function resetButton() {
    return adjustButton('Reset zoom', Boolean(zoomedTimes()) || known(numberHere('high')), NO_ZOOM);
}

/** @param {Plot} plot @param {number} index */
function legend(plot, index) {
    const kinds = Array.from(new Set(plot.marks.map(({ kind }) => kind)));

    return h('ul.legend', null,
        plot.layers.length > 1 && plot.layers.map(({ colour, name, bytes, href }) =>
            legendItem(colour, name, size(bytes[index]), href)),
        plot.lines.map(({ colour, name, bytes, points }) => legendItem(`${colour} stroke`, name,
            [size(bytes), points.length === 0 && h('span.muted', null, ' (off the chart)')])),
        kinds.map((kind) => legendItem(`${kind} sign`, kind[0].toUpperCase() + kind.slice(1), null)));
}

/** @param {string} title @param {import('./dom.js').Child} explanation */
export function emptyChart(title, explanation) {
    return h('div.no-chart', { key: 'no chart' }, placeholder(title, explanation), zoomedTimes() && resetButton());
}

/** @param {Plot} plot */
export function chart(plot) {
    const view = plot.times.length > 0 && viewportOf(plot);
    if (!view)
        return emptyChart('No figures from this time', null);

    const time = view.times[view.marked ? nearest(view.times, view.marked) : view.times.length - 1];
    const index = plot.times.indexOf(time), bytes = plot.bytes[index] || 0, picked = pickedMoment();
    const reading = `${size(bytes)} at ${moment(time)}`, left = (/** @type {number} */ at) => percent(across(view, at));
    const isShown = (/** @type {number} */ at) => at >= view.since && at <= view.until;

    return [
        h('div.chart-tools', { key: 'chart tools' },
            h('p.reading', null, h('b', null, size(bytes)), h('span.muted', null, ` at ${moment(time)}`)),
            h('button', { onclick: () => zoomBy(view, 0.5) }, 'Zoom in'),
            view.zoomsHeight && h('button', { onclick: () => fitHeight(plot, view) }, 'Fit height'), resetButton()),
        h('div.chart', { key: 'chart' },
            h('div.marks', null, plot.marks.filter((mark) => isShown(mark.time)).map((mark) => h('a.sign', {
                key: mark.href, class: mark.kind, href: mark.href, style: `left: ${left(mark.time)}`,
                title: `${mark.label}, ${moment(mark.time)}`, 'aria-label': `${mark.label}, ${moment(mark.time)}`,
            }))),
            h('div.plot', {
                role: 'slider', tabindex: 0, 'aria-valuemin': view.since, 'aria-valuemax': view.until,
                'aria-valuenow': time, 'aria-valuetext': reading, ...inputProps(view),
                'aria-label': 'Chart. Arrow keys move, Enter picks the moment, plus and minus zoom, Escape resets.',
            },
            sizeTicks(view.low, view.high).map(({ value, label }) =>
                h('div.level', { style: `bottom: ${percent(up(view, value))}` }, h('span', null, label))),
            drawing(plot, view), gaps(plot, view), selection(view),
            known(picked) && isShown(picked) && h('div.rule.picked', { style: `left: ${left(picked)}` }),
            known(view.marked) && h('div.rule.marker', { style: `left: ${left(time)}` },
                h('span', { style: `bottom: ${percent(Math.min(Math.max(up(view, bytes), 0), 1))}` }))),
            h('div.times', { 'aria-hidden': 'true' }, timeTicks(view.since, view.until)
                .filter(({ value }) => across(view, value) < 0.97)
                .map(({ value, label }) => h('span', { style: `left: ${left(value)}` }, label)))),
        legend(plot, index),
    ];
}
