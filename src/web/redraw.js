// Lets any module ask for the page to be drawn again. Requests made together cost one drawing.

let draw = () => {};
let requested = false;

/** @param {() => void} drawPage */
export function onRedraw(drawPage) {
    draw = drawPage;
}

export function redraw() {
    if (requested)
        return;
    requested = true;
    Promise.resolve().then(() => {
        requested = false;
        draw();
    });
}
