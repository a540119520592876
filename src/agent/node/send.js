// Finds the daemon, and sends it lines.
'use strict';

const { setTimeout, stringify, bytesOf, fs, now, guarded } = require('./common.js');

const net = require('net');

const SEND_PATIENCE_MS = 10000;

/** @typedef {{folder: string, owner: number}} Place */

/** Returns where a daemon listens, in the order in which the native agent tries.
 * @returns {Place[]} */
function findSockets() {
    const { MEMMON_RUNTIME_DIR: chosen, XDG_RUNTIME_DIR: own } = process.env;
    const uid = process.geteuid();
    const folders = chosen ? [{ folder: require('path').resolve(chosen), mustOwn: false }] : [
        { folder: own && own[0] === '/' ? `${own}/memmond` : `/tmp/memmond-${uid}`, mustOwn: true },
        { folder: '/run/memmond', mustOwn: false },
    ].slice(uid === 0 ? 1 : 0);
    return folders.map(({ folder, mustOwn }) => ({ folder, owner: mustOwn ? uid : -1 }));
}

/** @param {Place[]} places */
function findDaemon(places) {
    return places
        .filter(({ folder, owner }) => fs.existsSync(`${folder}/agent/agent.sock`) &&
            (owner < 0 || fs.lstatSync(folder).uid === owner))
        .map(({ folder }) => `${folder}/agent/agent.sock`)[0];
}

/** Returns the number of bytes, 0 if it would have to wait, or -1.
 * @param {() => number} transfer */
function attempt(transfer) {
    try {
        return transfer() || -1;
    } catch (error) {
        return /** @type {any} */ (error).code === 'EAGAIN' ? 0 : -1;
    }
}

/**
 * Each report has a connection of its own, so no descriptor is held and a new daemon needs no finding. It
 * writes to the descriptor itself, since a write that is queued would keep the process alive.
 * @param {string} path @param {object[]} messages
 */
function open(path, messages) {
    const text = bytesOf(messages
        .map(message => stringify(Object.assign({ version: 1, runtime: 'node' }, message)) + '\n').join(''));
    const socket = net.connect(path).on('error', () => socket.destroy()).unref();
    let sent = 0;

    /** Returns whether there is more to write. */
    function write() {
        const count = socket.destroyed ? -1 : attempt(() => fs.writeSync(socket._handle.fd, text, sent));
        sent = count < 0 ? text.length : sent + count;
        return sent < text.length;
    }
    return { socket, write };
}

/** @param {string} path @param {object[]} messages @param {(answer: string) => void} onEnd */
function send(path, messages, onEnd) {
    const { socket, write } = open(path, messages);
    const deadline = now() + SEND_PATIENCE_MS;
    let answer = '';

    const goOn = guarded(() => {
        if (now() > deadline)
            socket.destroy();
        else if (write())
            setTimeout(goOn, 5).unref();
        else
            socket.setTimeout(SEND_PATIENCE_MS, () => socket.destroy()).end();
    });
    socket.on('data', (/** @type {unknown} */ data) => answer += data).on('close', guarded(() => onEnd(answer)));
    goOn();
}

/** The daemon knows a process only while it lives, so this waits for the answer.
 * @param {string} path @param {object[]} messages @param {number} patienceMs */
function sendAtExit(path, messages, patienceMs) {
    const { socket, write } = open(path, messages);
    const deadline = now() + patienceMs, nap = new Int32Array(new SharedArrayBuffer(4));

    while (now() < deadline &&
           (write() || attempt(() => fs.readSync(socket._handle.fd, new Uint8Array(256), 0, 256, null)) === 0))
        Atomics.wait(nap, 0, 0, 1);
}

module.exports = { findSockets, findDaemon, send, sendAtExit };
