// Views describe elements, and patch() changes the document to match. It touches only what differs, which keeps
// scroll, focus and selection. A string is always text: nothing here parses HTML.

/** @typedef {{tag: string, props: Record<string, any>, children: Description[]}} Tag */
/** @typedef {Tag | string} Description */
/** @typedef {Description | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */

const SVG_TAGS = new Set(['svg', 'path', 'polyline']);

/** @type {WeakMap<Node, Tag>} */
const shown = new WeakMap();

/**
 * Props are attributes, but for `key`, which identifies an element among its siblings; handlers such as `onclick`;
 * and `after`, which is given the element once the whole page has been drawn.
 * @param {string} selector a tag, then any classes: "td.figure.wide"
 * @param {Record<string, any> | null} [props]
 * @param {...Child} children
 * @returns {Tag}
 */
export function h(selector, props, ...children) {
    const [tag, ...classes] = selector.split('.');
    const all = [...classes, props && props.class].filter(Boolean).join(' ');
    return { tag, props: { ...props, class: all || null }, children: flatten(children, []) };
}

/** @param {Children} children @param {Description[]} flat */
function flatten(children, flat) {
    for (const child of children)
        if (Array.isArray(child))
            flatten(child, flat);
        else if (child)
            flat.push(child);
    return flat;
}

/** @param {any} element @param {string} name @param {any} value */
function setProp(element, name, value) {
    if (name.startsWith('on'))
        element[name] = value;
    else if (name === 'style')
        element.style.cssText = value || ''; // the security policy forbids the attribute
    else if (value === null || value === undefined || value === false)
        element.removeAttribute(name);
    else if (name !== 'key' && name !== 'after')
        element.setAttribute(name, value);
}

/** @param {Element} element @param {Tag} wanted */
function update(element, wanted) {
    const { props } = shown.get(element) || h(wanted.tag);

    for (const name of Object.keys({ ...props, ...wanted.props }))
        if (props[name] !== wanted.props[name])
            setProp(element, name, wanted.props[name]);
    shown.set(element, wanted);
    patch(element, wanted.children);
    if ((element instanceof HTMLInputElement || element instanceof HTMLSelectElement) &&
        element.value !== wanted.props.value)
        element.value = wanted.props.value;
    if (wanted.props.after)
        Promise.resolve(element).then(wanted.props.after);
}

/** @param {Description} description */
function identity(description) {
    return typeof description === 'string' ? '' : `${description.tag} ${description.props.key || ''}`;
}

/** @param {Description} description */
function create(description) {
    if (typeof description === 'string')
        return document.createTextNode('');
    return SVG_TAGS.has(description.tag) ? document.createElementNS('http://www.w3.org/2000/svg', description.tag)
        : document.createElement(description.tag);
}

/** @param {Node} node */
function isSelected(node) {
    const selection = document.getSelection();
    return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/**
 * Moving a node drops its focus and selection, so the others move around it.
 * @param {Element} parent @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
    let next = parent.firstChild;

    for (const node of nodes) {
        if (node !== next && node.parentNode && (node.contains(document.activeElement) || isSelected(node)))
            while (next && next !== node) {
                const skipped = next;
                next = next.nextSibling;
                skipped.remove();
            }
        if (node === next)
            next = node.nextSibling;
        else
            parent.insertBefore(node, next);
    }
}

/** @param {Element} parent @param {Description[]} children */
export function patch(parent, children) {
    /** @type {Map<string, ChildNode[]>} */
    const spare = new Map();

    for (const node of Array.from(parent.childNodes)) {
        const name = identity(shown.get(node) || (node instanceof Text ? '' : h('unknown')));
        spare.set(name, [...spare.get(name) || [], node]);
    }
    const nodes = children.map((child) => (spare.get(identity(child)) || []).shift() || create(child));
    spare.forEach((unused) => unused.forEach((node) => node.remove()));
    arrange(parent, nodes);

    children.forEach((child, index) => {
        const node = nodes[index];
        if (typeof child !== 'string')
            update(/** @type {Element} */ (node), child);
        else if (node.nodeValue !== child && !(node.nodeValue && isSelected(node)))
            node.nodeValue = child; // selected text stands still, so that it can be copied
    });
}
