// The first screen says who holds the memory and what needs attention. A search takes its place.

import { addressOf, here } from './address.js';
import { attention } from './attention.js';
import { h } from './dom.js';
import { count, percent, size } from './format.js';
import { listing, memoryNote } from './listing.js';
import { waiting } from './parts.js';
import { momentBar } from './range.js';
import { watch } from './source.js';
import { timelineCard } from './timeline.js';

// The past is what matters here.
const FUTURE_RATIO = 0.2;

/** @param {Subject & {time: number}} host */
function glance(host) {
    const total = host.total_bytes || 0, used = total - (host.available_bytes || 0);

    return timelineCard('Host memory', { kind: 'host', subject: host, now: host.time, futureRatio: FUTURE_RATIO },
        h('p.muted.note', null, `Now ${size(used)} of ${size(total)} is in use (${percent(used, total)}), with `,
            `${count(host.processes)} processes. Click a moment to see who held the memory then, or `,
            h('a', { href: addressOf('host') }, 'ask why'), '.'));
}

/** @returns {import('./app.js').View} */
export function overview() {
    const host = watch('host', 'host'), isSearching = Boolean((here().parameters.search || '').trim());
    const unless = (/** @type {string} */ sentence) => isSearching ? null : sentence;

    return {
        title: 'Overview',
        content: [
            h('h1.unseen', null, 'Overview'),
            !isSearching && (host.data ? [attention(host.data), glance(host.data)] : waiting(host)),
            momentBar(),
            listing('process', {}, 'The daemon sees none. “memmon doctor” says why.', memoryNote()),
            listing('group', {}, unless('No process matches the rules in process_names.')),
            listing('cgroup', {}, unless('The daemon sees none with the memory controller. “memmon doctor” says why.')),
            listing('pool', {}, null),
        ],
    };
}
