// Samples the Buffers that a program makes.
'use strict';

const { MIB, stringify, guarded } = require('./common.js');
const { makeCall, splitListing } = require('./listing.js');

/** @typedef {import('./listing.js').Call} Call */

const { inspect, types: { isAnyArrayBuffer: isArrayBuffer } } = require('util');

// A sampled Buffer lasts until a full collection, so only this much is sampled in a second.
const MAX_SAMPLED_BUFFER_BYTES = 4 * MIB;
const MAX_BUFFER_FRAMES = 32;

/** Returns the calling frames, outermost first.
 * @param {Function} outside @returns {Call[]} */
function captureCalls(outside) {
    const errors = /** @type {any} */ (Error), holder = /** @type {any} */ ({});
    const { prepareStackTrace, stackTraceLimit } = errors;

    try {
        errors.prepareStackTrace = (/** @type {unknown} */ _, /** @type {any[]} */ sites) => sites;
        errors.stackTraceLimit = MAX_BUFFER_FRAMES;
        errors.captureStackTrace(holder, outside);
        return holder.stack.reverse().map((/** @type {any} */ site, /** @type {number} */ index) =>
            makeCall(index + 1, site.getFunctionName() || '', site.getFileName() || '', site.getLineNumber() || 0));
    } finally {
        Object.assign(errors, { prepareStackTrace, stackTraceLimit });
    }
}

/** V8's sampler does not see their bytes, so this stands before the functions that make them.
 * @param {number} sampleBytes @param {boolean} reportsAtExit */
function followBuffers(sampleBytes, reportsAtExit) {
    /** @typedef {{calls: Call[], bytes: number, objects: number, round: number}} Sample */
    /** @type {Set<Sample>} */
    const samples = new Set();
    const registry = new FinalizationRegistry((/** @type {Sample} */ sample) => samples.delete(sample));
    const owners = new WeakMap();
    const { random, log, expm1 } = Math;
    let mean = sampleBytes, countdown = -mean * log(1 - random()), sampledBytes = 0, round = 0, listedRound = 0;

    // A slice keeps the ArrayBuffer, and not the Buffer. But small Buffers share theirs.
    const take = guarded((/** @type {{buffer: Uint8Array, maker: Function}} */ { buffer, maker }) => {
        const objects = -1 / expm1(-buffer.length / mean);

        if ((sampledBytes += buffer.length) > MAX_SAMPLED_BUFFER_BYTES) {
            mean *= 2;
            sampledBytes = 0;
        }
        countdown = -mean * log(1 - random());

        const sample = { calls: captureCalls(maker), bytes: objects * buffer.length, objects, round };
        const owner = buffer.buffer.byteLength === buffer.length ? buffer.buffer : buffer;
        registry.register(owner, sample);
        if (reportsAtExit)
            owners.set(owner, { [inspect.custom]: () => samples.add(sample) && '' });
        samples.add(sample);
    });

    for (const name of ['alloc', 'allocUnsafe', 'allocUnsafeSlow', 'concat', 'from']) {
        const original = Buffer[name];

        /** If one of these is built on another, the inner has counted. A view of an ArrayBuffer is no new memory.
         * @this {unknown} @param {unknown} source */
        const maker = function (source) {
            const before = countdown, buffer = original.apply(this, arguments);

            if (before === countdown && (typeof source !== 'object' || !isArrayBuffer(source)) &&
                (countdown -= buffer.length) < 0)
                take({ buffer, maker });
            return buffer;
        };
        Object.defineProperties(maker, { name: { value: original.name }, length: { value: original.length } });
        Buffer[name] = maker;
    }

    return {
        tick() {
            mean = sampledBytes < MAX_SAMPLED_BUFFER_BYTES / 4 ? Math.max(mean / 2, sampleBytes) : mean;
            sampledBytes = 0;
        },
        noteCollection: () => ++round,

        /** At exit the registry is told nothing more, but inspecting a WeakMap visits what is left in it. Node.js
         * knows the exact sum, which includes typed arrays that are no Buffers. */
        settle() {
            samples.clear();
            inspect(owners, { showHidden: true, depth: 0, maxArrayLength: Infinity, customInspect: true });

            const exact = process.memoryUsage().arrayBuffers;
            const sampled = [...samples].reduce((sum, sample) => sum + sample.bytes, 0);
            if (sampled < exact)
                samples.add({ calls: [], bytes: exact - sampled, objects: 0, round: 0 });
            else
                samples.forEach(sample => sample.bytes *= exact / sampled);
        },

        /** Only those that have outlived the collection count.
         * @param {number} collection */
        list(collection) {
            const stacks = new Map();
            let count = 0;

            for (const sample of [...samples].filter(one => one.round < collection)) {
                const key = stringify(sample.calls), isNew = Number(sample.round >= listedRound);
                const stack = stacks.get(key) || { calls: sample.calls, sums: [0, 0, 0, 0] };

                [sample.bytes, isNew * sample.bytes, sample.objects, isNew * sample.objects]
                    .forEach((amount, index) => stack.sums[index] += amount);
                sample.calls = stack.calls;
                stacks.set(key, stack);
                count += isNew;
            }
            listedRound = Math.max(listedRound, collection);

            /** @type {Call[]} */
            const calls = [];
            for (const { calls: path, sums } of stacks.values())
                calls.push(...path.slice(0, -1), (path[path.length - 1] || [0, '', '', 0]).concat(sums));
            return splitListing('buffers', calls, { samples: count, sample_bytes: sampleBytes });
        },
    };
}

module.exports = { followBuffers };
