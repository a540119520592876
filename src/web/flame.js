// A flame graph, callers on top. Its boxes are buttons, so the keyboard and screen readers can use it.

import { adjust, here } from './address.js';
import { h } from './dom.js';
import { buildTree, hash, idOfFrame, layOut, matchedBytes, matchedShare, matcher } from './flame-tree.js';
import { frameName, framePlace, percent, size } from './format.js';
import { adjustButton, searchBox } from './parts.js';
import { redraw } from './redraw.js';
import { reveal, revealAgain, visitNumber } from './visit.js';

/** @typedef {import('./flame-tree.js').Branch} Branch */
/** @typedef {import('./flame-tree.js').Box} Box */

const HUES = 6;
// A box that is asked for and is narrower than this is zoomed in on.
const MIN_SHOWN_SHARE = 0.03;

let built = { stacks: /** @type {Stack[]} */ ([]), shape: { inverted: false, withLibraries: false },
    branches: /** @type {Map<string, Branch>} */ (new Map()) };
/** The box that the focus was last on. */
let current = { id: '', visit: 0 };

/** @param {Branch} branch @param {Branch} root */
function describe(branch, root) {
    const all = Array.from(branch.places).filter(([place]) => place).sort((a, b) => b[1] - a[1]);
    const places = all.slice(0, 3)
        .map(([place, bytes]) => all.length > 1 ? `${place} (${size(bytes)})` : place).join(', ');

    return `${branch.name}: ${size(branch.bytes)} (${percent(branch.bytes, root.bytes)})${places && ` at ${places}`}`;
}

/** @param {Box[]} boxes @param {number} index @param {string} key @returns {Box | undefined} */
function neighbour(boxes, index, key) {
    const { branch, depth } = boxes[index];
    /** @type {Record<string, Box[]>} */
    const candidates = {
        ArrowUp: boxes.filter((box) => box.branch === branch.parent),
        ArrowDown: boxes.filter((box) => box.branch.parent === branch).sort((a, b) => b.width - a.width),
        ArrowLeft: boxes.slice(0, index).filter((box) => box.depth === depth).reverse(),
        ArrowRight: boxes.slice(index + 1).filter((box) => box.depth === depth),
        Escape: boxes,
    };
    return candidates[key] && (candidates[key][0] || boxes[index]);
}

/** @param {Stack} stack @param {Frame} frame */
export function showInFlame(stack, frame) {
    const box = idOfFrame(stack, frame, built.shape), branch = built.branches.get(box), root = built.branches.get('');

    current.visit = 0;
    revealAgain('box');
    adjust({ box, find: framePlace(frame) && frame.line ? framePlace(frame) : frameName(frame),
        zoom: branch && root && branch.bytes < MIN_SHOWN_SHARE * root.bytes ? box : null });
}

/** @param {Box[]} boxes @param {Branch} top @param {(text: string) => boolean} matches */
function graph(boxes, top, matches) {
    const root = boxes[0].branch, topDepth = boxes.findIndex((box) => box.branch === top);
    const byId = (/** @type {string | false} */ id) => boxes.find((box) => box.branch.id === id);
    const asked = (byId(here().parameters.box) || boxes[topDepth]).branch;
    const chosen = (byId(current.visit === visitNumber() && current.id) || { branch: asked }).branch;
    const choose = (/** @type {Branch} */ branch) => () => {
        current = { id: branch.id, visit: visitNumber() };
        redraw();
    };
    const onKey = (/** @type {number} */ index) => (/** @type {KeyboardEvent & {target: Element}} */ event) => {
        const next = neighbour(boxes, index, event.key), siblings = event.target.parentElement;
        if (!next || !siblings)
            return;
        event.preventDefault();
        /** @type {HTMLElement} */ (siblings.children[boxes.indexOf(next)]).focus();
        if (event.key === 'Escape')
            adjust({ zoom: null, box: null });
    };

    const colour = (/** @type {Branch} */ branch, /** @type {number} */ depth) =>
        depth < topDepth || branch === root || branch.isLibrary ? 'caller' : `hue${hash(branch.module) % HUES}`;

    // The caption stays in view while the graph scrolls.
    return h('div.flame', { key: 'flame' }, h('p.flame-detail', null, describe(chosen, root)), h('div', {
        role: 'group', 'aria-label': 'Flame graph. Arrow keys move, Enter zooms in, and Escape zooms out.',
        style: `--rows: ${boxes[boxes.length - 1].depth + 1}`,
    }, boxes.map(({ branch, depth, left, width }, index) => {
        const share = matchedShare(branch, matches);

        return h('button', {
            key: branch.id, tabindex: branch === chosen ? 0 : -1, title: describe(branch, root),
            class: [colour(branch, depth), share > 0.999 ? 'match' : share > 0 && 'part-match',
                branch === chosen && branch !== root && 'chosen'].filter(Boolean).join(' '),
            style: `--row: ${depth}; --share: ${(100 * share).toFixed(1)}%; left: ${(100 * left).toFixed(2)}%; ` +
                `width: ${(100 * width).toFixed(2)}%`,
            onclick: () => adjust({ zoom: branch.id, box: null }), onfocus: choose(branch), onkeydown: onKey(index),
            after: branch === asked && branch !== root && current.visit !== visitNumber() && reveal('box', 'center'),
        }, branch.name);
    })));
}

/** @param {string} title @param {string} parameter @param {boolean} isOn */
function toggle(title, parameter, isOn) {
    return h('button', {
        'aria-pressed': String(isOn), onclick: () => adjust({ [parameter]: isOn ? null : 1, zoom: null, box: null }),
    }, title);
}

/** @param {Stack[]} stacks */
export function flame(stacks) {
    const { zoom, find = '', invert, libraries } = here().parameters, matches = matcher(find);
    const found = find.trim() ? matchedBytes(stacks, true, matches) : 0;
    const ownLead = stacks.reduce((sum, { site, bytes }) => sum + (typeof site === 'number' ? bytes : -bytes), 0);
    // Most stacks may have no frame of the user's, and what is sought may be only in those that are folded away.
    const withLibraries = libraries === '1' || ownLead < 0 ||
        (found > 0 && matchedBytes(stacks, false, matches) === 0);
    const shape = { inverted: invert === '1', withLibraries };

    if (built.stacks !== stacks || built.shape.inverted !== shape.inverted ||
        built.shape.withLibraries !== withLibraries)
        built = { stacks, shape, branches: buildTree(stacks, shape) };

    const root = /** @type {Branch} */ (built.branches.get('')), top = built.branches.get(zoom) || root;
    return [
        h('div.tools', { key: 'flame tools' },
            searchBox('find', 'Find a function or file:line', (text) => adjust({ find: text })),
            toggle('Allocation sites on top', 'invert', shape.inverted),
            toggle('Library frames', 'libraries', withLibraries),
            adjustButton('Zoom out', top !== root, { zoom: null, box: null }),
            h('span.muted', { role: 'status' },
                found ? `${size(found)} matches (${percent(found, root.bytes)})` : find.trim() && 'Nothing matches')),
        graph(layOut(top), top, matches),
    ];
}
