// A thread that can list the heap of a program whose event loop never turns.
'use strict';

const { MIB, STATE, LISTED_MIB, setInterval, fs, guarded } = require('./common.js');
const { listHeap } = require('./listing.js');
const { findDaemon, send } = require('./send.js');

// It lists the heap when the process has grown by this much since any listing.
const WATCH_MS = 200;
const SURGE_RATIO = 1.5;
const SURGE_BYTES = 24 * MIB;

// What STATE can be.
const IDLE = 0, WATCHDOG_IS_IN = 1, ENDING = 2;
const LEAVE_PATIENCE_MS = 5000;

/** @typedef {{places: import('./send.js').Place[], shared: Int32Array, sampleBytes: number,
 *     limitBytes: number}} Settings */

/** The inspector interrupts the main thread, and runs no JavaScript there.
 * @param {Settings} settings */
function watch({ places, shared, sampleBytes, limitBytes }) {
    const session = new (require('inspector').Session)();

    /** Node.js would wait for this session at its exit. */
    function leave() {
        session.disconnect();
        Atomics.store(shared, LISTED_MIB, process.memoryUsage.rss() / MIB);
        Atomics.compareExchange(shared, STATE, WATCHDOG_IS_IN, IDLE);
        Atomics.notify(shared, STATE);
    }

    setInterval(guarded(() => {
        const listedBytes = Atomics.load(shared, LISTED_MIB) * MIB;
        const surges = process.memoryUsage.rss() > Math.max(SURGE_RATIO * listedBytes, listedBytes + SURGE_BYTES);
        const path = surges && findDaemon(places);

        if (!path || Atomics.compareExchange(shared, STATE, IDLE, WATCHDOG_IS_IN) !== IDLE)
            return;
        session.connectToMainThread();
        session.post('HeapProfiler.getSamplingProfile', (/** @type {unknown} */ _, /** @type {any} */ listed) =>
            session.post('Runtime.getHeapUsage', (/** @type {unknown} */ __, /** @type {any} */ usage) => {
                leave();
                guarded(() => send(path, [
                    ...listHeap(listed.profile, shared, { sample_bytes: sampleBytes }),
                    { surging: true, heap: { used_bytes: usage.usedSize, consumption_bytes: usage.usedSize,
                        committed_bytes: usage.totalSize, limit_bytes: limitBytes } },
                ], () => {}))();
            }));
    }), WATCH_MS);
}

/** Under a limit on address space, V8 would abort if it could not reserve the thread's.
 * @param {Settings} settings */
function startWatchdog(settings) {
    if (process.env.MEMMON_WATCHDOG === '0' ||
        !/^Max address space +unlimited/m.test(fs.readFileSync('/proc/self/limits', 'latin1')))
        return;
    new (require('worker_threads').Worker)(__filename, {
        workerData: { memmon: settings }, execArgv: [], env: {}, stdout: true, stderr: true,
        resourceLimits: { maxYoungGenerationSizeMb: 1, codeRangeSizeMb: 16 },
    }).on('error', () => Atomics.compareExchange(settings.shared, STATE, WATCHDOG_IS_IN, IDLE)).unref();
}

/** Waits until it has left the main thread, and keeps it out from then on.
 * @param {Int32Array} shared */
function stopWatchdog(shared) {
    if (Atomics.compareExchange(shared, STATE, IDLE, ENDING) === WATCHDOG_IS_IN)
        Atomics.wait(shared, STATE, WATCHDOG_IS_IN, LEAVE_PATIENCE_MS);
    Atomics.store(shared, STATE, ENDING);
}

module.exports = { watch, startWatchdog, stopWatchdog };
