// What the history says of a group or a unit: how its versions compare, and what limit it needs.

import { addressOfSubject, query } from './address.js';
import { h } from './dom.js';
import { count, duration, known, moment, rate, size, visible } from './format.js';
import { card, command, facts, table } from './parts.js';
import { watch, watchDaemon } from './source.js';

const PERIOD_MS = 60000;
const MIB = 2 ** 20;

/** @type {Record<string, string>} */
const ENDINGS = { 'oom-kill': 'killed for lack of memory', 'oom-exit': 'exited at its limit' };

/** @param {Version} run @param {Version | undefined} before */
function change({ level_bytes: level }, before) {
    const share = before && before.level_bytes && known(level) && level / before.level_bytes - 1;

    return typeof share === 'number' && Math.abs(share) >= 0.005 &&
        h('small', { class: share >= 0.1 && 'worse' }, `${share > 0 ? '+' : '−'}${count(Math.abs(100 * share))}%`);
}

/** @param {Comparison} comparison */
function versionsCard({ versions, by, age_seconds: age }) {
    /** @type {import('./parts.js').Column<Version>[]} */
    const columns = [{
        title: by === 'version' ? 'Version' : 'Run', style: 'name',
        cell: (run) => [
            h('a', { href: addressOfSubject('process', run, run.start_time_seconds + 1) },
                by === 'version' && run.version ? visible(run.version).replace(/([0-9a-f]{12})[0-9a-f]{8,}/, '$1')
                    : `PID ${run.pid}`),
            h('small', null, [`started ${moment(run.start_time_seconds)}`, `ran ${duration(run.ran_seconds)}`,
                run.starts > 1 && `${count(run.starts)} starts`, ENDINGS[run.ending || '']]
                .filter(Boolean).join(' · '))],
    }, {
        title: 'Memory', style: 'figure',
        cell: (run) => [size(run.level_bytes), change(run, versions[versions.indexOf(run) - 1])],
    }, { title: 'Peak', style: 'figure', cell: (run) => size(run.peak_bytes) },
    { title: 'Growth', style: 'figure wide', cell: (run) => rate(run.growth_bytes_per_second) }];

    return card('Versions', h('span.muted', null, `each at the age of ${duration(age)}`),
        table(columns, [...versions].reverse(), (run) => run.start_time_seconds),
        versions.length === 1 && h('p.muted.note', null, 'The next restart or deploy will be compared with this run.'));
}

/** @param {Advice} advice */
function adviceCard({ limit_bytes: limit, request_bytes: request, own_limit_bytes: present, summary }) {
    const [most, least] = [limit, request].map((bytes) => Math.round((bytes || 0) / MIB));

    return card('Advised limit', null,
        known(limit) && facts('figures',
            [['Limit', size(limit)], ['Request', size(request)], ['Present limit', size(present)]]),
        h('p', null, !known(limit) && 'There is no advice yet. ', visible(summary)),
        known(limit) && h('div.columns', null,
            h('div', null, h('p.muted', null, 'For systemd'), command(`MemoryMax=${most}M\nMemoryLow=${least}M`)),
            h('div', null, h('p.muted', null, 'For Kubernetes'),
                command(`resources:\n  limits: {memory: ${most}Mi}\n  requests: {memory: ${least}Mi}`))));
}

/** @param {Kind} kind @param {Subject} subject */
export function serviceCards(kind, { group, unit }) {
    const isService = kind === 'cgroup' && !(unit || '').endsWith('.slice');
    const daemon = watchDaemon(), key = query(kind === 'group' ? { group } : isService ? { unit } : {});
    if (!key || !daemon || !daemon.history_seconds)
        return null;

    const [comparison, advice] = ['compare', 'advice'].map((route) => watch(route + key, route + key, PERIOD_MS).data);
    return [comparison && versionsCard(comparison), advice && advice.advice.length > 0 && adviceCard(advice.advice[0])];
}
