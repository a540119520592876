// The card with a subject's memory over time, divided among its parts.

import { addressOf, addressOfSubject, keyOf, query } from './address.js';
import { chart, emptyChart } from './chart.js';
import { h } from './dom.js';
import { hash } from './flame-tree.js';
import { count, known, visible } from './format.js';
import { incidentSentence } from './incidents.js';
import { outlookLines } from './outlook.js';
import { card, waiting } from './parts.js';
import { currentRange, pickedMoment, rangeTabs, zoomedTimes } from './range.js';
import { QUICK_MS, SLOW_MS, watch, watchDaemon } from './source.js';

/** @typedef {import('./chart.js').Layer} Layer */
/** @typedef {import('./chart.js').Mark} Mark */
/**
 * @typedef {object} Timeline
 * @property {Kind} kind
 * @property {Subject} subject
 * @property {number} now
 * @property {boolean} [isGone]
 * @property {number} [futureRatio] see outlookLines()
 */

const POINTS = 500;
const HUES = 8;
const MAX_MARKED_INCIDENTS = 200;
// The daemon counts no further.
const MAX_COUNTED_STARTS = 10;
// A range is asked for again when this part of it has passed.
const REFRESH_SHARE = 1 / 600;
// Less of the whole than this is rounding.
const MIN_LAYER_SHARE = 0.005;

/** @type {Record<string, {name: string, colour: string}>} */
const FIXED_PARTS = {
    others: { name: 'Smaller ones', colour: 'others' },
    tmpfs: { name: 'tmpfs', colour: 'tmpfs' },
    kernel: { name: 'Kernel', colour: 'kernel' },
    cache: { name: 'Cache, freed on demand', colour: 'cache' },
};

/** @type {Record<Kind, string>} */
const REMAINDERS = {
    host: 'The rest', cgroup: 'tmpfs, kernel and the rest', group: 'The rest',
    process: 'The rest, such as freed memory', pool: '',
};

/**
 * A part keeps its colour while others come and go, as far as there are enough.
 * @param {string[]} names
 */
function huesOf(names) {
    /** @type {string[]} */
    const taken = [];

    for (const name of [...names].sort()) {
        let hue = hash(name) % HUES;
        while (hue in taken)
            hue = (hue + 1) % HUES;
        taken[hue] = name;
    }
    return taken;
}

/** @param {Part} part */
function nameOfPart({ kind, name, pid }) {
    return visible(name) + (kind === 'process' ? ` (${pid})` : '');
}

/** @param {Part} part @param {number[]} times */
function addressOfPart({ kind, name, pid, bytes }, times) {
    const seen = times[bytes.findIndex(Boolean)];

    return kind === 'program' ? addressOf('', { search: name, at: pickedMoment() })
        : addressOfSubject(/** @type {Kind} */ (kind), { group: name, pool: name, pid },
            pickedMoment() || (kind === 'process' && !bytes[bytes.length - 1] ? seen : null));
}

/** @param {Kind} kind @param {Division} division @returns {Layer[]} */
function layersOf(kind, { parts, times, bytes: whole }) {
    const hues = huesOf(parts.filter((part) => !FIXED_PARTS[part.kind]).map(nameOfPart));
    const layers = parts.map((part) => ({ bytes: part.bytes, ...FIXED_PARTS[part.kind] ||
        { name: nameOfPart(part), colour: `part${hues.indexOf(nameOfPart(part))}`,
            href: addressOfPart(part, times) } }));
    const inside = layers.filter(({ colour }) => colour !== 'cache');
    const rest = whole.map((bytes, index) =>
        bytes && Math.max(inside.reduce((left, layer) => left - (layer.bytes[index] || 0), bytes), 0));
    const matters = rest.some((bytes, index) => Number(bytes) > MIN_LAYER_SHARE * Number(whole[index]));

    return parts.length === 0 ? [{ name: 'Memory', colour: 'plain', bytes: whole }] : [
        ...inside, ...matters ? [{ name: REMAINDERS[kind], colour: 'rest', bytes: rest }] : [],
        ...layers.filter(({ colour }) => colour === 'cache')];
}

/** @param {Kind} kind @param {Subject} subject @param {Incident} incident */
function isAbout(kind, { pid, group, cgroup }, incident) {
    return kind === 'host' || (kind === 'group' ? incident.group === group
        : kind === 'cgroup' ? `${incident.cgroup || incident.limit_cgroup}/`.startsWith(`${cgroup}/`)
            : incident.pid === Number(pid));
}

/** @param {Timeline} timeline @param {Division['marks']} starts @param {number} last @returns {Mark[]} */
function marksOf({ kind, subject }, starts, last) {
    const path = `incidents?limit=${MAX_MARKED_INCIDENTS}`;
    /** @type {{incidents: Incident[]} | null} */
    const found = watch(path, path, SLOW_MS).data;
    const end = subject.end_time_seconds;

    return [
        ...starts.map((start) => ({
            time: Math.min(start.time, last), kind: start.kind,
            href: addressOfSubject('process', start, start.time + 1),
            label: `${visible(start.program)} was ${start.kind === 'deploy' ? 'deployed' : 'restarted'}` +
                (start.count >= MAX_COUNTED_STARTS ? ', and many more'
                    : start.count > 1 ? `, and ${count(start.count - 1)} more` : ''),
        })),
        // An incident comes just after its victim's last figure.
        ...(found ? found.incidents : []).filter((incident) => isAbout(kind, subject, incident) &&
            (!known(end) || incident.time < end + 120) && (!zoomedTimes() || incident.time < last + 120))
            .map((incident) => ({
                time: Math.min(incident.time, last), kind: 'incident', label: incidentSentence(incident),
                href: addressOf('incident', { id: incident.id }),
            })),
    ];
}

/**
 * Points from the daemon's memory, or an incident's.
 * @param {Point[]} points
 * @param {number} [restart] the time at which the daemon started, before which there is a gap
 * @returns {Division}
 */
export function undivided(points, restart = 0) {
    const before = points.filter(({ time }) => time < restart);
    const all = [...before, ...before.length > 0 ? [{ time: restart, consumption_bytes: null }] : [],
        ...points.slice(before.length)];

    return { times: all.map(({ time }) => time), bytes: all.map((point) => point.consumption_bytes),
        parts: [], marks: [] };
}

/**
 * Without a history on disk, the daemon still has some points of what is running.
 * @param {Timeline} timeline @param {number} seconds
 * @returns {import('./source.js').Reply<Division>}
 */
function watchDivision({ kind, subject, now, isGone }, seconds) {
    const daemon = watchDaemon(), key = { subject: kind, ...keyOf(kind, subject) };
    const period = Math.max(2 * QUICK_MS, 1000 * REFRESH_SHARE * seconds), step = 10 * period / 1000;
    const end = subject.end_time_seconds;
    const [since, until] = zoomedTimes() ||
        [Math.max(Math.floor((now - seconds) / step) * step, 0), known(end) ? Math.ceil(end) : null];
    const past = watch(`parts${query(key)} ${subject.end_time_seconds}`,
        daemon && daemon.history_seconds ? `parts${query({ ...key, since, until, points: POINTS })}` : null, period);

    if (!daemon || (daemon.history_seconds && (!past.error || past.isMissing)))
        return past;
    const path = `history${query(key)}`, { data, error } = watch(path, isGone ? null : path);
    return { error: data ? null : error || past.error, data: data && undivided(
        data.points.filter((/** @type {Point} */ { time }) => time >= since), daemon.start_time_seconds) };
}

/** @param {string} title @param {Timeline} timeline @param {...import('./dom.js').Child} notes */
export function timelineCard(title, timeline, ...notes) {
    const { kind, subject, now, isGone, futureRatio = 1 } = timeline;
    const range = currentRange(now, isGone ? subject.start_time_seconds || subject.end_time_seconds || null : null);
    const reply = watchDivision(timeline, range.seconds), division = reply.error ? null : reply.data;

    return card(title, rangeTabs(range),
        reply.isMissing ? emptyChart('No figures from this time', reply.error)
            : !division ? h('div.no-chart', { key: 'no chart' }, waiting(reply)) : chart({
                ...division, name: title, layers: layersOf(kind, division),
                lines: outlookLines(subject, division, isGone || zoomedTimes() ? 0 : futureRatio),
                marks: marksOf(timeline, division.marks, division.times[division.times.length - 1]),
            }),
        notes);
}
