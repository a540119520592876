// Picks the view for the address, and draws the frame around it.

import { addressOf, adjust, here } from './address.js';
import { h, patch } from './dom.js';
import { moment, visible } from './format.js';
import { incidentView } from './incident.js';
import { incidentList } from './incidents.js';
import { overview } from './overview.js';
import { noSuch, notice, searchBox } from './parts.js';
import { onRedraw, redraw } from './redraw.js';
import { connection, watchDaemon, watching } from './source.js';
import { subjectView } from './subject.js';
import { themeButton } from './theme.js';
import { beginVisit, restorePlace, visitNumber } from './visit.js';

/** @typedef {{title: string, content: import('./dom.js').Child}} View */

/** @type {Kind[]} */
const KINDS = ['host', 'cgroup', 'group', 'process', 'pool'];
const PAGES = new Map([['', overview], ['incidents', incidentList], ['incident', incidentView]]);

/** @returns {View} */
function currentView() {
    const { page } = here();
    const kind = KINDS.find((name) => name === page), draw = PAGES.get(page);

    return (kind ? subjectView(kind) : draw && draw()) || noSuch('page');
}

/** @param {string} search */
function onSearch(search) {
    if (here().page === '')
        adjust({ search });
    else
        location.hash = addressOf('', { search });
}

/** @param {string} hostname */
function banner(hostname) {
    const item = (/** @type {string} */ page, /** @type {string} */ title) =>
        h('a', { href: addressOf(page), 'aria-current': here().page === page && 'page' }, title);

    return h('header.banner', null,
        h('a.brand', { href: addressOf('') }, h('img', { src: 'assets/icon.svg', alt: '' }), h('b', null, 'memmond'),
            h('span.muted', null, hostname)),
        h('nav', null, item('', 'Overview'), item('incidents', 'Incidents'), h('a', { href: 'metrics' }, 'Metrics')),
        searchBox('search', 'Search by name, PID, user or unit', onSearch),
        themeButton());
}

function outage() {
    const { lost, since } = connection();

    return h('div.outage', { role: 'alert' }, lost && notice('warning', 'The daemon cannot be reached',
        [Number.isFinite(since) && `These figures are from ${moment(since)}. `, 'Trying again…']));
}

function drawPage() {
    const daemon = watchDaemon(), hostname = visible(daemon && daemon.hostname), view = currentView();

    document.title = [view.title, hostname, 'memmond'].filter(Boolean).join(' · ');
    patch(/** @type {Element} */ (document.getElementById('app')), [
        banner(hostname),
        outage(),
        h('div.withheld', null,
            daemon && daemon.withheld && notice('learning', 'This is only a part of the host', daemon.withheld)),
        h('main', { key: visitNumber(), tabindex: -1, class: connection().lost && 'stale' }, view.content),
        h('footer.muted', null, daemon && `memmond ${daemon.version} · `,
            h('a', { href: 'api/v1/openapi.json' }, 'JSON API')),
    ]);
    restorePlace();
}

function onNavigation() {
    beginVisit();
    watching(drawPage);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
    /** @type {HTMLInputElement | null} */
    const search = document.querySelector('main .search') || document.querySelector('.search');

    if (event.key === '/' && search && !event.ctrlKey && !event.metaKey &&
        !(event.target instanceof HTMLInputElement)) {
        event.preventDefault();
        search.focus();
    }
}

addEventListener('hashchange', onNavigation);
addEventListener('keydown', onKey);
addEventListener('resize', redraw);
onRedraw(() => watching(drawPage));
onNavigation();
