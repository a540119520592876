// Light or dark: the system's choice, until the reader makes the other.

import { h } from './dom.js';
import { redraw } from './redraw.js';

const STORED_AS = 'memmond.theme';
const system = matchMedia('(prefers-color-scheme: dark)');

/**
 * Storage throws where the browser has it switched off.
 * @param {(storage: Storage) => any} use
 */
function withStorage(use) {
    try {
        return use(localStorage);
    } catch (error) {
        return null;
    }
}

/** @type {string | null} */
let choice = withStorage((storage) => storage.getItem(STORED_AS));

function systemTheme() {
    return system.matches ? 'dark' : 'light';
}

function apply() {
    document.documentElement.dataset.theme = choice || systemTheme();
    redraw();
}

export function themeButton() {
    const other = document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
    const onclick = () => {
        choice = other === systemTheme() ? null : other;
        withStorage((storage) => choice ? storage.setItem(STORED_AS, choice) : storage.removeItem(STORED_AS));
        apply();
    };

    const title = `Switch to the ${other} theme`;
    return h('button.theme', { onclick, title, 'aria-label': title });
}

system.addEventListener('change', apply);
apply();
