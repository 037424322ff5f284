// Tables that sort, search and download. Only the first rows are drawn until more are asked for.

const FIRST_ROWS = 200;
const SHORT_TEXT = 32;
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

class TableCard {
  constructor(table, drawnTypes, layerLink) {
    const types = table.rows.some((row) => row.type) ? [...drawnTypes, ...table.rows.map((row) => row.type)] : [];
    Object.assign(this, { table, layerLink, sorted: [...table.rows], query: new Query("", types), limit: FIRST_ROWS });
    this.headings = table.columns.map((column, index) =>
      html(
        "th",
        { class: column.numeric ? "numeric" : "", onclick: () => this.sort(index) },
        html("button", { type: "button" }, column.label),
      ),
    );
    this.body = html("tbody");
    this.tally = html("output");
    this.more = html("button", { type: "button", class: "more", onclick: () => this.draw({ limit: Infinity }) }, "Show all");
    const search = html("input", {
      type: "search",
      placeholder: "Filter rows",
      "aria-label": `Filter ${table.title}`,
      oninput: () => this.draw({ query: new Query(search.value, types) }),
    });
    const download = html("button", { type: "button", onclick: () => this.download() }, "Download CSV");
    const grid = html("table", {}, html("thead", {}, html("tr", {}, this.headings)), this.body);
    this.element = html(
      "div",
      { class: "card table" },
      html("div", { class: "toolbar" }, html("h2", {}, table.title), this.tally, search, download),
      html("div", { class: "scroller" }, grid, this.more),
    );
    this.draw();
  }

  get rows() {
    return this.sorted.filter((row) => this.query.admits(row.type, row.texts));
  }

  // Numbers start with the largest, and text with A.
  sort(index) {
    const { numeric } = this.table.columns[index];
    const before = this.headings[index].getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    this.headings[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
    const number = (row) => row.numbers[index] ?? -Number.MAX_VALUE;
    const order = (one, other) => (numeric ? number(one) - number(other) : naturalOrder(one.texts[index], other.texts[index]));
    this.sorted.sort((one, other) => (descending ? order(other, one) : order(one, other)));
    this.draw();
  }

  draw(changes = {}) {
    Object.assign(this, changes);
    const { rows } = this;
    const lines = rows.slice(0, this.limit).map((row) => html("tr", {}, row.texts.map((text, index) => this.cell(text, index))));
    this.body.replaceChildren();
    filled(this.body, {}, lines);
    this.more.hidden = rows.length <= this.limit;
    this.tally.textContent = `${lines.length} of ${this.table.rows.length}`;
  }

  cell(text, index) {
    const styles = [this.table.columns[index].numeric && "numeric", text.length <= SHORT_TEXT && "short"];
    const content = index === this.table.layerColumn ? this.layerLink(text) : text;
    return html("td", { class: styles.filter(Boolean).join(" ") }, content);
  }

  // Each row came with its own line of CSV, in which no text can start a formula.
  download() {
    const file = new Blob([this.table.csv, ...this.rows.map((row) => row.csv)], { type: "text/csv" });
    const address = URL.createObjectURL(file);
    html("a", { href: address, download: `${this.table.title.toLowerCase().replace(/\W+/g, "-")}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
  }
}
