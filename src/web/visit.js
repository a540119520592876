// An arrival at a view: by a link, by the address bar, or by going Back to where the reader was.

/** @typedef {{scroll: number, href: string | null, part: string | null}} Place */

/**
 * Where the reader left each entry of the browser's history.
 * @type {Map<number, Place>}
 */
const places = new Map();
/** @type {Set<string>} */
const done = new Set();

let entry = 0, count = 0;
/** @type {Place | undefined} */
let returnedTo;
/** @type {Element | null} */
let followed = null;

/** Tells one arrival from another. */
export function visitNumber() {
    return count;
}

/**
 * True the first time that it is asked in this visit.
 * @param {string} what
 */
function isFirstTime(what) {
    return !done.has(what) && Boolean(done.add(what));
}

/** @param {Element} link */
function partOf(link) {
    const part = link.closest('section');
    return part && part.getAttribute('aria-label');
}

export function beginVisit() {
    places.set(entry, {
        scroll: scrollY, href: followed && followed.getAttribute('href'), part: followed && partOf(followed),
    });
    if (history.state === null)
        history.replaceState(Math.random(), '');
    entry = history.state;
    returnedTo = places.get(entry);
    followed = null;
    done.clear();
    count++;
}

/** Call after each drawing, since the link that was followed may come only with a later reply. */
export function restorePlace() {
    const main = /** @type {HTMLElement} */ (document.querySelector('main')), place = returnedTo;

    if (count > 1 && isFirstTime('scroll')) {
        if (!(document.activeElement instanceof HTMLInputElement))
            main.focus({ preventScroll: true });
        scrollTo(0, place ? place.scroll : 0);
    }
    const link = place && document.activeElement === main && Array.from(main.querySelectorAll('a'))
        .find((each) => each.getAttribute('href') === place.href && partOf(each) === place.part);
    if (link && isFirstTime('focus'))
        link.focus({ preventScroll: true });
}

/**
 * For an element's `after`: scrolls to it once, unless the reader has come back to a place of their own.
 * @param {string} what
 * @param {ScrollLogicalPosition | false} block false uses up that once
 */
export function reveal(what, block) {
    return (/** @type {Element} */ element) =>
        isFirstTime(what) && !returnedTo && block && element.scrollIntoView({ block });
}

/**
 * Has the next drawing reveal this, whatever came before.
 * @param {string} what
 */
export function revealAgain(what) {
    done.delete(what);
    returnedTo = undefined;
}

addEventListener('click', ({ target }) => followed = target instanceof Element ? target.closest('a') : null);
// The browser would scroll before the view is there.
history.scrollRestoration = 'manual';
