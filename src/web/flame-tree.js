// Merges stacks into a tree, and lays it out.

import { frameName, framePlace, lastComponent, ownFrames, visible } from './format.js';

/**
 * @typedef {object} Branch
 * @property {string} id the same in every profile that has this path, so an address can name it
 * @property {string} name
 * @property {string} module
 * @property {boolean} isLibrary
 * @property {Map<string, number>} places the bytes at each of its lines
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

/** @typedef {{name: string, module: string, place: string, isLibrary: boolean, frame?: Frame}} Step */
/** @typedef {{inverted: boolean, withLibraries: boolean}} Shape */

/** @param {string} parentId @param {Step} step */
function idOf(parentId, { name, module }) {
    return hash(`${parentId} ${name} ${module}`).toString(36);
}

/**
 * Functions of one name in two files are two steps, as most of a script's are called "<module>" or "(anonymous)".
 * @param {Stack} stack @param {Shape} shape
 * @returns {Step[]} from the top of the graph down
 */
function stepsOf(stack, { inverted, withLibraries }) {
    const isForeign = !withLibraries && typeof stack.site !== 'number' && stack.frames.length > 1;
    /** @type {Step[]} */
    const steps = (withLibraries ? stack.frames : ownFrames(stack).slice(0, isForeign ? 1 : Infinity)).map((frame) => ({
        name: frameName(frame) +
            (/^[<(]/.test(frame.function || '') && frame.file ? ` ${visible(lastComponent(frame.file))}` : ''),
        module: (frame.language && frame.language !== 'native' ? frame.file : frame.module) || '',
        place: framePlace(frame), isLibrary: Boolean(frame.library), frame,
    }));

    if (isForeign)
        steps.push({ name: '[libraries]', module: '', place: '', isLibrary: true });
    if (stack.type)
        steps.unshift({ name: visible(stack.type), module: 'type', place: '', isLibrary: true });
    return inverted ? steps : steps.reverse();
}

/** @param {Stack} stack @param {Frame} frame @param {Shape} shape */
export function idOfFrame(stack, frame, shape) {
    const steps = stepsOf(stack, shape);
    return steps.slice(0, steps.findIndex((step) => step.frame === frame) + 1).reduce(idOf, '');
}

/** @param {Stack[]} stacks @param {Shape} shape @returns {Map<string, Branch>} by ID; the root's is empty */
export function buildTree(stacks, shape) {
    /** @type {Branch} */
    const root = { id: '', name: 'all', module: '', isLibrary: false, places: new Map(), bytes: 0, parent: null,
        children: new Map() };
    const branches = new Map([['', root]]);

    for (const stack of stacks) {
        let branch = root;

        root.bytes += stack.bytes;
        for (const step of stepsOf(stack, shape)) {
            const id = idOf(branch.id, step), { name, module, isLibrary, place } = step;
            /** @type {Branch} */
            const child = branch.children.get(id) ||
                { id, name, module, isLibrary, places: new Map(), bytes: 0, parent: branch, children: new Map() };

            branch.children.set(id, child);
            branches.set(id, child);
            child.bytes += stack.bytes;
            child.places.set(place, (child.places.get(place) || 0) + stack.bytes);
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
 * A search that ends in a line's number means that line, and not those whose numbers begin so.
 * @param {string} search
 * @returns {(text: string) => boolean}
 */
export function matcher(search) {
    const wanted = search.trim().toLowerCase(), isLine = /:\d+$/.test(wanted);

    return (text) => wanted !== '' &&
        (isLine ? text.toLowerCase().endsWith(wanted) : text.toLowerCase().includes(wanted));
}

/** @param {Stack[]} stacks @param {boolean} withLibraries @param {(text: string) => boolean} matches */
export function matchedBytes(stacks, withLibraries, matches) {
    return stacks.filter((stack) => stepsOf(stack, { inverted: true, withLibraries })
        .some(({ name, place }) => matches(name) || matches(place))).reduce((sum, { bytes }) => sum + bytes, 0);
}

/**
 * The part of a box that matches, from 0 to 1.
 * @param {Branch} branch @param {(text: string) => boolean} matches
 */
export function matchedShare({ parent, name, places, bytes }, matches) {
    return !parent ? 0 : matches(name) ? 1
        : Array.from(places).reduce((sum, [place, part]) => sum + (matches(place) ? part / bytes : 0), 0);
}
