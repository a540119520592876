// Consumption over time, with the padded band and the forecast. dygraphs draws it; the legend is ours, since its own
// is built from HTML.

import { h } from './dom.js';
import { known, moment, size } from './format.js';
import { legendItem, placeholder } from './parts.js';

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {string} colour a class, and a variable of the style sheet
 * @property {Figure | undefined} latest
 * @property {number[][]} points each a time and a value, or a time and the two edges of a band
 * @property {object} stroke
 */

// A limit further above the figures than this would flatten them, so the legend alone names it.
const MAX_LIMIT_RATIO = 4;
// The future takes at most this much more of the chart than the past.
const MAX_FUTURE_RATIO = 2;

/** @type {Map<Element, Dygraph>} */
const graphs = new Map();

// Even when hidden, the legend sets a style attribute, which the security policy forbids.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);

/** @param {Point[]} points @param {Forecast & Limit} forecast @param {boolean} ended @returns {Series[]} */
function seriesOf(points, forecast, ended) {
    const { ceiling_bytes: ceiling, limit_bytes: limit, headroom_bytes: headroom } = forecast;
    const start = points[0].time, last = points[points.length - 1];
    const now = last.time, bytes = last.consumption_bytes, past = now - start;
    const growth = forecast.trend === 'growing' && !ended ? forecast.growth_bytes_per_second || 0 : 0;
    const toLimit = known(forecast.time_to_limit_seconds) ? forecast.time_to_limit_seconds : Infinity;
    const reach = growth > 0 ? Math.min(toLimit, MAX_FUTURE_RATIO * past) : 0;
    const end = now + Math.max(1.05 * reach, past / (ended ? 30 : 8)), projected = bytes + growth * reach;
    const top = MAX_LIMIT_RATIO * Math.max(projected, ...points.map((point) => point.consumption_bytes));
    // Others under a shared limit take their part of it.
    const room = known(limit) && known(headroom) && !ended && bytes + headroom < 0.95 * limit ? bytes + headroom : null;
    const level = (/** @type {number} */ from, /** @type {Figure | undefined} */ value) =>
        known(value) && value <= top ? [[from, value], [end, value]] : [];

    return [
        { name: 'Average to padded', colour: 'band', latest: last.padded_bytes, stroke: { strokeWidth: 0 },
            points: points.map((point) => [point.time, point.average_bytes, point.padded_bytes]) },
        { name: 'Consumption', colour: 'anon', latest: bytes, stroke: { strokeWidth: 2 },
            points: points.map((point) => [point.time, point.consumption_bytes]) },
        { name: 'Projected', colour: 'projected', latest: growth > 0 ? projected : null,
            stroke: { strokeWidth: 2, strokePattern: [6, 4] }, points: [[now, bytes], [now + reach, projected]] },
        { name: 'Ceiling', colour: 'ceiling', latest: ended ? null : ceiling, stroke: { strokePattern: [2, 3] },
            points: level(now, ceiling) },
        { name: 'Its share of the limit', colour: 'share', latest: room, stroke: { strokePattern: [8, 3] },
            points: level(now, room) },
        { name: 'Limit', colour: 'limit', latest: limit, stroke: {}, points: level(start, limit) },
    ].filter((series) => known(series.latest));
}

/** @param {Series[]} all */
function rowsOf(all) {
    /** @type {Map<number, unknown[]>} */
    const rows = new Map();

    all.forEach((series, index) => series.points.forEach(([time, low, high = low]) => {
        const row = rows.get(time) || [new Date(time * 1000), ...all.map(() => null)];
        row[index + 1] = [low, low, high];
        rows.set(time, row);
    }));
    return Array.from(rows).sort(([a], [b]) => a - b).map(([, row]) => row);
}

/** @param {Element} element @param {Series[]} all @param {Point[]} points */
function optionsOf(element, all, points) {
    const colour = (/** @type {string} */ name) => getComputedStyle(element).getPropertyValue(`--${name}`).trim();
    const readout = (/** @type {Point | undefined} */ point) => element.setAttribute('data-readout', !point ? ''
        : `${moment(point.time)} · ${size(point.consumption_bytes)} · padded ${size(point.padded_bytes)}`);
    const { mousedown, dblclick } = Dygraph.defaultInteractionModel;

    return {
        labels: ['Time', ...all.map(({ name }) => name)],
        series: Object.fromEntries(all.map((series) =>
            [series.name, { color: colour(series.colour), strokeWidth: 1.5, ...series.stroke }])),
        customBars: true, fillAlpha: 0.35, connectSeparatedPoints: true, includeZero: true, labelsKMG2: true,
        highlightCircleSize: 0, axisLabelFontSize: 12,
        gridLineColor: colour('line'), gridLineWidth: 1, axisLineColor: colour('line'),
        axes: {
            x: { drawGrid: false, pixelsPerLabel: 80 },
            y: { axisLabelFormatter: size, axisLabelWidth: 60, pixelsPerLabel: 45 },
        },
        // Without the touch handlers, which would keep a phone from scrolling.
        interactionModel: { mousedown, dblclick, willDestroyContextMyself: true },
        highlightCallback: (/** @type {Event} */ event, /** @type {number} */ milliseconds) =>
            readout(points.find((point) => Math.abs(point.time * 1000 - milliseconds) <= 1)),
        unhighlightCallback: () => readout(undefined),
    };
}

/** @param {Element} element @param {Series[]} all @param {Point[]} points */
function draw(element, all, points) {
    const graph = graphs.get(element), options = optionsOf(element, all, points);

    // Each listens to the window until it is destroyed.
    for (const [other, unused] of graphs)
        if (!other.isConnected && graphs.delete(other))
            unused.destroy();
    if (graph)
        graph.updateOptions({ ...options, file: rowsOf(all) });
    else
        graphs.set(element, new Dygraph(element, rowsOf(all), options));
}

/** @param {Point[]} points @param {Forecast & Limit} forecast @param {boolean} ended whether it has no future */
export function chart(points, forecast, ended) {
    if (points.length < 2)
        return placeholder('Too few samples for a chart',
            ended ? 'It was seen only briefly.' : 'The next will bring one.');

    const all = seriesOf(points, forecast, ended), first = points[0], last = points[points.length - 1];
    return [
        h('div.chart', { key: 'chart' }, h('div', {
            role: 'img', draw: (/** @type {Element} */ element) => draw(element, all, points),
            'aria-label': `${size(first.consumption_bytes)} at ${moment(first.time)}, ` +
                `${size(last.consumption_bytes)} at ${moment(last.time)}`,
        })),
        h('ul.legend', null, all.map((series) => legendItem(series.colour, series.name,
            [size(series.latest), series.points.length === 0 && h('span.muted', null, ' (off the chart)')]))),
    ];
}
