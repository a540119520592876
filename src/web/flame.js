// A flame graph, callers on top. Its boxes are buttons, so the keyboard and screen readers can use it.

import { adjust, here } from './address.js';
import { h } from './dom.js';
import { buildTree, hash, layOut, matchedBytes } from './flame-tree.js';
import { percent, size } from './format.js';
import { adjustButton, searchBox } from './parts.js';
import { redraw } from './redraw.js';

/** @typedef {import('./flame-tree.js').Branch} Branch */
/** @typedef {import('./flame-tree.js').Box} Box */

const HUES = 6;

let built = { stacks: /** @type {Stack[]} */ ([]), inverted: false, branches: buildTree([], false) };
/** The ID of the box that the pointer or the focus is on. */
let current = '';

/** @param {Branch} branch @param {Branch} root */
function describe(branch, root) {
    const places = Array.from(branch.places).filter(Boolean).slice(0, 3).join(', ');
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

/** @param {Box[]} boxes @param {Branch} top @param {(branch: Branch) => boolean} matches */
function graph(boxes, top, matches) {
    const root = boxes[0].branch, topDepth = boxes.findIndex((box) => box.branch === top);
    const chosen = (boxes.find((box) => box.branch.id === current) || boxes[topDepth]).branch;
    const choose = (/** @type {Branch} */ branch) => () => {
        current = branch.id;
        redraw();
    };
    const onKey = (/** @type {number} */ index) => (/** @type {KeyboardEvent & {target: Element}} */ event) => {
        const next = neighbour(boxes, index, event.key), siblings = event.target.parentElement;
        if (!next || !siblings)
            return;
        event.preventDefault();
        /** @type {HTMLElement} */ (siblings.children[boxes.indexOf(next)]).focus();
        if (event.key === 'Escape')
            adjust({ zoom: null });
    };

    return [
        h('p.flame-detail', null, describe(chosen, root)),
        h('div.flame', { key: 'flame' }, h('div', {
            role: 'group', 'aria-label': 'Flame graph. Arrow keys move, Enter zooms in, and Escape zooms out.',
            style: `--rows: ${boxes[boxes.length - 1].depth + 1}`,
        }, boxes.map(({ branch, depth, left, width }, index) => h('button', {
            key: branch.id, tabindex: branch === chosen ? 0 : -1, title: describe(branch, root),
            class: matches(branch) ? 'match' : depth < topDepth || branch === root ? 'caller'
                : `hue${hash(branch.module) % HUES}`,
            style: `--row: ${depth}; left: ${(100 * left).toFixed(2)}%; width: ${(100 * width).toFixed(2)}%`,
            onclick: () => adjust({ zoom: branch.id }), onfocus: choose(branch), onkeydown: onKey(index),
        }, branch.name)))),
    ];
}

/** @param {Stack[]} stacks */
export function flame(stacks) {
    const { zoom, find = '', invert } = here().parameters;
    const inverted = invert === '1', wanted = find.toLowerCase();

    if (built.stacks !== stacks || built.inverted !== inverted)
        built = { stacks, inverted, branches: buildTree(stacks, inverted) };

    const root = /** @type {Branch} */ (built.branches.get('')), top = built.branches.get(zoom) || root;
    const matches = (/** @type {Branch} */ branch) => wanted !== '' && branch !== root &&
        [branch.name, ...branch.places].some((text) => text.toLowerCase().includes(wanted));
    const found = wanted && matchedBytes(root, matches);

    return [
        h('div.tools', { key: 'flame tools' },
            searchBox('find', 'Find a function or file'),
            h('button', {
                'aria-pressed': String(inverted), onclick: () => adjust({ invert: inverted ? null : 1, zoom: null }),
            }, 'Allocation sites on top'),
            adjustButton('Zoom out', top !== root, { zoom: null }),
            h('span.muted', { role: 'status' },
                found ? `${size(found)} matches (${percent(found, root.bytes)})` : wanted && 'Nothing matches')),
        graph(layOut(top), top, matches),
    ];
}
