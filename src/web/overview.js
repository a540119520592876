import { addressOf } from './address.js';
import { attention } from './attention.js';
import { h } from './dom.js';
import { count, percent, size } from './format.js';
import { listing } from './listing.js';
import { card, hostSplit, searchBox, waiting } from './parts.js';
import { watch } from './source.js';

/** @param {Subject} host */
function glance(host) {
    const total = host.total_bytes || 0, used = total - (host.available_bytes || 0);

    return card('Host memory', h('a', { href: addressOf('host') }, 'History and forecast'),
        h('p.headline', null, h('b', null, size(used)),
            ` of ${size(total)} in use (${percent(used, total)}), by ${count(host.processes)} processes`),
        hostSplit(host));
}

/** @returns {import('./app.js').View} */
export function overview() {
    const host = watch('host', 'host');

    return {
        title: 'Overview',
        content: [
            h('h1.unseen', null, 'Overview'),
            host.data ? [attention(host.data), glance(host.data)] : waiting(host),
            searchBox('search', 'Search by name, PID, unit or container'),
            listing('cgroup', {}, 'The daemon sees none with the memory controller. “memmon doctor” says why.'),
            listing('group', {}, 'No process matches the rules in process_names.'),
            listing('process', {}, 'The daemon sees none. “memmon doctor” says why.'),
            listing('pool', {}, null),
        ],
    };
}
