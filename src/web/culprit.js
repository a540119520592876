// The line of code behind a process's growth.

import { addressOf, query } from './address.js';
import { h } from './dom.js';
import { frameName, framePlace, ownFrames } from './format.js';
import { lacksAgent } from './heap.js';
import { SLOW_MS, watch } from './source.js';

/** @param {Labels['pid']} pid @returns {import('./dom.js').Child} */
export function leakingLine(pid) {
    /** @type {Heap | null} */
    const heap = watch(`culprit's heap ${pid}`, `processes/${pid}/heap?view=growth&limit=1`, SLOW_MS).data;
    const [frame, caller] = heap && heap.stacks.length > 0 ? ownFrames(heap.stacks[0]) : [];

    return frame && ['Its fastest-growing allocation is in ',
        h('a', { href: addressOf('process', { pid, view: 'growth' }) }, h('code', null, frameName(frame))),
        ` (${framePlace(frame)})`, caller && [', called by ', h('code', null, frameName(caller))], '.'];
}

/**
 * That line, or how to get it.
 * @param {Labels['pid']} pid
 * @returns {import('./dom.js').Child}
 */
export function culprit(pid) {
    /** @type {Listing | null} */
    const found = watch(`culprit ${pid}`, `processes${query({ pid })}`, SLOW_MS).data;

    if (!found || found.total === 0)
        return null;
    return !lacksAgent(found.processes[0]) ? leakingLine(pid)
        : [h('a', { href: addressOf('process', { pid }) }, 'Add the agent'), ' to see which code allocates it.'];
}
