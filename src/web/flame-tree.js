// Merges stacks into a tree, and lays it out.

import { frameName, framePlace, visible } from './format.js';

/**
 * @typedef {object} Branch
 * @property {string} id the same in every profile that has this path, so an address can name it
 * @property {string} name
 * @property {string} module
 * @property {Set<string>} places
 * @property {number} bytes
 * @property {Branch | null} parent
 * @property {Map<string, Branch>} children
 */
/** @typedef {{branch: Branch, depth: number, left: number, width: number}} Box left and width are from 0 to 1 */

// Zooming in shows what these leave out.
const MIN_WIDTH = 0.002;
const MAX_BOXES = 2500;

/**
 * FNV-1a.
 * @param {string} text
 */
export function hash(text) {
    let sum = 0x811c9dc5;
    for (let index = 0; index < text.length; index++)
        sum = Math.imul(sum ^ text.charCodeAt(index), 0x01000193);
    return sum >>> 0;
}

/** @param {Branch | null} parent @param {string} name @param {string} module @returns {Branch} */
function newBranch(parent, name, module) {
    const id = parent ? hash(`${parent.id} ${name}`).toString(36) : '';
    return { id, name, module, places: new Set(), bytes: 0, parent, children: new Map() };
}

/** @param {Stack[]} stacks @param {boolean} inverted @returns {Map<string, Branch>} by ID; the root's is empty */
export function buildTree(stacks, inverted) {
    const root = newBranch(null, 'all', '');
    const branches = new Map([['', root]]);

    for (const stack of stacks) {
        const steps = stack.frames.map((frame) => [frameName(frame), frame.module || '', framePlace(frame)]);
        let branch = root;

        if (stack.type)
            steps.unshift([visible(stack.type), 'type', '']);
        root.bytes += stack.bytes;
        for (const [name, module, place] of inverted ? steps : steps.reverse()) {
            const child = branch.children.get(name) || newBranch(branch, name, module);
            branch.children.set(name, child);
            branches.set(child.id, child);
            child.bytes += stack.bytes;
            child.places.add(place);
            branch = child;
        }
    }
    return branches;
}

/**
 * The boxes of a branch, of its callers and of all below it, row by row.
 * @param {Branch} top
 */
export function layOut(top) {
    const path = [top];
    while (path[0].parent)
        path.unshift(path[0].parent);

    /** @type {Box[]} */
    const boxes = path.map((branch, depth) => ({ branch, depth, left: 0, width: 1 }));
    for (let index = path.length - 1; index < boxes.length && boxes.length < MAX_BOXES; index++) {
        const { branch, depth } = boxes[index];
        let { left } = boxes[index];

        // By name and not by size, so that boxes stay in place from one update to the next.
        for (const child of Array.from(branch.children.values()).sort((a, b) => a.name < b.name ? -1 : 1)) {
            const width = child.bytes / top.bytes;
            if (width >= MIN_WIDTH)
                boxes.push({ branch: child, depth: depth + 1, left, width });
            left += width;
        }
    }
    return boxes;
}

/**
 * The bytes of the stacks that have a match.
 * @param {Branch} branch
 * @param {(branch: Branch) => boolean} matches
 * @returns {number}
 */
export function matchedBytes(branch, matches) {
    return matches(branch) ? branch.bytes
        : Array.from(branch.children.values()).reduce((sum, child) => sum + matchedBytes(child, matches), 0);
}
