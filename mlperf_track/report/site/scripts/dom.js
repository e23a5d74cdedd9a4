// Building elements. A string child always becomes a text node, so nothing that users wrote is read as HTML.

/** `h("a.button", {href}, ...children)`. The attributes are optional, and empty children are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  return fill(element, children);
}

function svg(tag, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
}

function fill(element, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

function setChildren(element, ...children) {
  element.replaceChildren(...present(children));
}

function unique(values) {
  return [...new Set(values)];
}
