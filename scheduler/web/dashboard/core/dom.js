// Describes elements, and brings the page in line with a description.
// Strings only ever become text nodes or attribute values. An element that stays is kept, and so
// are its focus, selection and scroll position.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

/** `tag` may end in classes, as in "td.number". `key` identifies an element among its siblings. */
export function h(tag, ...children) {
  const first = children[0];
  const props = first?.constructor === Object && !first.isElement ? children.shift() : {};
  const [name, ...classes] = tag.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { isElement: true, name, props: { ...props, class: all || null }, children };
}

export function render(parent, ...children) {
  const old = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.id ?? node, node]));
  const nodes = flatten(children, "", []).map(([id, child]) => {
    const node = old.get(id) ?? create(parent, child);
    old.delete(id);
    update(node, id, child);
    return node;
  });
  old.forEach((node) => node.remove());
  arrange(parent, nodes);
}

// An absent child keeps its position, so that its coming and going disturbs no sibling.
function flatten(children, path, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) flatten(child, `${path}${index}.`, found);
    else if (child?.isElement)
      found.push([`${path}${child.props.key ?? index}:${child.name}`, child]);
    else if (child || child === 0) found.push([`${path}${index}`, String(child)]);
  });
  return found;
}

function create(parent, child) {
  if (!child.isElement) return document.createTextNode("");
  const isSvg = child.name === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.name) : document.createElement(child.name);
}

function update(node, id, child) {
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, { id, props: child.props });
  if (!child.isElement) {
    if (node.data !== child) node.data = child;
    return;
  }
  // A custom element draws its own children.
  if (!child.name.includes("-")) render(node, ...child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    set(node, name, child.props[name], before[name]);
  }
}

function set(node, name, value, before) {
  if (name === "key") return;
  if (name === "style") {
    // The Content-Security-Policy forbids the attribute, and allows this.
    for (const each in { ...before, ...value }) node.style.setProperty(each, value?.[each] ?? "");
  } else if (name.startsWith("on") || ["value", "checked", "model"].includes(name)) {
    if (node[name] !== value || before === undefined) node[name] = value;
  } else if (value !== before) {
    if (value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}

// Moving a node would drop its focus and selection, so the others move around such a node.
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (isInUse(node) && follows(node, next))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function isInUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
}

function follows(node, other) {
  return other?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
}
