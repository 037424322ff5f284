// Plots of dots and lines, on linear or logarithmic axes.

const MARGIN = { left: 62, right: 22, top: 14, bottom: 44 };
const MOST_TICKS = 8;

// Returns the ticks of an axis, and the function from a value to its pixel.
function scaleFor(axis, values, from, to) {
  const warp = axis.logarithmic ? Math.log10 : (value) => value;
  const [least, most] = values.length ? range(values.map(warp)) : [0, 1];
  const rough = Math.max((most - least) / MOST_TICKS, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const low = Math.floor(least / step) * step;
  const high = Math.max(axis.logarithmic ? Math.ceil(most + 0.05) : most, low + step);
  const pixel = (warped) => from + ((to - from) * (warped - low)) / (high - low);
  const ticks = [];
  for (let at = low; at <= high; at += step) {
    const power = Math.abs(at) < 4 ? Number(`1e${at}`) : `1e${at}`;
    ticks.push({ pixel: pixel(at), label: String(axis.logarithmic ? power : at) });
  }
  return { ticks, pixel: (value) => pixel(warp(value)) };
}

function drawSeries(series, chart, x, y, revealLayer) {
  const corners = series.points.map((point) => `${x.pixel(point.x)},${y.pixel(point.y)}`);
  const rounded = (value) => Number(value.toPrecision(Number.isInteger(value) ? 9 : 3));
  const dot = (point) =>
    svg(
      "circle",
      { cx: x.pixel(point.x), cy: y.pixel(point.y), r: 2.5 + 7 * Math.sqrt(point.weight), onclick: () => revealLayer(point.layer) },
      svg("title", {}, `${point.layer}\n${chart.x.label}: ${rounded(point.x)}\n${chart.y.label}: ${rounded(point.y)}`),
    );
  return svg(
    "g",
    { class: `series ${series.style}` },
    !series.style.endsWith("dots") && svg("polyline", { points: corners.join(" ") }),
    series.points.filter((point) => point.layer !== null).map(dot),
  );
}

function drawPlot(plot, chart, revealLayer) {
  const { width, height } = plot.getBoundingClientRect();
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const points = chart.series.flatMap((series) => series.points);
  const x = scaleFor(chart.x, points.map((point) => point.x), left, right);
  const y = scaleFor(chart.y, points.map((point) => point.y), bottom, top);
  const label = (text, place, anchor = "middle") => svg("text", { ...place, "text-anchor": anchor }, text);
  plot.replaceChildren();
  filled(plot, {}, [
    x.ticks.map((tick) => [
      svg("line", { class: "grid", x1: tick.pixel, x2: tick.pixel, y1: top, y2: bottom }),
      label(tick.label, { x: tick.pixel, y: bottom + 16 }),
    ]),
    y.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: tick.pixel, y2: tick.pixel }),
      label(tick.label, { x: left - 8, y: tick.pixel + 4 }, "end"),
    ]),
    label(chart.x.label, { x: (left + right) / 2, y: bottom + 34 }),
    label(chart.y.label, { transform: `translate(18 ${(top + bottom) / 2}) rotate(-90)` }),
    chart.series.map((series) => drawSeries(series, chart, x, y, revealLayer)),
  ]);
}

function chartCard(chart, revealLayer) {
  const plot = svg("svg", { role: "img", "aria-label": chart.title });
  const key = (series) => html("li", {}, html("span", { class: `swatch ${series.style}` }), series.label);
  const legend = html("ul", { class: "legend" }, chart.series.filter((series) => series.points.length).map(key));
  const card = html(
    "div",
    { class: "card chart" },
    html("div", { class: "toolbar" }, html("h2", {}, chart.title), legend),
    plot,
    html("p", { class: "quiet" }, chart.caption),
  );
  new ResizeObserver(() => drawPlot(plot, chart, revealLayer)).observe(card);
  return card;
}
