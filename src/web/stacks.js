// The first stacks of a profile, each led by the user's own line.

import { h } from './dom.js';
import { showInFlame } from './flame.js';
import { count, frameName, framePlace, ownFrames, rate, size, visible } from './format.js';
import { table } from './parts.js';

const LISTED_STACKS = 5;
const LISTED_CALLERS = 3;

/** @param {Frame} frame */
function frameRow(frame) {
    return h('li', { class: frame.library && 'muted' }, h('code', null, frameName(frame)), ' ',
        h('span.muted', null, visible(frame.file ? frame.file + (frame.line ? `:${frame.line}` : '') : frame.module)));
}

/** @param {Stack} stack */
function describeStack(stack) {
    const [frame, ...callers] = ownFrames(stack);
    const what = stack.type ? visible(stack.type) : stack.source === 'mmap' && 'mapped';

    return !frame ? 'No frames' : [
        h('button.link', { title: 'Find it below', onclick: () => showInFlame(stack, frame) },
            h('code', null, frameName(frame))),
        ' ', h('b.place', null, framePlace(frame)), what && h('span.muted', null, ` · ${what}`),
        h('details', null,
            h('summary', null, callers.slice(0, LISTED_CALLERS).map((caller) =>
                `← ${frameName(caller)}${caller.line ? `:${caller.line}` : ''} `).join('') || 'All frames'),
            h('ol', null, stack.frames.map(frameRow), stack.cut && h('li.muted', null, 'Outer frames are missing.')))];
}

/** @param {Stack} stack */
function readingOf(stack) {
    return [stack.type, stack.source, ...ownFrames(stack).map((frame) => frameName(frame) + framePlace(frame))].join();
}

/**
 * Stacks that differ only in library frames would be rows that read the same.
 * @param {Stack[]} stacks
 */
function merged(stacks) {
    /** @type {Map<string, Stack>} */
    const rows = new Map();
    const add = (/** @type {Figure} */ a, /** @type {Figure} */ b) => a === null ? b : a + (b || 0);

    for (const stack of stacks) {
        const reading = readingOf(stack), row = rows.get(reading);

        rows.set(reading, !row ? stack : { ...row, bytes: row.bytes + stack.bytes,
            objects: add(row.objects, stack.objects),
            growth_bytes_per_second: add(row.growth_bytes_per_second, stack.growth_bytes_per_second) });
    }
    return Array.from(rows.values());
}

/** @param {Heap} heap */
export function topStacks(heap) {
    const growing = heap.view === 'growth';
    // The daemon has merged and ranked those that grow.
    const rows = growing ? heap.stacks : merged(heap.stacks).sort((a, b) => b.bytes - a.bytes);

    return table([{
        title: growing ? 'Fastest-growing stacks' : 'Largest stacks', style: 'name',
        cell: describeStack,
    }, growing ? { title: 'Growth', style: 'figure rate', cell: (stack) => rate(stack.growth_bytes_per_second) }
        : { title: 'Objects', style: 'figure wide', cell: (stack) => count(stack.objects) },
    { title: 'Size', style: growing ? 'figure wide' : 'figure', cell: (stack) => size(stack.bytes) }],
    rows.slice(0, LISTED_STACKS), readingOf);
}
