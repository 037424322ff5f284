// Pans and zooms the graph, by pointer, wheel, buttons and the overview.

const LARGEST_SCALE = 3;
const READABLE_SCALE = 0.3;
const COMFORTABLE_SCALE = 0.7;
const DRAG_THRESHOLD = 4;
const ZOOM_STEP = 1.4;

class Camera {
  constructor(graph, onClick) {
    Object.assign(this, { graph, bounds: graph.bounds, frame: byId("graph"), x: 0, y: 0, scale: 1 });
    this.followDrags(onClick);
    this.frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    for (const type of ["pointerdown", "pointermove"]) {
      byId("overview").addEventListener(type, (event) => event.buttons && this.travel(event));
    }
    byId("zoom-in").addEventListener("click", () => this.zoom(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.zoom(1 / ZOOM_STEP));
    byId("zoom-fit").addEventListener("click", () => this.fit());
  }

  get size() {
    return this.frame.getBoundingClientRect();
  }

  // The point of the graph that is in the middle of the frame.
  get middle() {
    return { x: (this.size.width / 2 - this.x) / this.scale, y: (this.size.height / 2 - this.y) / this.scale };
  }

  get fittingScale() {
    return Math.min(this.size.width / this.bounds.width, this.size.height / this.bounds.height, 1);
  }

  // Shows the chosen node, or else the first, and again at each new width. A notebook's hidden frame has no width.
  start() {
    let width = 0;
    const follow = () => {
      const node = this.graph.nodes[this.graph.selected ?? 0];
      if (node && this.size.width !== width) this.show(node);
      else this.move(this.x, this.y);
      width = this.size.width;
    };
    follow();
    new ResizeObserver(follow).observe(this.frame.parentElement);
  }

  followDrags(onClick) {
    let press = null;
    this.frame.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, y: event.clientY, target: event.target, dragged: false };
      this.frame.setPointerCapture(event.pointerId);
    });
    this.frame.addEventListener("pointermove", (event) => {
      if (!press) return;
      const [right, down] = [event.clientX - press.x, event.clientY - press.y];
      if (!press.dragged && Math.hypot(right, down) < DRAG_THRESHOLD) return;
      Object.assign(press, { x: event.clientX, y: event.clientY, dragged: true });
      this.move(this.x + right, this.y + down);
    });
    this.frame.addEventListener("pointerup", () => {
      if (press && !press.dragged) onClick(press.target);
      press = null;
    });
    this.frame.addEventListener("pointercancel", () => (press = null));
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(Math.exp(-pixels / 400), event.clientX - this.size.left, event.clientY - this.size.top);
  }

  travel(event) {
    const rail = byId("overview").getBoundingClientRect();
    this.centre(
      this.bounds.left + (this.bounds.width * (event.clientX - rail.left)) / rail.width,
      this.bounds.top + (this.bounds.height * (event.clientY - rail.top)) / rail.height,
    );
  }

  // The point under the pointer stays where it is.
  zoom(factor, x = this.size.width / 2, y = this.size.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.fittingScale / 2), LARGEST_SCALE);
    const growth = scale / this.scale;
    this.move(x - (x - this.x) * growth, y - (y - this.y) * growth, scale);
  }

  fit() {
    const { left, top, width, height } = this.bounds;
    this.centre(left + width / 2, top + height / 2, this.fittingScale);
  }

  centre(x, y, scale = this.scale) {
    this.move(this.size.width / 2 - x * scale, this.size.height / 2 - y * scale, scale);
  }

  // Brings a node into view at a size that can be read, with no more empty space above or below than need be.
  show(node) {
    const scale = this.scale < COMFORTABLE_SCALE ? 1 : this.scale;
    const half = Math.min(this.size.height / scale, this.bounds.height) / 2;
    const y = Math.min(Math.max(node.y, this.bounds.top + half), this.bounds.top + this.bounds.height - half);
    this.centre(node.x, y, scale);
  }

  // Moves only as far as it takes to see a node with the rows above and below it.
  keepInSight(node) {
    if (this.scale < READABLE_SCALE) return this.show(node);
    const { middle, size, scale, graph } = this;
    const towards = (from, to, length, margin) => {
      const slack = Math.max(length / scale / 2 - margin, 0);
      return Math.min(Math.max(from, to - slack), to + slack);
    };
    this.centre(
      towards(middle.x, node.x, size.width, graph.box.width),
      towards(middle.y, node.y, size.height, 1.5 * graph.box.pitch),
    );
  }

  move(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    const [top, height] = [-y / scale, this.size.height / scale];
    this.graph.showOnly(top, top + height);
    const share = (length) => `${(100 * length) / this.bounds.height}%`;
    Object.assign(byId("window").style, { top: share(top - this.bounds.top), height: share(height) });
    byId("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.frame.classList.toggle("far", scale < READABLE_SCALE);
  }
}
