// Turns V8's samples into messages that each fit a line.
'use strict';

const { ORDINAL, stringify, bytesOf } = require('./common.js');

const MAX_DEPTH = 128;
const MAX_LINE_BYTES = 12000;

/** @typedef {[number, string, string, number, ...number[]]} Call */

/** @param {number} depth @param {string} name @param {string} file @param {number} line @returns {Call} */
function makeCall(depth, name, file, line) {
    const path = file.startsWith('file:///') ? require('querystring').unescape(file.slice(7)) : file;
    /** JSON escapes some characters sixfold, and the daemon takes no NUL or half of a pair.
     * @param {string} text */
    const tame = text => bytesOf(text).toString().replace(/\0/g, '');

    return [depth, tame(name.slice(0, 250)) || '(anonymous)', tame(path.slice(-500)), line];
}

/** @param {string} source @param {Call[]} calls @param {object} summary */
function splitListing(source, calls, summary) {
    const listing = Math.random();
    /** @type {Call[][]} */
    const parts = [[]];
    let bytes = 0;

    for (const call of calls) {
        const size = Buffer.byteLength(stringify(call)) + 1;
        if ((bytes += size) > MAX_LINE_BYTES) {
            parts.push([]);
            bytes = size;
        }
        parts[parts.length - 1].push(call);
    }
    return parts.map((part, index) => Object.assign({ listing, part: index, source, calls: part },
        index === parts.length - 1 && Object.assign({ last: true }, summary)));
}

/** V8 forgets the file of a script that has run to its end and left no function behind. That is usual only for
 * the main one, which is the first that the loader compiles.
 * @param {any} head */
function nameMainScript(head) {
    const frames = [], main = process.mainModule;
    let mainId = Infinity;

    for (const nodes = [head]; nodes.length > 0;) {
        const { callFrame, children } = nodes.pop();

        frames.push(callFrame);
        for (const child of children) {
            nodes.push(child);
            if (callFrame.functionName.endsWith('._compile') && !child.callFrame.url && child.callFrame.scriptId > 0)
                mainId = Math.min(mainId, child.callFrame.scriptId);
        }
    }
    if (main && !frames.some(frame => frame.url.endsWith(main.filename)))
        frames.filter(frame => Number(frame.scriptId) === mainId).forEach(frame => frame.url = main.filename);
}

/** What the agent's own work holds is not the program's.
 * @param {any} node */
function isOwnWork({ callFrame }) {
    return callFrame.url.endsWith(__filename) && ['start', 'tick', 'end'].includes(callFrame.functionName);
}

/** V8 numbers its samples, so those above the highest so far are new.
 * @param {any} profile @param {Int32Array} shared @param {object} summary */
function listHeap(profile, shared, summary) {
    const before = Atomics.load(shared, ORDINAL);
    const sums = new Map();
    let samples = 0, highest = before;

    for (const { nodeId, size, ordinal } of profile.samples) {
        const [live, fresh] = sums.get(nodeId) || [0, 0];
        const isNew = (ordinal - before | 0) > 0;

        sums.set(nodeId, [live + size, fresh + (isNew ? size : 0)]);
        samples += Number(isNew);
        highest = (ordinal - highest | 0) > 0 ? ordinal : highest;
    }
    Atomics.store(shared, ORDINAL, highest);

    /** @type {Call[]} */
    const calls = [];
    /** @param {any} node @param {number} depth */
    function visit({ id, callFrame, children }, depth) {
        const call = makeCall(depth, callFrame.functionName, callFrame.url, callFrame.lineNumber + 1);
        const length = calls.push(call);

        call.push(...sums.get(id) || []);
        for (const child of depth < MAX_DEPTH ? children : [])
            if (!isOwnWork(child))
                visit(child, depth + 1);
        if (calls.length === length && !sums.has(id))
            calls.pop();
    }
    nameMainScript(profile.head);
    visit(profile.head, 0);
    return splitListing('heap', calls, Object.assign({ samples }, summary));
}

module.exports = { makeCall, splitListing, listHeap };
