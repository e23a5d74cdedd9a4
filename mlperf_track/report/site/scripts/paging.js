// Long lists are drawn a page at a time.

const PAGE_LENGTH = 50;

/** A button that adds the next page of items to `list`, until `length` are shown. */
function moreButton(list, length, nextPage, shown = list.children.length) {
  const button = h("button.more", { type: "button", onclick: addPage });
  function update() {
    button.textContent = `Show more (${(length - shown).toLocaleString("en")} left)`;
    button.hidden = shown >= length;
  }
  async function addPage() {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      const items = await nextPage(shown);
      list.append(...items);
      shown += items.length;
      update();
      items[0].querySelector("a")?.focus({ preventScroll: true });
    } catch (error) {
      button.textContent = error.message;
    }
    button.ariaBusy = null;
  }
  update();
  return button;
}

/** Fill `list` with the first items, and give the button for the others. */
function fillInPages(list, items, draw, first = PAGE_LENGTH) {
  setChildren(list, items.slice(0, first).map(draw));
  return moreButton(list, items.length, (shown) => items.slice(shown, shown + PAGE_LENGTH).map(draw));
}

function pagedCard(items, draw, first) {
  const list = h(".card.rows");
  return [list, fillInPages(list, items, draw, first)];
}
